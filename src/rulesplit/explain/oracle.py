"""Querying the model: its labels are checked, and each row's queries are counted and capped."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Flags, Floats
from rulesplit.errors import RuleSplitError
from rulesplit.explain.limits import Limits
from rulesplit.explain.space import Table

PredictFunction = Callable[[Table], Any]


def labels_of(predict: PredictFunction, rows: Table, name: str = "the predictor") -> NDArray[Any]:
    """Call `predict`, and check that it returns one label for each row."""
    labels = np.asarray(predict(rows))
    if labels.shape == (len(rows), 1):
        labels = labels[:, 0]
    fractional = labels.dtype.kind == "f" and not np.array_equal(labels, np.rint(labels))
    if fractional or (labels.ndim == 2 and len(labels) == len(rows)):
        raise RuleSplitError(
            f"{name} must return one label for each row, not probabilities or scores; "
            "pass model.predict"
        )
    if labels.shape != (len(rows),):
        raise RuleSplitError(f"{name} returned shape {labels.shape} for {len(rows)} rows")
    return labels


class Oracle:
    """Tells which changed rows are *enemies*: of the target class, or else of any other class."""

    def __init__(self, predict: PredictFunction, limits: Limits, target: Any, budget: int) -> None:
        self.predict, self.limits, self.target = predict, limits, target
        self.labels = labels_of(predict, limits.space.for_model(limits.rows.copy()))
        self.queries = np.ones(len(self.labels), int)
        self.budget = budget - 1  # one query is kept for checking the answer
        self.forbidden = np.zeros(len(self.labels), bool)  # whether the cost ruled an enemy out
        self.seen = set(self.labels.tolist())

    @property
    def left(self) -> NDArray[np.int_]:
        return self.budget - self.queries

    def table(self, owner: NDArray[np.intp], values: Floats) -> Table:
        """Decode values (N, D) into the model's input format. `owner` gives each one's row."""
        limits = self.limits
        return limits.space.decode(limits.rows, owner, values, values != limits.x[owner, 0])

    def is_enemy(self, owner: NDArray[np.intp], labels: NDArray[Any]) -> Flags:
        if self.target is None:
            return np.asarray(labels != self.labels[owner])
        return np.asarray(labels.astype(object) == self.target)

    def enemies(self, rows: NDArray[np.intp], values: Floats, wanted: Flags | bool = True) -> Flags:
        """Flag the enemies among the wanted `values` (rows, proposals, D), within the budgets."""
        asked = np.broadcast_to(wanted, values.shape[:2])
        asked = asked & (asked.cumsum(1) <= self.left[rows, None])
        enemy = np.zeros(asked.shape, bool)
        if asked.any():
            self.queries[rows] += asked.sum(1)
            owner = rows[np.nonzero(asked)[0]]
            labels = labels_of(self.predict, self.table(owner, values[asked]))
            if len(self.seen) < 100:
                self.seen.update(labels.tolist())
            enemy[asked] = self.is_enemy(owner, labels)
        return enemy
