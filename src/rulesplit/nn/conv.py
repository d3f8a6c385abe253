"""Small convolutional members."""

import math
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _later_layers(channels: int, width: int) -> list[nn.Module]:
    """All that follows the first convolution, in both members."""
    return [
        nn.ReLU(),
        nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.LazyLinear(width),
        nn.ReLU(),
        nn.Linear(width, 1),
    ]


class SmallCNN(nn.Sequential):
    """Images (B, C, H, W) -> log-odds (B, 1). It takes its sizes from the first batch."""

    def __init__(self, channels: int = 8, width: int = 32) -> None:
        first = nn.LazyConv2d(channels, 3, stride=2, padding=1)
        super().__init__(first, *_later_layers(channels, width))


class ConvNet(nn.Module):
    """Pixels (B, side²) -> log-odds (B, 1). The dense layer takes its size from the first batch."""

    def __init__(self, channels: int = 8, width: int = 32) -> None:
        super().__init__()
        first = nn.Conv2d(1, channels, 3, padding=1)
        self.layers = nn.Sequential(first, *_later_layers(channels, width))

    def forward(self, x: Tensor) -> Tensor:
        """What `layers` give. On a CPU and so few channels, gathering windows is twice as fast."""
        side, maps = math.isqrt(x.shape[1]), x.T  # (channels × pixels, B)
        if x.is_cuda:  # where the gradient of that gathering would be summed in a varying order
            return torch.as_tensor(self.layers(x.reshape(-1, 1, side, side)))
        for index in (0, 2):
            conv: nn.Conv2d = self.layers[index]  # type: ignore[assignment]
            places = _windows(conv.in_channels, side, conv.stride[0], x.device)
            windows = F.pad(maps, (0, 0, 1, 0)).index_select(0, places)
            assert conv.bias is not None
            maps = torch.addmm(
                conv.bias[:, None], conv.weight.flatten(1), windows.view(9 * conv.in_channels, -1)
            )
            maps = maps.relu().view(-1, len(x))
        log_odds: Tensor = self.layers[-3:](maps.T)
        return log_odds


@cache
@torch.inference_mode(False)
def _windows(channels: int, side: int, stride: int, device: torch.device) -> Tensor:
    """Where each cell of each 3 × 3 window lies, counted from 1. The padding is at 0."""
    places = torch.arange(1, channels * side**2 + 1, dtype=torch.float64).view(1, -1, side, side)
    return F.unfold(places, 3, padding=1, stride=stride).long().flatten().to(device)
