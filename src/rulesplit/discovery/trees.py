"""Small decision trees whose conditions are sets of categories and rounded ranges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from rulesplit.data.problems import Floats
from rulesplit.data.schema import Column
from rulesplit.discovery.sample import Classes
from rulesplit.discovery.scores import Scoring

MOST_LEAVES = 12
MOST_SHOWN = 15  # categories in one condition


@dataclass(frozen=True)
class Condition:
    """low < code ≤ high, and among `levels` if there are any. `missing` is the answer for NaN."""

    low: float = -np.inf
    high: float = np.inf
    levels: frozenset[float] | None = None
    missing: bool = True

    def __and__(self, other: "Condition") -> "Condition":
        sets = [each.levels for each in (self, other) if each.levels is not None]
        levels = frozenset.intersection(*sets) if sets else None
        bounds = max(self.low, other.low), min(self.high, other.high)
        return Condition(*bounds, levels, self.missing and other.missing)

    def holds(self, codes: Floats) -> NDArray[np.bool_]:
        inside = (self.low < codes) & (codes <= self.high)
        if self.levels is not None:
            inside &= np.isin(codes, list(self.levels))
        return np.where(np.isnan(codes), self.missing, inside)

    def text(self, column: Column) -> str:
        name = column.title
        if self.levels is not None:
            names = [column.show(code) for code in sorted(self.levels)]
            if len(names) > MOST_SHOWN:
                names[MOST_SHOWN:] = [f"{len(names) - MOST_SHOWN} more"]
            names += ["missing"] * self.missing
            return (
                f"{name} is {names[0]}"
                if len(names) == 1
                else f"{name} is in {{{', '.join(names)}}}"
            )
        if self.low >= self.high or self.high == -np.inf:
            return f"{name} is missing"
        if np.isfinite(self.low) and np.isfinite(self.high):
            text = f"{column.show(self.low)} < {name} ≤ {column.show(self.high)}"
        elif np.isfinite(self.low):
            text = f"{name} > {column.show(self.low)}"
        elif np.isfinite(self.high):
            text = f"{name} ≤ {column.show(self.high)}"
        else:
            return f"{name} is not missing"
        return f"({text} or missing)" if self.missing else text


Leaf = dict[int, Condition]


@dataclass(frozen=True)
class Tree:
    """The leaves that give another class than `otherwise`."""

    leaves: list[tuple[Leaf, int]]
    otherwise: int

    @property
    def size(self) -> int:
        return sum(len(leaf) for leaf, _ in self.leaves)

    def predict(self, x: Floats) -> Classes:
        labels = np.full(len(x), self.otherwise)
        for leaf, label in self.leaves:
            labels[_inside(leaf, x)] = label
        return labels

    def lines(self, columns: list[Column], classes: Sequence[str]) -> list[str]:
        lines = []
        for leaf, label in self.leaves:
            conditions = " and ".join(part.text(columns[i]) for i, part in leaf.items())
            lines.append(f"if {conditions} → {classes[label]}")
        return [*lines, f"{'otherwise' if lines else 'always'} → {classes[self.otherwise]}"]


def grow_trees(
    x: Floats, labels: Classes, used: list[int], columns: list[Column]
) -> Iterator[Tree]:
    """Trees of one leaf, two, and so on. Each splits the leaf that gains the most entropy."""
    counts = np.eye(labels.max() + 1)[labels] * Scoring(labels).weights[:, None]
    leaves: list[Leaf] = [{}]
    for _ in range(max(MOST_LEAVES, 2 * counts.shape[1])):
        rows = [_inside(leaf, x) for leaf in leaves]
        classes = [int(counts[inside].sum(0).argmax()) for inside in rows]
        ends = list(zip(leaves, classes, strict=True))
        for otherwise in sorted(set(classes)):
            yield Tree([end for end in ends if end[1] != otherwise], otherwise)
        splits = [
            (*_best_split(x[inside, i], counts[inside], columns[i]), place, i)
            for place, inside in enumerate(rows)
            for i in used
        ]
        gain, sides, place, i = max(splits, key=lambda split: split[0])
        if gain < 1e-9:
            return
        leaf = leaves.pop(place)
        leaves += [leaf | {i: leaf.get(i, Condition()) & side} for side in sides]


def _inside(leaf: Leaf, x: Floats) -> NDArray[np.bool_]:
    inside = np.ones(len(x), bool)
    for i, condition in leaf.items():
        inside &= condition.holds(x[:, i])
    return inside


def _best_split(codes: Floats, counts: Floats, column: Column) -> tuple[float, list[Condition]]:
    values, places = np.unique(codes, return_inverse=True)  # NaN comes last, and once
    if len(values) < 2:
        return 0.0, []
    totals = np.zeros((len(values), counts.shape[1]))
    np.add.at(totals, places, counts)
    named = column.kind in ("category", "flag")
    orders = [np.arange(len(values))]
    if named:
        orders = list(np.argsort(totals / totals.sum(1, keepdims=True), axis=0, kind="stable").T)
    elif np.isnan(values[-1]):
        orders.append(np.roll(orders[0], 1))

    def impurity(sums: Floats) -> Floats:
        sums = sums.clip(0)
        return np.asarray(xlogy(sums.sum(-1), sums.sum(-1)) - xlogy(sums, sums).sum(-1))

    below = totals[orders].cumsum(1)[:, :-1]
    gains = impurity(totals.sum(0)) - impurity(below) - impurity(totals.sum(0) - below)
    order, last = np.unravel_index(gains.argmax(), gains.shape)
    left, right = np.split(values[orders[order]], [last + 1])
    missing = [bool(np.isnan(side).any()) for side in (left, right)]
    left, right = left[~np.isnan(left)], right[~np.isnan(right)]
    if named:
        sets = [frozenset(side.tolist()) for side in (left, right)]
        return gains.max(), [
            Condition(levels=s, missing=m) for s, m in zip(sets, missing, strict=True)
        ]
    cut = (
        round_between(left[-1], right[0])
        if len(left) and len(right)
        else np.inf
        if len(left)
        else -np.inf
    )
    return gains.max(), [
        Condition(high=cut, missing=missing[0]),
        Condition(low=cut, missing=missing[1]),
    ]


def round_between(low: float, high: float) -> float:
    """A number with few digits in [low, high), near the middle.

    >>> round_between(0.4871, 0.5213), round_between(3.0, 4.0)
    (0.5, 3.0)
    """
    middle = float(low + (high - low) * 0.499)
    for decimals in range(-int(np.log10(abs(middle) + 1)) - 1, 300):
        cut = round(middle, decimals) + 0.0
        if low <= cut < high and (cut == low or abs(cut - middle) < (high - low) * 0.4):
            return cut
    return float(low)
