"""Judging held-out outputs: against chance, against each other, and for the reader."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.targets import Classes, Target

LEVEL = 0.05  # of every test and interval
NEARLY_EXACT = 0.9  # the quality from which curves and further rules are worth a costly search
FULL_CLASS = 50  # rows. Classes count equally, but a smaller one counts less, as it is mostly luck

Margin = tuple[float, float]  # by how much a test is passed, and the standard error of that


@dataclass(frozen=True)
class Score:
    """A cross-validated AUC, or R² for a numeric target, and its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        """
        >>> str(Score(0.8134, 0.7912, 1.0))
        '.813 (.791 to 1.000)'
        """
        return f"{short(self.value, 3)} ({short(self.low, 3)} to {short(self.high, 3)})"


def short(score: float, digits: int = 2) -> str:
    """Format a score without the zero before the point."""
    text = f"{round(score, digits) + 0.0:.{digits}f}"
    return text.replace("0.", ".", 1) if abs(score) < 1 else text


def critical(log_tries: float = 0.0) -> float:
    """The two-sided critical z at `LEVEL`, Bonferroni-corrected for exp(`log_tries`) tests."""
    return -NormalDist().inv_cdf(LEVEL / 2 * np.exp(-min(log_tries, 600)))


def is_positive(margins: Iterable[Margin]) -> bool:
    """Whether the mean margin over draws of the folds is positive. It stops once that is clear.

    Until three draws show their own spread, it is taken to be a third of the standard error.
    """
    values = []
    for value, error in margins:
        values.append(value)
        spread = np.std(values, ddof=1) if values[2:] else error / 3
        if abs(np.mean(values)) >= 3 * spread / np.sqrt(len(values)):
            break
    return bool(np.mean(values) >= 0)


def ranks_within(values: Floats, parts: Ints) -> Floats:
    """Ranks of each column among the rows of a part, from −½ to ½. Missing values come first."""
    grouped = pd.DataFrame(values).groupby(parts)
    ranks = grouped.rank(na_option="top").to_numpy()
    return np.asarray((ranks - 0.5) / np.bincount(parts)[parts, None] - 0.5)


class Scorer:
    """Scores raw outputs (rows, K), with standard errors clustered by `group`."""

    def __init__(self, target: Target, y: Floats, fold: Ints, group: Ints) -> None:
        self.target, self.y, self.fold, self.group = target, y, fold, group
        self.truth, self.balance, self.weight = y[:, None], np.ones(1), np.ones(len(y))
        if isinstance(target, Classes):
            classes = target.strata(y)
            counts = np.bincount(classes, minlength=sum(target.learned)).clip(1)
            self.balance = np.minimum(counts, FULL_CLASS) / counts
            if len(counts) == 2:
                self.balance = 1 / counts
            self.truth, self.weight = np.eye(len(counts))[classes], self.balance[classes]
        self.weight = self.weight / self.weight.sum()
        self.guessing = ((self.truth - self.weight @ self.truth) ** 2).sum(1)

    def only(self, rows: Flags) -> "Scorer":
        """For a model that was scored on these rows alone."""
        return Scorer(self.target, self.y[rows], self.fold[rows], self.group[rows])

    def quality(self, raw: Floats) -> float:
        """(1 + r) / 2, where r² is the share of variance explained with the classes balanced.

        For a rule that is sure of its labels this is its balanced accuracy. Unlike accuracy it also
        rewards good probabilities, and unlike AUC it does not saturate before the last mistake.
        For a numeric target it is (1 + R²) / 2.
        """
        return self._quality(self._explained(raw)[0])

    def gap(self, raw: Floats, best: Floats) -> tuple[float, float]:
        """The quality by which these outputs trail the best, and its standard error."""
        (own, influence), (top, other) = self._explained(raw), self._explained(best)
        lucky = self._quality(own + self._error(influence - other))
        return self._quality(top) - self._quality(own), lucky - self._quality(own)

    def evidence(self, raw: Floats) -> float:
        """The z-score of the rank correlation between outputs and target, within folds."""
        ranks, truth = (ranks_within(v, self.fold) for v in (raw, self.target.design(self.y)))
        scale = np.linalg.norm(ranks) * np.linalg.norm(truth)
        if scale < 1e-9:
            return 0.0
        # Many classes are so many more comparisons. Rows of a group count for less, as far as both
        # their labels and their outputs are alike.
        count = len(raw) * scale**2 / ((ranks.T @ ranks * (truth.T @ truth)).sum() + 1e-12)
        count /= max(1, min(self._inflation(ranks), self._inflation(truth)))
        # Fisher's z. Each two folds predict one another, so a chance likeness counts twice.
        likeness = np.clip((ranks * truth).sum() / scale, -0.95, 0.95)
        return float(np.arctanh(likeness) * np.sqrt(max(count - 3, 0) / 2))

    def score(self, raw: Floats) -> Score:
        """R², or one-vs-rest AUC within folds and averaged over classes, with its interval."""
        if not isinstance(self.target, Classes):
            value, influence = self._explained(raw)
            reach = critical() * self._error(influence)
            return Score(value, value - reach, min(value + reach, 1.0))
        design, influence, value = self.target.design(self.y), np.zeros(len(raw)), 0.0
        shares = self.weight @ design / (self.weight @ design).sum()
        for outputs, inside, share in zip(raw.T, design.T.astype(int), shares, strict=True):
            part = 2 * self.fold + inside
            sizes = np.bincount(part, minlength=2 * self.fold.max() + 2)
            own, rivals = sizes[part], sizes[part ^ 1]
            among_all, among_own = (ranks_within(outputs, p)[:, 0] for p in (self.fold, part))
            # For each row, its wins less its losses against the other side, halved.
            lead = (among_all * (own + rivals) - among_own * own) * (2 * inside - 1)
            pairs = max(rivals.sum() / 2, 1)
            excess = lead.sum() / 2 / pairs
            value += share * (0.5 + excess)
            influence += share * (lead - excess * rivals) / pairs
        # Wilson's interval, which does not shrink to a point when there is no mistake.
        value, z2 = float(np.clip(value, 0, 1)), critical() ** 2
        fewest = min(
            len(np.unique(self.group[column > 0])) for column in self.truth.T if column.any()
        )
        count = max(value * (1 - value) / (self._error(influence) ** 2 + 1e-12), 1)
        count = count if value < 1 - 1e-9 and value > 1e-9 else 2 * fewest
        middle = (value + z2 / count / 2) / (1 + z2 / count)
        reach = np.sqrt(z2 * (value * (1 - value) + z2 / count / 4) / count) / (1 + z2 / count)
        return Score(value, float(middle - reach), float(min(middle + reach, 1)))

    def _explained(self, raw: Floats) -> tuple[float, Floats]:
        """R², and each row's influence on it, from which its standard error follows."""
        loss = ((self.target.predict(raw, self.balance) - self.truth) ** 2).sum(1)
        total = self.weight @ self.guessing + 1e-300
        left = float(self.weight @ loss / total)
        return 1 - left, self.weight * (left * self.guessing - loss) / total

    def _quality(self, explained: float) -> float:
        power = 0.5 if isinstance(self.target, Classes) else 1
        return float(1 + np.sign(explained) * abs(explained) ** power) / 2

    def _error(self, influence: Floats) -> float:
        return float(np.linalg.norm(np.bincount(self.group, influence)))

    def _inflation(self, values: Floats) -> float:
        sums = np.array([np.bincount(self.group, column) for column in values.T])
        return float((sums**2).sum() / (values**2).sum())
