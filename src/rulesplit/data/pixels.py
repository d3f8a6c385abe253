"""The images behind an encoder's features, streamed as pixels for fine-tuning."""

from functools import partial
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader, Dataset, WeightedRandomSampler
from torchvision.transforms import v2

from rulesplit.arrays import Floats, Ints
from rulesplit.data.encoded import ItemsDataModule
from rulesplit.data.streamed import StreamedDataModule
from rulesplit.encoders.pretrained import pixels


class _Images(Dataset[Any]):
    """The images (3, H, W) of one split, from 0 to 1, each with its labels and group."""

    def __init__(self, frozen: ItemsDataModule, split: str, augment: bool = False) -> None:
        self.items, self.tone = frozen.items[split], frozen.tone
        self.columns = [each for each in next(frozen.parts(split))[1:] if each is not None]
        self.size = size = frozen.encoder["size"]
        aspect = size[1] / size[0]
        crop = v2.RandomResizedCrop(size, scale=(0.7, 1), ratio=(aspect * 3 / 4, aspect * 4 / 3))
        self.change = v2.Compose([crop, v2.RandomHorizontalFlip()]) if augment else v2.Identity()

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, row: int) -> tuple[Any, ...]:
        image = torch.from_numpy(pixels(self.items[row], self.size, self.tone)).movedim(2, 0)
        cells = (column[row] for column in self.columns)
        return self.change(image) / 255, *(str(c) if isinstance(c, str) else c for c in cells)


class _Loaders(pl.LightningDataModule):
    """A loader for each split that has items. Only training shuffles and augments."""

    def __init__(self, frozen: ItemsDataModule, augment: bool, **options: Any) -> None:
        super().__init__()
        self.frozen, self.augment, self.options = frozen, augment, options
        self.rules, self.numeric = frozen.rules, not frozen.classes
        self.classes = range(len(frozen.classes))
        self.chances: Floats | None = None
        for split in [split for split, items in frozen.items.items() if len(items)]:
            setattr(self, f"{split}_dataloader", partial(self.loader, split))

    def loader(self, split: str) -> DataLoader[Any]:
        assert self.trainer is not None
        training = self.trainer.training
        images = _Images(self.frozen, split, training and self.augment)
        if not training:
            return DataLoader(images, **self.options)
        chances = self.chances if split == "unlabelled" else None
        if chances is None:
            return DataLoader(images, shuffle=True, **self.options)
        sampler = WeightedRandomSampler(chances.tolist(), len(chances))
        return DataLoader(images, sampler=sampler, **self.options)


class PixelsDataModule(StreamedDataModule):
    """The same splits and labels as `frozen`, with pixels in place of features."""

    module: _Loaders

    def __init__(
        self, frozen: ItemsDataModule, device: str, batch_size: int, augment: bool, workers: int
    ) -> None:
        loaders = _Loaders(frozen, augment, batch_size=batch_size, num_workers=workers)
        super().__init__(loaders, frozen.seed, device)
        self.classes, self.mix = frozen.classes, frozen.mix
        self.unlabelled_labels = frozen.unlabelled_labels

    def draw_unlabelled_by(self, chances: Floats | None) -> None:
        """Have training draw each unlabelled image in proportion to its chance, or else evenly."""
        self.module.chances = chances

    def unlabelled_at(self, places: Ints) -> Floats:
        images = _Images(self.module.frozen, "unlabelled")
        return np.array([images[place][0].flatten().numpy() for place in places], float)
