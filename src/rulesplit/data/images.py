"""Batches of sprites for the VAE. They stay bits until they are on the device."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from rulesplit.data.batches import Batches, Repeatable
from rulesplit.data.sprite_files import load_sprites
from rulesplit.data.sprites import SIDE, Bits
from rulesplit.errors import require_count
from rulesplit.seeds import derive_seed

WATCHED = 256  # images whose reconstructions are scored during training


def unpack(bits: Tensor) -> Tensor:
    """Packed images (B, 512) -> floats (B, 1, 64, 64), on the same device."""
    return (
        _pixels_of_bytes(bits.device).index_select(0, bits.flatten().int()).view(-1, 1, SIDE, SIDE)
    )


@cache
def _pixels_of_bytes(device: torch.device) -> Tensor:
    return (
        torch.from_numpy(np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1))
        .float()
        .to(device)
    )


class ImagesDataModule(pl.LightningDataModule):
    """Every image, without labels. Validation watches a fixed few of the same images."""

    def __init__(self, bits: Bits, batch_size: int = 32, seed: int = 0) -> None:
        super().__init__()
        self.bits, self.seed = bits, seed
        self.source: dict[str, str] = {}
        self.batch_size = min(require_count("batch_size", batch_size), len(bits))

    def train_dataloader(self) -> Batches:
        device = self.trainer.strategy.root_device if self.trainer else None
        bits = torch.as_tensor(self.bits, device=device)
        start = self.trainer.global_step if self.trainer else 0
        return Batches(bits, bits[:, :0], self.batch_size, self.seed, start=start)  # no labels

    def val_dataloader(self) -> Iterable[tuple[Tensor]]:
        rng = np.random.default_rng(derive_seed(self.seed, "watched"))
        rows = rng.integers(len(self.bits), size=WATCHED)
        return Repeatable(lambda: [(torch.from_numpy(self.bits[rows]),)])


def sprite_images(batch_size: int = 32, seed: int = 0, **origin: Any) -> ImagesDataModule:
    """All of dSprites. `origin` goes to `load_sprites`."""
    sprites = load_sprites(**origin)
    data = ImagesDataModule(sprites.bits, batch_size, seed)
    data.source = sprites.source
    return data
