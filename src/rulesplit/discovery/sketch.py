"""A few readable lines that imitate a rule: a small decision tree, or a short formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Protocol

import numpy as np
from sklearn.linear_model import LogisticRegression

from rulesplit.data.problems import Floats
from rulesplit.data.schema import Column
from rulesplit.discovery.sample import Classes
from rulesplit.discovery.scores import Scoring
from rulesplit.discovery.trees import grow_trees, round_between

MOST_TERMS = 6
PRICE = 0.004  # the fidelity that a further condition or term must bring

Term = tuple[int, ...]  # a column, or a product of two


class Imitation(Protocol):
    @property
    def size(self) -> int: ...

    def predict(self, x: Floats) -> Classes: ...

    def lines(self, columns: list[Column], classes: Sequence[str]) -> list[str]: ...


@dataclass(frozen=True)
class Formula:
    """Class `label` where Σ weight × term > `threshold`, and the other class elsewhere."""

    terms: list[Term]
    weights: list[float]
    threshold: float
    label: int

    @property
    def size(self) -> int:
        return 1 + sum(len(term) ** 2 for term in self.terms)  # products are harder to read

    def predict(self, x: Floats) -> Classes:
        above = _values(x, self.terms) @ self.weights > self.threshold
        return np.where(above, self.label, 1 - self.label)

    def lines(self, columns: list[Column], classes: Sequence[str]) -> list[str]:
        text = ""
        for term, weight in zip(self.terms, self.weights, strict=True):
            names = [columns[i].title for i in term]
            product = f"{names[0]}²" if term == term[:1] * 2 else " × ".join(names)
            factor = "" if abs(weight) == 1 else f"{abs(weight):.10g} × "
            text += f" {'−' if weight < 0 else '+'} {factor}{product}"
        return [
            f"if {text.removeprefix(' + ')} > {self.threshold:.10g} → {classes[self.label]}",
            f"otherwise → {classes[1 - self.label]}",
        ]


def imitate(
    x: Floats, labels: Classes, used: list[int], columns: list[Column], binary: bool
) -> Imitation:
    """The tree or formula on the `used` columns that best trades fidelity against length."""
    options: list[Imitation] = list(grow_trees(x, labels, used, columns))
    numbers = [i for i in used if columns[i].kind == "number" and not np.isnan(x[:, i]).any()]
    if binary and numbers and np.ptp(labels):
        options += _formulas(x, labels, numbers)
    scoring = Scoring(labels)
    return max(
        options, key=lambda each: scoring.mean(each.predict(x) == labels) - PRICE * each.size
    )


def _formulas(x: Floats, labels: Classes, numbers: list[int]) -> Iterator[Formula]:
    """Sums of the strongest columns, and of a few columns' products with ever fewer terms."""
    linear: list[Term] = [(i,) for i in numbers[: 2 * MOST_TERMS]]
    for count in range(2, len(linear) + 1):
        yield _fit(x, labels, linear[:count])
    terms = linear[:3] + list(combinations_with_replacement(numbers[:3], 2))
    while len(terms) > 1:
        shorter = [_fit(x, labels, [t for t in terms if t != gone]) for gone in terms]
        best = max(shorter, key=lambda formula: (formula.predict(x) == labels).mean())
        terms = best.terms
        if len(terms) <= MOST_TERMS:
            yield best


def _fit(x: Floats, labels: Classes, terms: list[Term]) -> Formula:
    """Logistic regression, scaled so that its strongest term has weight 1, and then rounded."""
    values = _values(x, terms)
    mean, spread = values.mean(0), np.where(np.ptp(values, axis=0) > 0, values.std(0), 1)
    model = LogisticRegression(C=30, solver="newton-cholesky", class_weight="balanced")
    [slopes] = model.fit((values - mean) / spread, labels).coef_
    order = np.argsort(-np.abs(slopes), kind="stable")
    unit = slopes[order[0]] / spread[order[0]] or 1.0
    weights = np.array([float(f"{weight:.2g}") for weight in slopes / spread / unit])
    label, sums = int(unit > 0), values @ weights
    # The threshold is chosen last, so that it makes up for the rounding.
    levels, places = np.unique(sums, return_inverse=True)
    gains = np.bincount(places, np.where(labels == label, -1, 1) * Scoring(labels).weights).cumsum()
    low = int(gains.argmax())
    threshold = round_between(levels[low], levels[min(low + 1, len(levels) - 1)])
    return Formula([terms[i] for i in order], weights[order].tolist(), threshold, label)


def _values(x: Floats, terms: list[Term]) -> Floats:
    return np.stack([x[:, term].prod(1) for term in terms], axis=1)
