"""Pieces of a column that may give away some rows, or one class.

A piece is where a column is filled in, has certain values, lies in a range, or has any but its
commonest value.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.closeness import UNEXPLAINED, WRONG
from rulesplit.find.search.dependence import is_measured
from rulesplit.find.search.folds import Folds
from rulesplit.find.search.phrases import COVERS, EXPECTED, SHARE, surprising
from rulesplit.find.search.ranges import ends_sharply, pure_ranges

WHOLE = 0.8  # of a class, which a level of a view's score must hold


@dataclass(frozen=True, eq=False)
class Piece:
    """Rows of a column that have only the classes in `labels`, or that track a numeric target.

    `how` says which rows they are: "filled", "values", "uncommon", "range" or "equal"; or all,
    for "recoded" values or "recoded gaps". With `via`, the classes are those that this other
    column, a leak, points to. `lacks` is the target's one value that the rows rule out, if several
    others remain.
    """

    column: int
    how: str
    rows: Flags
    labels: tuple[int, ...] = ()
    via: int | None = None
    lacks: float | None = None

    def covers(self, other: "Piece") -> bool:
        return self.labels == other.labels and self.rows[other.rows].mean() >= COVERS


def pure_pieces(
    column: int, values: Floats, named: bool, classes: Ints, folds: Folds
) -> Iterator[Piece]:
    """For each class, the column's largest piece that is far purer than chance."""
    sizes, found = np.bincount(classes), []
    # A category's small levels may add up. A number's would be its tails.
    least = sizes.astype(float) * (0 if named else SHARE)
    for how, codes in _coarsenings(values):
        given = _given_away(codes, classes, least, folds)
        labels = np.unique(given[given >= 0]).tolist()
        found += [Piece(column, how, given == k, (k,)) for k in labels]
    if not named:
        ranges = _ranges(column, values, classes, folds)
        found += [p for p in ranges if ends_sharply(values, np.isin(classes, p.labels), p.rows)]
    return _largest(found, classes)


def _largest(found: list[Piece], classes: Ints) -> Iterator[Piece]:
    for labels in sorted({piece.labels for piece in found}):
        own = np.isin(classes, labels)
        fitting = [
            piece
            for piece in found
            if piece.labels == labels
            and piece.rows[own].mean() >= SHARE
            and surprising(piece.rows[~own].sum(), piece.rows.sum() * (~own).mean())
        ]
        if fitting:  # a simpler piece is worth a twentieth of the rows
            most = max(piece.rows.sum() for piece in fitting)
            yield next(piece for piece in fitting if piece.rows.sum() >= 0.95 * most)


def score_pieces(
    column: int, values: Floats, named: bool, classes: Ints, folds: Folds
) -> Iterator[Piece]:
    """The pieces of a view's score, in which any strong signal has pure parts.

    So a level counts only if it is most of its class, and a range if the score tells little beside
    it, as when a mark is on some of the images.
    """
    if named:
        pieces = pure_pieces(column, values, named, classes, folds)
        return (p for p in pieces if p.rows[np.isin(classes, p.labels)].mean() >= WHOLE)
    return _largest(_ranges(column, values, classes, folds), classes)


def _ranges(column: int, values: Floats, classes: Ints, folds: Folds) -> list[Piece]:
    """A column that mostly repeats one value has its "uncommon" piece instead."""
    present = values[~np.isnan(values)]
    if not len(present) or not is_measured(present):
        return []
    return [Piece(column, "range", rows, (k,)) for k, rows in pure_ranges(values, classes, folds)]


def excluding_piece(column: int, values: Floats, classes: Ints, y: Floats) -> list[Piece]:
    """A column's filled cells, if one of several classes all but never has any."""
    filled, sizes = ~np.isnan(values), np.bincount(classes)
    seen = np.bincount(classes, filled).astype(float)
    absent = surprising(seen, sizes * filled.mean()) & (seen <= WRONG * sizes)
    if not absent.any() or not sizes[2:].any():
        return []
    label = (absent * sizes).argmax()
    others = tuple(k for k in range(len(sizes)) if k != label)
    lacks = np.unique(y[classes == label])  # the rarer values of a number are no class
    return [] if lacks[1:].size else [Piece(column, "filled", filled, others, lacks=lacks[0])]


def gaps_like(pieces: list[Piece], column: int, values: Floats) -> Piece | None:
    """A column's gaps, or its filled cells, if they are about the same rows as one of `pieces`."""
    gaps = np.isnan(values)
    if gaps.any() and all(piece.column != column for piece in pieces):
        for piece, rows in product(pieces, (gaps, ~gaps)):
            own = replace(piece, column=column, how="filled", rows=rows)
            if piece.labels and piece.covers(own) and own.covers(piece):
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
