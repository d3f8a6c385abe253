"""Comparing the settings of runs."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

METHODS = {  # the names that `model=` and reports give to our classes
    "local_independence": "rulesplit.training.local_independence.LocalIndependence",
    "orthogonal_gradients": "rulesplit.training.local_independence.OrthogonalGradients",
    "restarts": "rulesplit.training.peers.RandomRestarts",
    "bagging": "rulesplit.training.peers.Bagging",
    "ncl": "rulesplit.training.peers.NegativeCorrelation",
    "divdis": "rulesplit.training.peers.DivDis",
    "dbat": "rulesplit.training.peers.DBat",
    "another_explanation": "rulesplit.training.peers.AnotherExplanation",
    "ace": "rulesplit.training.ace.ACE",
    "dfr": "rulesplit.training.references.DFR",
    "ceiling": "rulesplit.training.references.Ceiling",
}
# These say where a run trains, where its results go or how they are shown.
INCIDENTAL: tuple[str, ...] = (
    "logger",
    "returns",
    "trainer.accelerator",
    "trainer.capture",
    "trainer.progress_bar",
    "trainer.checkpoint_seconds",
    "data.cache",
)
# These say where to find files. The files' checksums are compared in their place.
INCIDENTAL += ("data.vae", "data.source", "data.url", "data.sha256", "data.mnist", "data.download")
INCIDENTAL += ("encoder.path", "encoder.cache", "data.cifar", "data.fashion", "data.sentences")


def flatten(
    config: Mapping[str, Any], prefix: str = "", separator: str = "."
) -> Iterator[tuple[str, Any]]:
    """Every value, under its dotted key."""
    for key, value in config.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}{separator}", separator)
        else:
            yield f"{prefix}{key}", value


def decisive(config: Mapping[str, Any]) -> dict[str, str]:
    """The settings that can change a result, as text in which 1 and 1.0 are the same.

    >>> decisive({"model": {"lam": 1.0, "epochs": None}, "logger": {"mode": "auto"}})
    {'model.lam': '1', 'model.epochs': 'null'}
    """
    return {
        key.lstrip("+"): _text(value)
        for key, value in flatten(config)
        if not f"{key.lstrip('+')}.".startswith(tuple(f"{name}." for name in INCIDENTAL))
    }


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """The settings that differ, in words. It is empty if the two configs give the same run.

    >>> changed_settings({"seed": 0, "model": {"lam": 1}}, {"seed": 3, "model": {"lam": 1.0}})
    'seed was 0 and is now 3'
    """
    before, after = decisive(old), decisive(new)
    changes = [
        f"{key} was {before.get(key, 'unset')} and is now {after.get(key, 'unset')}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]
    return "; ".join(changes[:4]) + (f"; and {len(changes) - 4} more" if len(changes) > 4 else "")


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value if isinstance(value, str) else json.dumps(value)
