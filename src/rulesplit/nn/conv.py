"""A small convolutional member, for rows that are square images."""

import math

from torch import Tensor, nn


class ConvNet(nn.Module):
    """Pixels (B, side²) -> log-odds (B, 1). The dense layer takes its size from the first batch."""

    def __init__(self, channels: int = 8, width: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(1, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.LazyLinear(width),
            nn.ReLU(),
            nn.Linear(width, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        side = math.isqrt(x.shape[1])
        log_odds: Tensor = self.layers(x.view(-1, 1, side, side))
        return log_odds
