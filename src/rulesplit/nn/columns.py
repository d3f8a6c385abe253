"""From a table's codes to a network's inputs, and members that may see only some of them."""

from collections.abc import Collection, Mapping
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from rulesplit.nn.activations import HalfSquare
from rulesplit.nn.members import StackedMLP
from rulesplit.nn.scaling import HALF_WIDTH, Box

KNOTS = 255
CROWDED = 1 / 40  # a column is skewed if a tenth of its values lie in this share of its range
FEW_CODES = 32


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

    @classmethod
    def of(
        cls, codes: NDArray[np.float64], used: list[int], categories: Collection[int]
    ) -> "ColumnInputs":
        """Inputs for the `used` columns of these training rows."""
        missing = np.isnan(codes)
        present = [
            c[~m] if not m.all() else np.zeros(1) for c, m in zip(codes.T, missing.T, strict=True)
        ]
        boxes = [Box(1).fit(values[:, None]).state_dict() for values in present]
        box = {key: torch.cat([each[key] for each in boxes]) for key in boxes[0]}
        numbers = [i for i in used if i not in categories]

        ranked, knots, edges = [], [], []
        binned: list[int] = []
        for i in used:
            values = np.unique(present[i])
            few = 2 < len(values) <= min(FEW_CODES, len(codes) / 10) and not (values % 1).any()
            if i in categories:
                edges += [(value - 0.5, value + 0.5) for value in values]
            elif few:
                between = [-np.inf, *(values[1:] + values[:-1]) / 2, np.inf]
                edges += pairwise(between)
            elif len(values) > 2:
                quantiles = np.quantile(present[i], np.linspace(0, 1, KNOTS + 2)[1:-1])
                tenth = quantiles[KNOTS // 10 :] - quantiles[: -(KNOTS // 10)]
                if tenth.min() < CROWDED * (quantiles[-1] - quantiles[0]):
                    ranked.append(i)
                    knots.append(quantiles)
            binned += [i] * (len(edges) - len(binned))

        flagged = [i for i in used if missing[:, i].any()]
        places = {"numbers": numbers, "ranked": ranked, "flagged": flagged, "binned": binned}
        amounts = {
            "medians": np.array([np.median(values) for values in present]),
            "knots": np.reshape(knots, (-1, KNOTS)),
            "edges": np.reshape(edges, (-1, 2)),
        }
        return cls(
            box
            | {name: torch.tensor(values, dtype=torch.long) for name, values in places.items()}
            | {name: torch.from_numpy(values) for name, values in amounts.items()}
        )

    @property
    def sources(self) -> Tensor:
        """The column behind each input."""
        return torch.cat([self.numbers, self.ranked, self.flagged, self.binned])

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
    """Stacked networks, each blind to the inputs that its row of `mask` (M, D) leaves out.

    Members with disjoint masks have exactly orthogonal gradients. With more than two classes
    there is an output for each, and "log-odds" are class `focus` against the mean of them all.
    """

    mask: Tensor

    def __init__(
        self, mask: Tensor, width: int, n_classes: int, generator: torch.Generator | None = None
    ) -> None:
        outputs = 1 if n_classes == 2 else n_classes
        super().__init__(len(mask), mask.shape[1], width, generator=generator, logits=outputs)
        self.register_buffer("mask", mask[:, None].clone())
        self.focus = 0
        with torch.no_grad():  # Glorot's bound, for the inputs that a member has
            self.w1.mul_(
                self.mask * ((width + mask.shape[1]) / (width + self.mask.sum(2, True))).sqrt()
            )

    @torch.no_grad()
    def start_on_columns(self, generator: torch.Generator | None = None) -> None:
        units = torch.arange(HalfSquare.squares(self.w1.shape[1]))
        for weights, biases, mask in zip(self.w1, self.b1, self.mask[:, 0], strict=True):
            own = mask.nonzero()[:, 0]
            own = own[torch.randperm(len(own), generator=generator)]
            weights[units] = 0
            weights[units, own[units % len(own)]] = 1
            biases[: len(units)].uniform_(-0.8 * HALF_WIDTH, 0.8 * HALF_WIDTH, generator=generator)

    def logits(self, x: Tensor) -> Tensor:
        """(B, D) -> (M, classes, B), for a softmax."""
        z = torch.baddbmm(self.b3, self.w3.mT, self._hidden(x))
        return z if z.shape[1] > 1 else nn.functional.pad(z, (0, 0, 1, 0))

    def _first(self) -> Tensor:
        return self.w1 * self.mask

    def _head(self) -> tuple[Tensor, Tensor]:
        if self.w3.shape[2] == 1:
            return self.w3, self.b3
        w3, b3 = self.w3 - self.w3.mean(2, True), self.b3 - self.b3.mean(1, True)
        return w3[:, :, self.focus, None], b3[:, self.focus, None]
