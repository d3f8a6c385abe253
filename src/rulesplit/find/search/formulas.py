"""Proposing sums and products of up to three columns that may compute the target."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.sample import Sample
from rulesplit.find.search.smooth import newton
from rulesplit.find.search.targets import Classes

BEAM = 400  # pairs of columns that are tried with every third one
PROPOSED = 2  # sets of each size, on each scale

Term = tuple[tuple[int, int], ...]  # a product of columns, each with its power of 1 or −1


@dataclass(frozen=True, order=True)
class WeightedSum:
    """`offset` + Σ weight × term, or with `logs`, the same sum of the terms' logarithms.

    Attributes:
        exponent: whether a numeric target is e to that power. With `logs`, that makes a product.
        linear: whether the target is that number itself, and not just some function of it.
    """

    terms: tuple[Term, ...]
    weights: tuple[float, ...]
    logs: bool = False
    exponent: bool = False
    offset: float = 0.0
    linear: bool = True

    @classmethod
    def difference(cls, first: int, second: int) -> "WeightedSum":
        return cls((((first, 1),), ((second, 1),)), (1.0, -1.0))

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(i for term in self.terms for i, _ in term))

    @property
    def intricacy(self) -> tuple[bool, int, int]:
        """Least for an equation with few factors, and then with few terms."""
        return not self.linear, sum(abs(weight) != 1 for weight in self.weights), len(self.terms)

    def __call__(self, x: Floats) -> Floats:
        terms = _values(x, self.terms)
        return np.asarray((_log(terms) if self.logs else terms) @ self.weights + self.offset)

    def complete(self, x: Floats) -> Flags:
        """The rows that have all of its columns."""
        return np.asarray(~np.isnan(x[:, self.columns]).any(1))

    def answer(self, sums: Floats) -> Floats:
        return np.exp(sums.clip(max=300)) if self.exponent else sums


Versions = tuple[WeightedSum, ...]  # of one formula, from round weights to precise ones


def products(columns: Sequence[int]) -> list[Term]:
    """Every product of some of these columns, in which one of several may be a divisor.

    >>> products([4, 7])
    [((4, 1), (7, 1)), ((4, 1), (7, -1)), ((4, 1),), ((4, -1), (7, 1)), ((7, 1),)]
    """
    return [
        tuple(pair for pair in zip(columns, powers, strict=True) if pair[1])
        for powers in product((1, -1, 0), repeat=len(columns))
        if 1 in powers and powers.count(-1) < 2
    ]


@dataclass(frozen=True, eq=False)
class _Scale:
    """The terms `x` and the target's `design`, each perhaps as logarithms.

    `gram` has the correlations of the `usable` terms, and `cross` those with the design.
    """

    logs: bool
    exponent: bool
    x: Floats
    design: Floats
    usable: Ints
    gram: Floats
    cross: Floats


class Formulas:
    """Best-subset regression on some `terms`, and on their logarithms.

    It finds terms that tell nothing alone, such as two dates whose difference is the target.
    """

    def __init__(self, sample: Sample, y: Floats, terms: Sequence[Term]) -> None:
        self.sample, self.classes = sample, isinstance(sample.target, Classes)
        self.terms, values = terms, _values(sample.x, terms)
        numbers = np.array([all(sample.columns[i].kind != "category" for i, _ in t) for t in terms])
        wanted = {False: sample.target.design(y) if self.classes else y[:, None]}
        if not self.classes and (y > 0).mean() > 0.5:
            wanted[True] = _log(y[:, None])
        self.scales: list[_Scale] = []
        for logs, x in (False, values), (True, _log(values)):
            # The logarithm of a product adds nothing to those of its columns.
            barred = logs & ((values < 0).any(0) | np.array([len(each) > 1 for each in terms]))
            usable = np.flatnonzero(numbers & ~barred & (np.isfinite(x).mean(0) > 0.5))
            for exponent, design in wanted.items():
                rows = np.isfinite(design[:, 0])
                z, truth = _standardised(x[np.ix_(rows, usable)]), _standardised(design[rows])
                self.scales.append(_Scale(logs, exponent, x, design, usable, z.T @ z, z.T @ truth))
        self._versions, self._proposed = cache(self._fit), cache(self._propose)

    def propose(self, columns: Iterable[int]) -> list[Versions]:
        """The best formulas on these columns."""
        return self._proposed(frozenset(columns))

    def _propose(self, columns: frozenset[int]) -> list[Versions]:
        offered = np.array([all(i in columns for i, _ in term) for term in self.terms])
        proposals = []
        for scale in self.scales:
            live = np.flatnonzero(offered[scale.usable])
            for subset in _best_subsets(scale.gram[np.ix_(live, live)], scale.cross[live]):
                proposals.append(self._versions(scale, *scale.usable[live[subset]].tolist()))
        return [versions for versions in proposals if versions]

    def _fit(self, scale: _Scale, *chosen: int) -> Versions:
        """The formula on these terms; or none, if they are mostly gaps or one is needless."""
        own, terms = tuple(self.terms[i] for i in chosen), scale.x[:, chosen]
        rows = np.isfinite(terms).all(1) & np.isfinite(scale.design[:, 0])
        if rows.mean() < 0.5 or (self.classes and sum(map(len, own)) == 1):
            return ()
        terms, wanted = terms[rows], scale.design[rows]
        weights = (self._separating if self.classes else _fitting)(terms, wanted)

        def version(rounded: Floats) -> WeightedSum:
            offset = 0.0 if self.classes else float(np.median(wanted[:, 0] - terms @ rounded))
            return WeightedSum(own, tuple(rounded.tolist()), scale.logs, scale.exponent, offset)

        return tuple(map(version, _roundings(weights))) if weights.all() else ()

    def _separating(self, terms: Floats, design: Floats) -> Floats:
        """Logistic regression's weights, with the largest scaled to 1.

        Many classes are first halved along the direction in which they differ most.
        """
        spread = terms.std(0) + 1e-300
        z = np.c_[np.ones(len(terms)), (terms - terms.mean(0)) / spread]
        if design.shape[1] > 1:
            fitted = z @ np.linalg.lstsq(z, design - design.mean(0))[0]
            along = fitted @ np.linalg.svd(fitted.T @ fitted)[0][:, 0]
            centres = design @ (along @ design / design.sum(0).clip(1))
            design = (centres > np.median(np.unique(centres)))[:, None] * 1.0
        weights = newton(z, design, self.sample.target, 1e-4)[1:, 0] / spread
        return np.asarray(weights / (weights[np.abs(weights).argmax()] or 1))


def _fitting(terms: Floats, wanted: Floats) -> Floats:
    """Least trimmed squares, so that a few typos do not bend the formula.

    An insignificant term gets 0. Otherwise its gaps could excuse rows that the others get wrong.
    """
    spread, rows = terms.std(0) + 1e-300, np.ones(len(terms), bool)
    z = np.c_[np.ones(len(terms)), (terms - terms.mean(0)) / spread]
    for _ in range(3):
        weights = np.linalg.lstsq(z[rows], wanted[rows, 0])[0]
        misses = np.abs(wanted[:, 0] - z @ weights)
        rows = misses <= np.quantile(misses, 0.95)
    error = max(misses[rows].mean() / np.sqrt(rows.sum()), 1e-9 * np.abs(weights[1:]).max())
    return np.where(np.abs(weights[1:]) > 4 * error, weights[1:] / spread, 0)


def _roundings(weights: Floats) -> Iterator[Floats]:
    """
    >>> [each.tolist() for each in _roundings(np.array([1.0, -0.83333]))]
    [[1.0, -1.0], [1.0, -0.8], [1.0, -0.83], [1.0, -0.833], [1.0, -0.83333]]
    """
    yield np.sign(weights)
    for digits in (1, 2, 3, 6):
        yield np.array([float(f"{weight:.{digits}g}") for weight in weights])


def _best_subsets(gram: Floats, cross: Floats) -> Iterator[Ints]:
    """The single columns, pairs and triples with the highest R², by beam search.

    `gram` has the columns' correlations, and `cross` (columns, outputs) those with the target.
    """
    count = len(gram)
    sets, explained = np.zeros((1, 0), int), np.zeros(1)
    for _ in range(min(3, count)):
        # For each set, the part of every other column that is new, and its covariance with y.
        links = gram[sets]
        inner = np.take_along_axis(links, sets[:, None], 2) + 1e-12 * np.eye(sets.shape[1])
        slopes = np.linalg.solve(inner, links)
        new = gram.diagonal() - (slopes * links).sum(1)
        gains = sum((each - np.einsum("sk,skc->sc", each[sets], slopes)) ** 2 for each in cross.T)
        totals = np.where(new > 1e-9, explained[:, None] + gains / new.clip(1e-9), -np.inf).ravel()
        best = np.argpartition(-totals, min(3 * BEAM, len(totals) - 1))[: 3 * BEAM]
        best = best[np.isfinite(totals[best])]
        grown = np.sort(np.c_[sets[best // count], best % count])
        grown, first = np.unique(grown, axis=0, return_index=True)
        order = np.argsort(-totals[best[first]], kind="stable")
        yield from grown[order[:PROPOSED]]
        order = order if grown.shape[1] == 1 else order[:BEAM]
        sets, explained = grown[order], totals[best[first[order]]]
        if not len(sets):
            return


def _standardised(values: Floats) -> Floats:
    """Columns with mean 0 and length 1. A gap is taken for the mean."""
    centred = np.nan_to_num(values - np.nanmean(values, 0))
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-300))


def _values(x: Floats, terms: Sequence[Term]) -> Floats:
    """Each term in each row. It is a gap where it divides by 0, or is too large to square."""
    with np.errstate(all="ignore"):
        values = np.array([math.prod(x[:, i] ** power for i, power in term) for term in terms]).T
    values[np.abs(values) < 1e-100] = 0  # as its square would be
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))
