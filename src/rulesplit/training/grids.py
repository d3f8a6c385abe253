"""Sprites laid out as one picture."""

import torch
from torch import Tensor
from torchvision.utils import make_grid


def image_grid(images: Tensor) -> Tensor:
    """(rows, columns, H, W) in [0, 1] -> one grey uint8 picture on the CPU, with lines between."""
    grid: Tensor = make_grid(images.flatten(0, 1)[:, None], nrow=images.shape[1], pad_value=0.5)
    return grid[0].mul(255).round().to("cpu", torch.uint8)
