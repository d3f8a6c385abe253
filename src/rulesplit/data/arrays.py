"""`experiment=arrays`: a user's rows in an .npz file."""

import hashlib
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rulesplit.data.rows import RowsDataModule, Trained
from rulesplit.errors import RuleSplitError, require_text
from rulesplit.tables.sizes import require_bytes

NAMES = "x", "y", "unlabelled", "val_x", "val_y", "test_x", "test_y", "test_groups", "rules"


class ArraysDataModule(RowsDataModule):
    """The file's arrays are named as the arguments of `RowsDataModule`, which takes `settings`.

    To score a run that has been `trained`, either the test rows or the labelled ones will do.
    """

    def __init__(
        self, path: str, seed: int = 0, trained: Trained | None = None, **settings: Any
    ) -> None:
        file = Path(require_text("path", path)).expanduser()
        try:
            with zipfile.ZipFile(file) as archive:
                require_bytes(sum(entry.file_size for entry in archive.infolist()))
            with np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise RuleSplitError(
                f"{file} is damaged, or is not an .npz file; a table takes experiment=table"
            ) from None
        except ValueError as error:
            cause = "it holds Python objects, which are never loaded; save text with .astype(str)"
            raise RuleSplitError(f"{file}: {cause if 'pickle' in str(error) else error}") from None
        if unknown := arrays.keys() - {*NAMES}:
            raise RuleSplitError(
                f"{file} has an array named {min(unknown)!r}; the names are {', '.join(NAMES)}"
            )
        if trained:
            arrays = _for_scoring(arrays)
            settings |= {"classes": trained.classes, "val_share": 0}
        if absent := {"x", "y"} - arrays.keys():
            raise RuleSplitError(f"{file} has no array named {min(absent)}")
        super().__init__(seed=seed, **arrays, **settings)
        self.source = file_source(file)


def _for_scoring(arrays: dict[str, Any]) -> dict[str, Any]:
    """Fill in the test rows from the labelled ones, or the reverse."""
    if {"x", "y"} <= arrays.keys():
        return {"test_x": arrays["x"], "test_y": arrays["y"]} | arrays
    if {"test_x", "test_y"} <= arrays.keys():
        first_rule = np.c_[arrays["test_y"]][:, 0]
        return {"x": arrays["test_x"], "y": first_rule} | arrays
    return arrays


def file_source(path: Path) -> dict[str, str]:
    """What a run records of the file that it read, or of the names and sizes in a folder."""
    if path.is_dir():
        files = sorted(filter(Path.is_file, path.rglob("*")))
        listing = repr([(file.relative_to(path).as_posix(), file.stat().st_size) for file in files])
        return {"data_sha256": hashlib.sha256(listing.encode()).hexdigest()}
    with path.open("rb") as content:
        return {"data_sha256": hashlib.file_digest(content, "sha256").hexdigest()}
