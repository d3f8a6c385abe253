"""A column's marginal distribution, stored too coarsely to reveal any row."""

from dataclasses import dataclass

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.tables.privacy import CROWD
from rulesplit.tables.schema import UNSEEN

__all__ = ["CROWD", "Summary"]

MOST_SLICES = 50
POOLED = 0.05  # the share of rows from which rare categories say anything about unseen ones


@dataclass(frozen=True)
class Summary:
    """Typical codes in rising order, and the share of rows that each stands for.

    The share that is left over is that of missing cells.

    >>> Summary.of(np.repeat([2.0, 7.0, np.nan], [10, 20, 10]), named=True)
    Summary(values=(2.0, 7.0), shares=(0.25, 0.5))
    """

    values: tuple[float, ...]
    shares: tuple[float, ...]

    @classmethod
    def of(cls, codes: Floats, named: bool) -> "Summary":
        """Count the categories of a `named` column, or else slice its numbers and round them."""
        present = np.sort(codes[~np.isnan(codes)])
        weights = np.full(len(present), 1 / len(codes))
        if named and len(present) and 0 < (rare := (present == UNSEEN).mean()) < POOLED:
            present, weights = present[present != UNSEEN], weights[present != UNSEEN] / (1 - rare)
        if not named and len(present):
            slices = np.array_split(present, np.clip(len(present) // (2 * CROWD), 1, MOST_SLICES))
            inset = min(CROWD, len(present)) // 2
            ends = present[inset], present[-1 - inset]  # they mark the range, and weigh nothing
            present = np.array([*(part[len(part) // 2] for part in slices), *ends])
            weights = np.array([*(len(part) / len(codes) for part in slices), 0, 0])
            if len(steps := np.diff(np.unique(present))):
                present = present.round(-int(np.floor(np.log10(np.median(steps))))) + 0.0
        values, places = np.unique(present, return_inverse=True)
        return cls(tuple(values.tolist()), tuple(np.bincount(places, weights).round(7).tolist()))

    @property
    def has_gaps(self) -> bool:
        return sum(self.shares) < 1 - 5e-6

    @property
    def median(self) -> float:
        return self.values[int(np.searchsorted(np.cumsum(self.shares), sum(self.shares) / 2))]

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Codes in random order, each about as often as its share."""
        places = np.searchsorted(np.cumsum(self.shares), (rng.permutation(count) + 0.5) / count)
        return np.asarray(np.append(self.values, np.nan)[places])
