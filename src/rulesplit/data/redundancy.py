"""Columns and rows that say the same thing twice, and so would pass for two."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.data.kinds import ENOUGH_ROWS
from rulesplit.data.problems import Floats
from rulesplit.data.schema import Column

ROWS = 4000
SAME_ORDER = 0.98  # rank correlation within the classes
FEW_VALUES = 10  # up to here, ranks are too coarse for that
COVERED = 0.9
UNLIKELY = 0.1  # expected copies of a row, if the columns were independent


def find_copies(codes: Floats, y: NDArray[np.intp], columns: list[Column]) -> dict[int, int]:
    """Map each copy to the earlier column that it repeats, under other names or in other units.

    Confounded columns are alike only through the label, so numbers are compared within classes.
    """
    if len(y) < ENOUGH_ROWS:
        return {}
    copies: dict[int, int] = {}
    patterns: dict[bytes, int] = {}
    measured = []
    for i in [i for i, column in enumerate(columns) if column.used]:
        pattern, values = pd.factorize(codes[:, i], use_na_sentinel=False)
        if columns[i].kind == "category" or len(values) <= max(FEW_VALUES, len(y) // 50):
            first = patterns.setdefault(pattern.tobytes(), i)
            if first != i:
                copies[i] = first
                continue
        if columns[i].kind != "category" and len(values) > FEW_VALUES:
            measured.append(i)

    ranks = pd.DataFrame(codes[:ROWS, measured]).rank(pct=True)
    within = ranks - ranks.groupby(y[:ROWS]).transform("mean")
    alike = np.minimum(*(part.corr(min_periods=len(ranks) // 2).abs() for part in (ranks, within)))
    for a, b in np.argwhere(np.triu(alike >= SAME_ORDER, 1)):
        if measured[a] not in copies:
            copies.setdefault(measured[b], measured[a])
    return {copy: copies.get(first, first) for copy, first in copies.items()}


def find_repeats(codes: Floats, y: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Copies of earlier rows, as from oversampling or a join. Held out, they would reward memory.

    A few categories repeat by nature, so a copy is a row that chance would hardly give even once.
    """
    table = pd.DataFrame(codes).assign(label=y)
    repeated = table.duplicated().to_numpy()
    if not repeated.any():
        return np.asarray(repeated)
    expected = np.full(len(y), float(len(y)))
    for values in codes.T:
        found = pd.factorize(values, use_na_sentinel=False)[0]
        expected *= np.bincount(found)[found] / len(y)
    repeated = repeated & (expected < UNLIKELY)
    left = np.bincount(y[~repeated])
    return np.asarray(repeated & (left.sum() >= ENOUGH_ROWS) & ((left >= 3).sum() >= 2))


def merge_one_hots(codes: Floats, columns: list[Column]) -> list[Column]:
    """Make one category of two-valued columns that are never on together.

    >>> codes = np.eye(3).repeat(10, axis=0)
    >>> merge_one_hots(codes, [Column(name) for name in "rgb"])[0].levels
    ('r', 'g', 'b', 'none of them')
    """
    merged, on, states = list(columns), {}, {}
    for i, column in enumerate(columns):
        values = np.sort(pd.unique(codes[:, i]))
        if not column.used or len(values) != 2 or np.isnan(values[1]) or len(codes) < ENOUGH_ROWS:
            continue
        if column.kind in ("number", "flag"):
            states[i], on[i] = tuple(values.tolist()), codes[:, i] == values[1]
    while on:
        first, *later = on
        group, covered = [first], on.pop(first)
        for i in later:
            # Rare flags can miss each other by chance, so those must also stand side by side.
            telling = i == group[-1] + 1 or on[i].sum() * covered.mean() > 10
            if telling and not (covered & on[i]).any():
                group, covered = [*group, i], covered | on[i]
        names = tuple(columns[i].name for i in group)
        # An encoder may have dropped a category. Then names such as site_B and site_C tell.
        stem = "".join(str(names[0]).rpartition("_")[:2])
        named = stem and all(str(name).startswith(stem) for name in names)
        if len(group) > 1 and (covered.mean() >= COVERED or named):
            levels = (*(columns[i].title for i in group), "none of them")
            merged[first] = Column(
                names[0], "category", levels, "", names, tuple(states[i] for i in group)
            )
            for i in group[1:]:
                merged[i] = Column(columns[i].name, "part")
                del on[i]
    return merged
