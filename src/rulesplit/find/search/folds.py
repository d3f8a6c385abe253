"""Cross-validation folds that hold out whole groups or blocks of time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.encoders.tables import MANY
from rulesplit.find.search.groups import Ordered
from rulesplit.find.search.scores import critical

FOLDS = 5
FORGOTTEN = 0.1  # the correlation of labels below which two rows count as unrelated
LAGS = 10  # neighbours in a known time, over which the correlation is averaged
DRIFT = 3.0  # a drifting column moves so much more, squared, in ten rows than in one


@dataclass(frozen=True, eq=False)
class Folds:
    """Each row's `fold`, each fold's `train` rows, and the `group` by which errors are counted."""

    fold: Ints
    train: Flags
    group: Ints
    timed: bool = False

    def redrawn(self, strata: Ints, rng: np.random.Generator) -> "Folds":
        """Other folds of the same groups. Periods of time stay as they are."""
        return self if self.timed else assign_folds(self.group, strata, rng, len(self.train))


def assign_folds(group: Ints, strata: Ints, rng: np.random.Generator, count: int = FOLDS) -> Folds:
    """Stratified group k-fold: groups are sorted by label and size, and dealt out in turn."""
    sizes = np.bincount(group)
    order = np.lexsort(
        [rng.random(len(sizes)), np.log2(sizes).round(), np.bincount(group, strata) / sizes]
    )
    count = min(count, len(sizes))
    fold = order.argsort()[group] % count
    return Folds(fold, fold != np.arange(count)[:, None], group)


def in_time(
    orders: Mapping[str, tuple[Floats, bool]], group: Ints, z: Floats, design: Floats
) -> tuple[Folds, str] | None:
    """Return blocked folds and the order's name, if labels are autocorrelated in one of `orders`.

    An order that is no date may be a mere sort. It counts only if some column drifts along it.
    """
    sizes = np.bincount(group)
    # Means are rounded, so that equal ones stay equal.
    labels = pd.DataFrame(design).groupby(group).mean().to_numpy().round(9)
    z = pd.DataFrame(z).groupby(group).median().to_numpy()
    luck = critical(np.log(len(orders))) / np.sqrt(len(sizes))
    found = []
    for name, (times, dated) in orders.items():
        moments = np.bincount(group, times) / sizes
        order = np.argsort(moments, kind="stable")
        stretches = np.array_split(labels[order], FOLDS)
        # Where rows are sorted by their label, a stretch has nothing to tell apart.
        if len(order) > 2 * MANY and sum(np.ptp(s, axis=0).any() for s in stretches) >= FOLDS - 1:
            lags = range(1, 1 + (LAGS if dated else 1))
            series = Ordered(labels[order], moments[order])
            lingering = np.mean([_lingering(series, lag) for lag in lags])
            least = max(FORGOTTEN / (2 if dated else 1), luck / np.sqrt(len(lags)))
            if lingering > least and (dated or _drifts(z[order], labels[order])):
                found.append((lingering, name, order, series))
    if not found:
        return None

    _, name, order, series = max(found, key=lambda each: each[0])
    memory = 1  # in groups. Training stays so far from the stretch that is held out.
    while 2 * memory <= len(order) / (3 * FOLDS) and _lingering(series, memory) > FORGOTTEN:
        memory *= 2
    place = order.argsort()[group]
    fold = place * FOLDS // len(order)
    ends = pd.Series(place).groupby(fold).agg(["min", "max"]).to_numpy()
    train = (place < ends[:, :1] - memory) | (place > ends[:, 1:] + memory)
    return Folds(fold, train, place // memory, timed=True), name


def forward_in_time(times: Floats, group: Ints | None) -> Folds:
    """Blocks of time, each predicted from the earlier ones. The first has only later ones.

    Rows of one moment stay together, and a group goes by the mean of its times.

    >>> forward_in_time(np.array([1.0, 2, 2, 3]), None).train.astype(int).tolist()
    [[0, 1, 1, 1], [1, 0, 0, 0], [1, 1, 1, 0]]
    """
    if group is not None:
        times = (np.bincount(group, times) / np.bincount(group))[group]
    _, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
    middles = (counts.cumsum() - counts / 2) / len(times)
    fold = np.unique((middles * FOLDS).astype(int), return_inverse=True)[1][moment]
    train = fold < np.arange(fold.max() + 1)[:, None]
    train[0] = fold > 0
    return Folds(fold, train, moment if group is None else group, timed=True)


def _lingering(series: Ordered, lag: int) -> float:
    return float(series.likeness(np.arange(len(series.tie) - lag), lag).mean())


def _drifts(z: Floats, design: Floats) -> bool:
    """Whether a column wanders, and not just with the label.

    One that only rises or falls is what the rows were sorted by. That may be the target itself.
    """

    def turns(values: Floats) -> Flags:
        steps = np.diff(values, axis=0)
        rises, falls = (steps > 0).sum(0), (steps < 0).sum(0)
        return np.asarray(np.minimum(rises, falls) > (rises + falls) / 10)

    explained = np.c_[design, np.ones(len(z))]
    own = z - explained @ np.linalg.lstsq(explained, z)[0]
    near, far = (((own[lag:] - own[:-lag]) ** 2).mean(0) for lag in (1, 10))
    moving = (np.diff(z, axis=0) != 0).mean(0) > 0.2
    return bool(turns(design).any() and (moving & turns(z) & (far > DRIFT * near)).any())
