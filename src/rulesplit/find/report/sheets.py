"""The sheet of rows to label, and replacing results without losing labels typed into it."""

import csv
import io
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path

import pandas as pd

from rulesplit.files import csv_text, finish_writing, inert, write_folder

SHEET = "label_next"  # the .csv of rows to label, and the .html that shows its images or texts
MODEL_FILES = "model.json", "model.npz", "report.html"
DUPLICATES, SHARED_ROWS = "duplicates.csv", "shared_rows.csv"
# These describe one model, and go when it is replaced.
DERIVED_FILES = "audit.html", "monitor.html", DUPLICATES, SHARED_ROWS


def sheet_file(sheet: pd.DataFrame) -> dict[str, bytes]:
    """The rows to label as a file that a spreadsheet opens, or nothing if there are none."""
    return {f"{SHEET}.csv": csv_text(sheet).encode("utf-8-sig")} if len(sheet) else {}


def write_results(
    folder: Path,
    files: Mapping[str, bytes],
    overwrite: bool,
    target: str,
    stale: Collection[str] = DERIVED_FILES,
) -> str:
    """Replace the earlier results, except a sheet with typed labels. Return the new sheet's name.

    Beside such a sheet, the new one is label_next_2.csv, and so on.
    """
    finish_writing(folder)
    stems = (SHEET if number == 1 else f"{SHEET}_{number}" for number in count(1))
    stem = next(each for each in stems if not holds_labels(folder / f"{each}.csv", target))
    renamed = {name.replace(SHEET, stem): content for name, content in files.items()}
    write_folder(folder, renamed, overwrite, [*stale, f"{stem}.csv", f"{stem}.html"])
    return f"{stem}.csv"


def holds_labels(path: Path, target: str) -> bool:
    """Whether this is a sheet of rows to label that someone may have typed into."""
    if not (path.name.startswith(SHEET) and path.is_file()):
        return False
    try:
        header, *rows = csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline=""))
    except (ValueError, csv.Error):  # it is not as we wrote it
        return True
    places = [-1, *(i for i, name in enumerate(header) if name == inert(target))]
    return any(len(row) != len(header) or any(row[i] for i in places) for row in rows if row)
