"""`experiment=arrays`: a user's rows in an .npz file."""

import hashlib
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError, require_text
from rulesplit.tables.sizes import require_bytes

NAMES = "x", "y", "unlabelled", "test_x", "test_y", "test_groups", "rules"


class ArraysDataModule(RowsDataModule):
    """The file's arrays are named as the arguments of `RowsDataModule`, which takes `settings`."""

    def __init__(self, path: str, seed: int = 0, **settings: Any) -> None:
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
        if absent := {"x", "y"} - arrays.keys():
            raise RuleSplitError(f"{file} has no array named {min(absent)}")
        super().__init__(seed=seed, **arrays, **settings)
        self.source = file_source(file)


def file_source(file: Path) -> dict[str, str]:
    """What a run records of the file that it read."""
    with file.open("rb") as content:
        return {"data_sha256": hashlib.file_digest(content, "sha256").hexdigest()}
