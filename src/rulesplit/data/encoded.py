"""Rows that are the features of images or texts."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import ImageOps

from rulesplit.arrays import Floats
from rulesplit.data.rows import RowsDataModule
from rulesplit.encoders.pretrained import Item, Pretrained, digest, picture
from rulesplit.errors import RuleSplitError

THUMBNAIL = 96, 96


class ItemsDataModule(RowsDataModule):
    """A subclass calls `encode_items`, and sets `unlabelled_items` and `test_items`."""

    unlabelled_items: Sequence[Item] = ()
    test_items: Sequence[Item] = ()

    def encode_items(self, encoder: Pretrained, items: Sequence[Item]) -> Floats:
        if not isinstance(encoder, Pretrained):
            raise RuleSplitError(
                "images and texts need a pretrained encoder, such as encoder=pretrained"
            )
        keys = list(map(digest, items))
        self.encoder = encoder.settle(items)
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
            else np.asarray(ImageOps.pad(picture(item, THUMBNAIL), THUMBNAIL, color="white"))
            for row in rows
        ]
