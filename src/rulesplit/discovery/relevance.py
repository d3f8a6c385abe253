"""Which columns have anything to do with the label, by G-tests on binned values."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import xlogy

from rulesplit.data.problems import Floats
from rulesplit.discovery.sample import Classes, Sample, take_by_class
from rulesplit.nn.columns import FEW_CODES

ROWS = 6000
PAIR_BINS = 4
SURE = 4.0  # in standard errors


@dataclass(frozen=True)
class Relevance:
    """Evidence of dependence for the `used` columns, in standard errors."""

    used: list[int]
    alone: Floats  # with the label
    jointly: Floats  # with the label and its best partner, as in x·y > 0
    ties: Floats  # (used, used), with each other within the classes

    def ranking(self) -> list[int]:
        """The columns, likeliest first."""
        evidence = np.maximum(self.alone, self.jointly - 2)  # the best of many partners is lucky
        return [self.used[i] for i in np.argsort(-evidence, kind="stable")]

    def telling(self) -> list[int]:
        """The columns that clearly have to do with the label, likeliest first."""
        sure = (self.alone > SURE) | (self.jointly > SURE + 1)
        return [column for column in self.ranking() if sure[self.used.index(column)]]

    def tied_to(self, group: Collection[int]) -> list[int]:
        """The other columns that clearly depend on some of these, closest first."""
        ties = self.ties[np.isin(self.used, list(group))].max(0, initial=0)
        closest = [self.used[i] for i in np.argsort(-ties, kind="stable") if ties[i] > SURE]
        return [column for column in closest if column not in group]


def measure_relevance(sample: Sample) -> Relevance:
    """Test each column against the label, and each pair."""
    fine, used = int(np.clip(np.sqrt(len(sample.y)) / 3, 3, 16)), sample.used
    alone = []
    for column in used:
        bins = _bins(sample, column, fine, len(sample.y))
        counts = np.zeros((bins.max() + 1, sample.n_classes))
        np.add.at(counts, (bins, sample.y), 1)
        alone.append(_errors(*_g_test(counts)))

    rows = take_by_class(sample.y, ROWS, np.random.default_rng(sample.seed))
    bins = np.stack([_bins(sample, i, PAIR_BINS, PAIR_BINS)[rows] for i in used], axis=1)
    hot = np.eye(PAIR_BINS + 1, dtype=np.float32)[bins].reshape(len(rows), -1)
    pooled = np.zeros((len(used), len(used), PAIR_BINS + 1, PAIR_BINS + 1))
    within = np.zeros((2, len(used), len(used)))
    for label in range(sample.n_classes):
        own = hot[sample.y[rows] == label]
        pairs = (own.T @ own).reshape(len(used), PAIR_BINS + 1, len(used), -1).swapaxes(1, 2)
        pooled += pairs
        within += _g_test(pairs)
    ties, synergy = _errors(*within), _errors(*(within - _g_test(pooled)))
    for matrix in (ties, synergy):
        np.fill_diagonal(matrix, 0)
    return Relevance(used, np.array(alone), synergy.max(1), ties)


def _bins(sample: Sample, column: int, quantiles: int, levels: int) -> Classes:
    """Equal shares of a number, or the commonest `levels` of a category; the rest make one bin."""
    found, values = pd.factorize(sample.x[:, column], use_na_sentinel=False)
    if sample.columns[column].kind != "category" and len(values) > min(levels, FEW_CODES):
        ranks = pd.Series(sample.x[:, column]).rank(pct=True)
        return np.asarray((ranks * quantiles * (1 - 1e-9)).fillna(quantiles), np.intp)
    places = np.argsort(np.argsort(-np.bincount(found), kind="stable"))
    return np.asarray(places[found].clip(max=levels))


def _g_test(counts: NDArray[np.generic]) -> Floats:
    """G and its degrees of freedom, for tables (..., a, b)."""
    cells = np.asarray(counts, float)
    rows, columns = cells.sum(-1), cells.sum(-2)
    total = rows.sum(-1)
    entropy = xlogy(rows, rows).sum(-1) + xlogy(columns, columns).sum(-1) - xlogy(total, total)
    freedom = ((rows > 0).sum(-1) - 1) * ((columns > 0).sum(-1) - 1)
    return np.stack([2 * (xlogy(cells, cells).sum((-2, -1)) - entropy), freedom])


def _errors(g: Floats, freedom: Floats) -> Floats:
    """A χ² value as a normal one (Fisher's approximation)."""
    return np.asarray(np.sqrt(2 * np.maximum(g, 0)) - np.sqrt(np.maximum(2 * freedom - 1, 1)))
