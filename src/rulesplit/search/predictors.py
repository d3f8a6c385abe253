"""A fitted rule: the inputs that it reads, and a function of them that is held in plain arrays."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import Input
from rulesplit.search.boosting import Trees
from rulesplit.search.linear import Linear
from rulesplit.search.smooth import Smooth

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


Function = Trees | Smooth | Network | Linear


@dataclass(frozen=True, eq=False)
class Predictor:
    """`weights` turn the classes' shares in its training rows into the ones that are wanted."""

    inputs: tuple[Input, ...]
    function: Function
    weights: tuple[float, ...]
    takes_any_code: bool = False  # gaps and categories that training never saw, too

    @property
    def columns(self) -> list[int]:
        return list(dict.fromkeys(i for each in self.inputs for i in each))
