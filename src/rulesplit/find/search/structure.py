"""Detecting groups and time order among the rows, and choosing folds that respect them."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.errors import RuleSplitError
from rulesplit.find.search.folds import Folds, assign_folds, in_time
from rulesplit.find.search.groups import find_groups
from rulesplit.find.search.scores import ranks_within
from rulesplit.find.search.targets import Classes, Target
from rulesplit.tables.schema import Column


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a table, before any column is set aside.

    Attributes:
        places: their positions in the table.
        exact, coarse: their codes with every level of a category, and with only the common ones.
        numbering: which columns look like the numbers or names of individuals.
    """

    columns: list[Column]
    places: Ints
    exact: Floats
    coarse: Floats
    numbering: Flags


@dataclass(frozen=True, eq=False)
class Structure:
    """The folds, and why they are so.

    Attributes:
        seen: what was seen of groups and time, in sentences.
        held_out: what the folds hold out, in a few words.
        marks: the titles of the columns that mark groups.
        settled: whether the folds are final, or may yet give way to clusters of near-copies.
    """

    folds: Folds
    seen: list[str]
    held_out: str
    marks: list[str]
    settled: bool


def find_structure(
    rows: Rows, y: Floats, target: Target, given: Ints | None, rng: np.random.Generator
) -> Structure:
    """Groups come first, either `given` or found. Time order is then looked for between them."""
    one = np.zeros(len(y), int)
    z = ranks_within(np.c_[rows.coarse[:, ~rows.numbering], one], one)  # never without a column
    z /= z.std(0) + 1e-9
    strata, design = target.strata(y), target.design(y)
    design = design if isinstance(target, Classes) else ranks_within(design, one)

    if given is None:
        values = dict(zip((column.title for column in rows.columns), rows.exact.T, strict=True))
        numbering = list(compress(values, rows.numbering))
        group, reasons, marks = find_groups(values, numbering, z, design, strata, rng)
    else:
        group, reasons, marks = np.unique(given, return_inverse=True)[1], ["they were given"], []
    if not group.max():
        raise RuleSplitError("all of the rows are in one group, so none can be held out")
    told = f"The rows come in {group.max() + 1:,} groups: {'; '.join(reasons[:2])}."
    seen = [f"{told} Scores are for new groups."] if reasons else []

    orders = {"as they stand in the table": (rows.places.astype(float), False)}
    for column, codes, counts in zip(rows.columns, rows.exact.T, rows.numbering, strict=True):
        if column.kind == ("number" if counts else "date") and not np.isnan(codes).any():
            orders[f"by `{column.title}`"] = codes, not counts
    undated = [column.kind != "date" for column in compress(rows.columns, ~rows.numbering)]
    if timed := in_time(orders, group, z[:, [*undated, True]], design):
        seen.append(
            f"The rows are in time order, {timed[1]}, and the label changes slowly. "
            "Scores are for earlier or later rows than the ones learned from."
        )
        return Structure(timed[0], seen, "earlier or later rows", marks, settled=True)
    held_out, settled = (
        "new groups" if reasons else "held-out rows",
        given is not None or bool(marks),
    )
    return Structure(assign_folds(group, strata, rng), seen, held_out, marks, settled)
