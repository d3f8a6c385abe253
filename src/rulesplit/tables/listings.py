"""A user's images or texts with their labels, from a folder or from a column of a table."""

import os
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from rulesplit.errors import RuleSplitError
from rulesplit.tables.reading import TableFile

SUFFIXES = ".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"
MOST_ITEMS = 200_000
FILE, LABEL = "file", "label"  # the columns that stand for a folder's files and subfolders
_CLUTTER = "thumbs.db", "desktop.ini", "__macosx", "@eadir"


@dataclass(frozen=True)
class Listing:
    """`rows` has `item`, a path or a text; `label`, which may be missing; and any other columns.

    Its index names each item for the user: a file, or the number of a text's row.
    """

    rows: pd.DataFrame
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.rows) > MOST_ITEMS:
            raise RuleSplitError(f"there are over {MOST_ITEMS:,} items, which is the limit")

    @property
    def items(self) -> list[Any]:
        return list(self.rows["item"])


def is_images(path: Path) -> bool:
    """Whether it is an image, or a folder that is no partitioned table."""
    if path.is_dir():
        return not any(next(path.rglob(pattern), None) for pattern in ("*.parquet", "*.pq"))
    return path.suffix.lower() in SUFFIXES


def list_folder(folder: Path, without: Collection[Path] = ()) -> Listing:
    """Every image below `folder`. Its label is the subfolder that it is in, if any."""
    if not folder.exists():
        raise RuleSplitError(f"nothing is at {folder}")
    found, strays, seen = (
        [folder] if folder.is_file() else [],
        list[Path](),
        {path.resolve() for path in without},
    )
    for place, folders, files in os.walk(folder, followlinks=True):
        seen.add(Path(place).resolve())
        folders[:] = [
            name
            for name in sorted(filter(_is_meant, folders))
            if Path(place, name).resolve() not in seen
        ]
        for path in (Path(place, name) for name in sorted(filter(_is_meant, files))):
            (found if path.suffix.lower() in SUFFIXES else strays).append(path)
    if not found:
        raise RuleSplitError(f"{folder} holds no image file ({', '.join(SUFFIXES)})")
    root = folder if folder.is_dir() else folder.parent
    names = [plain_text(path.relative_to(root).as_posix()) for path in found]
    labels = [unicodedata.normalize("NFC", n.split("/")[0]) if "/" in n else None for n in names]
    notes = []
    if strays:
        example = plain_text(strays[0].name)
        notes.append(f"Files that are no images, such as {example}, were skipped: {len(strays):,}.")
    return Listing(pd.DataFrame({"item": found, "label": labels}, names, dtype=object), notes)


def list_column(
    file: TableFile, column: str, images: bool, others: dict[str, tuple[str, str | None]]
) -> Listing:
    """The texts or image files in a column. `others` maps a role to a column's name and kind."""
    cells = file.texts(column)
    table = replace(file, cells=dict(file.cells)).take(dict(others.values()))
    rows = pd.DataFrame(
        {"item": image_paths(cells, file.path) if images else cells}, cells.index, dtype=object
    )
    rows = rows.assign(
        **{"label": None} | {role: table[name] for role, (name, _) in others.items()}
    )
    return Listing(rows.set_axis(cells.to_numpy()) if images else rows, file.notes)


def image_paths(cells: pd.Series, table: Path) -> Sequence[Path]:
    """The files that a column of `table` names, relative to its folder. All must be there."""
    paths = [table.parent / cell.strip().replace("\\", "/") for cell in cells]
    if absent := [i for i, path in enumerate(paths) if not path.is_file()]:
        more = f", and {len(absent) - 1:,} more" if len(absent) > 1 else ""
        raise RuleSplitError(
            f"row {cells.index[absent[0]]} of {table} names a missing file: "
            f"{cells.iloc[absent[0]]!r}{more}"
        )
    return paths


def plain_text(name: str) -> str:
    """Replace the undecodable bytes that a file's name may hold."""
    return name.encode(errors="replace").decode()


def _is_meant(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _CLUTTER
