"""The logger of one stage of a run: a CSV file that survives a kill, and an optional mirror."""

import csv
import io
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from pytorch_lightning.loggers import Logger

from rulesplit.files import write_atomically

LoggedRow = dict[str, float]  # logged values, with the number of their `step`, counted from 0


class Mirror(Protocol):
    """Receives a copy of everything that a `History` logs, for the user's own logger."""

    logger: Logger

    def row(self, stage: str, row: LoggedRow) -> None: ...

    def image(self, stage: str, key: str, step: int, path: Path) -> None: ...


class History(Logger):
    """Writes `root/stage/metrics.csv`. After a resume, it goes on from the rows that are there.

    Lightning's CSVLogger would delete them, and a kill can leave its file half-written.
    """

    def __init__(self, root: Path, stage: str, mirror: Mirror | None = None) -> None:
        super().__init__()
        self.stage, self.mirror = stage, mirror
        self.path = root / stage / "metrics.csv"
        lines = self.path.read_text("utf-8").splitlines() if self.path.exists() else []
        self.rows = [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(lines)]
        self._mirrored, self._written = 0, 0.0

    @property
    def save_dir(self) -> str:
        return str(self.path.parents[1])

    @property
    def name(self) -> str:
        return self.stage

    @property
    def version(self) -> str:
        return ""

    @property
    def experiment(self) -> Any:
        """The experiment object of the user's logger, such as TensorBoard's writer."""
        return getattr(self.mirror and self.mirror.logger, "experiment", None)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The run folder has the settings already."""

    def resume_at(self, step: int) -> None:
        """Forget the steps after the last checkpoint, which are being done again."""
        self.rows = [row for row in self.rows if row["step"] < step]

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if step is None:  # from a callback
            step = int(self.rows[-1]["step"]) if self.rows else 0
        self.rows.append({"step": step} | {k: float(v) for k, v in metrics.items() if k != "epoch"})

        self._catch_up()
        if time.monotonic() - self._written > 1:
            self.write()

    def write(self) -> None:
        """Bring the file up to date. That happens each second, and before each checkpoint."""
        if not self.rows:
            return
        text = io.StringIO()
        writer = csv.DictWriter(text, sorted(set().union(*self.rows)))
        writer.writeheader()
        writer.writerows({**row, "step": int(row["step"])} for row in self.rows)
        self._write(self.path, text.getvalue())
        self._written = time.monotonic()

    def log_image(self, key: str, png: bytes, steps_done: int) -> None:
        path = self.path.with_name(f"{key}_{steps_done:08}.png")
        self._write(path, png)
        if self.mirror:
            self.mirror.image(self.stage, key, steps_done - 1, path)

    def finalize(self, status: str) -> None:
        with suppress(OSError):  # which would hide the error that ended the stage
            self.write()
        self._catch_up()  # a stage that had finished before a resume logs nothing new

    def _catch_up(self) -> None:
        if self.mirror:
            for row in self.rows[self._mirrored :]:
                self.mirror.row(self.stage, row)
        self._mirrored = len(self.rows)

    def _write(self, path: Path, content: str | bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
