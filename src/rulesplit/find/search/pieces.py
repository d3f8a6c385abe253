"""Partial findings: pieces of a column that give away some rows, or one class.

A piece is where a column is filled in, has certain values, or has any but its commonest value.
Thresholds are left out on purpose, because a strong true cause has pure tails too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.exact import UNEXPLAINED
from rulesplit.find.search.folds import Folds

SHARE = 0.1  # of a class, or of a numeric target's rows, that a piece must hold
EXPECTED, FOR_EACH = 20, 10  # exceptions that must be expected, and more for each that is seen


@dataclass(frozen=True, eq=False)
class Piece:
    """Rows of a column that have one class, `label`, or on which it tracks a numeric target.

    `how` says which rows they are: "filled", "values", "uncommon", "range" or "equal".
    """

    column: int
    how: str
    rows: Flags
    label: int | None = None

    def covers(self, other: "Piece") -> bool:
        return self.label == other.label and self.rows[other.rows].mean() >= 0.9


def surprising(seen: Floats | float, expected: Floats | float, least: float = EXPECTED) -> Flags:
    """Whether far fewer exceptions are `seen` than were `expected`."""
    return np.asarray(expected >= least + FOR_EACH * seen)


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
