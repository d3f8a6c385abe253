"""Growing Spheres counterfactuals under one rule, in the table's own names and units."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulesplit.data.problems import Floats
from rulesplit.data.schema import encode
from rulesplit.discovery.findings import Findings
from rulesplit.discovery.sample import Classes
from rulesplit.explain.spheres import GrowingSpheres

ABSENT = -2  # a missing category, which may be filled in but is never proposed
FENCE = 3  # interquartile ranges


@dataclass(frozen=True)
class Counterfactual:
    """Changes (column, from, to) that turn `label` into `new_label`, if any were found."""

    label: str
    new_label: str
    changes: list[tuple[str, str, str]]

    def __str__(self) -> str:
        if not self.changes:
            return f"gives {self.label}, and so did every change that was tried"
        changes = ", and ".join(f"{name} were {new}, not {old}" for name, old, new in self.changes)
        return f"gives {self.label}, but would give {self.new_label} if {changes}"


def counterfactual(findings: Findings, member: int, row: pd.DataFrame) -> Counterfactual:
    """The least change of the rule's own columns that gives this one row another label."""
    network, columns = findings.ensemble.only([member]), findings.columns
    own = findings.positions(findings.described[member])
    [before] = encode(columns, row, network.columns_seen())
    named = np.array([columns[i].kind in ("category", "flag") for i in own])

    def as_codes(values: Floats) -> Floats:
        codes = np.tile(before, (len(values), 1))
        codes[:, own] = np.where(named & (values == ABSENT), np.nan, values)
        return codes

    def predict(values: Floats) -> Classes:
        return np.asarray(network.probabilities(as_codes(values))[:, 0].argmax(1))

    start = np.where(named & np.isnan(before[own]), ABSENT, before[own])
    reference = findings.shuffled[:, own]
    extremes = np.fmin(start, np.nanmin(reference, 0)), np.fmax(start, np.nanmax(reference, 0))
    search = GrowingSpheres(
        predict,
        np.where(named, reference, _without_outliers(reference)),
        categorical=np.flatnonzero(named).tolist(),
        ranges={i: (extremes[0][i], extremes[1][i]) for i in np.flatnonzero(~named).tolist()},
    )
    found = search.explain(start[None])
    options = np.vstack([found.counterfactuals, *_filled_or_emptied(start, reference)])
    labels = predict(options)
    best = int(np.argmax(labels != found.labels[0]))
    [after] = as_codes(options[[best]])
    changed = ~np.isclose(before, after, rtol=0, atol=0, equal_nan=True)
    changes = [
        (columns[i].title, columns[i].show(before[i]), columns[i].show(after[i]))
        for i in own
        if changed[i]
    ]
    label, new_label = findings.class_names[[found.labels[0], labels[best]]]
    return Counterfactual(label, new_label, changes)


def _without_outliers(reference: Floats) -> Floats:
    """Distance is in standard deviations, which one wild value would blow up."""
    low, high = np.nanquantile(reference, [0.25, 0.75], axis=0, method="nearest")
    reach = np.where(high > low, FENCE * (high - low), np.inf)
    return np.asarray(reference.clip(low - reach, high + reach))


def _filled_or_emptied(start: Floats, reference: Floats) -> Iterator[Floats]:
    """Rows with one number filled in, or one cell made missing, as the search does neither."""
    for i, values in enumerate(reference.T):
        typical = np.nanquantile(values, [0.5, 0.25, 0.75, 0.02, 0.98], method="nearest")
        for value in typical if np.isnan(start[i]) else values[np.isnan(values)][:1]:
            yield np.where(np.arange(len(start)) == i, value, start)
