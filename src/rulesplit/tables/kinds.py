"""What kind of thing each column of a table holds, and which columns form a one-hot set."""

from numbers import Real

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.tables.schema import Column, as_text, holds_dates, holds_durations

ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
MEASURED = 10  # more different numbers than this are measurements, not the codes of categories


def describe_columns(table: pd.DataFrame) -> list[Column]:
    """Each column's kind, and the levels of categories."""
    return [_describe(table[name]) for name in table.columns]


def _describe(cells: pd.Series) -> Column:
    name, present = cells.name, cells.dropna()
    if cells.dtype == object:
        present = present.infer_objects()
    if present.dtype.kind in "iuf":
        return Column(name)
    if present.dtype.kind == "c":
        raise RuleSplitError(f"Complex data not supported, as in column {name!r}")
    try:
        values = pd.Series(present.unique())
    except TypeError:
        raise TypeError(
            f"a cell of column {name!r} is no single value: argument must be a string or a number"
        ) from None

    if not len(values):
        return Column(name)
    if holds_dates(present) or _spells_dates(values):
        return Column(name, "date")
    if holds_durations(present):
        return Column(name, "duration")
    if present.dtype.kind == "b":
        return Column(name, "flag")
    if _measured(present, values):
        return Column(name)
    return Column(name, "category", tuple(sorted(set(map(as_text, values)))))


def looks_measured(parsed: pd.Series) -> bool:
    """Whether distinct values, of which the NaN ones were no numbers, are meant as numbers."""
    return bool(parsed.count() > MEASURED and parsed.count() > 0.8 * len(parsed))


def _spells_dates(values: pd.Series) -> bool:
    text = pd.api.types.infer_dtype(values) == "string"
    return text and bool(values.str.fullmatch(ISO_DATE).all())


def _measured(cells: pd.Series, values: pd.Series) -> bool:
    """Whether a column of text or objects is one of numbers, perhaps with a slip in it."""
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    if cells.dtype == object and all(isinstance(value, Real) for value in values):
        return True
    some = values.iloc[:10_000].astype(str)
    if some.str.match(r"0\d").any():  # a postcode, say
        return False
    return looks_measured(pd.to_numeric(some, errors="coerce"))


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
