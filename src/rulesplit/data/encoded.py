"""Rows that are the features of images or texts."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ImageOps
from torch.utils.data import Subset

from rulesplit.arrays import Floats
from rulesplit.data.rows import RowsDataModule
from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.pretrained import Item, Pretrained, digest, picture
from rulesplit.errors import RuleSplitError

THUMBNAIL = 96, 96


class ItemsDataModule(RowsDataModule):
    """A subclass calls `encode_items` to make its rows, and keeps the items behind them."""

    labelled_items: Sequence[Item] = ()  # with any that `val_share` holds out
    val_items: Sequence[Item] = ()
    unlabelled_items: Sequence[Item] = ()
    test_items: Sequence[Item] = ()

    @property
    def items(self) -> dict[str, Any]:
        """The items behind the rows of each split."""
        labelled: Any = self.labelled_items
        train, held = (
            Subset(labelled, np.flatnonzero(r).tolist()) for r in (~self.held, self.held)
        )
        others = {"unlabelled": self.unlabelled_items, "test": self.test_items}
        return {"train": train, "val": self.val_items or held} | others

    def encode_items(self, encoder: Pretrained, items: Sequence[Item]) -> Floats:
        if not isinstance(encoder, Pretrained):
            raise RuleSplitError(
                "images and texts need a pretrained encoder, such as encoder=pretrained"
            )
        keys = list(map(digest, items))
        self.encoder = encoder.settle(items)
        self.tone = encoder.tone or Tone()
        self._items_sha256 = hashlib.sha256("".join(keys).encode()).hexdigest()
        return encoder.encode(items, keys).astype(float)

    def checksums(self) -> dict[str, str]:
        """Checksums of the items, labels and encoder. Features may round differently each time."""
        labels = json.dumps([self.y.tolist(), self.test_labels.tolist()]).encode()
        return {
            "items": self._items_sha256,
            "labels": hashlib.sha256(labels).hexdigest(),
            "encoder": str(self.encoder["revision"]),
        }

    def examples(self, rows: Sequence[int]) -> list[Any]:
        items = self.test_items if self.unlabelled is None else self.unlabelled_items
        return [
            item[:300]
            if isinstance(item := items[row], str)
            else np.asarray(
                ImageOps.pad(picture(item, THUMBNAIL, self.tone), THUMBNAIL, color="white")
            )
            for row in rows
        ]
