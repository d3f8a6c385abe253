"""How columns and rules vary together among rows with the same label.

Separate rules meet only in the label, so within a class they are independent. Two readings of one
signal rise and fall together there. Terms of one formula trade off: where one is low, the other
must be high.
"""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.stats import chi2

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.folds import Folds
from rulesplit.find.search.scores import LEVEL, ranks_within
from rulesplit.find.search.targets import Classes, Target

ONE_SIGNAL, ONE_FORMULA = 0.6, -0.25  # rank correlations within the classes
SLICES, CELLS = 16, 4  # of a column on its own, and in a table with another


def effect(
    values: Floats, named: bool, design: Floats, target: Target, folds: Folds | None = None
) -> Floats:
    """Target-encode one column's categories or quantile bins; out-of-fold if `folds` is given."""
    bins = slices(values, named, int(np.clip(len(values) / 25, 2, SLICES)))
    raw, everything = np.empty_like(design), np.ones((1, len(design)), bool)
    for i, train in enumerate(folds.train if folds else everything):
        sums = np.array([np.bincount(bins, column * train) for column in design.T]).T
        means = (sums + 2 * design[train].mean(0)) / (np.bincount(bins, train)[:, None] + 2)
        rows = folds.fold == i if folds else train
        raw[rows] = target.start(means)[bins[rows]]
    return raw


def support(raw: Floats, strata: Ints) -> Floats:
    """Reduce raw outputs to one number a row: with many classes, that of the row's true class."""
    return raw[np.arange(len(raw)), strata] if raw.shape[1] > 1 else raw[:, 0]


def is_measured(values: Floats) -> bool:
    """Whether it varies finely, with no value that many rows share."""
    return bool(np.unique(values, return_counts=True)[1].max() < 0.15 * len(values))


def without_trend(values: Floats, y: Floats, target: Target) -> Floats:
    """Regress a numeric target out of continuous columns, as it still varies within a stratum."""
    if isinstance(target, Classes):
        return values
    ranks = ranks_within(np.c_[y, values], np.zeros(len(y), int))
    hinges = np.c_[np.ones(len(y)), (ranks[:, :1] - np.linspace(-0.5, 0.5, SLICES, False)).clip(0)]
    left = ranks[:, 1:] - hinges @ np.linalg.lstsq(hinges, ranks[:, 1:])[0]
    return np.where(list(map(is_measured, values.T)), left, values)


def correlations(values: Floats, strata: Ints) -> Floats:
    """Rank correlations of the columns within strata.

    Two columns that the label fixes count as one if they divide the rows in the same way.

    >>> label = np.array([0, 0, 1, 1])
    >>> columns = np.c_[[1, 2, 8, 9], [2, 1, 9, 8], label, label]
    >>> correlations(columns, label).round(2)[[0, 2]].tolist()
    [[1.0, -1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 1.0]]
    """
    ranks = ranks_within(values, strata)
    lengths = np.linalg.norm(ranks, axis=0)
    fixed = lengths < 1e-9
    ranks = ranks / np.where(fixed, np.inf, lengths)
    found = ranks.T @ ranks
    divisions = [pd.factorize(each, use_na_sentinel=False)[0].tobytes() for each in values.T[fixed]]
    kinds = np.array([divisions.index(each) for each in divisions])
    found[np.ix_(fixed, fixed)] = kinds[:, None] == kinds
    return np.asarray(found)


def ties(x: Floats, named: Flags, strata: Ints, group: Ints) -> Flags:
    """Which two columns depend on each other in any way, by a χ² test within the strata."""
    rows = np.unique(group, return_index=True)[1]  # the others of a group would say the same again
    x, strata, width = x[rows], strata[rows], x.shape[1]
    cells = np.array(
        [slices(*pair, CELLS) % (CELLS + 1) for pair in zip(x.T, named, strict=True)]
    ).T
    statistic, freedom = np.zeros((2, width, width))
    for stratum in np.unique(strata):
        flags = np.eye(CELLS + 1, dtype=np.float32)[cells[strata == stratum]]
        counts = flags.sum(0)
        # Cells with few rows would make the test too eager.
        full = counts > np.sqrt(2 * len(flags))
        scaled = ((flags - counts / len(flags)) * full / np.sqrt(counts + 1e-9)).reshape(
            len(flags), -1
        )
        residuals = (scaled.T @ scaled).reshape(width, CELLS + 1, width, CELLS + 1)
        statistic += len(flags) * (residuals**2).sum((1, 3))
        free = (full * (1 - counts / len(flags))).sum(1)
        freedom += np.outer(free, free)
    return np.asarray(statistic > chi2.isf(LEVEL / width**2, freedom.clip(1)))


def families(tied: Flags, columns: list[int]) -> list[list[int]]:
    """Split these columns into the connected components of the dependence graph `tied`."""
    count, family = connected_components(tied[np.ix_(columns, columns)], directed=False)
    return [np.array(columns)[family == i].tolist() for i in range(count)]


def slices(values: Floats, named: bool, count: int) -> Ints:
    """Numbers from 0 for the categories, or for about `count` quantiles; and one for missing."""
    ordered = np.sort(values)[: np.count_nonzero(~np.isnan(values))]
    if not named and np.count_nonzero(np.diff(ordered)) >= count:
        cuts = ordered[np.arange(1, count) * len(ordered) // count]
        # A value that fills a whole slice is cut off on both sides, so that it hides no tail.
        cuts = np.union1d(cuts, np.nextafter(cuts[1:][np.diff(cuts) == 0], -np.inf))
        values = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    return np.asarray(pd.factorize(values, use_na_sentinel=False)[0])
