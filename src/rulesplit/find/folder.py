"""A fitted model on disk: model.json and model.npz. Neither holds a pickle or a training row."""

import hashlib
import io
import json
from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.views import Head, View
from rulesplit.errors import RuleSplitError
from rulesplit.files import finish_writing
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
from rulesplit.find.format3 import implied_schema, migrate_parts
from rulesplit.find.search.boosting import Trees
from rulesplit.find.search.linear import Linear
from rulesplit.find.search.rule_set import Lookup, Network, Predictor, RuleSet
from rulesplit.find.search.scores import Score
from rulesplit.find.search.smooth import Smooth
from rulesplit.find.search.targets import Classes, Number
from rulesplit.tables.fields import Schema
from rulesplit.tables.schema import Column
from rulesplit.tables.summary import Summary

FORMAT = 4
DESCRIPTION, ARRAYS = "model.json", "model.npz"
# The only types that a folder may hold. Their names and fields define the file format.
TYPES: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(Findings, Mixture, Rule, StandIn, Step, Suspect, Score, Condition, Formula, Tree),
        *(Link, Reliance, Linear, Lookup, View, Head, Tone),
        *(RuleSet, Column, Summary, Classes, Number, Predictor, Network, Smooth, Trees),
    )
}


class Saved(NamedTuple):
    """A model: its findings, the schema of its rules' columns and target, and its parameters."""

    findings: Findings
    schema: Schema
    parameters: dict[str, Any]

    def inputs(self, members: Iterable[int]) -> Schema:
        """The schema of the columns that these rules read."""
        return self.schema.only(self.findings.columns_read(members))

    @property
    def target(self) -> Schema:
        return self.schema.only([self.findings.target])

    def shareable(self) -> "Saved":
        """Without the names of classes that were too rare to learn, which may be anyone's."""
        rule_set, weights = self.findings.rule_set, self.parameters.get("class_weight")
        if not (isinstance(old := rule_set.target, Classes) and isinstance(old.labels[0], str)):
            return self
        stand_ins = {name: f"(rare class {i})" for i, name in enumerate(old.rare, 1)}
        target = replace(old, labels=tuple(stand_ins.get(name, name) for name in old.labels))
        findings = replace(self.findings, rule_set=replace(rule_set, target=target))
        if not isinstance(weights, dict):
            return self._replace(findings=findings)
        weights = {name: weight for name, weight in weights.items() if name not in stand_ins}
        return Saved(findings, self.schema, self.parameters | {"class_weight": weights})


def model_files(model: Saved) -> dict[str, bytes]:
    """Serialise a model to bytes by file name."""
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

    description = {
        "parameters": plain(model.parameters),
        "schema": model.schema.to_json(),
        "findings": plain(model.findings),
    }
    content = io.BytesIO()
    np.savez_compressed(content, *arrays.values())
    checksum = _checksum(description, content.getvalue())
    text = json.dumps({"format": FORMAT, "sha256": checksum, **description}, indent=1)
    return {ARRAYS: content.getvalue(), DESCRIPTION: text.encode()}


def read_folder(folder: Path) -> Saved:
    """Load a model of any released format. A damaged folder raises an error."""
    finish_writing(folder)
    if not (folder / DESCRIPTION).is_file():
        raise RuleSplitError(f"{folder} is not a folder from `rulesplit find`: no {DESCRIPTION}")
    try:
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        version = saved.pop("format")
    except (ValueError, TypeError, KeyError, AttributeError):
        raise RuleSplitError(f"{folder / DESCRIPTION} is damaged") from None
    if version not in range(1, FORMAT + 1):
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
        findings = migrate_model(saved, arrays)
        return Saved(findings, implied_schema(findings, None), saved["parameters"])

    def revive(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(revive, value))
        if not isinstance(value, dict):
            return value
        kind, parts = value["type"], {key: revive(value[key]) for key in value if key != "type"}
        if version < FORMAT:
            parts = migrate_parts(kind, parts)
            if kind == "ItemReader":  # which the findings turn into a view
                return parts
        if kind == "array":
            return arrays[parts["name"]]
        return dict(parts["items"]) if kind == "mapping" else TYPES[kind](**parts)

    findings = revive(saved["findings"])
    if version < FORMAT:
        schema = implied_schema(findings, revive(saved["findings"].get("missing")))
    else:
        schema = Schema.from_json(saved["schema"])
    return Saved(findings, schema, revive(saved["parameters"]))


def _checksum(description: dict[str, Any], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + arrays).hexdigest()
