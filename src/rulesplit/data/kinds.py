"""What each column of a table holds, and which columns carry nothing to learn from."""

import re
from collections.abc import Collection
from numbers import Real

import numpy as np
import pandas as pd

from rulesplit.data.problems import Floats
from rulesplit.data.schema import Column, Name, as_text, holds_dates
from rulesplit.data.sizes import MOST_CATEGORIES, MOST_CATEGORIES_IN_ALL
from rulesplit.errors import RuleSplitError

IDENTIFIER = "an identifier"
ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
ENOUGH_ROWS = 30  # to call a column an identifier
MEASURED = 12  # more different numbers than this are measurements, not the codes of categories
IDENTIFYING = re.compile(r"(?i:(^|[\W_])(id|key|index|row|no|nr|number))$|[a-z](Id|ID)$|^Unnamed")


def describe_columns(table: pd.DataFrame, keep: Collection[Name] = ()) -> list[Column]:
    """Each column's kind. Constant columns are set aside, and so are identifiers not in `keep`."""
    columns = [_describe(table[name], name in keep) for name in table.columns]
    if (total := sum(len(column.levels) for column in columns)) > MOST_CATEGORIES_IN_ALL:
        raise RuleSplitError(
            f"the columns have {total:,} categories; the limit is {MOST_CATEGORIES_IN_ALL:,} in all"
        )
    return columns


def _describe(cells: pd.Series, keep: bool) -> Column:
    name, present = cells.name, cells.dropna()
    if cells.dtype == object:
        present = present.infer_objects()
    if present.dtype.kind == "c":
        raise RuleSplitError(f"Complex data not supported, as in column {name!r}")
    try:
        values = pd.Series(present.unique())
    except TypeError:
        raise TypeError(
            f"a cell of column {name!r} is no single value: argument must be a string or a number"
        ) from None
    if not len(values):
        return Column(name, aside="empty")

    if holds_dates(present) or _spells_dates(values):
        column = Column(name, "date")
    elif present.dtype.kind == "b":
        column = Column(name, "flag")
    elif present.dtype.kind in "iufm" or _measured(present, values):
        column = Column(name)
    elif len(present) >= ENOUGH_ROWS and len(values) > len(present) / 2 and not keep:
        return Column(name, "category", aside="an identifier or free text")
    elif len(values) > MOST_CATEGORIES:
        raise RuleSplitError(
            f"column {name!r} has {len(values):,} categories and the limit is "
            f"{MOST_CATEGORIES:,}; leave it out, or merge its rare values"
        )
    else:
        column = Column(name, "category", tuple(sorted(set(map(as_text, values)))))

    try:
        codes = column.encode(present)
    except RuleSplitError as error:
        raise RuleSplitError(f"{error}; correct that, or leave the column out") from None
    # A spread of a few units in the last place is rounding, as in 0.1 + 0.2 against 0.3.
    if np.ptp(codes) <= 4 * np.spacing(abs(codes[0])) and len(present) == len(cells):
        return Column(name, column.kind, aside="constant")
    if column.kind == "number" and len(values) == len(present) and not keep:
        return Column(name, aside=IDENTIFIER if _numbers_the_rows(name, codes) else "")
    return column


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


def _numbers_the_rows(name: Name, distinct: Floats) -> bool:
    """Whole numbers, all different, that are named as an id, evenly spaced or dense."""
    if not isinstance(name, str) or len(distinct) < ENOUGH_ROWS or (distinct % 1).any():
        return False
    counted = np.ptp(distinct) < 2 * len(distinct) or not np.ptp(np.diff(np.sort(distinct)))
    return bool(counted or IDENTIFYING.search(name))
