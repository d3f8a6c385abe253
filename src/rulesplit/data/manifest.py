"""`experiment=manifest`: a table that lists a user's images or texts."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.data.encoded import ItemsDataModule
from rulesplit.data.rows import Trained
from rulesplit.data.table import TableDataModule
from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.pretrained import Item, Pretrained
from rulesplit.errors import RuleSplitError
from rulesplit.tables.listings import image_paths
from rulesplit.tables.reading import TableFile

# The columns that are taken when none is named. The last of each are Waterbirds'.
USUAL = {
    "images": ("file", "path", "image", "img_filename"),
    "text": ("text",),
    "target": ("label", "y"),
    "split": ("split",),
    "groups": ("group",),
}


class ManifestDataModule(ItemsDataModule, TableDataModule):
    """Its other settings are those of `TableDataModule`.

    Args:
        images: the column of image files, relative to the manifest's folder.
        text: or the column of texts.
    """

    def __init__(
        self,
        encoder: Pretrained,
        images: str | None = None,
        text: str | None = None,
        trained: Trained | None = None,
        **settings: Any,
    ) -> None:
        self._encoder, self._named = encoder, {"images": images, "text": text}
        super().__init__(trained=trained, **settings)
        self.labelled_items, self.val_items, self.unlabelled_items, self.test_items = (
            [self._items[row] for row in np.flatnonzero(rows)] for rows in self.splits.values()
        )

    def usual_roles(self, file: TableFile, roles: dict[str, Any]) -> dict[str, Any]:
        named = roles | self._named
        for role, names in USUAL.items():
            if named[role] is None and not (role in self._named and any(self._named.values())):
                named[role] = next((name for name in names if name in file.cells), None)
        if named["target"] is None or bool(named["images"]) == bool(named["text"]):
            raise RuleSplitError(
                f"name the columns of {file.path}: data.target, and data.images or data.text"
            )
        if named["images"] == "img_filename" and "place" in file.cells:
            named |= {
                role: named[role] or [named["target"], "place"] for role in ("rules", "groups")
            }
        self._named = {role: named.pop(role) for role in self._named}
        return named

    def read_inputs(self, file: TableFile, kinds: dict[str, str | None]) -> pd.DataFrame:
        cells = file.texts(str(self._named["images"] or self._named["text"]))
        self._items: list[Item] = list(
            image_paths(cells, file.path) if self._named["images"] else cells
        )
        return cells.to_frame()

    def encode(self, inputs: pd.DataFrame, train: Flags) -> Floats:
        if "tone" in self.reading:  # new images are scaled as the run's were
            self._encoder.tone = Tone(**self.reading["tone"])
        x = self.encode_items(self._encoder, self._items)
        self.reading["tone"] = asdict(self.tone)
        return x
