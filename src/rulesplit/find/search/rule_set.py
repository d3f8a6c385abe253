"""Fitted rules, held in plain arrays, and all that it takes to apply them to a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.encoders.tables import Input, read_inputs
from rulesplit.find.search.boosting import Trees
from rulesplit.find.search.linear import Linear
from rulesplit.find.search.smooth import Smooth
from rulesplit.find.search.targets import Target
from rulesplit.tables.schema import UNSEEN, Column, encode
from rulesplit.tables.summary import Summary

if TYPE_CHECKING:
    from rulesplit.training.ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class Network:
    """One member of an ensemble. Only this kind of rule needs torch.

    Attributes:
        checkpoint: what `restore_ensemble` needs, apart from the `weights`.
        places: the ensemble's column for each input. Any other is left missing.
    """

    checkpoint: dict[str, Any]
    member: int
    places: tuple[int, ...]
    weights: dict[str, NDArray[Any]]

    @property
    def ensemble(self) -> "Ensemble":
        import torch

        from rulesplit.training.checkpoint import restore_ensemble

        state = {name: torch.tensor(values) for name, values in self.weights.items()}
        # In float32, a row's result would depend a little on how many rows came with it.
        return restore_ensemble(self.checkpoint | {"state_dict": state}).double()

    def __call__(self, values: Floats) -> Floats:
        ensemble = self.ensemble
        rows = np.full((len(values), ensemble.n_features), np.nan)
        rows[:, self.places] = values
        outputs = ensemble.log_odds(rows)[:, self.member]
        return outputs[:, None] if outputs.ndim == 1 else outputs


@dataclass(frozen=True, eq=False)
class Lookup:
    """The raw outputs for each code of one category: a gap, a rare value, and then the levels."""

    outputs: Floats

    @classmethod
    def fit(cls, target: Target, values: Floats, design: Floats) -> "Lookup":
        places = cls._places(values)
        sums = np.zeros((places.max() + 2, design.shape[1]))  # the last is for any later level
        np.add.at(sums, places, design)
        counts = np.bincount(places, minlength=len(sums))[:, None]
        return cls(target.start((sums + 2 * design.mean(0)) / (counts + 2)))

    def __call__(self, values: Floats) -> Floats:
        return self.outputs.take(self._places(values), axis=0, mode="clip")

    @staticmethod
    def _places(values: Floats) -> Ints:
        return np.asarray(np.nan_to_num(values[:, 0], nan=UNSEEN - 1) - (UNSEEN - 1), int)


Function = Trees | Smooth | Network | Linear | Lookup


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted function and its inputs. `weights` correct its class priors to the wanted ones."""

    inputs: tuple[Input, ...]
    function: Function
    weights: tuple[float, ...]
    takes_any_code: bool = False  # gaps and categories that training never saw, too

    @property
    def columns(self) -> list[int]:
        return list(dict.fromkeys(i for each in self.inputs for i in each))

    @property
    def valued(self) -> set[int]:
        """The columns of which it reads more than the gaps."""
        return {i for each in self.inputs if each != each[:1] * 2 for i in each}


CHUNK = 10_000  # rows predicted at a time, which bounds memory
GUESSES = 24  # over which a category that training never saw is averaged


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Fitted predictors, with the `columns` and `summaries` that their inputs index into."""

    columns: tuple[Column, ...]
    summaries: tuple[Summary, ...]
    target: Target
    predictors: tuple[Predictor, ...]

    def read_by(self, members: Iterable[int]) -> list[int]:
        """The columns that these predictors need."""
        return sorted({i for member in members for i in self.predictors[member].columns})

    def predict_table(self, table: pd.DataFrame, members: Sequence[int]) -> Floats:
        """(rows, members, classes). The table needs only the columns that these members read."""
        wanted, parts = self.read_by(members), []
        for first in range(0, len(table), CHUNK):
            x = encode(self.columns, table.iloc[first : first + CHUNK], wanted)
            parts.append(np.stack([self.predict(member, x) for member in members], axis=1))
        return np.concatenate(parts)

    def answers(self, members: Iterable[int], x: Floats) -> Floats:
        """(rows, members): a class's number, or a value."""
        each = [self.target.answer(self.predict(member, x)) for member in members]
        return np.array(each).reshape(-1, len(x)).T

    def predict(self, member: int, x: Floats) -> Floats:
        """Predict from encoded rows, imputing missing values and categories new to training."""
        predictor, x, guesses = self.predictors[member], x.copy(), {}
        for i in [] if predictor.takes_any_code else predictor.columns:
            summary, strange = self.summaries[i], self.unfamiliar(i, x[:, i])
            if not self.columns[i].named:
                x[strange, i] = summary.median
            elif i not in predictor.valued:  # any value, known or not, is no gap
                continue
            elif strange.any():
                guesses[i] = strange, summary.draw(GUESSES, np.random.default_rng(i))
        prediction = self.from_inputs(member, read_inputs(x, predictor.inputs))
        if guesses:
            rows = np.any([strange for strange, _ in guesses.values()], axis=0)
            tried = np.repeat(x[None, rows], GUESSES, axis=0)
            for i, (strange, codes) in guesses.items():
                tried[:, strange[rows], i] = codes[:, None]
            values = read_inputs(tried.reshape(-1, x.shape[1]), predictor.inputs)
            prediction[rows] = (
                self.from_inputs(member, values).reshape(*tried.shape[:2], -1).mean(0)
            )
        return prediction

    def unfamiliar(self, column: int, codes: Floats) -> Flags:
        """Gaps where training had none, and categories that it never saw."""
        summary = self.summaries[column]
        closed = self.columns[column].kind == "category" and UNSEEN not in summary.values
        return np.asarray((np.isnan(codes) & (not summary.has_gaps)) | ((codes == UNSEEN) & closed))

    def from_inputs(self, member: int, values: Floats) -> Floats:
        predictor = self.predictors[member]
        return self.target.predict(predictor.function(values), np.array(predictor.weights))

    def drawn(self, count: int) -> Floats:
        """Made-up codes, with each column drawn on its own from its summary."""
        rng = np.random.default_rng(0)
        return (
            np.array([summary.draw(count, rng) for summary in self.summaries]).reshape(-1, count).T
        )

    def only(self, members: Sequence[int]) -> "RuleSet":
        """These predictors, and nothing at all of the columns that they do not read."""
        kept = self.read_by(members)
        places: Mapping[int, int] = {old: new for new, old in enumerate(kept)}
        predictors = [self.predictors[member] for member in members]
        columns, summaries = [self.columns[i] for i in kept], [self.summaries[i] for i in kept]
        valued = {i for each in predictors for i in each.valued}
        for old in set(kept) - valued:  # only their gaps are read
            if columns[places[old]].kind == "category":
                columns[places[old]] = replace(self.columns[old], levels=(), prefix=None)
                summaries[places[old]] = Summary(
                    (float(UNSEEN),), (sum(self.summaries[old].shares),)
                )
        moved = [
            replace(each, inputs=tuple(tuple(places[i] for i in one) for one in each.inputs))
            for each in predictors
        ]
        return RuleSet(tuple(columns), tuple(summaries), self.target, tuple(moved))
