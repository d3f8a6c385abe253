"""What kind of thing each column of a table holds, and which columns form a one-hot set."""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_hashable

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.tables.schema import Column, as_text

KINDS = {
    **dict.fromkeys(["integer", "floating", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
    "boolean": "flag",
}


def kind_of_values(cells: pd.Series) -> str:
    """A column's kind by the type of its values alone. Any text is a category here."""
    held = infer_dtype(cells.dropna() if cells.dtype == object else cells)
    if held == "complex":
        raise RuleSplitError(f"Complex data not supported, as in column {cells.name!r}")
    if held.startswith("mixed") and not all(map(is_hashable, cells)):
        raise TypeError(
            f"a cell of column {cells.name!r} is no single value: "
            "argument must be a string or a number"
        )
    return KINDS.get(held, "category")


def as_time(values: pd.Series) -> pd.Series:
    """Check that a column of values can order the rows in time."""
    if kind_of_values(values) not in ("number", "date", "duration"):
        raise RuleSplitError(f"the time column {values.name!r} must hold dates or numbers")
    return values


def describe_columns(table: pd.DataFrame) -> list[Column]:
    """The kind of each column of values, and the levels of categories."""
    columns = []
    for name, cells in table.items():
        kind = kind_of_values(cells)
        levels = map(as_text, cells.dropna().unique().tolist()) if kind == "category" else ()
        columns.append(Column(name, kind, tuple(sorted(set(levels)))))
    return columns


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
