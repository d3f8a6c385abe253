"""The members of an ensemble: stacked networks with a closed-form step, or any modules."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from rulesplit.errors import RuleSplitError
from rulesplit.nn.activations import Activation, HalfSquare, ReLU, Softplus
from rulesplit.nn.closed_form import LogOddsAndGradients

ACTIVATIONS: dict[str, tuple[type[Activation], type[Activation]]] = {
    "quadratic": (HalfSquare, ReLU),
    "relu": (ReLU, ReLU),
    "softplus": (Softplus, Softplus),
}


class Members(nn.Module, ABC):
    """M predictors. A call maps rows (B, D) to outputs (M, B), or (M, B, K) for K > 2 classes."""

    @abstractmethod
    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs and their input gradients (M, B, D), differentiable in the weights.

        With many classes, each member and row has the gradient of its own fixed, random contrast
        between the logits. Those are all orthogonal only if the members' Jacobians are.
        """

    def one(self, index: int, x: Tensor) -> Tensor:
        """One member's outputs. A subclass may spare the work of the others."""
        z: Tensor = self(x)[index]
        return z

    def _stacked(self, copies: Tensor) -> Tensor:
        """Each member's outputs on its own copy of the rows."""
        return torch.stack([self.one(index, rows) for index, rows in enumerate(copies)])


