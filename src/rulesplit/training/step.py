"""What a training step reads: its batch, and weights that change over training."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from rulesplit.errors import RuleSplitError, require_number

Terms = dict[str, Tensor]


class Turn(int):
    """The place of the member in training. A captured step has a graph for each."""


class Batch(NamedTuple):
    """What a `training_step` gets. Rows are in the data's own units.

    A captured step gets the numbers as tensors without axes.
    """

    x: Tensor  # (B, D), or images in their own shape
    y: Tensor  # (B,)
    rows: Tensor  # (B,), their places in the training set
    probes: Tensor  # (P, D), points without a label
    probe_rows: Tensor | None  # (P,), their places among the unlabelled rows, if they are such
    step: int
    lam: float  # λ at this step
    extras: dict[str, Any]  # what `Ensemble.extras` returned
    turn: int  # 0, unless members train in turn


class Ramp:
    """A weight that rises from 0 between two fractions of training.

    >>> [Ramp("lam", 2, [0.25, 0.75])(done) for done in (0.1, 0.5, 0.9)]
    [0.0, 1.0, 2.0]
    """

    def __init__(self, name: str, weight: float, ramp: Sequence[float]) -> None:
        self.weight, key = require_number(name, weight), f"{name.removesuffix('_weight')}_ramp"
        bounds = [require_number(key, each) for each in ramp] if np.ndim(ramp) == 1 else []
        if len(bounds) != 2 or not bounds[0] <= bounds[1] <= 1:
            raise RuleSplitError(f"{key} must be [start, end] with 0 ≤ start ≤ end ≤ 1, got {ramp}")
        self.start, self.end = bounds

    def __call__(self, done: float) -> float:
        if done >= self.end:
            return self.weight
        return (
            0.0
            if done <= self.start
            else self.weight * ((done - self.start) / (self.end - self.start))
        )
