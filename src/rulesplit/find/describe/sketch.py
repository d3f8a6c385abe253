"""Sketches: readable surrogates of a rule, each a small decision tree or a short formula.

A sketch takes the values of the rule's inputs, and returns a class index or a numeric value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulesplit.arrays import Flags, Floats
from rulesplit.encoders.tables import Input
from rulesplit.tables.schema import Column

MOST_SHOWN = 15  # categories in one condition

Term = tuple[int, ...]  # an input, or a product of two
Show = Callable[[float], str]


def input_columns(columns: Sequence[Column], inputs: Sequence[Input]) -> list[Column]:
    """Describe each input as a `Column`, for display. Only these have kind "gaps" or "days"."""
    described = []
    for first, *rest in inputs:
        column = columns[first]
        if rest == [first]:
            column = replace(column, kind="gaps")
        elif rest:
            kind = "days" if column.kind == "date" else "number"
            column = Column(f"{column.title} − {columns[rest[0]].title}", kind)
        described.append(column)
    return described


def span(days: float) -> str:
    """A length of time in a unit that suits it.

    >>> span(14 / 1440), span(1.5), span(6)
    ('14 minutes', '36 hours', '6 days')
    """
    units = ("days", 1), ("hours", 24), ("minutes", 1440)
    unit, count = next((u for u in units if abs(days) * u[1] >= 3), ("seconds", 86_400))
    return f"{float(f'{days * count:.4g}'):,.10g} {unit}"


@dataclass(frozen=True)
class Condition:
    """A test of one input: low < value ≤ high, and in `levels` if given. NaN gives `missing`."""

    input: int
    low: float | None = None
    high: float | None = None
    levels: tuple[float, ...] | None = None
    missing: bool = True

    def __and__(self, other: "Condition") -> "Condition":
        lows, highs = (
            [v for v in pair if v is not None]
            for pair in ((self.low, other.low), (self.high, other.high))
        )
        sets = [set(each.levels) for each in (self, other) if each.levels is not None]
        levels = tuple(sorted(set.intersection(*sets))) if sets else None
        bounds = max(lows, default=None), min(highs, default=None)
        return Condition(self.input, *bounds, levels, self.missing and other.missing)

    def holds(self, values: Floats) -> Flags:
        codes = values[:, self.input]
        inside = np.ones(len(codes), bool) if self.levels is None else np.isin(codes, self.levels)
        inside &= True if self.low is None else codes > self.low
        inside &= True if self.high is None else codes <= self.high
        return np.where(np.isnan(codes), self.missing, inside)

    def text(self, column: Column) -> str:
        name = column.title
        show = span if column.kind in ("days", "duration") else column.show
        if self.levels is not None:
            suffix = "…" if column.prefix else ""
            names = [column.show(code).removesuffix(suffix) for code in self.levels]
            if len(names) > MOST_SHOWN:
                names[MOST_SHOWN:] = [f"{len(names) - MOST_SHOWN} more"]
            listed = names[0] if len(names) == 1 else f"{{{', '.join(names)}}}"
            verb = "starts with" if column.prefix else "is" if len(names) == 1 else "is in"
            text = f"{name} {verb} {listed}" if names else ""
        elif self.low is not None and self.high is not None:
            text = f"{show(self.low)} < {name} ≤ {show(self.high)}"
        elif (bound := self.high if self.low is None else self.low) is not None:
            sign = "≤" if self.low is None else ">"
            text = f"{name} {sign} {show(bound)}"
            if not bound and name.count(" − ") == 1:
                text = name.replace(" − ", f" {sign} ")
        else:
            return f"{name} is not missing"
        if not text:
            return f"{name} is missing"
        return f"({text} or missing)" if self.missing else text


Leaf = tuple[Condition, ...]


def inside(leaf: Leaf, values: Floats) -> Flags:
    rows = np.ones(len(values), bool)
    for condition in leaf:
        rows &= condition.holds(values)
    return rows


@dataclass(frozen=True)
class Tree:
    """A decision tree, stored as a default answer, `otherwise`, and the leaves that differ."""

    leaves: tuple[tuple[Leaf, float], ...]
    otherwise: float

    @property
    def inputs(self) -> list[int]:
        return [each.input for leaf, _ in self.leaves for each in leaf]

    @property
    def size(self) -> float:
        """The tree's complexity: 1 for each condition, plus 0.1 for each category listed."""
        return sum(1 + len(each.levels or ()) / 10 for leaf, _ in self.leaves for each in leaf)

    def __call__(self, values: Floats) -> Floats:
        answers = np.full(len(values), self.otherwise)
        for leaf, answer in self.leaves:
            answers[inside(leaf, values)] = answer
        return answers

    def lines(self, columns: Sequence[Column], show: Show) -> list[str]:
        lines = [
            f"if {' and '.join(each.text(columns[each.input]) for each in leaf)} → {show(answer)}"
            for leaf, answer in sorted(self.leaves, key=lambda each: each[1])
        ]
        return [*lines, f"{'otherwise' if lines else 'always'} → {show(self.otherwise)}"]


@dataclass(frozen=True)
class Formula:
    """Predicts class `label` where Σ weight × term > `threshold`, and the other class elsewhere.

    For a numeric target `label` is None, and the prediction is that sum minus the threshold.
    """

    terms: tuple[Term, ...]
    weights: tuple[float, ...]
    threshold: float
    label: int | None

    @property
    def inputs(self) -> list[int]:
        return [i for term in self.terms for i in term]

    @property
    def size(self) -> float:
        return 1 + sum(len(term) ** 2 for term in self.terms)  # products are harder to read

    def __call__(self, values: Floats) -> Floats:
        excess = term_values(values, self.terms) @ self.weights - self.threshold
        return excess if self.label is None else np.where(excess > 0, self.label, 1.0 - self.label)

    def lines(self, columns: Sequence[Column], show: Show) -> list[str]:
        text = ""
        for term, weight in zip(self.terms, self.weights, strict=True):
            names = [
                f"({name})" if " − " in name else name for name in (columns[i].title for i in term)
            ]
            product = f"{names[0]}²" if term == term[:1] * 2 else " × ".join(names)
            factor = "" if abs(weight) == 1 else f"{abs(weight):.10g} × "
            text += f" {'−' if weight < 0 else '+'} {factor}{product}"
        if self.label is None:
            start = show(-self.threshold) if self.threshold else ""
            return [f"about {(start + text).removeprefix(' + ').strip()}"]
        return [
            f"if {text.removeprefix(' + ')} > {self.threshold:.10g} → {show(self.label)}",
            f"otherwise → {show(1 - self.label)}",
        ]


def term_values(values: Floats, terms: Sequence[Term]) -> Floats:
    return np.stack([values[:, term].prod(1) for term in terms], axis=1)


Sketch = Tree | Formula
