"""Finding rows that oversampling such as SMOTE has drawn between two real rows of their class."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.dependence import is_measured

NEIGHBOURS = 20
PROBED = 200  # rows of each class that show whether it was oversampled
SHARE = 0.1  # of a class, which must be interpolated for it to count
STRAIGHT = 1e-3  # 1 + the cosine of the angle at a row. Rounded values bend the line a little
FLAT = 0.01  # of the widest spread. A direction with less may hold only rounding errors
FEWEST_COLUMNS, MOST_COLUMNS = 3, 40


def interpolated_rows(x: Floats, classes: Ints) -> Flags:
    """Which rows lie on the line between two others of their class.

    In few dimensions some do so by chance, and more so in a large class. So a class counts only if
    a tenth of its rows are far straighter than those of a class that is about as large, or larger.

    >>> real = np.random.default_rng(0).normal(size=(200, 4))
    >>> x = np.vstack([real, (real[:10] + real[10:20]) / 2])
    >>> int(interpolated_rows(x, np.repeat([1, 0, 1], [20, 180, 10])).sum())
    10
    """
    found = np.zeros(len(x), bool)
    x = x[:, [np.isfinite(each).all() and is_measured(each) for each in x.T]][:, :MOST_COLUMNS]
    members = [
        np.flatnonzero(classes == k) for k in np.flatnonzero(np.bincount(classes) > NEIGHBOURS)
    ]
    if x.shape[1] < FEWEST_COLUMNS or len(members) < 2:
        return found
    x = x.clip(-1e100, 1e100)
    # Rounded values lie on a grid, and so on many lines. An interpolated row has its own values.
    own = np.mean([~pd.Series(each).duplicated(keep=False) for each in x.T], axis=0) > 0.5
    probed = [_bends(x[rows], np.flatnonzero(own[rows])[:PROBED]) for rows in members]
    usual = np.array([np.quantile(each, SHARE) if len(each) else np.inf for each in probed])
    sizes = np.array([len(rows) for rows in members])
    for rows, bends in zip(members, probed, strict=True):
        limit = min(STRAIGHT, usual[sizes > (1 - SHARE) * len(rows)].max() / 100)
        few = (bends < limit).sum() * own[rows].mean() <= SHARE * len(bends)
        if few or _whitened(x[rows]).shape[1] < FEWEST_COLUMNS:
            continue
        # Each pass thins the class out, which brings the next rows' parents among their neighbours.
        left = rows
        while (straight := _bends(x[left], np.arange(len(left))) < limit).any():
            left = left[~straight]
        if 3 < len(left) < len(rows):  # with fewer, the whole class is one line
            found[np.setdiff1d(rows, left[~_near_copies(x[left])])] = True
    return found


def _near_copies(x: Floats) -> Flags:
    """Rows so near to an earlier one that rounding hides on which line from it they lie."""
    tree = KDTree(x / (x.std(0) + 1e-300))
    usual = np.median(tree.query(tree.data, 4)[0][:, -1])
    return np.isin(np.arange(len(x)), tree.query_pairs(usual / 4, output_type="ndarray")[:, 1])


def _whitened(x: Floats) -> Floats:
    """Principal components of equal spread. They keep a true line, but not one of correlation."""
    axes, spreads, _ = np.linalg.svd((x - x.mean(0)) / (x.std(0) + 1e-300), full_matrices=False)
    return np.asarray(axes[:, spreads >= FLAT * spreads[0]])


def _bends(x: Floats, probed: Ints) -> Floats:
    """For each `probed` row, 1 + the cosine of the widest angle between its neighbours.

    The neighbours may have been chosen before or after the columns were scaled, so both are taken.
    """
    z, bends = (x - x.mean(0)) / (x.std(0) + 1e-300), []
    whitened = _whitened(x)
    last = min(NEIGHBOURS, len(x) - 1)
    for rows in np.array_split(probed, len(probed) // 500 + 1):
        near = [cdist(v[rows], v).argpartition(last)[:, : last + 1] for v in (x, z)]
        towards = whitened[np.hstack(near)] - whitened[rows, None]
        towards /= np.linalg.norm(towards, axis=2, keepdims=True) + 1e-300
        bends.append(1 + (towards @ towards.swapaxes(1, 2)).min((1, 2)))
    return np.concatenate(bends).clip(1e-12)
