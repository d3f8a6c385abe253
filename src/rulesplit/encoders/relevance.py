"""How much each column alone says about the target, and how widely that signal is spread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Floats

BINS, MOST_ROWS = 8, 10_000
FEW, MANY = 24, 48  # informative columns, between which a table gives way to pixels or features


def relevance(x: Floats, y: NDArray[Any], numeric: bool = False) -> Floats:
    """Each column's correlation ratio η with the target, from 0 to 1: (D,).

    η² is the share of the target's variance that the column's octiles explain. Two standard
    deviations above its value under independence are taken off, so a useless column gets 0.

    >>> x = np.random.default_rng(0).normal(size=(2000, 2))
    >>> relevance(x, x[:, 0] > 0).round(1).tolist()
    [1.0, 0.0]
    """
    some = np.random.default_rng(0).permutation(len(x))[:MOST_ROWS]
    x, y = x[some], y[some]
    design = y[:, None] if numeric else y[:, None] == np.unique(y)
    design = design - design.mean(0)
    # A row's bin is the number of cuts below it, or on it where ties would hide a rare value.
    cuts = np.quantile(x, np.arange(1, BINS) / BINS, axis=0)
    bins = np.add.reduce([x > cut for cut in cuts] + [x >= cuts[0]], dtype=np.uint8)
    explained = np.zeros(x.shape[1])
    for each in range(BINS + 1):
        inside = (bins == each).astype(np.float32)
        explained += np.square(design.T.astype(np.float32) @ inside).sum(0) / inside.sum(0).clip(1)
    chance = (BINS - 1 + 2 * np.sqrt(2 * (BINS - 1))) / len(x)
    squared = explained / (np.square(design).sum() or 1) - chance
    return np.asarray(np.sqrt(squared.clip(0)))


def concentration(relevances: Floats) -> float:
    """1 if a few columns carry the signal, as in a table, and 0 if it is spread over many.

    It falls linearly with the effective number of informative columns, (Ση)² / Ση². Useless
    columns do not change that number, however many there are.

    >>> [concentration(np.repeat([0.5, 0.0], [count, 500])) for count in (8, 36, 100)]
    [1.0, 0.5, 0.0]
    """
    effective = relevances.sum() ** 2 / (relevances @ relevances or 1)
    return float(np.interp(effective, [FEW, MANY], [1, 0]))
