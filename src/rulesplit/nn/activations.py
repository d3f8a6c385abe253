"""Activations with the two derivatives that the closed-form backward pass needs.

Pre-activations are shaped (members, units, rows).
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Activation(nn.Module, ABC):
    """A call gives σ(a) and suits autograd. The other methods run without a graph.

    Any of them may overwrite `a`.
    """

    @abstractmethod
    def value_and_slope(self, a: Tensor) -> tuple[Tensor, Tensor]:
        """σ(a) and σ'(a)."""

    @abstractmethod
    def curvature(self, slope: Tensor) -> Tensor | None:
        """σ''(a) from σ'(a), broadcastable to it; None where it is zero throughout."""


class ReLU(Activation):
    """max(a, 0)."""

    def forward(self, a: Tensor) -> Tensor:
        return a.relu_()

    def value_and_slope(self, a: Tensor) -> tuple[Tensor, Tensor]:
        value = a.relu_()
        return value, value.sign()

    def curvature(self, slope: Tensor) -> None:
        return None


class Softplus(Activation):
    """ln(1 + exp(a))."""

    def forward(self, a: Tensor) -> Tensor:
        return F.softplus(a)

    def value_and_slope(self, a: Tensor) -> tuple[Tensor, Tensor]:
        return F.softplus(a), a.sigmoid_()

    def curvature(self, slope: Tensor) -> Tensor:
        return torch.addcmul(slope, slope, slope, value=-1)


class HalfSquare(Activation):
    """a²/2 on the first half of the units, and a on the rest.

    Under a ReLU layer it makes a piecewise quadratic network. Its gradient can turn smoothly,
    as curved rules need in order to stay orthogonal, and its boundary can still have corners.
    """

    @staticmethod
    def squares(width: int) -> int:
        """How many of a layer's units are squares."""
        return width // 2

    def forward(self, a: Tensor) -> Tensor:
        k = self.squares(a.shape[1])
        if not a.requires_grad:  # a layer's fresh output, which may be overwritten
            a[:, :k].square_().mul_(0.5)
            return a
        return torch.cat([a[:, :k].square() / 2, a[:, k:]], dim=1)

    def value_and_slope(self, a: Tensor) -> tuple[Tensor, Tensor]:
        k = self.squares(a.shape[1])
        value = a.clone()
        value[:, :k].square_().mul_(0.5)
        a[:, k:] = 1
        return value, a

    def curvature(self, slope: Tensor) -> Tensor:
        width = slope.shape[1]
        curvature = slope.new_zeros(width, 1)
        curvature[: self.squares(width)] = 1
        return curvature
