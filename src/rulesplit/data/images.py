"""Batches of sprites for the VAE. They stay bits until they are on the device."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from rulesplit.data.batches import Batches, LabelledRows, one_batch
from rulesplit.data.sprite_files import load_sprites
from rulesplit.data.sprites import SIDE, Bits
from rulesplit.errors import require_count
from rulesplit.seeds import derive_seed

WATCHED = 256  # images whose reconstructions are scored during training


def unpack(bits: Tensor) -> Tensor:
    """Packed images (B, 512) -> floats (B, 1, 64, 64), on the same device."""
    shifts = torch.arange(7, -1, -1, device=bits.device)
    pixels = (torch.arange(256, device=bits.device)[:, None] >> shifts & 1).float()  # of each byte
    return pixels.index_select(0, bits.flatten().int()).view(-1, 1, SIDE, SIDE)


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
        return one_batch((torch.from_numpy(self.bits[rows]),))

    def on_after_batch_transfer(self, batch: LabelledRows, dataloader_idx: int) -> Tensor:
        return unpack(batch[0])


def sprite_images(batch_size: int = 32, seed: int = 0, **origin: Any) -> ImagesDataModule:
    """All of dSprites. `origin` goes to `load_sprites`."""
    sprites = load_sprites(**origin)
    data = ImagesDataModule(sprites.bits, batch_size, seed)
    data.source = sprites.source
    return data
