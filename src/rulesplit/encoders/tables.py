"""From a table to the codes that rules read, and from codes to a rule's inputs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.errors import RuleSplitError
from rulesplit.tables.kinds import describe_columns, merge_one_hots
from rulesplit.tables.schema import Column, as_text, encode
from rulesplit.tables.sizes import FEWEST_ROWS, MOST_COLUMNS, require_size
from rulesplit.tables.summary import CROWD

MANY = 20  # distinct values, above which a column may be an id and not a category
MOST_LEVELS = 250
LONGEST_PREFIX = 16
INDIVIDUALS = "id|key|index|row|no|nr|number|subject|patient|participant|user|customer"
IDENTIFYING = re.compile(rf"(?i:(^|[\W_])({INDIVIDUALS}))$|[a-z](Id|ID)$|^Unnamed")

# An input is (i,) for column i, or (i, j) for column i minus column j. (i, i) is 0 or missing,
# so it serves as the column's missingness indicator.
Input = tuple[int, ...]


class NothingToLearnError(RuleSplitError):
    """No column of the table can be read by a rule."""


def read_inputs(x: Floats, inputs: Sequence[Input]) -> Floats:
    """Compute a rule's inputs from encoded rows: single columns, or differences of two.

    >>> read_inputs(np.array([[5.0, 3.0]]), [(1,), (0, 1)]).tolist()
    [[3.0, 2.0]]
    """
    values = [x[:, first] - x[:, rest].sum(1) for first, *rest in inputs]
    return np.array(values).reshape(len(inputs), len(x)).T


def table_columns(table: pd.DataFrame) -> list[Column]:
    """Describe every column with all of its levels, merging each one-hot set into a category."""
    columns = describe_columns(table)
    try:
        return merge_one_hots(encode(columns, table), columns)
    except RuleSplitError as error:
        raise RuleSplitError(f"{error}; correct that, or leave the column out") from None


def with_common_levels(column: Column, table: pd.DataFrame, prefix: int | None = None) -> Column:
    """Keep only a category's frequent levels. The rare ones are pooled into one."""
    if column.kind != "category" or column.parts:
        return column
    counts = table[column.name].value_counts()
    counts = counts.groupby([as_text(value)[:prefix] for value in counts.index]).sum()
    common = counts[counts >= np.clip(len(table) // 15, 1, CROWD)].nlargest(MOST_LEVELS)
    return replace(column, levels=tuple(sorted(common.index)), prefix=prefix)


def with_best_prefix(
    column: Column, table: pd.DataFrame, worth: Callable[[Floats], float]
) -> Column:
    """Group a text column by its first characters, if `worth` scores that clearly higher."""
    best, most = column, worth(column.read(table))
    for length in range(1, LONGEST_PREFIX + 1):
        option = with_common_levels(column, table, length)
        value = worth(option.read(table))
        # A longer prefix that divides the rows in the same way is easier to recognise.
        if value > most + 0.01 or (
            best.prefix and value >= most and len(option.levels) == len(best.levels)
        ):
            best, most = option, value
        if not option.levels or max(map(len, option.levels)) < length:
            break
    return best


def is_constant(codes: Floats) -> bool:
    """Whether a column is empty, or constant up to rounding error (0.1 + 0.2 against 0.3)."""
    return bool(np.isnan(codes).all() or np.ptp(codes) <= 4 * np.spacing(abs(codes[0])))


def identifies(column: Column, codes: Floats, places: Ints, rows: int) -> bool:
    """Whether a column looks like an id, by its name or because its values are a counter.

    `codes` are its values at the positions `places`, in a table of `rows` rows.
    """
    distinct = np.unique(codes[~np.isnan(codes)])
    if not isinstance(column.name, str) or column.kind not in ("number", "category"):
        return False
    if len(distinct) <= MANY / 2 or len(codes) < FEWEST_ROWS or (distinct % 1).any():
        return False
    if column.kind == "category" or IDENTIFYING.search(column.name):
        return bool(IDENTIFYING.search(column.name))
    if len(distinct) == len(codes):  # one number for each row: dense, or evenly spaced
        return bool(np.ptp(distinct) < 2 * rows or not np.ptp(np.diff(distinct)))
    counts_up = np.isin(np.diff(codes[np.argsort(places)]), (0, 1)).all()
    return bool(counts_up and distinct[0] in (0, 1))


def numeric_features(table: pd.DataFrame, train: Flags) -> tuple[Floats, list[str]]:
    """Inputs for a network, and their names. Only the `train` rows decide how they are made.

    A category gives 0 or 1 for each common level. A missing number is the median, with a flag.
    Columns that number or name individuals are left out.

    >>> table = pd.DataFrame({"dose": [1, 3, None], "ward": ["east", "west", "east"]})
    >>> numeric_features(table, np.ones(3, bool))[1]
    ['dose', 'dose is missing', 'ward=east', 'ward=west']
    """
    features: dict[str, Floats | Flags] = {}
    for column in describe_columns(table):
        if identifies(column, column.read(table), np.arange(len(table)), len(table)):
            continue
        column = with_common_levels(column, table[train])
        codes = column.read(table)
        if column.kind == "category":
            features |= {f"{column.name}={v}": codes == i for i, v in enumerate(column.levels)}
        elif not (gaps := np.isnan(codes))[train].all():
            features[str(column.name)] = np.where(gaps, np.nanmedian(codes[train]), codes)
            if gaps[train].any():
                features[f"{column.name} is missing"] = gaps
        require_size(len(table), min(len(features), MOST_COLUMNS))
    if not features:
        raise RuleSplitError("every column is empty or names individuals, so there is no input")
    return np.stack(list(features.values()), axis=1, dtype=float), list(features)
