"""A folder of images as a table, with a column of files and a column of their classes."""

import os
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

import pandas as pd

from rulesplit.errors import RuleSplitError
from rulesplit.tables.reading import Hints, TableFile

# Pillow knows these, but only by their headers or by starting an outside program.
UNREAD_FORMATS = "EPS", "WMF", "MPEG", "BUFR", "GRIB", "HDF5", "IPTC"
SPLIT = re.compile(
    r"(?i)(.*[\W_])?(train(ing)?|val(id(ation)?)?|dev|eval|test(ing)?)([\W_]?(set|data))?"
)
MOST_ITEMS = 200_000
FILE, LABEL = "file", "label"  # the columns that stand for a folder's files and subfolders
_CLUTTER = "thumbs.db", "desktop.ini", "__macosx", "@eadir"


@cache
def image_formats() -> dict[str, str]:
    """Each suffix of an image file that Pillow can open, with its format."""
    from PIL import Image  # which tables do without

    known = Image.registered_extensions().items()
    return {s: name for s, name in known if name in Image.OPEN and name not in UNREAD_FORMATS}


def is_images(path: Path) -> bool:
    """Whether it is an image, or a folder that is no partitioned table."""
    if path.is_dir():
        return not any(next(path.rglob(pattern), None) for pattern in ("*.parquet", "*.pq"))
    return path.suffix.lower() not in (".csv", "") and path.suffix.lower() in image_formats()


def open_folder(
    folder: Path, column: str = FILE, target: str = LABEL, without: Collection[Path] = ()
) -> TableFile:
    """Every image below `folder`, in rows that are named for the files.

    An image's label is its subfolder, below any train, val and test.
    """
    if not folder.exists():
        raise RuleSplitError(f"nothing is at {folder}")
    files, seen = [folder] if folder.is_file() else [], {path.resolve() for path in without}
    for place, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(place).resolve())
        meant = sorted(filter(_is_meant, folders))
        folders[:] = [name for name in meant if Path(place, name).resolve() not in seen]
        files += [Path(place, name) for name in sorted(filter(_is_meant, names))]
    root = folder if folder.is_dir() else folder.parent
    names = [plain_text(path.relative_to(root).as_posix()) for path in files]
    images = [path.suffix.lower() in image_formats() for path in files]
    if not any(images):
        raise RuleSplitError(f"{folder} holds no image file that Pillow can open")
    if sum(images) > MOST_ITEMS:
        raise RuleSplitError(f"there are over {MOST_ITEMS:,} images, which is the limit")
    paths = pd.Series(files, names, object, column)
    labels = pd.Series(_classes(names, images), names, object, target)
    notes = lost_classes(labels, labels[images])
    if strays := [path for path, image in zip(files, images, strict=True) if not image]:
        example = plain_text(strays[0].name)
        notes.append(f"Files that are no images, such as {example}, were skipped: {len(strays):,}.")
    cells = {column: paths[images], target: labels[images].astype("category")}
    return TableFile(folder, Hints(missing=()), cells, notes=notes)


def lost_classes(before: pd.Series, after: pd.Series) -> list[str]:
    """A note for each of the labels `before` that is not among those `after`."""
    lost = sorted(set(before.dropna()) - set(after.dropna()))
    return [
        f"“{label}” is left out, as none of its files can be read as an image." for label in lost
    ]


def _classes(names: list[str], images: list[bool]) -> list[str | None]:
    """The first folder in each path, after those that only wrap the set or split it."""
    paths = [unicodedata.normalize("NFC", name).split("/")[:-1] for name in names]
    while True:
        own = [path for path, image in zip(paths, images, strict=True) if image and path]
        tops, deep = {path[0] for path in own}, {path[0] for path in own if path[1:]}
        splits = set(filter(SPLIT.fullmatch, tops))
        # One folder called train may be a class of vehicles.
        if not ((splits & deep and splits - {min(splits)}) or (deep and len(tops) == 1)):
            return [path[0] if path else None for path in paths]
        paths = [path[1:] for path in paths]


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
