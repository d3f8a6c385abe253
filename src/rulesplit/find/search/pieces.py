"""Pieces of a column that may give away some rows, or one class.

A piece is where a column is filled in, has certain values, or has any but its commonest value.
Thresholds are left out on purpose, because a strong true cause has pure tails too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import rankdata, spearmanr

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.exact import UNEXPLAINED
from rulesplit.find.search.folds import Folds
from rulesplit.find.search.phrases import COVERS, EXPECTED, FOR_EACH, SHARE, surprising

WHOLE, TOLD = 0.8, 0.65  # for a view's score: most of a class, and the AUC beside its pure tail


@dataclass(frozen=True, eq=False)
class Piece:
    """Rows of a column that have one class, `label`, or on which it tracks a numeric target.

    `how` says which rows they are: "filled", "values", "uncommon", "range", "equal" or "tail".
    """

    column: int
    how: str
    rows: Flags
    label: int | None = None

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
        inside, beside = own[:length], own[length:]
        pure = surprising((~inside).sum(), length * (~own).mean())
        if pure and inside.sum() >= SHARE * own.sum() and beside.any() and not beside.all():
            ranks = rankdata(np.nan_to_num(sign * values[order[length:]])) / len(beside)
            if 0.5 + ranks[~beside].mean() - ranks[beside].mean() < TOLD:
                yield Piece(column, "tail", np.isin(np.arange(len(own)), order[:length]), label)


def gaps_like(pieces: list[Piece], column: int, values: Floats) -> Piece | None:
    """A column's gaps, or its filled cells, if they are about the same rows as one of `pieces`."""
    gaps = np.isnan(values)
    if gaps.any() and all(piece.column != column for piece in pieces):
        for piece, rows in product(pieces, (gaps, ~gaps)):
            own = Piece(column, "filled", rows, piece.label)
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
    """Yield the ranges of values that hold all of one class, and little else."""
    ends = pd.Series(values).groupby(classes).quantile([0.01, 0.99], interpolation="nearest")
    ordered, sizes = np.sort(values), np.bincount(classes)
    for label, (low, high) in zip(np.unique(classes), ends.to_numpy().reshape(-1, 2), strict=True):
        if ordered.searchsorted(high, "right") - ordered.searchsorted(low) < 1.1 * sizes[label]:
            yield Piece(column, "range", (values >= low) & (values <= high), int(label))
