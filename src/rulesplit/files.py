"""Writing files so that a reader never sees half of one, and a spreadsheet runs nothing in them."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rulesplit.errors import RuleSplitError

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".*.partial"  # matches what a kill in the middle of a write leaves behind
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Content = str | bytes | memoryview


def write_atomically(path: Path, content: Content) -> None:
    """Replace `path` with `content` (text as UTF-8) in one step, or leave it as it was."""
    write_together({path: content})


def write_together(files: Mapping[Path, Content]) -> None:
    """Replace the files in turn, but only once all of them are whole on the disk."""
    staged = {path: path.with_name(f".{path.name}.{os.getpid()}.partial") for path in files}
    try:
        for path, content in files.items():
            with staged[path].open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path in files:
            staged[path].replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        for leftover in staged.values():
            with suppress(OSError):
                leftover.unlink()


def refuse_existing(paths: list[Path], overwrite: bool) -> None:
    """Check, before the work, that these files may be written."""
    for path in paths:
        if path.is_dir():
            raise RuleSplitError(f"{path} is a folder")
        if path.exists() and not overwrite:
            raise RuleSplitError(
                f"{path} exists; choose another place, or add --overwrite (overwrite=True)"
            )
    nearest = next(folder for folder in paths[0].absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise RuleSplitError(f"{nearest} is not a folder that can be written to")


def write_folder(folder: Path, files: Mapping[str, Content], overwrite: bool) -> None:
    """Write all of these files or none. Other files in the folder are never touched."""
    refuse_existing([folder / name for name in files], overwrite)
    existed = folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        write_together({folder / name: content for name, content in files.items()})
    finally:
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # it is empty if the write failed


def inert(text: str) -> str:
    """Keep a spreadsheet from reading the text as a formula.

    >>> inert("=A1"), inert("-1.5")
    ("'=A1", '-1.5')
    """
    risky = text.startswith(FORMULA_STARTS) and not SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if risky else text


def revived(text: str) -> str:
    """The text that `inert` was given."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def csv_text(table: "pd.DataFrame") -> str:
    """The table as CSV, with its names and its text made inert."""
    safe = table.map(lambda cell: inert(cell) if isinstance(cell, str) else cell)
    return str(safe.rename(columns=inert).to_csv(index=False, lineterminator="\n"))
