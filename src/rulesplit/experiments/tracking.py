"""`logger=wandb`: one W&B run that mirrors a run folder. docs/wandb.md lists the keys."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import wandb

from rulesplit.errors import RuleSplitError, require_choice, require_text
from rulesplit.experiments.folder import FIGURES, Run
from rulesplit.experiments.scoring import Accuracy, match_members
from rulesplit.experiments.settings import flatten
from rulesplit.training.history import Row

STEP = "step"  # the x axis of every curve


@dataclass
class Tracker:
    """Sends nothing outside `running`. `mode=auto` is online only where a login exists."""

    project: str = "rulesplit"
    entity: str | None = None
    group: str | None = None
    mode: str = "auto"

    def __post_init__(self) -> None:
        require_text("logger.project", self.project)
        for name in ("entity", "group"):
            if getattr(self, name) is not None:
                require_text(f"logger.{name}", getattr(self, name))
        require_choice("logger.mode", self.mode, ("auto", "online", "offline"))
        self._ends: dict[str, dict[int, int]] = {}  # each attempt's last step on the x axis

    @contextmanager
    def running(self, folder: Path, config: dict[str, Any], sweep: Path | None) -> Iterator[None]:
        """Start a run of its own, and end it with the exit code of whatever happens inside."""
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        try:
            self._run = wandb.init(
                project=self.project,
                entity=self.entity,
                group=self.group or (sweep or folder).name,
                name=folder.name,
                job_type=config["name"],
                dir=folder,
                config=dict(flatten(config)),
                mode=self._mode(),
                reinit="create_new",
                # Results only: no code, git state, console output, command line or package list.
                settings=wandb.Settings(
                    console="off",
                    disable_git=True,
                    x_disable_meta=True,
                    save_code=False,
                    x_save_requirements=False,
                    silent=True,
                ),
            )
        except wandb.Error as error:
            raise RuleSplitError(f"W&B: {error}") from error
        run, code = self._run, 1
        if run.offline:
            command = f"wandb sync {shlex.quote(str(Path(run.dir).parent))}"
            print(
                f"W&B is recording offline. To upload, log in and run: {command}", file=sys.stderr
            )
        elif run.url:
            print(f"W&B run: {run.url}", file=sys.stderr)
        try:
            run.define_metric(STEP, hidden=True)
            run.define_metric("*", step_metric=STEP)
            yield
            code = 0
        except SystemExit:
            run.mark_preempting()  # SIGTERM, or a requeue: the job itself has not failed
            code = 128 + signal.SIGTERM
            raise
        except KeyboardInterrupt:
            code = 255  # which W&B shows as killed
            raise
        finally:
            run.finish(exit_code=code)

    def row(self, stage: str, row: Row) -> None:
        values = {key: value for key, value in row.items() if key != "step"}
        accuracy: Accuracy = {}
        for key, value in values.items():
            if key.startswith("rule_accuracy/"):
                _, member, rule = key.split("/")
                accuracy.setdefault(member, {})[rule] = value
        if accuracy and stage != "normal":
            # Which member learns which rule changes with the seed. These keys do not.
            matched = match_members(accuracy).items()
            values |= {f"recovery/{rule}": accuracy[m][rule] for rule, m in matched if m}
        self._log(stage, int(row["step"]), values)

    def image(self, stage: str, key: str, step: int, path: Path) -> None:
        self._log(stage, step, {key: wandb.Image(str(path))})

    def results(self, run: Run) -> None:
        """Send the final table, the figures and the summary."""
        metrics = run.metrics
        table = metrics["accuracy" if run.has_rules else "measures"]
        columns = ["model", *next(iter(table.values()))]
        rows = [[model, *row.values()] for model, row in table.items()]
        figures = sorted((run.folder / FIGURES).glob("*.png"))
        self._run.log(
            {"results": wandb.Table(columns, data=rows)}
            | {f"figures/{path.stem}": wandb.Image(str(path)) for path in figures}
        )
        final = {f"{model}/{k}": value for model, row in table.items() for k, value in row.items()}
        if run.has_rules:
            final |= {f"recovery/{rule}": value for rule, value in metrics["recovery"].items()}
            final["worst_rule"] = min(value or 0 for value in metrics["recovery"].values())
        final["train_cpu_seconds"] = metrics["train_cpu_seconds"]
        self._run.summary.update({f"final/{key}": value for key, value in final.items()})

    def _log(self, stage: str, step: int, values: dict[str, Any]) -> None:
        """Further attempts go on along the same curves. Other stages have their own keys."""
        name, _, attempt = stage.partition("_attempt_")
        ends = self._ends.setdefault(name, {})
        number = int(attempt or 1)
        ends[number] = ends.get(number - 1, 0) + step + 1
        prefix = "" if name == "ensemble" else f"{name}/"
        self._run.log({STEP: ends[number]} | {prefix + k: v for k, v in values.items()})

    def _mode(self) -> Any:
        if self.mode == "offline":
            return "offline"
        configured = wandb.setup().settings.mode  # by WANDB_MODE, or by `wandb offline`
        if configured in ("offline", "dryrun", "disabled"):
            if self.mode == "online":
                raise RuleSplitError(f"logger.mode is online, but W&B's own mode is {configured}")
            return configured
        if wandb.login(prompt=False, verify=False):
            return "online"
        if self.mode == "online":
            raise RuleSplitError("logger.mode is online, but there is no login; run `wandb login`")
        return "offline"
