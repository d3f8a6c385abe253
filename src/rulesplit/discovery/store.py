"""A fitted model on disk: model.json and model.npz. Neither holds a pickle."""

import hashlib
import io
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rulesplit.data.schema import Column
from rulesplit.data.summary import Summary
from rulesplit.discovery.classifier import RuleSplitClassifier
from rulesplit.discovery.findings import Findings
from rulesplit.discovery.growth import Step
from rulesplit.discovery.rules import Mixture, Rule
from rulesplit.errors import RuleSplitError
from rulesplit.training.recipe import Recipe
from rulesplit.training.tables import TableEnsemble

FORMAT = 1
DESCRIPTION, ARRAYS = "model.json", "model.npz"
ARRAY_FIELDS = (
    "class_counts",
    "learned",
    "class_accuracy",
    "disagreement",
    "held_out_rows",
    "shuffled",
)
PLAIN_FIELDS = ("signal", "objective", "n_training_rows", "n_repeats")


@dataclass(frozen=True)
class Stored:
    """A model, and the name of the column that it predicts."""

    model: RuleSplitClassifier
    target: str


def model_files(model: RuleSplitClassifier, target: str) -> dict[str, bytes]:
    """The content of each file. The description comes last, as it marks a whole folder."""
    findings = _without_rows(model.findings_)
    weights = {f"ensemble.{k}": v.numpy() for k, v in findings.ensemble.state_dict().items()}
    arrays = io.BytesIO()
    np.savez_compressed(arrays, **weights, **{key: getattr(findings, key) for key in ARRAY_FIELDS})
    names = [column.name for column in findings.columns]

    def rule(each: Rule) -> dict[str, Any]:
        return asdict(each) | {"importances": [each.importances[name] for name in names]}

    description = {
        "target": target,
        "classes": findings.all_classes.tolist(),
        **{key: getattr(findings, key) for key in PLAIN_FIELDS},
        "rules": [rule(each) for each in findings.rules],
        "partial": [rule(each) for each in findings.partial],
        "ordinary": rule(findings.ordinary),
        "mixture": asdict(findings.mixture),
        "steps": [asdict(step) for step in findings.steps],
        "columns": [asdict(column) for column in findings.columns],
        "parameters": model.get_params(),
        "recipe": asdict(findings.ensemble.recipe),
    }
    checksum = _checksum(description, arrays.getvalue())
    text = json.dumps({"format": FORMAT, "sha256": checksum, **description}, indent=1)
    return {ARRAYS: arrays.getvalue(), DESCRIPTION: text.encode()}


def _without_rows(findings: Findings) -> Findings:
    """Only what the rules need, and coarse summaries of their columns."""
    members = range(max(len(findings.described) - 1, max(findings.deciding) + 1))
    seen = findings.ensemble.only(members).columns_seen()
    rng, drawn = np.random.default_rng(0), np.full_like(findings.shuffled, np.nan)
    for i in seen:
        summary = Summary.of(findings.shuffled[:, i], findings.columns[i].kind == "category")
        drawn[:, i] = summary.draw(len(drawn), rng)
    ensemble = findings.ensemble.only(range(len(findings.described)))
    box, unseen = ensemble.box, torch.ones(len(findings.columns), dtype=torch.bool)
    unseen[seen] = False
    box.centre[unseen] = box.radius[unseen] = box.medians[unseen] = box.varies[unseen] = 0
    box.knots[unseen[box.ranked]] = box.edges[unseen[box.binned]] = 0
    return replace(
        findings,
        columns=[c if i in seen else replace(c, levels=()) for i, c in enumerate(findings.columns)],
        ordinary=replace(findings.ordinary, sketch=""),
        ensemble=ensemble,
        held_out_rows=findings.held_out_rows[:0],
        shuffled=drawn,
    )


def load_model(folder: str | Path) -> RuleSplitClassifier:
    """The fitted estimator in a folder that `rulesplit find` wrote."""
    return load_stored(Path(folder)).model


def load_stored(folder: Path) -> Stored:
    """Read a model folder, or say what is wrong with it."""
    if not (folder / DESCRIPTION).is_file():
        raise RuleSplitError(f"{folder} is not a folder from `rulesplit find`: no {DESCRIPTION}")
    try:
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        version = saved.pop("format")
    except (ValueError, TypeError, KeyError, AttributeError):
        raise RuleSplitError(f"{folder / DESCRIPTION} is damaged") from None
    if version != FORMAT:
        raise RuleSplitError(
            f"{folder} has model format {version}, and this version reads {FORMAT}: "
            "it needs a newer rulesplit"
        )
    if not (folder / ARRAYS).is_file():
        raise RuleSplitError(f"{folder} is damaged: {ARRAYS} is missing")
    content = (folder / ARRAYS).read_bytes()
    if saved.pop("sha256", None) != _checksum(saved, content):
        raise RuleSplitError(f"{folder} is damaged: {DESCRIPTION} or {ARRAYS} has been changed")
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        findings = _findings(saved, dict(arrays))
    return Stored(RuleSplitClassifier(**saved["parameters"]).adopt(findings), saved["target"])


def _findings(saved: dict[str, Any], arrays: dict[str, Any]) -> Findings:
    columns = [Column(**_tuples(column)) for column in saved["columns"]]

    def rule(fields: dict[str, Any]) -> Rule:
        importances = dict(zip((c.name for c in columns), fields["importances"], strict=True))
        return Rule(**_tuples(fields | {"importances": importances}))

    own = {key: arrays.pop(key) for key in ARRAY_FIELDS}
    state = {key.removeprefix("ensemble."): torch.from_numpy(arrays[key]) for key in arrays}
    return Findings(
        columns=columns,
        all_classes=np.array(saved["classes"]),
        rules=[rule(each) for each in saved["rules"]],
        partial=[rule(each) for each in saved["partial"]],
        ordinary=rule(saved["ordinary"]),
        mixture=Mixture(**_tuples(saved["mixture"])),
        steps=[Step(**step) for step in saved["steps"]],
        ensemble=TableEnsemble.restore(Recipe(**saved["recipe"]), state),
        **{key: saved[key] for key in PLAIN_FIELDS},
        **own,
    )


def _tuples(fields: dict[str, Any]) -> dict[str, Any]:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {key: frozen(value) for key, value in fields.items()}


def _checksum(description: dict[str, Any], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + arrays).hexdigest()
