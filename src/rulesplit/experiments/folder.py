"""The run folder: its files, marking it finished, and reading it back."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rulesplit.errors import RuleSplitError
from rulesplit.files import write_atomically

FORMAT = 1
CONFIG, VERSIONS, METRICS = "config.yaml", "versions.json", "metrics.json"
CHECKPOINT, NORMAL_CHECKPOINT = "last.ckpt", "normal.ckpt"
VAE_CHECKPOINT, PLAIN_CHECKPOINT = "vae.ckpt", "plain.ckpt"
MAPS, HISTORY, FIGURES = "maps.npz", "history", "figures"
INPUTS, PROGRESS = "inputs.yaml", "progress"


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
