"""The rows that a search works on: encoded, and divided into folds that respect their structure."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders import tables as encoder
from rulesplit.find.search.dependence import effect
from rulesplit.find.search.folds import Folds
from rulesplit.find.search.interpolated import interpolated_rows
from rulesplit.find.search.scores import Scorer, critical, short
from rulesplit.find.search.structure import Rows, Structure, find_structure
from rulesplit.find.search.targets import Classes, Target
from rulesplit.seeds import derive_seed
from rulesplit.tables.schema import Column, Name, encode

MOST_ROWS, MOST_CELLS = 10_000, 4_000_000  # more would narrow an interval, but change no verdict
MOST_OUTPUTS = 600_000  # rows times classes
FEWEST_UNLABELLED = 50  # rows. Fewer can show no second rule


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in random order: their codes `x`, and their classes' numbers or values `y`.

    Attributes:
        identifiers: columns that only number the rows or groups. They may be suspects, never rules.
        marks: columns that may name groups, or may be leaks.
        kept: columns that the user vouches for.
    """

    columns: list[Column]
    target: Target
    x: Floats
    y: Floats
    structure: Structure
    identifiers: frozenset[int]
    marks: frozenset[int]
    kept: frozenset[int]
    set_aside: dict[Name, str]
    seed: int
    unlabelled: Floats | None = None  # the codes of some rows that have no label

    @property
    def folds(self) -> Folds:
        return self.structure.folds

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
    time: pd.Series | None,
    keep: Collection[Name],
    seed: int,
) -> Sample:
    """Subsample and encode the rows, and assign folds. Only constant columns are dropped here."""
    most = min(
        MOST_ROWS, MOST_CELLS // table.shape[1], MOST_OUTPUTS // target.design(y[:0]).shape[1]
    )
    rows = draw_rows(y, target, most, seed)
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(np.isnan(y)))[:most]
    rows, remarks = _without_interpolated(table, y, target, rows)
    part, y = table.iloc[rows], y[rows]
    given = None if groups is None else groups[rows]
    whole = encoder.table_columns(part)
    exact = encode(whole, part)
    columns = [encoder.with_common_levels(column, part, people=given) for column in whole]
    numbering = [
        encoder.identifies(*each, rows, len(table)) for each in zip(whole, exact.T, strict=True)
    ]
    looked_at = Rows(whole, rows, exact, encode(columns, part), np.array(numbering))
    rng = np.random.default_rng(derive_seed(seed, "folds"))
    times = None if time is None else time.iloc[rows]
    structure = find_structure(looked_at, y, target, given, times, keep, rng)
    structure = replace(structure, seen=remarks + structure.seen)
    folds, marks = structure.folds, structure.marks
    scorer, design = Scorer(target, y, folds.fold, folds.group), target.design(y)

    def worth(codes: Floats) -> float:
        return scorer.quality(effect(codes, True, design, target, folds))

    used: list[Column] = []
    set_aside: dict[Name, str] = {}
    codes, identifiers = [], []
    for column, all_levels, counter in zip(columns, whole, numbering, strict=True):
        if column.kind == "category" and column.title in structure.doubtful:
            # Its values may be people's names, so no rule may learn them by heart.
            identifiers.append(len(used))
            set_aside[column.name] = "may name groups"
            used.append(all_levels)
            codes.append(all_levels.read(part))
            continue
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
            hint = f", though its order alone gives {short(scorer.score(ordered).value)}"
            predictive = scorer.evidence(ordered) > critical()
            set_aside[column.name] = "an identifier" + (hint if predictive else "")
        used.append(column)
        codes.append(values)
    if len(used) == len(identifiers) and not structure.doubtful:
        raise encoder.NothingToLearnError(
            "every column is constant, empty or an identifier: nothing to learn"
        )
    kept = frozenset(i for i, column in enumerate(used) if set(column.names) & set(keep))
    x = np.array(codes).T
    unlabelled = encode(used, table.iloc[pool]) if len(pool) >= FEWEST_UNLABELLED else None
    doubtful = frozenset(i for i, column in enumerate(used) if column.title in structure.doubtful)
    roles = frozenset(identifiers), doubtful, kept
    return Sample(used, target, x, y, structure, *roles, set_aside, seed, unlabelled)


def _without_interpolated(
    table: pd.DataFrame, y: Floats, target: Target, rows: Ints
) -> tuple[Ints, list[str]]:
    """Leave out rows that were made from others, since they would carry labels across folds."""
    if not isinstance(target, Classes):
        return rows, []
    numbers = table.select_dtypes("floating").iloc[rows].to_numpy(float, na_value=np.nan)
    made = interpolated_rows(numbers, target.strata(y[rows]))
    remark = (
        f"{made.sum():,} rows lie on a line between two others of their class, as oversampling by "
        "SMOTE makes them. They are left out of every score."
    )
    return rows[~made], [remark] if made.any() else []