class StackedMLP(Members):
    """M networks with two hidden layers, held in shared tensors and run by batched products.

    Weights start Glorot-uniform and biases at zero, as in the paper. With `logits=2` a member ends
    in a two-class softmax, whose log-odds is the difference of its outputs. Many classes need more.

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
        self.logits = logits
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
    def start_on_columns(self, relevance: Tensor, generator: torch.Generator) -> None:
        """Give half of the first layer's units a random direction in two columns each.

        The columns are drawn in proportion to `relevance` (D,). Among many columns a dense unit
        reads mostly noise, and a rule that rises and falls along one of them is seldom found.
        These units are the squares of a quadratic member.
        """
        members, width, n_features = self.w1.shape
        units = HalfSquare.squares(width)
        chances = relevance.expand(members * units, -1)
        columns = torch.multinomial(chances, min(2, n_features), generator=generator)
        directions = F.normalize(torch.randn(columns.shape, generator=generator))
        weights = torch.zeros(chances.shape).scatter_(1, columns, directions)
        self.w1[:, :units] = weights.view(members, units, n_features)

    @torch.no_grad()
    def lean_apart(self, relevance: Tensor, generator: torch.Generator) -> None:
        """Turn each member's first layer towards a random direction, orthogonal to the others'.

        Every class boundary of a member then tilts the same way. Otherwise each tilts by itself,
        and members may end up trading rules between classes.
        """
        draws = torch.randn(len(self.w1), len(relevance), generator=generator) * relevance.float()
        u, _, vt = torch.linalg.svd(draws, full_matrices=False)
        directions = F.normalize(u @ vt)[:, None]
        along = (self.w1 * directions).sum(2, keepdim=True) * directions
        leaning = along.lerp(self.w1, 0.2)
        self.w1.copy_(leaning * self.w1.norm() / leaning.norm())

    def forward(self, x: Tensor) -> Tensor:
        return self._outputs(x, *self._weights())

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        weights = self._weights()
        if self.logits > 2 or torch.is_autocast_enabled(x.device.type):
            return _by_autograd(lambda rows: self._outputs(rows, *weights), x, len(weights[0]))
        z, g = LogOddsAndGradients.apply(x.T.contiguous(), self.first, self.second, *weights)
        return z.squeeze(1), g.mT

    def one(self, index: int, x: Tensor) -> Tensor:
        return self._outputs(x, *(each[index : index + 1] for each in self._weights()))[0]

    def _weights(self) -> tuple[Tensor, ...]:
        """Each member's w₁, b₁, w₂, b₂, w₃ and b₃."""
        head = (
            (self.w3.diff(dim=2), self.b3.diff(dim=1)) if self.logits == 2 else (self.w3, self.b3)
        )
        return self.w1, self.b1, self.w2, self.b2, *head

    def _outputs(self, x: Tensor, *weights: Tensor) -> Tensor:
        *layers, w3, b3 = weights
        return torch.baddbmm(b3, w3.mT, self.hidden(x, *layers)).mT.squeeze(2)

    def hidden(self, x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
        """The second hidden layer (M, H, B) under these weights."""
        h1 = self.first(torch.baddbmm(b1, w1, x.mT.expand(len(w1), -1, -1)))
        h2: Tensor = self.second(torch.baddbmm(b2, w2, h1))
        return h2


class SharedTrunk(StackedMLP):
    """One network with two hidden layers, whose M heads are the members."""

    def __init__(
        self,
        n_members: int,
        n_features: int,
        width: int,
        activation: str = "quadratic",
        generator: torch.Generator | None = None,
        logits: int = 1,
    ) -> None:
        if logits == 2:
            raise RuleSplitError("a shared trunk needs logits=1")
        super().__init__(1, n_features, width, activation, generator, n_members * logits)
        self.logits = logits

    def forward(self, x: Tensor) -> Tensor:
        z = self._outputs(x, *super()._weights()).view(len(x), -1, self.logits)
        return z.transpose(0, 1).squeeze(2)

    def _weights(self) -> tuple[Tensor, ...]:
        w3 = self.w3[0].unflatten(1, (-1, self.logits)).transpose(0, 1)
        trunk = (w.expand(len(w3), -1, -1) for w in (self.w1, self.b1, self.w2, self.b2))
        return *trunk, w3, self.b3.view(len(w3), -1, 1)


class StackedLinear(Members):
    """M linear heads. With two classes or a number, all rows share one gradient: (M, 1, D)."""

    def __init__(
        self, n_members: int, n_features: int, outputs: int, generator: torch.Generator | None
    ) -> None:
        super().__init__()
        weights = torch.empty(n_members, outputs, n_features)
        self.weight = nn.Parameter(weights.normal_(0, n_features**-0.5, generator=generator))
        self.bias = nn.Parameter(torch.zeros(n_members, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (self.weight @ x.mT + self.bias).mT.squeeze(2)

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.weight.shape[1] == 1:
            return self(x), self.weight
        return _by_autograd(self, x, len(self.weight))


class ModuleMembers(Members):
    """Any differentiable modules, one at a time through autograd.

    Each maps rows (B, ...) to (B,) or (B, 1), or to the logits (B, K) of K > 2 classes. A layer
    that mixes rows, such as batch normalisation in training, also mixes their input gradients.
    """

    def __init__(self, modules: Iterable[nn.Module], outputs: int = 1) -> None:
        super().__init__()
        self.each, self.outputs = nn.ModuleList(modules), outputs

    def forward(self, x: Tensor) -> Tensor:
        return self._stacked(x.expand(len(self.each), *x.shape))

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _by_autograd(self._stacked, x, len(self.each))

    def one(self, index: int, x: Tensor) -> Tensor:
        z: Tensor = self.each[index](x.clone())  # the copy lets it begin with an in-place layer
        if z.shape[:1] != x.shape[:1] or z.numel() != len(x) * self.outputs:
            wanted = f"{self.outputs} logits" if self.outputs > 1 else "one log-odds or number"
            raise RuleSplitError(
                f"a member must return {wanted} for each row, but "
                f"{type(self.each[index]).__name__} turned shape {tuple(x.shape)} "
                f"into {tuple(z.shape)}"
            )
        return z.reshape(len(x), self.outputs).squeeze(1)


class OnTrunks(Members):
    """Heads on the scaled features of one trunk, or each on its own copy of it."""

    def __init__(
        self, trunks: Iterable[nn.Module], scaling: nn.Module, heads: Members, count: int
    ) -> None:
        super().__init__()
        self.trunks, self.scaling, self.heads = nn.ModuleList(trunks), scaling, heads
        self.count = count

    def features(self, index: int, x: Tensor) -> Tensor:
        """What this member's head reads."""
        scaled: Tensor = self.scaling(self.trunks[index % len(self.trunks)](x))
        return scaled.to(x.dtype)

    def forward(self, x: Tensor) -> Tensor:
        if len(self.trunks) == 1:
            return torch.as_tensor(self.heads(self.features(0, x)))
        return self._stacked(x.expand(self.count, *x.shape))

    def with_gradients(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return _by_autograd(self._stacked, x, self.count)

    def one(self, index: int, x: Tensor) -> Tensor:
        return self.heads.one(index, self.features(index, x))


def twice_differentiable() -> AbstractContextManager[None]:
    """Keep attention off its fused kernels, which have no second derivative."""
    return sdpa_kernel(SDPBackend.MATH)


def _by_autograd(
    outputs: Callable[[Tensor], Tensor], x: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Each member gets its own copy of x, so that one backward pass gives all their gradients."""
    training = torch.is_grad_enabled()
    with torch.enable_grad():
        copies = x.detach().expand(count, *x.shape).requires_grad_()
        with twice_differentiable():
            log_odds = z = outputs(copies)
        if z.ndim == 3:
            log_odds = z * _contrasts(z.shape, z.device)
        [gradients] = torch.autograd.grad(log_odds.sum(), copies, create_graph=training)
    return (z if training else z.detach()), gradients.flatten(2)


@cache
@torch.inference_mode(False)
def _contrasts(shape: torch.Size, device: torch.device) -> Tensor:
    """Fixed random weights that sum to 0 over the classes. A captured step could not draw them."""
    contrast = torch.randn(shape, generator=torch.Generator(device).manual_seed(0), device=device)
    return contrast - contrast.mean(2, keepdim=True)
