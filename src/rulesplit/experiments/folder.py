"""The run folder: claiming it, marking it finished, and reading it back."""

import io
import json
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from filelock import FileLock, Timeout

from rulesplit.errors import RuleSplitError
from rulesplit.files import write_atomically

FORMAT = 1
CONFIG, VERSIONS, METRICS = "config.yaml", "versions.json", "metrics.json"
CHECKPOINT, NORMAL_CHECKPOINT = "last.ckpt", "normal.ckpt"
VAE_CHECKPOINT, PLAIN_CHECKPOINT = "vae.ckpt", "plain.ckpt"
MAPS, HISTORY, FIGURES = "maps.npz", "history", "figures"
_LOCK = ".rulesplit.lock"
_LEFTOVERS = (
    *(CHECKPOINT, NORMAL_CHECKPOINT, VAE_CHECKPOINT, PLAIN_CHECKPOINT, MAPS),
    *(f"{HISTORY}/*/metrics.csv", f"{HISTORY}/vae/reconstructions_*.png", f"{FIGURES}/*.png"),
)
_PACKAGES = ("rulesplit", "torch", "pytorch-lightning", "hydra-core", "numpy", "scikit-learn")


@contextmanager
def claim(folder: Path, config: dict[str, Any]) -> Iterator[None]:
    """Hold `folder` for one run. It must be new, empty, or left by a run that did not finish."""
    folder.mkdir(parents=True, exist_ok=True)
    _require_unfinished(folder)
    if not is_run(folder) and any(path.name != _LOCK for path in folder.iterdir()):
        raise RuleSplitError(f"{folder} holds other files; choose a new or empty folder")
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise RuleSplitError(f"another run is writing to {folder}") from None
    try:
        _require_unfinished(folder)  # one may have finished while we waited
        versions = {"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}}
        write_atomically(folder / VERSIONS, json.dumps(versions, indent=2) + "\n")
        write_atomically(folder / CONFIG, yaml.safe_dump(config, sort_keys=False))
        for pattern in _LEFTOVERS:
            for stale in folder.glob(pattern):
                stale.unlink()
        yield
    finally:
        lock.release()


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Write an .npz file atomically."""
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    write_atomically(path, buffer.getvalue())


def finish(folder: Path, metrics: dict[str, Any]) -> None:
    """Write `metrics.json`, the last file, which marks the run as finished."""
    text = json.dumps({"format": FORMAT, **metrics}, indent=2, allow_nan=False)
    write_atomically(folder / METRICS, text + "\n")


def is_run(folder: Path) -> bool:
    """Whether a run was started here."""
    try:
        return "rulesplit" in json.loads((folder / VERSIONS).read_bytes())
    except (FileNotFoundError, ValueError, TypeError):
        return False


def _require_unfinished(folder: Path) -> None:
    if (folder / METRICS).exists():
        raise RuleSplitError(f"{folder} holds a finished run; choose another folder")


@dataclass(frozen=True)
class Run:
    """A run's resolved config and its results."""

    folder: Path
    config: dict[str, Any]
    metrics: dict[str, Any]

    @property
    def task(self) -> str:
        return str(self.config.get("task", "synthetic"))

    @property
    def has_rules(self) -> bool:
        """Whether models were scored on known rules. Other runs have a table of `measures`."""
        return self.task in ("synthetic", "dsprites")


def read_run(folder: Path) -> Run:
    """Read a finished run."""
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        config = yaml.safe_load((folder / CONFIG).read_bytes())
        found = metrics["format"]
    except (ValueError, KeyError, TypeError, yaml.YAMLError) as error:
        raise RuleSplitError(f"{folder} has a damaged {METRICS} or {CONFIG}") from error
    if found != FORMAT:
        raise RuleSplitError(f"{folder} has format {found}; this version reads format {FORMAT}")
    if not isinstance(config, dict) or not {"name", "recipe_name", "seed", "data"} <= config.keys():
        raise RuleSplitError(f"{folder} has a damaged {CONFIG}")
    run = Run(folder, config, metrics)
    needed = (
        {"accuracy", "recovery", "matched", "train_accuracy"} if run.has_rules else {"measures"}
    )
    if missing := (needed | {"train_cpu_seconds"}) - metrics.keys():
        raise RuleSplitError(f"{folder / METRICS} lacks {', '.join(sorted(missing))}")
    return run


def find_runs(root: Path) -> tuple[list[Run], list[Path]]:
    """The finished runs at or below `root`, and the folders of those that did not finish."""
    if not root.is_dir():
        raise RuleSplitError(f"{root} is not a folder")
    folders = sorted(path.parent for path in root.rglob(VERSIONS) if is_run(path.parent))
    unfinished = [folder for folder in folders if not (folder / METRICS).exists()]
    return [read_run(folder) for folder in folders if folder not in unfinished], unfinished
