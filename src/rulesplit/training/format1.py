"""Opening checkpoints of format 1, in which one `recipe` held the settings of every method."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rulesplit.nn.columns import ColumnInputs, MaskedMLP
from rulesplit.training.ensemble import Ensemble

_SHAPE = "n_members", "width", "activation", "logits", "rescale", "gradient_weights"
_LAYOUTS = {"divdis": "trunk", "dbat": "separate"}


def migrate(saved: dict[str, Any]) -> dict[str, Any]:
    """The same content, under the keys of format 2."""
    recipe = saved["recipe"]
    architecture = {name: recipe[name] for name in _SHAPE if name in recipe}
    architecture["layout"] = _LAYOUTS.get(recipe.get("method"), "stacked")
    architecture["wide"] = False
    architecture["n_features"] = saved.get("n_features")
    settings = recipe | {"seed": saved.get("seed", 0)}
    return saved | {"architecture": architecture, "hyper_parameters": settings}


class MaskedEnsemble(Ensemble):
    """What `find` stored in format 1. It only predicts, and rows go in as a table's codes."""

    def __init__(self, width: int, state: Mapping[str, Tensor]) -> None:
        mask, outputs = state["members.mask"], state["members.w3"].shape[2]
        super().__init__(
            len(state["box.centre"]), n_members=len(mask), gradient_weights="equal", wide=False
        )
        self.box = ColumnInputs(
            {k.removeprefix("box."): state[k] for k in state if k.startswith("box.")}
        )
        self.members = MaskedMLP(mask, width, outputs)

    def forward(self, x: Tensor) -> Tensor:
        """Log-odds (M, B); with more than two classes, each against the rest: (M, B, classes)."""
        z = super().forward(x)
        return z if z.ndim == 2 else torch.logit(z.softmax(2))
