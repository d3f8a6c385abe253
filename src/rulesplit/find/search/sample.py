"""The rows that a search works on: encoded, and divided into folds that respect their structure."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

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
from rulesplit.find.search.views import Items, Viewed
from rulesplit.seeds import derive_seed
from rulesplit.tables.privacy import CROWD
from rulesplit.tables.schema import Column, Name, encode
from rulesplit.tables.sizes import FEWEST_UNLABELLED

MOST_ROWS, MOST_CELLS = 10_000, 4_000_000  # more would narrow an interval, but change no verdict
MOST_OUTPUTS = 600_000  # rows times classes


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in random order: their codes `x`, and their classes' numbers or values `y`.

    Attributes:
        identifiers: columns that only number the rows or groups. They may be suspects, never rules.
        marks: columns that may name groups, or may be leaks.
        kept: columns that the user vouches for.
        views: the columns that are views of texts or images.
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
    views: dict[int, Viewed] = field(default_factory=dict)

    @property
    def folds(self) -> Folds:
        return self.structure.folds

    def siblings(self, column: int) -> set[int]:
        """The other columns that are made from the same texts or images, if there are any."""
        sources = [
            self.views[i].view.source if i in self.views else each.name
            for i, each in enumerate(self.columns)
        ]
        return {i for i, source in enumerate(sources) if source == sources[column]} - {column}

    def view_kind(self, column: int) -> str:
        return self.views[column].view.kind if column in self.views else ""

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
    items: Items,
    keep: Collection[Name],
    seed: int,
) -> Sample:
    """Subsample and encode the rows, assign folds, and turn texts and images into views."""
    outputs = target.design(y[:0]).shape[1]
    most = min(MOST_ROWS, MOST_CELLS // table.shape[1], MOST_OUTPUTS // outputs)
    rows = draw_rows(y, target, most, seed)
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(np.isnan(y)))[:most]
    rows, remarks = _without_interpolated(table, y, target, rows)
    part, y, given = table.iloc[rows], y[rows], None if groups is None else groups[rows]
    sources = [name for name in table if name in items.kinds]

    # What is stored must be shared by a crowd of people. A few groups are sites, and not people.
    people = None if given is None else np.unique(given, return_inverse=True)[1]
    people = None if people is None or people.max() < 3 * CROWD else people

    # Among other columns, a text is a category too if it mostly repeats, or for its gaps.
    texts = [name for name in sources if items.kinds[name] == "text" and table.shape[1] > 1]
    repeating = [name for name in texts if part[name].nunique() < part[name].count() / 2]
    also = [name for name in texts if name in repeating or part[name].hasnans]
    whole = encoder.table_columns(part.drop(columns=[n for n in sources if n not in also]))
    exact = encode(whole, part)
    columns = [encoder.with_common_levels(column, part, people=people) for column in whole]
    numbering = [
        encoder.identifies(*each, rows, len(table)) for each in zip(whole, exact.T, strict=True)
    ]
    copies = {name: items.copies(part[name]) for name in sources}
    linked = {Column(name).title: copies[name] for name in sources if name not in repeating}
    looked_at = Rows(whole, rows, exact, encode(columns, part), np.array(numbering, bool), linked)
    rng = np.random.default_rng(derive_seed(seed, "folds"))
    times = None if time is None else time.iloc[rows]
    structure = find_structure(looked_at, y, target, given, times, keep, rng)
    # Views are fitted on these folds, which therefore cannot change later.
    settled = structure.settled or bool(sources)
    structure = replace(structure, seen=remarks + structure.seen, settled=settled)

    chooser = _Chooser(part, y, target, structure, keep)
    for each in zip(columns, whole, numbering, strict=True):
        chooser.add(*each, text=each[0].name in texts)
    for name in sources:
        authors = copies[name] if people is None else people
        for viewed in items.fit(part[name], y, target, structure.folds, authors):
            chooser.add_view(viewed)
    used = chooser.used
    if len(used) == len(chooser.identifiers) and not structure.doubtful:
        raise encoder.NothingToLearnError(
            "every column is constant, empty or an identifier: nothing to learn"
        )
    # Unlabelled rows serve only rules that share columns, which are not made of views.
    usable = len(pool) >= FEWEST_UNLABELLED and not sources
    return Sample(
        used,
        target,
        np.array(chooser.codes).T,
        y,
        structure,
        identifiers=frozenset(chooser.identifiers),
        marks=frozenset(i for i, column in enumerate(used) if column.title in structure.doubtful),
        kept=frozenset(chooser.kept),
        set_aside=chooser.set_aside,
        seed=seed,
        unlabelled=encode(used, table.iloc[pool]) if usable else None,
        views=chooser.views,
    )


class _Chooser:
    """Decides how each column is read. Only a constant one is dropped."""

    def __init__(
        self,
        part: pd.DataFrame,
        y: Floats,
        target: Target,
        structure: Structure,
        keep: Collection[Name],
    ) -> None:
        self.part, self.target, self.structure, self.keep = part, target, structure, set(keep)
        self.design = target.design(y)
        self.scorer = Scorer(target, y, structure.folds.fold, structure.folds.group)
        self.used: list[Column] = []
        self.codes: list[Floats] = []
        self.identifiers: list[int] = []
        self.kept: list[int] = []
        self.views: dict[int, Viewed] = {}
        self.set_aside: dict[Name, str] = {}

    def add(self, column: Column, all_levels: Column, counter: bool, text: bool) -> None:
        """`column` has only its common levels. `counter` says that it looks like an id."""
        marks, vouched = column.title in self.structure.marks, column.name in self.keep
        if column.kind == "category" and column.title in self.structure.doubtful:
            # Its values may be people's names, so no rule may learn them by heart.
            return self._use(all_levels, "may name groups")
        individual = len(all_levels.levels) > encoder.MANY and not column.parts
        if individual and not text:
            column = replace(column, levels=()) if marks else column
            column = encoder.with_best_prefix(column, self.part, self._worth)
        if encoder.is_constant(values := column.read(self.part)):
            reason = "empty" if np.isnan(values[0]) else "constant"
            if all_levels.levels[1:]:
                reason = "marks the groups" if marks else "an identifier"
            self.set_aside |= dict.fromkeys(column.names, reason)
            return None
        distinct = marks or len(np.unique(values)) > len(values) / 2
        if not counter or not distinct or individual or vouched:
            return self._use(column)
        ordered = effect(values, False, self.design, self.target, self.structure.folds)
        hint = f", though its order alone gives {short(self.scorer.score(ordered).value)}"
        predictive = self.scorer.evidence(ordered) > critical()
        return self._use(column, "an identifier" + (hint if predictive else ""))

    def add_view(self, viewed: Viewed) -> None:
        view, table = viewed.view, viewed.values.infer_objects().to_frame()
        [column] = encoder.table_columns(table)
        if view.head and view.head.levels:
            column = replace(column, levels=view.head.levels)
        if not encoder.is_constant(codes := column.read(table)):
            self.views[len(self.used)] = viewed
            self.kept += [len(self.used)] if self.keep & {view.source, *view.names} else []
            self.used.append(column)
            self.codes.append(codes)

    def _use(self, column: Column, barred: str = "") -> None:
        """Add a column to the search. `barred` is the reason, if no rule may read it."""
        if barred:
            self.identifiers.append(len(self.used))
            self.set_aside[column.name] = barred
        self.kept += [len(self.used)] if self.keep & {*column.names} else []
        self.used.append(column)
        self.codes.append(column.read(self.part))

    def _worth(self, codes: Floats) -> float:
        raw = effect(codes, True, self.design, self.target, self.structure.folds)
        return self.scorer.quality(raw)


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
