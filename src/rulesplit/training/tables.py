"""The masked ensemble in model folders and table checkpoints of format 1. It only predicts."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from torch import Tensor

from rulesplit.nn.columns import ColumnInputs, MaskedMLP
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.recipe import Recipe


class TableEnsemble(Ensemble):
    """Rows go in as codes (see `tables.schema`). It takes its shape from a saved `state`."""

    members: MaskedMLP

    def __init__(self, recipe: Recipe, state: Mapping[str, Tensor]) -> None:
        mask, outputs = state["members.mask"], state["members.w3"].shape[2]
        recipe = replace(recipe, n_members=len(mask), gradient_weights="equal")
        super().__init__(recipe, len(state["box.centre"]))
        self.box = ColumnInputs(
            {k.removeprefix("box."): state[k] for k in state if k.startswith("box.")}
        )
        self.members = MaskedMLP(mask, recipe.width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        """Log-odds (M, B); with more than two classes, each against the rest: (classes, M, B)."""
        z = self.members.logits(self.box(x).to(self.dtype))
        return z[:, 0] if z.shape[1] == 1 else torch.logit(z.softmax(1)).transpose(0, 1)
