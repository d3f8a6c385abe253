"""The rows that a search works on: encoded, divided into training and held-out rows."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import kruskal

from rulesplit.data.kinds import IDENTIFIER, describe_columns
from rulesplit.data.problems import Floats
from rulesplit.data.redundancy import find_copies, find_repeats, merge_one_hots
from rulesplit.data.schema import Column, Name, encode
from rulesplit.errors import RuleSplitError
from rulesplit.seeds import derive_seed

Classes = NDArray[np.intp]
HELD_OUT = 0.25
MOST_ROWS = 100_000  # training draws about 400,000 rows, so more would add little
MOST_CELLS = 20_000_000
SHUFFLED_ROWS = 2000


@dataclass(frozen=True)
class Sample:
    """`rows` and `held_rows` are positions in the table, in random order."""

    columns: list[Column]
    n_classes: int
    rows: Classes
    x: Floats
    y: Classes
    held_rows: Classes
    held_x: Floats
    held_y: Classes
    stands_for: Floats  # for each class, the table's rows for each one here
    n_repeats: int  # rows that were left out as copies of others
    seed: int

    def accuracy(self, right: NDArray[np.bool_], y: Classes) -> float:
        """The share that is right, with the classes as frequent as they are in the table."""
        return float(np.average(right, weights=self.stands_for[y]))

    @property
    def used(self) -> list[int]:
        """The columns that are not set aside."""
        return [i for i, column in enumerate(self.columns) if column.used]

    def shuffled(self, purpose: str = "shuffle") -> Floats:
        """Rows with each column drawn separately, which breaks the ties that confound rules."""
        rng = np.random.default_rng(derive_seed(self.seed, purpose))
        picks = rng.integers(len(self.x), size=(SHUFFLED_ROWS, self.x.shape[1]))
        return np.take_along_axis(self.x, picks, axis=0)


def draw_sample(table: pd.DataFrame, y: Classes, keep: Collection[Name], seed: int) -> Sample:
    """Describe the columns, set aside what carries nothing new, and hold out rows by class.

    Rows whose `y` is negative take no part.
    """
    rows = np.flatnonzero(y >= 0)
    counts = np.bincount(y[rows])
    if (counts >= 3).sum() < 2:
        raise RuleSplitError(f"too few rows ({len(y)}): two classes need at least 3 rows each")
    columns = describe_columns(table, keep)
    used = [i for i, column in enumerate(columns) if column.used]
    if not used:
        raise RuleSplitError("every column is constant, empty or an identifier: nothing to learn")

    rng = np.random.default_rng(derive_seed(seed, "held out"))
    rows = rows[take_by_class(y[rows], min(MOST_ROWS, MOST_CELLS // len(columns)), rng)]
    part, stands_for = table.iloc[rows], counts / np.bincount(y[rows])
    columns = merge_one_hots(encode(columns, part, used), columns)
    columns = [_noting_a_leak(column, part, y[rows]) for column in columns]
    codes = encode(columns, part, [i for i in used if columns[i].used])
    for i, first in find_copies(codes, y[rows], columns).items():
        if columns[i].name not in keep:
            columns[i] = replace(columns[i], aside=f"repeats {columns[first].title}")
    repeated = find_repeats(codes[:, [column.used for column in columns]], y[rows])
    rows, codes = rows[~repeated], codes[~repeated]

    labels = y[rows]
    held = _place_in_class(labels) < np.round(HELD_OUT * np.bincount(labels))[labels]
    training = rows[~held], codes[~held], labels[~held]
    held_out = rows[held], codes[held], labels[held]
    return Sample(columns, len(counts), *training, *held_out, stands_for, int(repeated.sum()), seed)


def _noting_a_leak(column: Column, table: pd.DataFrame, y: Classes) -> Column:
    """Say so if the classes come in the order of an identifier."""
    if column.aside != IDENTIFIER:
        return column
    ranks = pd.Series(column.read(table)).fillna(0)
    if kruskal(*(part for _, part in ranks.groupby(y))).pvalue > 1e-6:
        return column
    return replace(column, aside=f"{IDENTIFIER}, but its order gives away something of the label")


def _place_in_class(y: Classes) -> Classes:
    return np.asarray(pd.Series(y).groupby(y).cumcount())


def take_by_class(y: Classes, most: int, rng: np.random.Generator) -> Classes:
    """At most `most` positions, in random order. The largest classes are thinned first.

    >>> y = np.repeat([0, 1], [1000, 10])
    >>> np.bincount(y[take_by_class(y, 100, np.random.default_rng(0))]).tolist()
    [90, 10]
    """
    order = rng.permutation(len(y))
    return rng.permutation(order[np.argsort(_place_in_class(y[order]), kind="stable")[:most]])
