"""The likelihood of the target given a member's output, for two classes, many, or a number.

Outputs z are (M, B), or (M, B, classes) with many classes. Labels y are (B,): the positions of
classes, or numbers.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from rulesplit.errors import RuleSplitError


class Likelihood(nn.Module, ABC):
    """Turns outputs into losses and predictions, so that a method serves any kind of target."""

    outputs = 1
    loss_name = "cross_entropy"

    @abstractmethod
    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        """Each member's loss on each row, (M, B)."""

    @abstractmethod
    def encode(self, y: Tensor) -> Tensor:
        """The labels as 0 or 1, one-hot, or in standard deviations."""

    @abstractmethod
    def expectation(self, z: Tensor) -> Tensor:
        """The mean of `encode(y)` that the outputs predict. It has the shape of z."""

    @abstractmethod
    def predict(self, z: Tensor) -> Tensor:
        """Each member's label, (M, B)."""

    @abstractmethod
    def log_probabilities(self, z: Tensor) -> Tensor:
        """(M, B, classes), also for two classes."""

    def probabilities(self, z: Tensor) -> Tensor:
        """(M, B, classes), also for two classes."""
        return self.log_probabilities(z).exp()

    def score(self, predicted: NDArray[Any], truth: NDArray[Any]) -> float:
        """Accuracy, or R² for a number."""
        return float(np.mean(predicted == truth))

    def fit(self, y: Tensor) -> None:
        """Take what is needed from the training labels."""


class Bernoulli(Likelihood):
    """The output is the log-odds of the second class."""

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(z, y.to(z.dtype).expand_as(z), reduction="none")

    def encode(self, y: Tensor) -> Tensor:
        return y.float()

    def expectation(self, z: Tensor) -> Tensor:
        return z.sigmoid()

    def predict(self, z: Tensor) -> Tensor:
        return (z > 0).long()

    def log_probabilities(self, z: Tensor) -> Tensor:
        return F.logsigmoid(torch.stack([-z, z], dim=-1))


class Categorical(Likelihood):
    """The outputs are the logits of a softmax."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.outputs = count

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(z.mT, y.expand(len(z), -1), reduction="none")

    def encode(self, y: Tensor) -> Tensor:
        return (y[..., None] == torch.arange(self.outputs, device=y.device)).float()

    def expectation(self, z: Tensor) -> Tensor:
        return z.softmax(-1)

    def predict(self, z: Tensor) -> Tensor:
        return z.argmax(-1)

    def log_probabilities(self, z: Tensor) -> Tensor:
        return z.log_softmax(-1)


class Gaussian(Likelihood):
    """The output is in standard deviations from the mean of the training labels."""

    loss_name = "squared_error"
    centre: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros((), dtype=torch.float64))
        self.register_buffer("spread", torch.ones((), dtype=torch.float64))

    def fit(self, y: Tensor) -> None:
        self.centre.copy_(y.mean())
        self.spread.copy_(y.std())

    def loss(self, z: Tensor, y: Tensor) -> Tensor:
        return (z - self.encode(y)).square()

    def encode(self, y: Tensor) -> Tensor:
        return ((y - self.centre) / self.spread).float()

    def expectation(self, z: Tensor) -> Tensor:
        return z

    def predict(self, z: Tensor) -> Tensor:
        return self.centre + self.spread * z.double()

    def log_probabilities(self, z: Tensor) -> Tensor:
        raise RuleSplitError("this method needs classes, but the target is a number")

    def score(self, predicted: NDArray[Any], truth: NDArray[Any]) -> float:
        return float(1 - np.mean((predicted - truth) ** 2) / (truth.var() or self.spread**2))


def likelihood_for(n_classes: int) -> Likelihood:
    """The likelihood for this many classes. Zero classes mean a numeric target."""
    if n_classes > 2:
        return Categorical(n_classes)
    return Bernoulli() if n_classes else Gaussian()
