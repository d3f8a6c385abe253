"""The members of an ensemble: stacked networks with a closed-form step, or any modules."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from rulesplit.errors import RuleSplitError
from rulesplit.nn.activations import Activation, HalfSquare, ReLU, Softplus
from rulesplit.nn.closed_form import LogOddsAndGradients
from rulesplit.nn.scaling import HALF_WIDTH

ACTIVATIONS: dict[str, tuple[type[Activation], type[Activation]]] = {
    "quadratic": (HalfSquare, ReLU),
    "relu": (ReLU, ReLU),
    "softplus": (Softplus, Softplus),
}


class Members(nn.Module, ABC):
    """M binary classifiers. A call maps rows (B, D) to log-odds (M, B)."""

    @abstractmethod
    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Log-odds (M, B) and their input gradients (M, B, D), differentiable in the weights."""


class StackedMLP(Members):
    """M networks with two hidden layers, held in shared tensors and run by batched products.

    Weights start Glorot-uniform and biases at zero, as in the paper. With `logits=2` a member ends
    in a two-class softmax, whose log-odds is the difference of its outputs.

    >>> members = StackedMLP(3, n_features=8, width=16, generator=torch.Generator().manual_seed(0))
    >>> log_odds, gradients = members.with_gradients(torch.zeros(5, 8))
    >>> tuple(log_odds.shape), tuple(gradients.shape)
    ((3, 5), (3, 5, 8))
    """

    def __init__(
        self,
        n_members: int,
        n_features: int,
        width: int,
        activation: str = "quadratic",
        generator: torch.Generator | None = None,
        logits: int = 1,
    ) -> None:
        super().__init__()
        self.first, self.second = (kind() for kind in ACTIVATIONS[activation])

        def glorot(rows: int, columns: int) -> nn.Parameter:
            bound = math.sqrt(6 / (rows + columns))
            weights = torch.empty(n_members, rows, columns)
            return nn.Parameter(weights.uniform_(-bound, bound, generator=generator))

        def zeros(rows: int) -> nn.Parameter:
            return nn.Parameter(torch.zeros(n_members, rows, 1))

        self.w1, self.b1 = glorot(width, n_features), zeros(width)
        self.w2, self.b2 = glorot(width, width), zeros(width)
        self.w3, self.b3 = glorot(width, logits), zeros(logits)

    @torch.no_grad()
    def start_on_columns(self, generator: torch.Generator | None = None) -> None:
        """Point half of the first layer at single columns, centred at random places in the box.

        Among many columns, no dense unit lies along any one of them, and a rule that rises and
        falls along a column is often never found. These are the squares of a quadratic member.
        """
        units = HalfSquare.squares(self.w1.shape[1])
        n_features = self.w1.shape[2]
        for weights, biases in zip(self.w1[:, :units], self.b1[:, :units], strict=True):
            columns = torch.randperm(n_features, generator=generator)
            weights.zero_()
            weights[torch.arange(units), columns[torch.arange(units) % n_features]] = 1
            biases.uniform_(-0.8 * HALF_WIDTH, 0.8 * HALF_WIDTH, generator=generator)

    def forward(self, x: Tensor) -> Tensor:
        w3, b3 = self._head()
        return torch.baddbmm(b3, w3.mT, self._hidden(x)).squeeze(1)

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        weights = self._first(), self.b1, self.w2, self.b2, *self._head()
        z, g = LogOddsAndGradients.apply(x.T.contiguous(), self.first, self.second, *weights)
        return z.squeeze(1), g.mT

    def _hidden(self, x: Tensor) -> Tensor:
        h1 = self.first(self._first() @ x.T + self.b1)
        h2: Tensor = self.second(torch.baddbmm(self.b2, self.w2, h1))
        return h2  # (M, H, B)

    def _first(self) -> Tensor:
        """The first layer's weights (M, H, D)."""
        return self.w1

    def _head(self) -> tuple[Tensor, Tensor]:
        """The weights (M, H, 1) and bias (M, 1, 1) that give the log-odds."""
        if self.w3.shape[2] == 1:
            return self.w3, self.b3
        return self.w3.diff(dim=2), self.b3.diff(dim=1)


class SharedTrunk(StackedMLP):
    """One network with two hidden layers, whose M outputs are the members."""

    def __init__(
        self,
        n_members: int,
        n_features: int,
        width: int,
        activation: str = "quadratic",
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__(1, n_features, width, activation, generator, logits=n_members)

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.b3, self.w3.mT, self._hidden(x)).squeeze(0)

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        w3, b3 = self.w3.permute(2, 1, 0), self.b3.transpose(0, 1)
        trunk = (w.expand(len(w3), -1, -1) for w in (self.w1, self.b1, self.w2, self.b2))
        z, g = LogOddsAndGradients.apply(x.T.contiguous(), self.first, self.second, *trunk, w3, b3)
        return z.squeeze(1), g.mT


class ModuleMembers(Members):
    """Any differentiable modules, one at a time through autograd.

    Each maps (B, D) to log-odds (B,) or (B, 1). A layer that mixes rows, such as batch
    normalisation in training mode, also mixes their input gradients.
    """

    def __init__(self, modules: Iterable[nn.Module]) -> None:
        super().__init__()
        self.each = nn.ModuleList(modules)

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([_log_odds(member, x) for member in self.each])

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        training = torch.is_grad_enabled()
        log_odds, gradients = [], []
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            for member in self.each:
                # The copy lets a member begin with an in-place layer.
                z = _log_odds(member, x.clone())
                gradients.append(torch.autograd.grad(z.sum(), x, create_graph=training)[0])
                log_odds.append(z)
        return torch.stack(log_odds), torch.stack(gradients)


def _log_odds(member: nn.Module, x: Tensor) -> Tensor:
    z: Tensor = member(x)
    if z.shape not in ((len(x),), (len(x), 1)):
        raise RuleSplitError(
            f"a member must return one log-odds for each row, but {type(member).__name__} "
            f"turned shape {tuple(x.shape)} into {tuple(z.shape)}"
        )
    return z.flatten()
