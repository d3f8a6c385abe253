"""A sheet of a workbook as a grid of cells."""

import datetime
import io
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from rulesplit.errors import RuleSplitError
from rulesplit.tables.cells import TEXT
from rulesplit.tables.grid import HEAD, Grid, find_header
from rulesplit.tables.schema import as_text
from rulesplit.tables.sizes import require_size

MOST_EMPTY = 50_000  # rows in a sheet


def read_sheet(content: io.BytesIO, expected: Collection[str], chosen: str | None) -> Grid:
    """The chosen sheet, or the one that has the expected columns."""
    merges = b"opendocument" not in content.getvalue()[:200]  # calamine does not read an .ods's
    with CalamineWorkbook.from_filelike(content) as book:
        if chosen is not None and chosen not in book.sheet_names:
            raise RuleSplitError(f"it has no sheet {chosen!r}, only {book.sheet_names}")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=merges)
            for name in (shown if chosen is None else [chosen])
        ]
    sheets = [sheet for sheet in sheets if sheet.height]
    fitting = [
        s for s in sheets if find_header(_texts(s.to_python(nrows=HEAD)), expected)[1]
    ] or sheets
    if len(fitting) > 1:
        names = ", ".join(repr(sheet.name) for sheet in fitting)
        raise RuleSplitError(f"it has the sheets {names}; choose one with --sheet")
    if not fitting:
        return Grid(pd.DataFrame())

    [sheet] = fitting
    require_size(sheet.height - HEAD, sheet.width)
    last = sheet.total_height + 1
    if last > MOST_EMPTY and last - sum(map(any, sheet.iter_rows())) > MOST_EMPTY:
        raise RuleSplitError(f"row {last:,} has a cell far below the table; delete it")
    rows, merged = (
        sheet.to_python(skip_empty_area=False),
        (merges and sheet.merged_cell_ranges) or [],
    )
    for (top, left), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:  # a merged cell stands for each of its rows
            row[left : left + 1] = rows[top][left : left + 1]
    _flatten_header(rows, merged, find_header(_texts(rows[:HEAD]), expected)[0])
    numbers = pd.DataFrame([list(map(_number, row)) for row in rows], dtype=float)
    notes = [f"The sheet {sheet.name!r} was read."] if len(sheets) > 1 else []
    return Grid(pd.DataFrame(_texts(rows), dtype=TEXT), notes, numbers=numbers)


def _flatten_header(rows: list[list[Any]], merged: Any, start: int) -> None:
    """Flatten a multi-row header to its lowest row, prefixing repeated names with the top row."""
    spans = [(top, bottom) for (top, _), (bottom, _) in merged if top <= start <= bottom]
    top, bottom = min(spans, default=(start, start))[0], max([start, *(end for _, end in spans)])
    if top == bottom or bottom >= len(rows):
        return
    lowest, heading = list(rows[bottom]), ""
    for i, (upper, name) in enumerate(zip(rows[top], lowest, strict=True)):
        heading = upper or heading
        rows[bottom][i] = f"{heading} {name}" if name and lowest.count(name) > 1 else name or upper
    rows[top:bottom] = [[""] * len(lowest)] * (bottom - top)


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [list(map(as_text, row)) for row in rows]


def _number(cell: Any) -> float:
    """A number or a duration that the workbook holds as such, and not as text."""
    if isinstance(cell, datetime.timedelta):
        return cell / datetime.timedelta(1)
    return cell if type(cell) in (int, float) else np.nan
