"""Sets of columns that spell out one category."""

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.tables.schema import Column

FEWEST_ROWS = 10
COVERED = 0.9  # the share of rows in which one of a set is on


def merge_one_hots(codes: Floats, columns: list[Column]) -> list[Column]:
    """Make one category of two-valued columns that are never on together.

    >>> codes = np.eye(3).repeat(10, axis=0)
    >>> merge_one_hots(codes, [Column(name) for name in "rgb"])[0].levels
    ('r', 'g', 'b', 'none of them')
    """
    merged, on, states = dict(enumerate(columns)), {}, {}
    for i, column in enumerate(columns):
        values = np.sort(pd.unique(codes[:, i]))
        if len(values) != 2 or np.isnan(values[1]) or len(codes) < FEWEST_ROWS:
            continue
        if column.kind in ("number", "flag"):
            states[i], on[i] = tuple(values.tolist()), codes[:, i] == values[1]
    while on:
        first, *later = on
        group, covered = [first], on.pop(first)
        for i in later:
            # Rare flags can miss each other by chance, so those must also stand side by side.
            likely = i == group[-1] + 1 or on[i].sum() * covered.mean() > 10
            if likely and not (covered & on[i]).any():
                group, covered = [*group, i], covered | on[i]
        names = tuple(columns[i].name for i in group)
        # An encoder may have dropped a category. Then names such as site_B and site_C tell.
        stem = "".join(str(names[0]).rpartition("_")[:2])
        named = stem and all(str(name).startswith(stem) for name in names)
        if len(group) > 1 and (covered.mean() >= COVERED or named):
            levels = (*(columns[i].title for i in group), "none of them")
            merged[first] = Column(
                names[0], "category", levels, names, tuple(states[i] for i in group)
            )
            for i in group[1:]:
                del merged[i], on[i]
    return list(merged.values())
