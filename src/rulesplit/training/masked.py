"""The masked networks in model folders of format 1. They only predict, and are never trained."""

from collections.abc import Mapping

import torch
from torch import Tensor

from rulesplit.nn.members import StackedMLP
from rulesplit.nn.scaling import HALF_WIDTH, Box
from rulesplit.training.ensemble import Ensemble

KNOTS = 255


class ColumnInputs(Box):
    """Codes (B, columns) -> inputs (B, width), in four blocks.

    They are the scaled numbers, with the median for a missing one; the ranks of skewed numbers;
    flags for missing cells; and indicators of categories. Whole numbers with few values may be
    categories in disguise, so they get indicators too. An unseen category lights none.
    """

    numbers: Tensor
    medians: Tensor
    ranked: Tensor
    knots: Tensor
    flagged: Tensor
    binned: Tensor
    edges: Tensor

    def __init__(self, state: Mapping[str, Tensor]) -> None:
        super().__init__(len(state["centre"]))
        for name, values in state.items():
            self.register_buffer(name, values.clone())

    def forward(self, x: Tensor) -> Tensor:
        missing = x.isnan()
        filled = torch.where(missing, self.medians, x)
        blocks = [super().forward(filled).index_select(1, self.numbers).float()]
        if len(self.ranked):
            ranks = torch.searchsorted(self.knots, filled.T[self.ranked].contiguous()).T
            blocks.append((ranks * (2 / KNOTS) - 1) * HALF_WIDTH)
        if len(self.flagged):
            blocks.append(missing[:, self.flagged] * HALF_WIDTH)
        if len(self.binned):
            cells = x.index_select(1, self.binned)
            blocks.append(((self.edges[:, 0] < cells) & (cells <= self.edges[:, 1])) * HALF_WIDTH)
        return torch.cat(blocks, dim=1)


class MaskedMLP(StackedMLP):
    """Stacked networks, each blind to the inputs that its part of `mask` (M, 1, D) leaves out."""

    mask: Tensor

    def __init__(self, mask: Tensor, width: int, outputs: int) -> None:
        super().__init__(
            len(mask), mask.shape[2], width, generator=torch.Generator(), logits=outputs
        )
        self.register_buffer("mask", mask.clone())

    def _weights(self) -> tuple[Tensor, ...]:
        w1, *others = super()._weights()
        return w1 * self.mask, *others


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
