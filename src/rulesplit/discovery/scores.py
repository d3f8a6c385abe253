"""Balanced accuracy, and how far two scores on the same rows can be trusted to differ."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulesplit.data.problems import Floats

MOST_LEEWAY = 0.04  # or on a few rows, almost anything would keep up


@dataclass(frozen=True)
class Scoring:
    """Means over rows with the labels `y`, in which every class that is present counts equally.

    >>> Scoring(np.array([0, 0, 0, 1])).mean(np.array([True, True, True, False]))
    0.5
    """

    y: NDArray[np.intp]

    @property
    def chance(self) -> float:
        return 1 / np.count_nonzero(np.bincount(self.y))

    @property
    def weights(self) -> Floats:
        return np.asarray(self.chance / np.bincount(self.y)[self.y])

    def mean(self, values: NDArray[np.generic]) -> float:
        return round(float(np.dot(self.weights, values)), 12)

    def gain(self, new: NDArray[np.generic], old: NDArray[np.generic]) -> tuple[float, float]:
        """The mean of `new` − `old`, and its standard error."""
        difference = new.astype(float) - old.astype(float)
        mean = self.mean(difference)
        return mean, float(np.linalg.norm(self.weights * (difference - mean)))

    def keeps_up(self, right: NDArray[np.bool_], best: NDArray[np.bool_], tolerance: float) -> bool:
        """Whether a model trails the best by no more than `tolerance` and 1.5 standard errors."""
        gap, error = self.gain(best, right)
        return gap <= tolerance + min(1.5 * error, MOST_LEEWAY)

    def beats_chance(self, accuracy: float) -> bool:
        """Whether guessing would need a stroke of luck of three standard errors."""
        error = np.linalg.norm(self.weights) * np.sqrt(self.chance * (1 - self.chance))
        return bool(accuracy > self.chance + 3 * error)

    def skill(self, accuracy: float) -> float:
        """0 at chance, and 1 with no mistakes."""
        return (accuracy - self.chance) / (1 - self.chance)
