"""Writing files so that a reader never sees half of one, and a spreadsheet runs nothing in them."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from rulesplit.errors import RuleSplitError

if TYPE_CHECKING:
    import pandas as pd

PARTIAL = ".*.partial"  # matches what a kill in the middle of a write leaves behind
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# What a terminal would obey, or could not print: control codes, and marks that reorder a line.
CONTROL = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
INCOMING, REMOVED = ".incoming", ".removed"  # see `write_folder`

Content = str | bytes | memoryview


def write_atomically(path: Path, content: Content) -> None:
    """Replace `path` with `content` (text as UTF-8) in one step, or leave it as it was."""
    write_together({path: content})


def write_together(files: Mapping[Path, Content]) -> None:
    """Replace the files in turn, but only once all of them are whole on the disk."""
    staged = {path: path.with_name(f".{path.name}.{os.getpid()}.partial") for path in files}
    try:
        for path, content in files.items():
            _write(staged[path], content)
        for path in files:
            staged[path].replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        for leftover in staged.values():
            with suppress(OSError):
                leftover.unlink()


def refuse_existing(paths: list[Path], overwrite: bool, inputs: Iterable[Path | None] = ()) -> None:
    """Check, before the work, that these files may be written, and that none is an input."""
    given = [path for path in inputs if path and path.exists()]
    for path in paths:
        if path.exists() and any(map(path.samefile, given)):
            raise RuleSplitError(f"{path} is an input of this command, and would be lost")
        if path.is_dir():
            raise RuleSplitError(f"{path} is a folder")
        if path.exists() and not overwrite:
            raise RuleSplitError(
                f"{path} exists; choose another place, or add --overwrite (overwrite=True)"
            )
    nearest = next(folder for folder in paths[0].absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise RuleSplitError(f"{nearest} is not a folder that can be written to")


def write_folder(
    folder: Path, files: Mapping[str, Content], overwrite: bool, stale: Collection[str] = ()
) -> None:
    """Write all of these files and remove the `stale` ones, or do nothing. Others are untouched.

    The files are staged in a hidden folder, whose renaming commits the change. After a kill from
    then on, the next reader or writer completes it with `finish_writing`.
    """
    finish_writing(folder)
    stale = [name for name in stale if name not in files]
    refuse_existing([folder / name for name in (*files, *stale)], overwrite)
    existed, staged = folder.exists(), folder / f"{INCOMING}.{os.getpid()}.partial"
    for name in (INCOMING, *(f".{name}" for name in (*files, *stale))):
        for leftover in folder.glob(f"{name}.*.partial"):
            (shutil.rmtree if leftover.is_dir() else os.unlink)(leftover)
    try:
        staged.mkdir(parents=True)
        for name, content in {**{name + REMOVED: "" for name in stale}, **files}.items():
            _write(staged / name, content)
        staged.replace(folder / INCOMING)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(folder)) from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)
        if not existed:
            with suppress(OSError):
                folder.rmdir()  # it is empty if the write failed
    finish_writing(folder)


def finish_writing(folder: Path) -> None:
    """Move into place whatever `write_folder` has committed. Another process may be doing so."""
    if not (incoming := folder / INCOMING).is_dir() or incoming.is_symlink():
        return
    for path in sorted(incoming.glob("*")):
        with suppress(FileNotFoundError):
            if path.suffix == REMOVED:
                (folder / path.stem).unlink(missing_ok=True)
                path.unlink()
            else:
                path.replace(folder / path.name)
    with suppress(FileNotFoundError):
        incoming.rmdir()


def _write(path: Path, content: Content) -> None:
    with path.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


def printable(text: str) -> str:
    r"""Make text safe for a terminal, by spelling out control codes. Lines and tabs stay.

    >>> print(printable("\x1b[2Jcafé"))
    \x1b[2Jcafé
    """
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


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
