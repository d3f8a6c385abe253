"""`experiment=manifest`: a table that lists a user's images or texts, or a folder of images."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.data.encoded import ItemsDataModule
from rulesplit.data.rows import Trained
from rulesplit.data.table import SPLITS, TableDataModule
from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.pretrained import Item, Pretrained
from rulesplit.errors import RuleSplitError
from rulesplit.files import printable
from rulesplit.tables.listings import FILE, LABEL, image_paths, is_images, open_folder, plain_text
from rulesplit.tables.reading import Hints, TableFile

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
        if self._named["images"]:
            self.test_names = [plain_text(str(path)) for path in self.test_items]

    def open(self, path: Path, expected: list[str], hints: Hints) -> TableFile:
        return _folder_as_table(path) if is_images(path) else super().open(path, expected, hints)

    def usual_roles(self, file: TableFile, roles: dict[str, Any]) -> dict[str, Any]:
        named = roles | self._named
        for role, names in USUAL.items():
            if named[role] is None and not (role in self._named and any(self._named.values())):
                named[role] = next((name for name in names if name in file.cells), None)
        if named["target"] is None:
            raise RuleSplitError(f"{file.path} needs a column of labels; name it with data.target")
        if bool(named["images"]) == bool(named["text"]):
            raise RuleSplitError(f"name one column of {file.path}, as data.images or data.text")
        if named["images"] == "img_filename" and "place" in file.cells:
            named |= {
                role: named[role] or [named["target"], "place"] for role in ("rules", "groups")
            }
        self._named = {role: named.pop(role) for role in self._named}
        return named

    def read_inputs(self, file: TableFile, kinds: dict[str, str | None]) -> pd.DataFrame:
        cells = file.texts(str(self._named["images"] or self._named["text"]))
        self._items: list[Item] = list(cells)
        if is_images(file.path):
            self._items = list(file.cells[FILE])
        elif self._named["images"]:
            self._items = list(image_paths(cells, file.path))
        return cells.to_frame()

    def encode(self, inputs: pd.DataFrame, train: Flags) -> Floats:
        if "tone" in self.reading:  # new images are scaled as the run's were
            self._encoder.tone = Tone(**self.reading["tone"])
        x = self.encode_items(self._encoder, self._items)
        self.reading["tone"] = asdict(self.tone)
        return x


def _folder_as_table(folder: Path) -> TableFile:
    """Classes are subfolders, perhaps below `train`, `val` and `test`. `unlabelled` has none."""
    pools = [path for path in (folder / name for name in SPLITS["unlabelled"]) if path.is_dir()]
    file = open_folder(folder, without=pools)
    for note in file.notes:
        print(printable(note), file=sys.stderr)
    table = pd.DataFrame(file.cells).astype(object).reset_index(names="name")
    tops = table.pop("name").str.partition("/")[0]
    if (split := tops.str.lower().isin(sum(SPLITS.values(), ())) & (tops != table[LABEL])).any():
        table["split"] = tops.where(split, "train")
    for pool in pools:
        table = pd.concat([table, pd.DataFrame({FILE: open_folder(pool).cells[FILE]})])
    table = table.set_axis(range(1, len(table) + 1)).fillna({"split": "unlabelled"})
    file.cells = {
        name: table[name] if name == FILE else table[name].astype("category") for name in table
    }
    return file
