"""The rows that a search works on: encoded, and divided into folds that respect their structure."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders import tables as encoder
from rulesplit.errors import RuleSplitError
from rulesplit.search.dependence import effect
from rulesplit.search.folds import Folds, deal, in_time
from rulesplit.search.groups import find_groups
from rulesplit.search.scores import Scorer, critical, ranks_within, short
from rulesplit.search.targets import Classes, Target
from rulesplit.seeds import derive_seed
from rulesplit.tables.schema import Column, Name, encode

MOST_ROWS, MOST_CELLS = 10_000, 4_000_000  # more would narrow an interval, but change no verdict
IDENTIFIER, TIMES = "an identifier", "earlier or later rows"


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in random order. `rows` are their positions in the table.

    Attributes:
        identifiers: columns that only number the rows. They may be suspects, but never rules.
        kept: columns that the user vouches for.
        structure: what was seen of groups and time, in sentences.
        held_out: what the folds hold out, in a few words.
        open_to_clusters: whether the folds may yet give way to clusters of near-copies.
    """

    columns: list[Column]
    target: Target
    rows: Ints
    x: Floats
    y: Floats
    folds: Folds
    identifiers: frozenset[int]
    kept: frozenset[int]
    set_aside: dict[Name, str]
    structure: list[str]
    held_out: str
    open_to_clusters: bool
    seed: int

    def shuffled(self, count: int = 2000) -> Floats:
        """Rows with each column drawn separately, which breaks the ties that confound rules."""
        rng = np.random.default_rng(derive_seed(self.seed, "shuffle"))
        picks = rng.integers(len(self.x), size=(count, self.x.shape[1]))
        return np.take_along_axis(self.x, picks, axis=0)


def draw_rows(y: Floats, target: Target, most: int, seed: int) -> Ints:
    """At most so many of the rows whose `y` is not NaN. The largest classes are thinned first.

    >>> y, target = np.repeat([0.0, 1.0], [1000, 10]), Classes((0, 1), (1000, 10), (True, True))
    >>> float(y[draw_rows(y, target, 100, 0)].sum())
    10.0
    """
    rng = np.random.default_rng(derive_seed(seed, "rows"))
    rows = rng.permutation(np.flatnonzero(~np.isnan(y)))
    if isinstance(target, Classes):
        rows = rows[np.argsort(pd.Series(y[rows]).groupby(y[rows]).cumcount(), kind="stable")]
    return rng.permutation(rows[:most])


def draw_sample(
    table: pd.DataFrame,
    y: Floats,
    target: Target,
    groups: Ints | None,
    keep: Collection[Name],
    seed: int,
) -> Sample:
    """Only a column that never varies is left out before it has been set against the target."""
    rows = draw_rows(y, target, min(MOST_ROWS, MOST_CELLS // table.shape[1]), seed)
    part, y = table.iloc[rows], y[rows]
    whole = encoder.table_columns(part)
    exact = encode(whole, part)
    columns = [encoder.with_common_levels(column, part) for column in whole]
    numbering = [
        encoder.identifies(*each, rows, len(table)) for each in zip(whole, exact.T, strict=True)
    ]
    given = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    described = encode(columns, part)[:, ~np.array(numbering)]
    folds, structure, held_out, marks = _divide(
        whole, exact, numbering, described, rows, y, target, given, seed
    )

    scorer, design = Scorer(target, y, folds.fold, folds.group), target.design(y)

    def worth(codes: Floats) -> float:
        return scorer.quality(effect(codes, True, design, target, folds))

    used: list[Column] = []
    set_aside: dict[Name, str] = {}
    codes, identifiers = [], []
    for column, all_levels, counter in zip(columns, whole, numbering, strict=True):
        individual = len(all_levels.levels) > encoder.MANY and not column.parts
        if individual:
            column = replace(column, levels=()) if column.title in marks else column
            column = encoder.with_best_prefix(column, part, worth)
        if encoder.is_constant(values := column.read(part)):
            reason = "marks the groups" if column.title in marks else "an identifier or free text"
            reason = reason if individual else "empty" if np.isnan(values[0]) else "constant"
            set_aside |= dict.fromkeys(column.names, reason)
            continue
        distinct = column.title in marks or len(np.unique(values)) > len(values) / 2
        if counter and distinct and not individual and column.name not in keep:
            identifiers.append(len(used))
            ordered = effect(values, False, design, target, folds)
            telling = f", though its order alone gives {short(scorer.score(ordered).value)}"
            set_aside[column.name] = IDENTIFIER + telling * (scorer.evidence(ordered) > critical())
        used.append(column)
        codes.append(values)
    if len(used) == len(identifiers):
        raise RuleSplitError("every column is constant, empty or an identifier: nothing to learn")
    kept = frozenset(i for i, column in enumerate(used) if set(column.names) & set(keep))
    x = np.array(codes).T
    return Sample(
        used,
        target,
        rows,
        x,
        y,
        folds,
        frozenset(identifiers),
        kept,
        set_aside,
        structure,
        held_out,
        not (given is not None or marks or held_out == TIMES),
        seed,
    )


def _divide(
    columns: list[Column],
    exact: Floats,
    numbering: list[bool],
    described: Floats,
    rows: Ints,
    y: Floats,
    target: Target,
    group: Ints | None,
    seed: int,
) -> tuple[Folds, list[str], str, list[str]]:
    """The folds, what was seen, what is held out, and the titles of columns that mark groups."""
    rng, one = np.random.default_rng(derive_seed(seed, "folds")), np.zeros(len(y), int)
    z = ranks_within(np.c_[described, one], one)
    z /= z.std(0) + 1e-9
    strata, design = target.strata(y), target.design(y)
    design = design if isinstance(target, Classes) else ranks_within(design, one)
    seen: list[str] = ["they were given"]
    marks: list[str] = []
    if group is None:
        values = {column.title: codes for column, codes in zip(columns, exact.T, strict=True)}
        group, seen, marks = find_groups(
            values, list(compress(values, numbering)), z, design, strata, rng
        )
    elif not group.max():
        raise RuleSplitError("all of the rows are in one group, so none can be held out")
    told = f"The rows come in {group.max() + 1:,} groups: {'; '.join(seen[:2])}."
    structure = [f"{told} Scores are for new groups."] if seen else []

    orders = {"as they stand in the table": (rows.astype(float), False)}
    for column, codes, counter in zip(columns, exact.T, numbering, strict=True):
        if column.kind == ("number" if counter else "date") and not np.isnan(codes).any():
            orders[f"by `{column.title}`"] = codes, not counter
    undated = [
        c.kind != "date" for c, counter in zip(columns, numbering, strict=True) if not counter
    ] + [True]
    if timed := in_time(orders, group, z[:, undated], design):
        structure.append(
            f"The rows are in time order, {timed[1]}, and the label changes slowly. "
            "Scores are for earlier or later rows than the ones learned from."
        )
    held_out = TIMES if timed else "new groups" if seen else "held-out rows"
    return timed[0] if timed else deal(group, strata, rng), structure, held_out, marks
