"""The number that a job hands to Hydra's sweeper."""

from pathlib import Path

from rulesplit.errors import RuleSplitError, require_choice
from rulesplit.runs.folder import read_run
from rulesplit.runs.settings import flatten

KEYS = (
    *("selection_score", "overlap", "mix_rate", "cos2", "local_mi", "train_accuracy", "objectives"),
    *("worst_rule", "recovery", "accuracy", "worst_group", "worst_group_accuracy"),
    *("measures", "train_cpu_seconds"),
)


def require_known(key: object) -> None:
    """Refuse a typo before training."""
    require_choice("the first part of returns", str(key).partition(".")[0], KEYS)


def returned(folder: Path, key: str) -> float | None:
    """The value under this dotted key of metrics.json. A run of format 1 may not have it."""
    metrics = read_run(folder).metrics
    value = dict(flatten(metrics)).get(key)
    if isinstance(value, int | float):
        return float(value)
    if metrics["format"] == 1:
        return None
    raise RuleSplitError(f"returns={key} is no number in {folder / 'metrics.json'}")
