"""How well a set of columns predicts the label, estimated in a few milliseconds.

The scout is a squared-hinge classifier on the columns and on radial basis functions of them.
It is least squares on the rows inside the margin, so leaving out each row has a closed form.
It only proposes sets: networks are then trained on them, and judged on rows that it never saw.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from rulesplit.data.problems import Floats
from rulesplit.discovery.sample import Sample, take_by_class
from rulesplit.discovery.scores import Scoring
from rulesplit.nn.columns import ColumnInputs
from rulesplit.seeds import derive_seed

ROWS = 4000  # half as many with more than two classes, which each need a fit
CENTRES = 80
RIDGE = 0.1
NEWTON_STEPS = 6
OUTLYING = (
    0.7  # rows this far on the wrong side are taken for label noise, which would blur the fit
)
WIDEST = 40  # a column with more inputs is replaced by the classes' shares at its value

Group = frozenset[int]


@dataclass(frozen=True)
class Trial:
    """Leave-one-out results of a group of columns."""

    group: Group
    right: NDArray[np.bool_]
    merits: NDArray[np.float16]  # for each row: 1 beyond the margin, 0 beyond the wrong one
    merit: float


class Scout:
    """Call it with a group of columns. Results are remembered."""

    def __init__(self, sample: Sample, inputs: ColumnInputs, columns: list[int]) -> None:
        rng = np.random.default_rng(derive_seed(sample.seed, "scout"))
        rows = take_by_class(sample.y, ROWS if sample.n_classes == 2 else ROWS // 2, rng)
        self.scoring = Scoring(sample.y[rows])
        # Each class against the rest, with half of the weight on either side.
        own = np.eye(sample.n_classes, dtype=bool)[self.scoring.y].T[int(sample.n_classes == 2) :]
        weights = self.scoring.weights * len(rows) * np.where(own, sample.n_classes - 1, 1)
        self.signs = np.where(own, 1, -1).astype(np.float32)
        self.roots = np.sqrt(weights / weights.mean(), dtype=np.float32)

        values, sources = inputs(torch.from_numpy(sample.x[rows])).numpy(), inputs.sources.numpy()
        self.blocks, self.distances = {}, {}
        for i in columns:
            block = values[:, sources == i]
            if block.shape[1] > WIDEST:
                block = _shares(sample, i, rows)
            block = block - block.mean(0)
            block /= np.sqrt(block.var(0).sum()) + 1e-6
            squares = np.square(block).sum(1)
            self.blocks[i] = block
            self.distances[i] = squares[:, None] + squares[:CENTRES] - 2 * block @ block[:CENTRES].T
        self.trials: dict[Group, Trial] = {}

    def __call__(self, group: Group) -> Trial:
        if group not in self.trials:
            self.trials[group] = self._try(group)
        return self.trials[group]

    def _try(self, group: Group) -> Trial:
        members = sorted(group)
        closeness = -3 / len(group) ** 1.5 * sum(self.distances[i] for i in members)
        bumps = np.exp(np.maximum(closeness, -20))  # smaller ones would be slow denormals
        design = np.hstack([np.ones_like(bumps[:, :1]), *(self.blocks[i] for i in members), bumps])
        scores = np.stack(
            [_left_out(design, *task) for task in zip(self.signs, self.roots, strict=True)]
        )
        losses = np.square(1 - (scores * self.signs).clip(-1, 1)) / 4
        merits = 1 - np.average(losses, axis=0, weights=np.square(self.roots))
        right = (scores[0] > 0 if len(scores) == 1 else scores.argmax(0)) == self.scoring.y
        return Trial(group, right, merits.astype(np.float16), self.scoring.mean(merits))


def _left_out(design: Floats, signs: Floats, roots: Floats) -> Floats:
    """Each row's score from a fit without it, by Newton's method on the rows in the margin."""
    inside = np.ones(len(signs), bool)
    for _ in range(NEWTON_STEPS):
        rows = np.flatnonzero(inside)
        weighted = design[rows] * roots[rows, None]
        gram = (weighted.T @ weighted).astype(float) + RIDGE * np.eye(design.shape[1])
        factor = cho_factor(gram, lower=True, check_finite=False)
        solution = cho_solve(factor, weighted.T @ (signs * roots)[rows], check_finite=False)
        scores = design @ solution.astype(np.float32)
        before, inside = inside, (scores * signs < 1) & (scores * signs > -OUTLYING)
        if (before != inside).sum() <= 0.02 * len(rows) or not inside.any():
            break
    half = solve_triangular(
        factor[0].astype(np.float32), weighted.T, lower=True, check_finite=False
    )
    leverage = np.square(half).sum(0).clip(max=0.9999)
    scores[rows] = signs[rows] - (signs[rows] - scores[rows]) / (1 - leverage)
    return np.asarray(scores)


def _shares(sample: Sample, column: int, rows: NDArray[np.intp]) -> NDArray[np.float32]:
    """The classes' shares among the training rows with the same value, out of five folds."""
    values = np.unique(sample.x[:, column], return_inverse=True)[1]
    folds = np.arange(len(values)) % 5
    counts = np.zeros((5, values.max() + 1, sample.n_classes), np.float32)
    np.add.at(counts, (folds, values, sample.y), Scoring(sample.y).weights * len(values))
    others = counts.sum(0)[values[rows]] - counts[folds[rows], values[rows]] + 0.1
    return np.asarray(others / others.sum(1, keepdims=True))
