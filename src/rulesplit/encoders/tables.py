"""From a table to the codes that rules read, and from codes to a rule's inputs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.errors import RuleSplitError
from rulesplit.tables.fields import Schema
from rulesplit.tables.kinds import describe_columns, merge_one_hots
from rulesplit.tables.privacy import CROWD, NAMES_PEOPLE, is_personal
from rulesplit.tables.schema import Column, as_text, encode
from rulesplit.tables.sizes import FEWEST_ROWS, MOST_COLUMNS, require_size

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


def with_common_levels(
    column: Column, table: pd.DataFrame, prefix: int | None = None, people: Ints | None = None
) -> Column:
    """Keep only the levels of a category that many people share. The others are pooled.

    `people` says whose each row is. By default each row is another person's, unless the column's
    name or values show that it tells people apart.
    """
    fewest = np.clip(len(table) // 15, 2, CROWD)
    if column.parts:  # the last level stands for rows in which none is on
        common = (column.read(table) == len(column.parts)).sum() >= fewest
        return column if common else replace(column, levels=column.levels[: len(column.parts)])
    if column.kind != "category":
        return column
    positions, found = pd.factorize(table[column.name])
    values = np.array([as_text(value) for value in found.tolist()], object)
    named = len(values) > CROWD and NAMES_PEOPLE.fullmatch(str(column.name))
    if named or any(map(is_personal, values[:CROWD])):
        people = positions
    people = np.arange(len(table)) if people is None else people
    levels = np.array([value[:prefix] for value in values], object)[positions[positions >= 0]]
    counts = pd.Series(people[positions >= 0]).groupby(levels).nunique()
    kept = counts[counts >= fewest].nlargest(MOST_LEVELS).index
    return replace(column, levels=tuple(sorted(filterfalse(is_personal, kept))), prefix=prefix)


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


@dataclass(frozen=True)
class TableFeatures:
    """How a table becomes a network's inputs. It can be stored, and applied to a new table.

    A category gives 0 or 1 for each common level. A missing number is the median, with a flag if
    training had gaps. Columns that number or name individuals are left out.

    >>> schema, table = Schema.learn(pd.DataFrame({"dose": [1, 3, None, 2], "ward": [*"abab"]}))
    >>> features = TableFeatures.learn(schema, table, np.ones(4, bool))
    >>> TableFeatures.from_json(features.to_json()).names
    ['dose', 'dose is missing', 'ward=a', 'ward=b']
    """

    schema: Schema
    levels: dict[str, list[str]]
    medians: dict[str, float]
    flagged: list[str]

    @classmethod
    def learn(cls, schema: Schema, table: pd.DataFrame, train: Flags) -> "TableFeatures":
        """Decide from the `train` rows of the values that `schema` has read."""
        levels, medians, flagged, rows = {}, {}, [], np.arange(len(table))
        for column in describe_columns(table):
            name, codes = str(column.name), column.read(table)
            if identifies(column, codes, rows, len(table)) or np.isnan(codes[train]).all():
                continue
            if column.kind != "category":
                medians[name] = float(np.nanmedian(codes[train]))
                flagged += [name] if np.isnan(codes[train]).any() else []
            elif common := with_common_levels(column, table[train]).levels:
                levels[name] = list(common)
        if not levels and not medians:
            raise RuleSplitError("every column is empty or names individuals, so there is no input")
        return cls(schema.only([*levels, *medians]), levels, medians, flagged)

    @property
    def names(self) -> list[str]:
        names = []
        for name in map(str, self.schema.kinds):
            if name in self.levels:
                names += [f"{name}={level}" for level in self.levels[name]]
            else:
                names += [name, f"{name} is missing"] if name in self.flagged else [name]
        return names

    def encode(self, table: pd.DataFrame) -> Floats:
        """The inputs (rows, names), from values that `schema` has read."""
        require_size(len(table), min(len(self.names), MOST_COLUMNS))
        inputs: list[Floats | Flags] = []
        for name, kind in self.schema.kinds.items():
            if levels := self.levels.get(str(name)):
                codes = Column(name, "category", tuple(levels)).read(table)
                inputs += [codes == i for i in range(len(levels))]
            else:
                gaps = np.isnan(codes := Column(name, kind).read(table))
                inputs.append(np.where(gaps, self.medians[str(name)], codes))
                inputs += [gaps] if name in self.flagged else []
        return np.stack(inputs, axis=1, dtype=float)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"schema": self.schema.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "TableFeatures":
        parts = stored["levels"], stored["medians"], stored["flagged"]
        return cls(Schema.from_json(stored["schema"]), *parts)
