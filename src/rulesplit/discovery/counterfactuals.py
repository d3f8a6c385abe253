"""Growing Spheres counterfactuals under one rule, in the table's own names and units."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulesplit.data.problems import Floats
from rulesplit.data.schema import encode
from rulesplit.discovery.findings import Findings
from rulesplit.discovery.sample import Classes
from rulesplit.explain.spheres import GrowingSpheres

ABSENT = -2  # a missing category, which may be filled in but is never proposed


@dataclass(frozen=True)
class Counterfactual:
    """Changes (column, from, to) that turn `label` into `new_label`, or the `reason` for none."""

    label: str
    new_label: str
    changes: list[tuple[str, str, str]]
    reason: str

    def __str__(self) -> str:
        if self.reason:
            return f"{self.label}; no counterfactual, as {self.reason}"
        changes = ", and ".join(f"{name} were {new}, not {old}" for name, old, new in self.changes)
        return f"{self.label}; {self.new_label} if {changes}"


def counterfactuals(
    findings: Findings, member: int, rows: pd.DataFrame, seed: int = 0
) -> list[Counterfactual]:
    """For each row, the least change of the rule's own columns that gives another label."""
    network, columns = findings.ensemble.only([member]), findings.columns
    seen, own = network.columns_seen(), findings.positions(findings.described[member])
    named = [place for place, i in enumerate(seen) if columns[i].kind in ("category", "flag")]

    def predict(values: Floats) -> Classes:
        codes = np.full((len(values), len(columns)), np.nan)
        codes[:, seen] = restored(values)
        return np.asarray(network.probabilities(codes)[:, 0].argmax(1))

    def restored(values: Floats) -> Floats:
        values = np.array(values)
        values[..., named] = np.where(values[..., named] == ABSENT, np.nan, values[..., named])
        return values

    values = encode(columns, rows, seen)[:, seen]
    values[:, named] = np.nan_to_num(values[:, named], nan=ABSENT)
    frozen = [place for place, i in enumerate(seen) if i not in own]
    reference = findings.shuffled[:, seen]
    search = GrowingSpheres(predict, reference, categorical=named, frozen=frozen, random_state=seed)
    found, answers = search.explain(values), []
    for row, (old, new) in enumerate(
        zip(restored(values), restored(found.counterfactuals), strict=True)
    ):
        moved = sorted(np.flatnonzero(found.moves[row]), key=lambda i: -abs(found.moves[row, i]))
        changed = [(columns[seen[i]], old[i], new[i]) for i in moved]
        labels = (findings.class_names[each[row]] for each in (found.labels, found.new_labels))
        changes = [(column.title, column.show(a), column.show(b)) for column, a, b in changed]
        answers.append(Counterfactual(next(labels), next(labels), changes, found.reasons[row]))
    return answers
