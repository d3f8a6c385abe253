"""Growing Spheres (Laugel et al. 2017, arXiv 1712.08443): the least change that alters a label."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats, Ints
from rulesplit.errors import RuleSplitError, require_choice, require_count, require_number
from rulesplit.explain.answers import Explanations, like
from rulesplit.explain.limits import Constraints, Limits
from rulesplit.explain.oracle import Oracle, PredictFunction, labels_of
from rulesplit.explain.slides import grow_and_select
from rulesplit.explain.space import Space, Table
from rulesplit.explain.sparse import PROPOSALS, SparseSearch

CELLS = 500_000  # proposed at a time, which bounds memory
MOST_ROWS = 64


class GrowingSpheres:
    """For a row x, finds e with another label and a low cost ‖x − e‖₂ + γ‖x − e‖₀.

    `predict` maps rows like those of `reference`, an array or a DataFrame, to labels. Distance is
    in the reference data's standard deviations. docs/explanations.md describes the settings.

    Examples:
        >>> rooms = pd.DataFrame({"rooms": range(1, 11), "age": range(0, 100, 10)})
        >>> GrowingSpheres(lambda rows: rows["rooms"] > 6, rooms).explain(rooms.iloc[[2]])
        Row 2: False -> True
        feature from to move
          rooms    3  7   +4
    """

    def __init__(
        self,
        predict: PredictFunction,
        reference: Table,
        *,
        frozen: Iterable[Hashable] = (),
        ranges: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
        directions: Mapping[Hashable, str] | None = None,
        categorical: Iterable[Hashable] = (),
        max_changes: int | None = None,
        gamma: float = 0.1,
        cost: Callable[[Table, Table], Any] | None = None,
        method: str = "sparse",
        max_queries: int = 200_000,
        random_state: int | None = 0,
    ) -> None:
        if not callable(predict):
            raise RuleSplitError("predict must be a function, such as model.predict")
        require_choice("method", method, ("sparse", "slides"))
        if cost is not None and method == "slides":
            raise RuleSplitError("method='slides' has its own order of costs, and takes no other")
        self.predict, self.cost, self.method = predict, cost, method
        self.space = Space(reference, categorical, [*(ranges or ()), *(directions or ())])
        self.constraints = Constraints(self.space, frozen, ranges, directions, max_changes)
        self.gamma = require_number("gamma", gamma)
        self.max_queries = require_count("max_queries", max_queries, minimum=3)
        self.random_state = random_state

    def explain(self, rows: Table, target: Any = None, n_answers: int = 1) -> Explanations:
        """Find a counterfactual for each row, of class `target` or else of any other class.

        With `n_answers` > 1, the others are in `alternatives`. Each leaves alone the column that
        moved most in each earlier answer.
        """
        require_count("n_answers", n_answers)
        if np.ndim(target):
            raise RuleSplitError("target must be one label, for all of the rows")
        frame = self.space.conform(rows)
        if not len(frame):
            raise RuleSplitError("there are no rows to explain")
        rng = np.random.default_rng(self.random_state)
        size = int(np.clip(CELLS // (PROPOSALS * frame.shape[1]), 1, MOST_ROWS))
        chunks = [
            self._explain(frame.iloc[first : first + size], target, n_answers, rng)
            for first in range(0, len(frame), size)
        ]
        answers = [self._join(rows, frame, parts) for parts in zip(*chunks, strict=True)]
        return replace(answers[0], alternatives=answers[1:])

    def _explain(
        self, rows: pd.DataFrame, target: Any, n_answers: int, rng: np.random.Generator
    ) -> list[dict[str, Any]]:
        limits = Limits(self.constraints, rows)
        oracle = Oracle(self.predict, limits, target, self.max_queries)
        everyone = np.arange(len(rows))
        arrived = oracle.is_enemy(everyone, oracle.labels)
        wanted, answers = ~arrived, []
        for number in range(n_answers):
            movable = (limits.free | limits.forced).any((1, 2))
            values, found = self._search(
                oracle, everyone[wanted & movable & (oracle.left > 0)], rng
            )
            values = np.where(found[:, None], values, limits.x[:, 0])

            # Verify each answer by predicting on exactly the row that will be returned.
            new_labels = oracle.labels.astype(object)
            if found.any():
                oracle.queries += found
                new_labels[found] = labels_of(
                    self.predict, oracle.table(everyone[found], values[found])
                )
            held = found & oracle.is_enemy(everyone, new_labels)
            values[~held], new_labels[~held] = limits.x[~held, 0], oracle.labels[~held]

            never = "gave no other label" if target is None else f"never gave the label {target!r}"
            causes = {
                "": held,
                "the row already has the target label": arrived,
                "the model gave two labels for the same row": found,
                "there is no further answer": ~wanted,
                "the constraints leave no column free to change": ~movable,
                "the cost forbids every answer that was met": oracle.forbidden,
            }
            otherwise = f"the model {never} anywhere that was tried within the constraints"
            if target is not None and target not in oracle.seen:
                otherwise += f"; it gave {', '.join(sorted(map(repr, oracle.seen))[:10])}"
            causes[f"the budget of {self.max_queries} queries ran out, and {otherwise}"] = (
                oracle.left <= 0
            )
            moves = limits.gaps(values[:, None])[:, 0]
            answers.append(
                {
                    "values": values,
                    "found": held,
                    "reasons": np.select(list(causes.values()), list(causes), otherwise),
                    "labels": oracle.labels,
                    "new_labels": new_labels,
                    "queries": oracle.queries,  # shared, so it ends as the total
                    "moves": moves,
                }
            )
            if number + 1 < n_answers:
                chosen = np.abs(moves) * (values != limits.start[:, 0])
                wanted = held & chosen.any(1)
                limits.free[everyone, 0, chosen.argmax(1)] = False
        return answers

    def _search(self, oracle: Oracle, rows: Ints, rng: np.random.Generator) -> tuple[Floats, Any]:
        if self.method == "sparse":
            return SparseSearch(oracle, partial(self._cost, oracle), self.gamma, rng).run(rows)
        values, found = oracle.limits.x[:, 0].copy(), np.zeros(len(oracle.labels), bool)
        for row in rows:
            if (enemy := grow_and_select(oracle, row, rng)) is not None:
                values[row], found[row] = enemy, True
        return values, found

    def _cost(self, oracle: Oracle, rows: Ints, values: Floats) -> Floats:
        if self.cost is None:
            gaps = oracle.limits.gaps(values, rows)
            return np.asarray(np.linalg.norm(gaps, axis=2) + self.gamma * (gaps != 0).sum(2))
        owner = rows.repeat(values.shape[1])
        before = oracle.table(owner, oracle.limits.x[owner, 0])
        costs = np.asarray(self.cost(before, oracle.table(owner, np.vstack(list(values)))), float)
        if costs.shape != owner.shape or np.isnan(costs).any():
            raise RuleSplitError("cost(before, after) must return one number for each row, not NaN")
        return costs.reshape(values.shape[:2])

    def _join(self, rows: Table, frame: pd.DataFrame, parts: Any) -> Explanations:
        fields: dict[str, Any] = {
            key: np.concatenate([part[key] for part in parts]) for key in parts[0]
        }
        values, changed = fields.pop("values"), fields["moves"] != 0
        decoded = self.space.decode(frame, np.arange(len(frame)), values, changed)
        after = self.space.conform(decoded).set_axis(frame.index)
        for first, places in self.space.sets.items():
            changed[:, places] = changed[:, [first]]
        return Explanations(
            counterfactuals=like(rows, after, changed, by_name=self.space.array_dtype is None),
            reasons=fields.pop("reasons").tolist(),
            new_labels=np.array(fields.pop("new_labels").tolist()),
            before=frame,
            after=after,
            sets=self.space.sets,
            **fields,
        )
