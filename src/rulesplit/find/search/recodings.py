"""Columns that are a coarser form of the target: bands of a number, or groups of classes."""

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats, Ints
from rulesplit.find.search.closeness import WRONG
from rulesplit.find.search.phrases import SHARE, surprising


def recoding(values: Floats, y: Floats, ordered: bool, group: Ints) -> tuple[str, Ints] | None:
    """Whether the target determines a column's gaps or its values, and their codes; or None.

    One row of each group is used, as the others would say the same again.
    """
    rows = np.unique(group, return_index=True)[1]
    gaps, levels = np.isnan(values) * 1, pd.factorize(values, use_na_sentinel=False)[0]
    for how, codes in ("recoded gaps", gaps), ("recoded", levels):
        if _follows(codes[rows], y[rows], ordered):
            return how, codes
    return None


def is_unexpected(codes: Ints, classes: Ints, probabilities: Floats) -> bool:
    """Whether a model's `probabilities` expect far more rows in classes with another code."""
    counts = np.zeros((probabilities.shape[1], codes.max() + 1))
    np.add.at(counts, (classes, codes), 1)
    usual = counts.argmax(1)
    expected = probabilities[usual != codes[:, None]].sum()
    return bool(surprising((usual[classes] != codes).sum(), expected))


def _follows(codes: Ints, y: Floats, ordered: bool) -> bool:
    """Whether the codes change far less along the sorted target than they would by chance.

    Where the target is `ordered`, each code must also keep to one range of it.
    """
    shares = np.bincount(codes) / len(codes)
    order = np.argsort(y, kind="stable")
    changes, tied = np.diff(codes[order]) != 0, np.diff(y[order]) == 0
    chance, needed = 1 - shares @ shares, np.count_nonzero(shares) - 1
    counts = [(changes[tied].sum(), chance * tied.sum())]
    if ordered:
        counts.append((max(changes[~tied].sum() - needed, 0), chance * (~tied).sum() - needed))
    # A wrong row makes two changes.
    seldom = all(seen <= 2 * WRONG * expected for seen, expected in counts)
    return seldom and shares.max() <= 1 - SHARE and bool(surprising(*np.sum(counts, 0)))
