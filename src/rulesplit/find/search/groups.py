"""Detecting groups of related rows, which would leak labels if they were split across folds."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders.tables import MANY
from rulesplit.find.search.scores import critical

ALIKE = 0.7  # the correlation between rows from which they are said to share a value
LARGEST = 0.2  # share of the rows. More that are alike are a kind of row, and no group


@dataclass
class Groups:
    """Each row's `group`, and why.

    Attributes:
        firm: the groups that ids and repeated rows give, without those of `doubtful` columns.
        seen: a clause on each thing that was seen.
        marks: the titles of the columns that mark groups.
        doubtful: those of columns that all but fix the label. Each is a group's name, or a leak.
    """

    group: Ints
    firm: Ints
    seen: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)


def find_groups(
    values: Mapping[str, Floats],
    named: Collection[str],
    numbering: Collection[str],
    whole_rows: Floats,
    items: Mapping[str, Ints],
    z: Floats,
    design: Floats,
    strata: Ints,
) -> Groups:
    """Join the rows that share an id, are copies of each other, or share a marking column's value.

    Args:
        values: the exact value of each column, by title, numbered in sorted order.
        named: the columns that are categories.
        numbering: the columns that look like the numbers or names of individuals.
        whole_rows: the exact values of the other columns, which describe a row.
        items: for each column of texts or images, numbers that copies share.
        z: standardised ranks of those, with rare categories pooled.
    """
    found = Groups(np.arange(len(z)), np.arange(len(z)))
    copies = _rows_as_numbers(whole_rows)
    repeated = _repeat_unduly(copies, whole_rows, strata)
    markers = sorted(_marking_columns(values, named, numbering, z, design), key=lambda m: -m[0])
    for within, title, other in markers:
        if title in numbering:
            _mark(found, within, title, other)
    if repeated and _join(found, copies):
        found.seen.append(f"{len(z) - copies.max() - 1:,} rows repeat an earlier one")
    for title, other in items.items():  # a model of words or pixels remembers even a few copies
        if _join(found, other, gain=0):
            count = len(other) - other.max() - 1
            found.seen.append(f"`{title}` has {count:,} {'copies' if count > 1 else 'copy'}")
    found.firm = found.group
    for within, title, other in markers:
        # To hold out a value that is a whole class would leave nothing to learn it from.
        spread = pd.Series(other).groupby(strata).nunique().to_numpy()
        if title not in numbering and (spread > 1).mean() > 0.5:
            _mark(found, within, title, other)
            found.doubtful += [title] if within > ALIKE else []
    return found


def _mark(found: Groups, within: float, title: str, other: Ints) -> None:
    if _join(found, other):
        found.marks.append(title)
        alike = "have one label" if within > 0.999 else "resemble each other"
        rare = np.bincount(other).max() > LARGEST * len(other)  # the commonest stay apart
        which = "that share a less common value of" if rare else "with the same"
        found.seen.append(f"rows {which} `{title}` {alike}")


def _join(found: Groups, other: Ints, gain: float = 0.05) -> bool:
    """Merge the groups that `other` links, if that saves a share `gain` and leaves enough."""
    rows, group = len(other), found.group
    other = np.where(np.bincount(other)[other] > LARGEST * rows, rows + np.arange(rows), other)
    edges = coo_array((np.ones(rows), (group, rows + other)), (3 * rows,) * 2)
    components = connected_components(edges, directed=False)[1]
    joined = np.unique(components[group], return_inverse=True)[1]
    sizes = np.bincount(joined)
    useful = (
        MANY / 2 < len(sizes) < (1 - gain) * (group.max() + 1) and sizes.max() <= LARGEST * rows
    )
    if useful:
        found.group = joined
    return bool(useful)


class Ordered:
    """Rows of `values` in the order of their sorted `keys`. Rows with one key are in no order."""

    def __init__(self, values: Floats, keys: Floats) -> None:
        self.tie = np.unique(keys, return_inverse=True)[1]
        sizes = np.bincount(self.tie)
        first = sizes.cumsum() - sizes
        mean = (np.add.reduceat(values, first) / sizes[:, None])[self.tie]
        variance = np.add.reduceat((values - mean) ** 2, first) / sizes[:, None]
        self.mean, self.variance, self.size = mean, variance[self.tie], sizes[self.tie]

    def likeness(self, places: Ints, lag: int = 1) -> Floats:
        """For each column, the correlation of the rows at these places with those `lag` later.

        It is the mean over every order of tied rows, in closed form.
        """
        first, second, both = places, places + lag, np.r_[places, places + lag]
        size, tied = self.size[first, None], self.tie[first, None] == self.tie[second, None]
        # Two tied rows are drawn without replacement.
        within = (self.variance[first] + self.variance[second]) * size / (size - tied)
        differences = ((self.mean[first] - self.mean[second]) ** 2 + within).mean(0)
        spread = 2 * (self.mean[both].var(0) + self.variance[both].mean(0))
        return np.asarray(np.where(spread > 1e-12, 1 - differences / (spread + 1e-300), 0))


def _marking_columns(
    values: Mapping[str, Floats],
    named: Collection[str],
    numbering: Collection[str],
    z: Floats,
    design: Floats,
) -> Iterator[tuple[float, str, Ints]]:
    """Yield columns that look like group ids, each with its label correlation and its groups.

    They have many repeated values, and the label is constant within each value, or is correlated
    there while other columns are constant. "Constant" means that rows which share a value are
    alike, and rows with the next value are not.
    """
    for title, codes in values.items():
        rows = np.argsort(codes, kind="stable")[: np.count_nonzero(~np.isnan(codes))]
        counts = np.unique(codes[rows], return_counts=True)[1]
        rows = rows[np.repeat(counts, counts) <= LARGEST * len(z)]
        same = np.diff(codes[rows]) == 0
        many = (~same).sum() >= MANY
        few = (~same).sum() >= MANY / 2 and (title in numbering or title in named)
        if not (many or few) or same.sum() < len(z) / 4:
            continue
        pairs = np.flatnonzero(same), np.flatnonzero(~same)
        labels = Ordered(design[rows], codes[rows])
        within, across = (round(labels.likeness(each).mean(), 9) for each in pairs)
        if within < max(0.1, critical(np.log(len(values))) / np.sqrt(same.sum())):
            continue
        inside, outside = map(Ordered(z[rows], codes[rows]).likeness, pairs)
        fixed = ((inside > ALIKE) & (outside < inside / 2)).sum()
        if (
            (within > ALIKE and across < within / 2)
            or (many and fixed > max(1, z.shape[1] / 5))
            or title in numbering
        ):
            alone = np.where(np.isnan(codes), -1 - np.arange(len(z)), codes)
            yield within, title, np.unique(alone, return_inverse=True)[1]


def shuffled_within(z: Floats, strata: Ints, rng: np.random.Generator) -> Floats:
    """Permute each column within each class, so that columns are independent given the label."""
    mixed = z.copy()
    for stratum in np.unique(strata):
        mixed[strata == stratum] = rng.permuted(z[strata == stratum], axis=0)
    return mixed


def _rows_as_numbers(z: Floats) -> Ints:
    return np.asarray(pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(z), index=False))[0])


def _repeat_unduly(copies: Ints, whole_rows: Floats, strata: Ints) -> bool:
    """Whether the rows of some class have far more copies than independent columns would give."""
    others = (np.bincount(strata) - 1).clip(1)
    columns = (pd.factorize(each, use_na_sentinel=False)[0] for each in whole_rows.T)
    expected = others * np.prod([_twins(each, strata) / others for each in columns], axis=0)
    return bool((_twins(copies, strata) > 1.5 * expected + 0.1).any())


def _twins(numbers: Ints, strata: Ints) -> Floats:
    """In each class, with how many others a row shares its number, on average."""
    cells = pd.factorize(numbers * (strata.max() + 1) + strata)[0]
    return np.asarray(
        np.bincount(strata, np.bincount(cells)[cells] - 1) / np.bincount(strata).clip(1)
    )
