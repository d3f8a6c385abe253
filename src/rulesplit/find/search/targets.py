"""What is predicted: classes or a number.

A learner fits *raw* outputs (rows, K) to a *design* of the same shape. For classes the design has
a 0/1 column for each class, or one for two classes, and raw outputs are log-odds of a class against
the rest. For a number both are in standard deviations. A *prediction* is (rows, classes) of
probabilities, or (rows, 1) in the target's own units.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.errors import RuleSplitError
from rulesplit.tables.schema import Column, as_text

STRATA = 8  # slices of a numeric target, which stand for classes wherever rows are compared


@dataclass(frozen=True)
class Classes:
    """Sorted `labels` and their `counts`. Those not `learned` had too few rows to be scored."""

    labels: tuple[Any, ...]
    counts: tuple[int, ...]
    learned: tuple[bool, ...]

    measure: ClassVar[str] = "AUC"
    chance: ClassVar[float] = 0.5

    @property
    def names(self) -> NDArray[np.object_]:
        """The names of the learned classes, which are the columns of a prediction."""
        return np.array([as_text(label) for label in self.labels], object)[list(self.learned)]

    @property
    def rare(self) -> dict[str, int]:
        """The other classes, with their numbers of rows."""
        each = zip(self.labels, self.counts, self.learned, strict=True)
        return {as_text(label): count for label, count, learned in each if not learned}

    def strata(self, y: Floats) -> Ints:
        return y.astype(np.intp)

    def design(self, y: Floats) -> Floats:
        count = sum(self.learned)
        first = 1 if count == 2 else 0  # two classes need only one column
        return np.eye(count)[self.strata(y), first:]

    def start(self, mean: Floats) -> Floats:
        """The raw outputs that stand for this mean of the design."""
        mean = mean.clip(1e-6, 1 - 1e-6)
        return np.asarray(np.log(mean / (1 - mean)))

    def mean(self, raw: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-raw.clip(-60, 60))))

    def curvature(self, mean: Floats) -> Floats:
        """The loss's second derivative in the raw outputs."""
        return mean * (1 - mean)

    def loss(self, raw: Floats, design: Floats) -> Floats:
        return np.asarray(np.log1p(np.exp(-np.abs(raw))) + raw.clip(0) - design * raw)

    def predict(self, raw: Floats, weights: Floats | float = 1) -> Floats:
        """Probabilities, as if each class were `weights` times as common as it was in training."""
        odds = self.mean(np.hstack([-raw, raw]) if raw.shape[1] == 1 else raw) * weights
        return np.asarray(odds / odds.sum(1, keepdims=True))

    def answer(self, prediction: Floats) -> Floats:
        """The likeliest class."""
        return np.asarray(prediction.argmax(-1), float)

    def side(self, answer: Floats) -> Floats:
        """What a counterfactual must change."""
        return answer

    def differ(self, answer: Floats, other: Floats) -> Flags:
        return np.asarray(answer != other)

    def show(self, answer: float) -> str:
        return str(self.names[int(answer)])


@dataclass(frozen=True)
class Number:
    """Two answers differ if they are over `margin` apart, which is twice the best model's error."""

    centre: float
    spread: float
    margin: float = 0.0

    measure: ClassVar[str] = "R²"
    chance: ClassVar[float] = 0.0

    def strata(self, y: Floats) -> Ints:
        cuts = np.unique(np.quantile(y, np.arange(1, STRATA) / STRATA))
        return np.asarray(np.unique(np.searchsorted(cuts, y), return_inverse=True)[1])

    def design(self, y: Floats) -> Floats:
        return (y[:, None] - self.centre) / self.spread

    def start(self, mean: Floats) -> Floats:
        return mean

    def mean(self, raw: Floats) -> Floats:
        return raw

    def curvature(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def loss(self, raw: Floats, design: Floats) -> Floats:
        return (raw - design) ** 2 / 2

    def predict(self, raw: Floats, weights: Floats | float = 1) -> Floats:
        return self.centre + self.spread * raw

    def answer(self, prediction: Floats) -> Floats:
        return prediction[..., 0]

    def side(self, answer: Floats) -> Floats:
        """Whether the answer is above the mean."""
        return np.asarray(answer > self.centre, float)

    def differ(self, answer: Floats, other: Floats) -> Flags:
        return np.asarray(np.abs(answer - other) > self.margin)

    def show(self, answer: float) -> str:
        """To about a hundredth of the target's spread."""
        return f"{round(answer, 2 - round(np.log10(self.spread))) + 0.0:.15g}"


Target = Classes | Number


def read_labels(cells: pd.Series, target: Target) -> Floats:
    """Each row's class number or value. It is NaN with no label, or one too rare to be learned."""
    if not isinstance(target, Classes):
        return Column(cells.name or "y").encode(cells)
    found = Column("y", "category", tuple(map(as_text, target.labels))).encode(cells)
    if (unknown := found < 0).any() and all(target.learned):  # a saved model names no rare class
        row = unknown.argmax()
        raise RuleSplitError(
            f"row {cells.index[row]} has the label {as_text(cells.iloc[row])[:40]!r}, "
            f"but the classes are {', '.join(map(repr, target.names))}"
        )
    places = np.append(np.where(target.learned, np.cumsum(target.learned) - 1, np.nan), np.nan)
    return np.asarray(places[np.nan_to_num(found, nan=-1).astype(int)])
