"""Detecting groups and time order among the rows, and choosing folds that respect them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.encoders.tables import MANY
from rulesplit.errors import RuleSplitError
from rulesplit.find.search.folds import Folds, assign_folds, forward_in_time, in_time
from rulesplit.find.search.groups import Groups, find_groups
from rulesplit.find.search.scores import ranks_within
from rulesplit.find.search.targets import Classes, Target
from rulesplit.tables.kinds import describe_columns
from rulesplit.tables.schema import Column, Name

# Names of numbers that count time. `time` and `days` are left out, as they are often outcomes.
COUNTS_TIME = re.compile(
    r"(?i)^year$|(^|(?<!per)[\W_])(day|week|month|date|period|timestamp)"
    r"[\W_]?(number|num|no|nr|index|idx|id|of_year)?$"
)


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a table, before any column is set aside.

    Attributes:
        places: their positions in the table.
        exact, coarse: their codes with every level of a category, and with only the common ones.
        numbering: which columns look like the numbers or names of individuals.
        items: for each column of texts or images, by title, numbers that copies share.
    """

    columns: list[Column]
    places: Ints
    exact: Floats
    coarse: Floats
    numbering: Flags
    items: dict[str, Ints]


@dataclass(frozen=True, eq=False)
class Structure:
    """The folds, and why they are so.

    Attributes:
        firm_folds: folds that ignore the `doubtful` marks, on which those columns can be judged.
        seen: what was seen of groups and time, in sentences.
        held_out: what the folds hold out, in a few words.
        marks: the titles of the columns that mark groups.
        doubtful: those of columns that may be leaks instead.
        settled: whether the folds are final, or may yet give way to clusters of near-copies.
    """

    folds: Folds
    firm_folds: Folds
    seen: list[str]
    held_out: str
    settled: bool = True
    marks: Collection[str] = ()
    doubtful: Collection[str] = ()


def find_structure(
    rows: Rows,
    y: Floats,
    target: Target,
    given: Ints | None,
    time: pd.Series | None,
    keep: Collection[Name],
    rng: np.random.Generator,
) -> Structure:
    """Use the `given` groups and `time`, or else look for groups, and for time between them."""
    if given is not None:
        given = np.unique(given, return_inverse=True)[1]
        if not given.max():
            raise RuleSplitError("all of the rows are in one group, so none can be held out")
    if time is not None:
        return _in_given_time(time, given)

    one = np.zeros(len(y), int)
    z = ranks_within(np.c_[rows.coarse[:, ~rows.numbering], one], one)  # never without a column
    z /= z.std(0) + 1e-9
    strata, design = target.strata(y), target.design(y)
    design = design if isinstance(target, Classes) else ranks_within(design, one)
    if given is None:
        each = zip(rows.columns, rows.exact.T, strict=True)
        values = {column.title: codes for column, codes in each if column.name not in keep}
        named = [column.title for column in rows.columns if column.named]
        numbering = [column.title for column in compress(rows.columns, rows.numbering)]
        whole_rows = np.column_stack([rows.exact[:, ~rows.numbering], one, *rows.items.values()])
        found = find_groups(values, named, numbering, whole_rows, rows.items, z, design, strata)
    else:
        found = Groups(given, given, ["they were given"])
    told = f"The rows come in {found.group.max() + 1:,} groups: {'; '.join(found.seen[:2])}."
    seen = [f"{told} Scores are for new groups."] if found.seen else []
    held_out, settled = (
        "new groups" if seen else "held-out rows",
        given is not None or bool(found.marks),
    )

    orders = {"as they stand in the table": (rows.places.astype(float), False)}
    for column, codes, counts in zip(rows.columns, rows.exact.T, rows.numbering, strict=True):
        number = column.kind == "number" and len(np.unique(codes)) > MANY
        dated = column.kind == "date" or (number and bool(COUNTS_TIME.search(column.title)))
        if (dated or (number and counts)) and not np.isnan(codes).any():
            orders[f"by `{column.title}`"] = codes, dated
    undated = [column.kind != "date" for column in compress(rows.columns, ~rows.numbering)]
    if timed := in_time(orders, found.group, z[:, [*undated, True]], design):
        seen.append(
            f"The rows are in time order, {timed[1]}, and the label changes slowly. "
            "Scores are for earlier or later rows than the ones learned from."
        )
        folds, held_out, settled = timed[0], "earlier or later rows", True
    else:
        folds = assign_folds(found.group, strata, rng)
    firm = folds if found.firm is found.group else assign_folds(found.firm, strata, rng)
    return Structure(folds, firm, seen, held_out, settled, found.marks, found.doubtful)


def _in_given_time(time: pd.Series, group: Ints | None) -> Structure:
    [column] = describe_columns(time.to_frame("time" if time.name is None else time.name))
    times = column.encode(time)
    if np.isnan(times).any():
        row = time.index[np.isnan(times).argmax()]
        raise RuleSplitError(f"row {row} has a label but no time in {column.title!r}")
    folds = forward_in_time(times, group)
    if len(folds.train) < 2:
        raise RuleSplitError(f"{column.title!r} has too few different times to hold some out")
    whole = "" if group is None else ", with each group in one of them"
    seen = (
        f"The folds are {len(folds.train)} periods of `{column.title}`{whole}. Each is predicted "
        "from the earlier ones, and the first from the later ones."
    )
    return Structure(folds, folds, [seen], "other periods")
