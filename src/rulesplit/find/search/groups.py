"""Detecting groups of related rows, which would leak labels if they were split across folds."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders.tables import MANY
from rulesplit.find.search.scores import critical

ALIKE = 0.7  # the correlation between rows from which they are said to share a value
LARGEST = 0.2  # share of the rows. More that are alike are a kind of row, and no group


def find_groups(
    values: Mapping[str, Floats],
    numbering: Collection[str],
    z: Floats,
    design: Floats,
    strata: Ints,
    rng: np.random.Generator,
) -> tuple[Ints, list[str], list[str]]:
    """Each row's group, a sentence on each thing that was seen, and the columns that mark groups.

    Args:
        values: the exact value of each column, by title, numbered in sorted order.
        numbering: the columns that look like the numbers or names of individuals.
        z: standardised ranks of the columns that describe a row, and do not just number it.
    """
    group, seen, marks = np.arange(len(z)), [], []

    def joins(other: Ints) -> bool:
        nonlocal group
        other = np.where(
            np.bincount(other)[other] > LARGEST * len(z), len(z) + np.arange(len(z)), other
        )
        edges = coo_array((np.ones(len(z)), (group, len(z) + other)), (3 * len(z),) * 2)
        joined = np.unique(
            connected_components(edges, directed=False)[1][group], return_inverse=True
        )[1]
        # Joining must tell something new, and leave enough groups to hold some out.
        if useful := MANY / 2 < joined.max() + 1 <= 0.95 * (group.max() + 1):
            useful = np.bincount(joined).max() <= LARGEST * len(z)
        group = joined if useful else group
        return bool(useful)

    for likeness, title, other in sorted(
        _marking_columns(values, numbering, z, design), key=lambda m: -m[0]
    ):
        if joins(other):
            marks.append(title)
            label = "has one label" if likeness > 0.999 else "has rows that resemble each other"
            seen.append(f"each of the {other.max() + 1:,} values of `{title}` {label}")
    copies = _rows_as_numbers(z)
    mixed = _rows_as_numbers(_shuffled(z, strata, rng))
    # A few categories repeat by nature, but no more in the table than in its shuffled columns.
    if (_twins(copies, strata) > 1.5 * _twins(mixed, strata) + 0.1).any() and joins(copies):
        seen.append(f"{len(z) - copies.max() - 1:,} rows repeat an earlier one")
    return group, seen, marks


def likeness(values: Floats, first: Ints, second: Ints) -> Floats:
    """For each column, the correlation between these pairs of rows."""
    spread = 2 * values[np.r_[first, second]].var(0)
    differences = ((values[first] - values[second]) ** 2).mean(0)
    return np.asarray(np.where(spread > 1e-12, 1 - differences / (spread + 1e-300), 0))


def _marking_columns(
    values: Mapping[str, Floats], numbering: Collection[str], z: Floats, design: Floats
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
        if (~same).sum() < (MANY / 2 if title in numbering else MANY) or same.sum() < len(z) / 4:
            continue
        pairs = [(rows[:-1][part], rows[1:][part]) for part in (same, ~same)]
        within, across = (float(likeness(design, *pair).mean()) for pair in pairs)
        if within < max(0.1, critical(np.log(len(values))) / np.sqrt(same.sum())):
            continue
        inside, outside = (likeness(z, *pair) for pair in pairs)
        fixed = ((inside > ALIKE) & (outside < inside / 2)).sum()
        if (
            (within > ALIKE and across < within / 2)
            or fixed > max(1, z.shape[1] / 5)
            or title in numbering
        ):
            alone = np.where(np.isnan(codes), -1 - np.arange(len(z)), codes)
            yield within, title, np.unique(alone, return_inverse=True)[1]


def _shuffled(z: Floats, strata: Ints, rng: np.random.Generator) -> Floats:
    """Permute each column within each class, so that columns are independent given the label."""
    mixed = z.copy()
    for stratum in np.unique(strata):
        mixed[strata == stratum] = rng.permuted(z[strata == stratum], axis=0)
    return mixed


def _rows_as_numbers(z: Floats) -> Ints:
    return np.asarray(pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(z), index=False))[0])


def _twins(numbers: Ints, strata: Ints) -> Floats:
    """In each class, how many copies a row has on average."""
    cells = numbers * (strata.max() + 1) + strata
    return np.asarray(
        np.bincount(strata, np.bincount(cells)[cells] - 1) / np.bincount(strata).clip(1)
    )
