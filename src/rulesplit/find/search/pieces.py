"""Pieces of a column that may give away some rows, or one class.

A piece is where a column is filled in, has certain values, or has any but its commonest value.
A strong true cause has pure tails too, so a range counts only if the column tells little beside it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.closeness import UNEXPLAINED
from rulesplit.find.search.folds import Folds
from rulesplit.find.search.phrases import COVERS, EXPECTED, FOR_EACH, SHARE, surprising
from rulesplit.find.search.scores import ranks_within

WHOLE = 0.8  # of a class, which a level of a view's score must hold
TOLD = 0.65  # the AUC beside a pure range or tail, from which it is that of a true cause


@dataclass(frozen=True, eq=False)
class Piece:
    """Rows of a column that have one class, `label`, or on which it tracks a numeric target.

    `how` says which rows they are: "filled", "values", "uncommon", "range", "equal" or "tail".
    With `via`, the class is the one that this other column, a leak, points to.
    """

    column: int
    how: str
    rows: Flags
    label: int | None = None
    via: int | None = None

    def covers(self, other: "Piece") -> bool:
        return self.label == other.label and self.rows[other.rows].mean() >= COVERS


def pure_pieces(
    column: int, values: Floats, named: bool, classes: Ints, folds: Folds
) -> Iterator[Piece]:
    """Yield, for each class, the column's largest piece that is far purer than chance."""
    sizes, found = np.bincount(classes), []
    # A category's small levels may add up. A number's would be its tails.
    least = sizes.astype(float) * (0 if named else SHARE)
    for how, codes in _coarsenings(values):
        given = _given_away(codes, classes, least, folds)
        found += [Piece(column, how, given == k, k) for k in np.unique(given[given >= 0]).tolist()]
    if len(sizes) > 2 and not named:
        found += _ranges(column, values, classes)
    for label in sorted({piece.label for piece in found if piece.label is not None}):
        own = classes == label
        fitting = [
            piece
            for piece in found
            if piece.label == label
            and piece.rows[own].mean() >= SHARE
            and surprising(piece.rows[~own].sum(), piece.rows.sum() * (~own).mean())
        ]
        if fitting:  # a simpler piece is worth a twentieth of the rows
            most = max(piece.rows.sum() for piece in fitting)
            yield next(piece for piece in fitting if piece.rows.sum() >= 0.95 * most)


def score_pieces(
    column: int, values: Floats, named: bool, classes: Ints, folds: Folds
) -> Iterator[Piece]:
    """Yield the pieces of a view's score, in which any strong signal has pure tails.

    So a tail counts only if it is most of its class, or if the score tells little beside it, as
    when a mark is on some of the images.
    """
    if named:
        pieces = pure_pieces(column, values, named, classes, folds)
        yield from (p for p in pieces if p.rows[classes == p.label].mean() >= WHOLE)
        return
    for label, sign in (0, 1), (1, -1):
        order = np.argsort(sign * values, kind="stable")
        own = classes[order] == label
        length = int(np.where(own, 1, -4 * FOR_EACH).cumsum().argmax()) + 1
        inside = own[:length]
        pure = surprising((~inside).sum(), length * (~own).mean())
        rows = np.isin(np.arange(len(own)), order[:length])
        if pure and inside.sum() >= SHARE * own.sum() and _tells_little(values, classes, ~rows):
            yield Piece(column, "tail", rows, label)


def gaps_like(pieces: list[Piece], column: int, values: Floats) -> Piece | None:
    """A column's gaps, or its filled cells, if they are about the same rows as one of `pieces`."""
    gaps = np.isnan(values)
    if gaps.any() and all(piece.column != column for piece in pieces):
        for piece, rows in product(pieces, (gaps, ~gaps)):
            own = replace(piece, column=column, how="filled", rows=rows)
            if piece.label is not None and piece.covers(own) and own.covers(piece):
                return own
    return None


def tracking_piece(column: int, values: Floats, y: Floats) -> Piece | None:
    """Rows on which the column equals a numeric target, or rises or falls exactly with it."""
    levels, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    telling, least = counts[places] < SHARE * len(y), max(EXPECTED, SHARE * len(y))
    equal = (values == y) & telling
    near_misses = (values == levels.take(places + 1, mode="wrap")).sum()
    if equal.sum() >= least and surprising(near_misses, equal.sum()):
        return Piece(column, "equal", equal)
    for how, codes in _coarsenings(values):
        rows = (codes == 1) & (how != "values")
        varied = (rows & telling).sum() >= least and np.ptp(values[rows])
        if varied and spearmanr(values[rows], y[rows]).statistic ** 2 >= 1 - UNEXPLAINED:
            return Piece(column, how, rows)
    return None


def _coarsenings(values: Floats) -> Iterator[tuple[str, Ints]]:
    """Ways to divide a column's rows, the simplest first."""
    filled, codes = ~np.isnan(values), pd.factorize(values, use_na_sentinel=False)[0]
    counts = np.bincount(codes, filled)
    if not filled.all():
        yield "filled", filled * 1
    if counts.max() >= EXPECTED / 2:  # a column of measurements has no such pieces
        yield "values", codes
        yield "uncommon", np.where(filled, codes != counts.argmax(), 2)


def _given_away(codes: Ints, classes: Ints, least: Floats, folds: Folds) -> Ints:
    """Each row's class as its code gives it away in the other folds, or -1.

    A code needs `least` rows of that class. Codes that are pure by chance fail when held out.
    """
    sizes, given = np.bincount(classes), np.full(len(codes), -1)
    shape = codes.max() + 1, len(sizes)
    for fold, train in enumerate(folds.train):
        cells = np.bincount(codes * len(sizes) + classes, train, np.prod(shape)).reshape(shape)
        label, own, total = cells.argmax(1), cells.max(1), cells.sum(1)
        pure = surprising(total - own, total * (1 - sizes[label] / len(codes)), EXPECTED / 4)
        pure &= own >= least[label] * train.mean()
        given[folds.fold == fold] = np.where(pure, label, -1)[codes[folds.fold == fold]]
    return given


def _ranges(column: int, values: Floats, classes: Ints) -> Iterator[Piece]:
    """Yield the ranges of values that hold all of one class, if the column tells little else."""
    ends = pd.Series(values).groupby(classes).quantile([0.01, 0.99], interpolation="nearest")
    ordered, sizes = np.sort(values), np.bincount(classes)
    for label, (low, high) in zip(np.unique(classes), ends.to_numpy().reshape(-1, 2), strict=True):
        if ordered.searchsorted(high, "right") - ordered.searchsorted(low) < 1.1 * sizes[label]:
            rows = (values >= low) & (values <= high)
            if _tells_little(values, classes, ~rows):
                yield Piece(column, "range", rows, int(label))


def _tells_little(values: Floats, classes: Ints, rows: Flags) -> bool:
    """Whether the column fails to order the classes in these rows, by its mean one-vs-rest AUC.

    A true cause, such as the width of a petal, also tells the classes apart beside its pure part.

    >>> classes, rows = np.repeat([0, 1], 4), np.ones(8, bool)
    >>> [_tells_little(v, classes, rows) for v in (np.arange(8.0), np.arange(8.0) % 4)]
    [False, True]
    """
    ranks = ranks_within(values[rows, None], np.zeros(rows.sum(), int))[:, 0]
    shares = np.bincount(classes[rows]) / len(ranks)
    if not len(shares) or shares.max() == 1:
        return False
    leads = np.bincount(classes[rows], ranks) / len(ranks) / (1 - shares)
    return bool(0.5 + np.abs(leads).sum() < TOLD)
