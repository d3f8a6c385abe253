"""Growing Spheres counterfactuals under one rule, in the table's own names and units."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import read_inputs
from rulesplit.explain.spheres import GrowingSpheres
from rulesplit.find.describe.sketch import Sketch
from rulesplit.find.search.rule_set import RuleSet

ABSENT = -2  # a missing category, which may be filled in but is never proposed
FENCE = 3  # interquartile ranges
QUERIES = 20_000


@dataclass(frozen=True)
class Counterfactual:
    """Changes (column, from, to) that turn `label` into `new_label`, if any were found.

    `as_sketched` says whether the rule's sketch gives the same answers, before and after.
    """

    label: str
    new_label: str
    changes: list[tuple[str, str, str]]
    as_sketched: bool

    def __str__(self) -> str:
        if not self.changes:
            return f"gives {self.label}, and no change that was tried made a difference"
        changes = ", and ".join(f"{name} were {new}, not {old}" for name, old, new in self.changes)
        return f"gives {self.label}, but would give {self.new_label} if {changes}"


def counterfactual(
    rule_set: RuleSet, member: int, before: Floats, sketch: Sketch | None = None
) -> Counterfactual:
    """Find the smallest change to the encoded row `before` that alters the rule's prediction.

    A numeric prediction must cross the target's mean. If the sketch agrees with the rule on the
    row, it must agree on the changed row too, unless no such change is found.
    """
    target, predictor = rule_set.target, rule_set.predictors[member]
    own = predictor.columns
    named = np.array([rule_set.columns[i].named for i in own])
    start = np.where(named & np.isnan(before[own]), ABSENT, before[own])

    def as_codes(values: Floats) -> Floats:
        codes = np.tile(before, (len(values), 1))
        codes[:, own] = np.where(named & (values == ABSENT), np.nan, values)
        return codes

    def by_rule(values: Floats) -> Floats:
        return target.side(rule_set.answers([member], as_codes(values))[:, 0])

    def faithful(values: Floats) -> Floats:
        """Predict with the rule, but keep the original label wherever the sketch disagrees."""
        assert sketch
        sides = by_rule(values)
        sketched = target.side(sketch(read_inputs(as_codes(values), predictor.inputs)))
        return np.where(sides == sketched, sides, first)

    [first] = by_rule(start[None])
    agrees = sketch and first == target.side(sketch(read_inputs(before[None], predictor.inputs)))[0]
    reference, summaries = rule_set.drawn(500)[:, own], [rule_set.summaries[i] for i in own]
    ends = [np.array([start[i], *each.values]) for i, each in enumerate(summaries)]
    for predict in [faithful, by_rule] if agrees else [by_rule]:
        found = GrowingSpheres(
            predict,
            np.where(named, reference, _without_outliers(reference)),
            categorical=np.flatnonzero(named).tolist(),
            ranges={
                i: (np.nanmin(ends[i]), np.nanmax(ends[i])) for i in np.flatnonzero(~named).tolist()
            },
            max_queries=QUERIES,
        ).explain(start[None])
        options = np.vstack([found.counterfactuals, *_filled_or_emptied(start, reference)])
        if (altered := predict(options) != first).any():
            break
    [after] = as_codes(options[[altered.argmax()]])
    changed = ~np.isclose(before, after, rtol=0, atol=0, equal_nan=True)
    columns = [(rule_set.columns[i], i) for i in own if changed[i]]
    changes = [
        (column.title, column.show(before[i]), column.show(after[i])) for column, i in columns
    ]
    label, new_label = map(target.show, rule_set.answers([member], np.array([before, after]))[:, 0])
    return Counterfactual(label, new_label, changes, predict is faithful)


def _without_outliers(reference: Floats) -> Floats:
    """Clip outliers, which would inflate the standard deviations that distance is measured in."""
    low, high = np.nanquantile(reference, [0.25, 0.75], axis=0, method="nearest")
    reach = np.where(high > low, FENCE * (high - low), np.inf)
    return np.asarray(reference.clip(low - reach, high + reach))


def _filled_or_emptied(start: Floats, reference: Floats) -> Iterator[Floats]:
    """Yield rows with one missing number imputed or one cell blanked. The search tries neither."""
    for i, values in enumerate(reference.T):
        typical = np.nanquantile(values, [0.5, 0.25, 0.75, 0.02, 0.98], method="nearest")
        for value in typical if np.isnan(start[i]) else values[np.isnan(values)][:1]:
            yield np.where(np.arange(len(start)) == i, value, start)
