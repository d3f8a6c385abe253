"""How closely answers match the target, and how close they must be to determine it."""

import numpy as np

from rulesplit.arrays import Floats

WRONG = 0.02  # the balanced error rate up to which a class is "determined"
UNEXPLAINED = 0.01  # the same for a number, as a share of its variance
LONGER = 4  # further columns must divide the error by this, and so must leaving out wrong rows


class Unexplained:
    """The share of a number's variance that some squared errors leave.

    A formula may be exact but for a few typos. So the worst rows are left out if that gives far
    less. They are a share of the rows that stand out, so that a rare amount is never all left out.

    >>> unexplained = Unexplained(np.arange(100.0))
    >>> unexplained(np.r_[np.zeros(99), 5000.0]), round(unexplained(np.full(100, 50.0)), 2)
    (0.0, 0.06)
    """

    def __init__(self, truth: Floats) -> None:
        spread = (truth - np.median(truth)) ** 2
        self.wrong = WRONG * np.mean(spread > 0)
        self.variance, self.trimmed_variance = truth.var(), self._trimmed(spread)

    def __call__(self, squares: Floats) -> float:
        trimmed = LONGER * self._trimmed(squares) / self.trimmed_variance
        return float(min(squares.mean() / self.variance, trimmed))

    def _trimmed(self, squares: Floats) -> float:
        kept = len(squares) - int(self.wrong * len(squares))
        return float(np.partition(squares, kept - 1)[:kept].mean())
