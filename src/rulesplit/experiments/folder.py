"""The run folder: its files, marking it finished, and reading it back."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from rulesplit.errors import RuleSplitError, require_choice
from rulesplit.experiments.migration import migrate_config
from rulesplit.experiments.settings import flatten
from rulesplit.files import write_atomically

FORMAT = 3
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


def first_format(folder: Path) -> int:
    """The format of the release that began the run here. It is today's if there is no run yet."""
    if not (is_run(folder) and (folder / CONFIG).exists()):
        return FORMAT
    record = json.loads((folder / VERSIONS).read_bytes())
    return int(record.get("first_format", record.get("format", 1)))


@dataclass(frozen=True)
class Run:
    """A run's resolved config and its results."""

    folder: Path
    config: dict[str, Any]
    metrics: dict[str, Any]

    @property
    def task(self) -> str:
        return str(self.config["task"])

    @property
    def has_one_label(self) -> bool:
        """Whether it had one column of test labels, so that its result is the members' mean."""
        return "ensemble" in self.metrics.get("accuracy", {})

    @property
    def has_members(self) -> bool:
        """Whether it scored an ensemble and a normal model. Other runs have `measures`."""
        return self.task not in ("vae", "slack_pixels")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(path.read_bytes()))
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise RuleSplitError(f"{path.parent} has a damaged {path.name}") from error


def read_config(folder: Path) -> dict[str, Any]:
    """A run's settings, as today's configs write them."""
    try:
        config = migrate_config(read_yaml(folder / CONFIG))
    except (KeyError, TypeError):
        config = {}
    if not {"name", "task", "recipe_name", "seed", "data"} <= config.keys():
        raise RuleSplitError(f"{folder} has a damaged {CONFIG}")
    return config


def read_run(folder: Path) -> Run:
    """Read a finished run."""
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        found = metrics["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise RuleSplitError(f"{folder} has a damaged {METRICS}") from error
    if found not in range(1, FORMAT + 1):
        raise RuleSplitError(f"{folder} has format {found}; this version reads up to {FORMAT}")
    run = Run(folder, read_config(folder), metrics)
    needed = (
        {"accuracy", "recovery", "matched", "train_accuracy"} if run.has_members else {"measures"}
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


_RETURNABLE = (
    *("selection_score", "overlap", "mix_rate", "cos2", "local_mi", "train_accuracy", "objectives"),
    "val_accuracy",
    *("worst_rule", "recovery", "accuracy", "auc", "worst_group", "worst_group_accuracy"),
    *("measures", "train_cpu_seconds"),
)


def require_known(key: object) -> None:
    """Refuse a `returns=` that names no metric, so that a typo fails before training."""
    require_choice("the first part of returns", str(key).partition(".")[0], _RETURNABLE)


def returned(folder: Path, key: str) -> float | None:
    """The metric that a job hands to Hydra's sweeper. A run of format 1 may not have it."""
    metrics = read_run(folder).metrics
    value = dict(flatten(metrics)).get(key)
    if isinstance(value, int | float):
        return float(value)
    if metrics["format"] == 1:
        return None
    raise RuleSplitError(f"returns={key} is no number in {folder / 'metrics.json'}")
