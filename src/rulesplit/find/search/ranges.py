"""Ranges of a measured column that hold only one class."""

from collections.abc import Iterator

import numpy as np

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.folds import Folds
from rulesplit.find.search.phrases import EXPECTED, FOR_EACH, SHARE
from rulesplit.find.search.scores import ranks_within

TOLD = 0.65  # the AUC beside a pure range, from which it is that of a true cause
FADING = 0.3  # of the way from a class's usual share to all rows


def pure_ranges(values: Floats, classes: Ints, folds: Folds) -> Iterator[tuple[int, Flags]]:
    """Yield classes, each with the rows in its purest range as the other folds place it.

    A strong true cause has pure tails too, so the column must tell little in the other rows.
    """
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    ordered = values[order]
    for label in np.unique(classes).tolist():
        own = classes == label
        gains = np.where(own, 1, -2 * FOR_EACH / max(1 - own.mean(), 1e-9))[order]
        low, high = _best_range(ordered, gains)
        inside = (values >= low) & (values <= high)
        if inside[own].mean() < SHARE or not _tells_little(values, classes, ~inside):
            continue
        for fold, train in enumerate(folds.train):
            low, high = _best_range(ordered[train[order]], gains[train[order]])
            held = folds.fold == fold
            inside[held] = (values[held] >= low) & (values[held] <= high)
        # The rows of a group lie close and share a label, so a few groups may be pure by chance.
        if len(np.unique(folds.group[inside])) * (1 - own.mean()) >= EXPECTED / 2:
            yield label, inside


def ends_sharply(values: Floats, own: Flags, inside: Flags) -> bool:
    """Whether a class is about as rare just beside a range as further off. A true cause fades out.

    >>> values = np.arange(400.0)
    >>> [ends_sharply(values, values < end, values < 100) for end in (100, 120)]
    [True, False]
    """
    ranks = ranks_within(values[:, None], np.zeros(len(values), int))[:, 0]
    outside = ~inside & ~np.isnan(values)
    distance = np.abs(ranks - ranks.clip(ranks[inside].min(), ranks[inside].max()))[outside]
    beside = own[outside][np.argsort(distance, kind="stable")]
    usual = own[~inside].mean()
    rim = beside[: max(2 * EXPECTED, inside.sum() // 10)]
    return bool(rim.sum() <= len(rim) * (usual + (1 - usual) * FADING))


def _best_range(ordered: Floats, gains: Floats) -> tuple[float, float]:
    """The ends of the run of sorted values with the highest total gain. No tie is cut.

    >>> _best_range(np.array([1.0, 2, 3, 4, 4]), np.array([-1.0, 1, 1, 1, -5]))
    (2.0, 3.0)
    """
    if not len(ordered):
        return np.inf, -np.inf
    last = np.flatnonzero(np.r_[np.diff(ordered) > 0, True])
    totals = np.r_[0, gains.cumsum()[last]]
    end = int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax())
    return float(ordered[last[totals[: end + 1].argmin()]]), float(ordered[last[end]])


def _tells_little(values: Floats, classes: Ints, rows: Flags) -> bool:
    """Whether the column fails to order the classes in these rows, by its mean one-vs-rest AUC.

    A true cause, such as the width of a petal, also tells the classes apart beside its pure part.

    >>> classes, rows = np.repeat([0, 1], 4), np.ones(8, bool)
    >>> [_tells_little(v, classes, rows) for v in (np.arange(8.0), np.arange(8.0) % 4)]
    [False, True]
    """
    ranks = ranks_within(values[rows, None], np.zeros(rows.sum(), int))[:, 0]
    shares = np.bincount(classes[rows]) / len(ranks)
    if not len(shares) or shares.max() == 1:
        return False
    leads = np.bincount(classes[rows], ranks) / len(ranks) / (1 - shares)
    return bool(0.5 + np.abs(leads).sum() < TOLD)
