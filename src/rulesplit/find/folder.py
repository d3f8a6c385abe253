"""A fitted model on disk: model.json and model.npz. Neither holds a pickle or a training row."""

import hashlib
import io
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rulesplit.encoders.reader import ItemReader
from rulesplit.errors import RuleSplitError
from rulesplit.find.describe.findings import (
    Findings,
    Link,
    Mixture,
    Reliance,
    Rule,
    StandIn,
    Step,
    Suspect,
)
from rulesplit.find.describe.sketch import Condition, Formula, Tree
from rulesplit.find.format1 import migrate_model
from rulesplit.find.search.boosting import Trees
from rulesplit.find.search.linear import Linear
from rulesplit.find.search.rule_set import Network, Predictor, RuleSet
from rulesplit.find.search.scores import Score
from rulesplit.find.search.smooth import Smooth
from rulesplit.find.search.targets import Classes, Number
from rulesplit.tables.schema import Column
from rulesplit.tables.summary import Summary

FORMAT = 3
DESCRIPTION, ARRAYS = "model.json", "model.npz"
# The only types that a folder may hold. Their names and fields define the file format.
TYPES: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(Findings, Mixture, Rule, StandIn, Step, Suspect, Score, Condition, Formula, Tree),
        *(Link, Reliance, Linear, ItemReader),
        *(RuleSet, Column, Summary, Classes, Number, Predictor, Network, Smooth, Trees),
    )
}


def model_files(findings: Findings, parameters: dict[str, Any]) -> dict[str, bytes]:
    """Serialise a model to bytes by file name. model.json is last: it marks a complete folder."""
    arrays: dict[int, Any] = {}

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {"type": type(value).__name__} | {
                f.name: plain(getattr(value, f.name)) for f in fields(value)
            }
        if isinstance(value, np.ndarray):
            arrays[id(value)] = value
            return {"type": "array", "name": f"arr_{list(arrays).index(id(value))}"}
        if isinstance(value, dict):
            return {"type": "mapping", "items": plain(list(value.items()))}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return value.item() if isinstance(value, np.generic) else value

    description = {"parameters": plain(parameters), "findings": plain(findings)}
    content = io.BytesIO()
    np.savez_compressed(content, *arrays.values())
    checksum = _checksum(description, content.getvalue())
    text = json.dumps({"format": FORMAT, "sha256": checksum, **description}, indent=1)
    return {ARRAYS: content.getvalue(), DESCRIPTION: text.encode()}


def read_folder(folder: Path) -> tuple[Findings, dict[str, Any]]:
    """Load the findings and the estimator's parameters. A damaged folder raises an error."""
    if not (folder / DESCRIPTION).is_file():
        raise RuleSplitError(f"{folder} is not a folder from `rulesplit find`: no {DESCRIPTION}")
    try:
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        version = saved.pop("format")
    except (ValueError, TypeError, KeyError, AttributeError):
        raise RuleSplitError(f"{folder / DESCRIPTION} is damaged") from None
    if version not in (1, 2, FORMAT):
        raise RuleSplitError(
            f"{folder} has model format {version}, and this version reads up to {FORMAT}: "
            "it needs a newer rulesplit"
        )
    if not (folder / ARRAYS).is_file():
        raise RuleSplitError(f"{folder} is damaged: {ARRAYS} is missing")
    content = (folder / ARRAYS).read_bytes()
    if saved.pop("sha256", None) != _checksum(saved, content):
        raise RuleSplitError(f"{folder} is damaged: {DESCRIPTION} or {ARRAYS} has been changed")
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        arrays = dict(archive)
    if version == 1:
        return migrate_model(saved, arrays), saved["parameters"]

    def revive(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(revive, value))
        if not isinstance(value, dict):
            return value
        kind, parts = value["type"], {key: revive(value[key]) for key in value if key != "type"}
        if version == 2:
            parts = {key.replace("ordinary", "normal"): part for key, part in parts.items()}
        if kind == "array":
            return arrays[parts["name"]]
        return dict(parts["items"]) if kind == "mapping" else TYPES[kind](**parts)

    return revive(saved["findings"]), revive(saved["parameters"])


def _checksum(description: dict[str, Any], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + arrays).hexdigest()
