"""The box that the rows fill, and the map from their units to the members' inputs."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

HALF_WIDTH = 2.0  # the box becomes [-2, 2] in every column
REACH = 5.0  # inputs are clipped at this many half-widths, so that squares stay tame


class Box(nn.Module):
    """Stands for the paper's domain Ω, and scales rows so that it becomes a cube.

    Orthogonality depends on the columns' scales. Ranges keep the angles of Ω, whereas standard
    deviations depend on which part of it the labelled rows fill. Sums are in float64, so a
    column such as a timestamp keeps its detail. With `rescale=False` rows pass unchanged.

    >>> box = Box(2).fit(np.array([[0.0, 1e9], [10.0, 1e9 + 1]]))
    >>> box(torch.tensor([[5.0, 1e9 + 1]], dtype=torch.float64)).tolist()
    [[0.0, 2.0]]
    """

    centre: Tensor
    radius: Tensor
    varies: Tensor

    def __init__(self, n_features: int, rescale: bool = True) -> None:
        super().__init__()
        self.rescale = rescale
        self.register_buffer("centre", torch.zeros(n_features, dtype=torch.float64))
        self.register_buffer("radius", torch.ones(n_features, dtype=torch.float64))
        self.register_buffer("varies", torch.ones(n_features, dtype=torch.bool))

    def fit(self, x: NDArray[np.float64], slack: NDArray[np.bool_] | None = None) -> "Box":
        """Take each column's range, but at most twice its 5-95% span, to resist outliers.

        `slack` marks further columns to treat as constant.
        """
        least, low, high, most = np.quantile(x, [0, 0.05, 0.95, 1], axis=0)
        margin = np.where(high > low, (high - low) / 2, np.inf)
        low, high = np.maximum(least, low - margin), np.minimum(most, high + margin)
        # A spread of a few units in the last place is rounding, as in 0.1 + 0.2 against 0.3.
        varies = high - low > 4 * np.spacing(np.abs(low))
        if slack is not None:
            varies &= ~slack
        self.centre.copy_(torch.from_numpy(low / 2 + high / 2))
        self.radius.copy_(torch.from_numpy(np.where(varies, high / 2 - low / 2, 0)))
        self.varies.copy_(torch.from_numpy(varies))
        return self

    def standardise(self, x: NDArray[np.float64]) -> None:
        """After `fit`: give the columns one variance, and a row a squared length of 10."""
        self.centre.copy_(torch.from_numpy(x.mean(0)))
        radius = HALF_WIDTH * x.std(0) * np.sqrt(x.shape[1] / 10)
        self.radius.copy_(torch.from_numpy(radius) * self.varies)

    def forward(self, x: Tensor) -> Tensor:
        if not self.rescale:
            return x
        radius = self.radius.where(self.varies, 1)  # or a trunk below would get NaN gradients
        unit = torch.where(self.varies, (x - self.centre) / radius, 0)
        return unit.clamp_(-REACH, REACH).mul_(HALF_WIDTH)

    def spread(self, x: NDArray[np.float64]) -> Tensor:
        """Each column's standard deviation in these rows, once scaled, or 0 if it is slack."""
        return self.forward(torch.from_numpy(x)).std(0) * self.varies

    def sample(self, rows: int, generator: torch.Generator) -> Tensor:
        """Uniform points of the box (rows, D), in the data's own units."""
        unit = self.centre.new_empty(rows, len(self.centre)).uniform_(-1, 1, generator=generator)
        return torch.addcmul(self.centre, unit, self.radius)
