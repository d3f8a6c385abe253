"""Reading a table as people save it: CSV, TSV, a workbook or Parquet.

Rows are numbered from 1, starting under the header and skipping empty ones.
"""

import csv
import difflib
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from rulesplit.errors import RuleSplitError
from rulesplit.files import revived
from rulesplit.tables.cells import TEXT, decimal_marks, parse_column
from rulesplit.tables.schema import as_text
from rulesplit.tables.sizes import MOST_BYTES, require_size

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # among more, a few accents are often misjudged
SEPARATORS = "\t;|,"
HEAD = 100  # lines in which the header is looked for
BATCH = 200_000  # cells

Row = Sequence[str]


@dataclass
class TableFile:
    """A file's columns, not yet parsed, and notes on whatever was skipped or assumed."""

    path: Path
    cells: dict[str, pd.Series] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    separator: str = ","

    def require(self, names: Iterable[str]) -> None:
        """Refuse a name that no column has, and suggest the nearest."""
        for name in names:
            if name not in self.cells:
                known = {column.casefold(): column for column in self.cells}
                near = difflib.get_close_matches(name.casefold(), known, 1)
                listed = ", ".join(repr(column[:30]) for column in islice(self.cells, 8))
                hint = f"did you mean {known[near[0]]!r}?" if near else f"it begins with {listed}"
                raise RuleSplitError(f"{self.path} has no column {name!r}; {hint}")

    def take(
        self,
        kinds: Mapping[str, str | None],
        decimal: str | None = None,
        date_order: str | None = None,
    ) -> pd.DataFrame:
        """Parse these columns, each as its kind or as what it seems to be, and let the rest go."""
        self.require(kinds)
        marks = {decimal} if decimal else decimal_marks(self.cells.values(), self.separator)
        columns, index = {}, next(iter(self.cells.values())).index
        for name, kind in kinds.items():
            cells = self.cells.pop(name)
            columns[name] = parse_column(cells, kind, marks, bool(decimal), date_order)
            if kind == "label" and cells.dtype == TEXT:
                for mark in sorted(set(cells[columns[name].isna()].str.strip()) - {""}):
                    self.notes.append(f"In {name}, {mark!r} was read as a missing label.")
        self.cells.clear()
        pa.default_memory_pool().release_unused()
        return pd.DataFrame(columns, index, copy=False)


def tidy(name: str) -> str:
    """A column's name without stray spaces, and with one way to write each accent."""
    return unicodedata.normalize("NFC", " ".join(revived(name.replace("\ufeff", "")).split()))


def open_table(
    path: Path,
    expected: Collection[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
) -> TableFile:
    """Read the file. Column names that are `expected` help to find its header."""
    if not path.is_file():
        beside = [p.name for p in path.parent.glob("*") if p.is_file()]
        near = difflib.get_close_matches(path.name, beside, 1)
        hint = f"; did you mean {path.with_name(near[0])}?" if near else ""
        raise RuleSplitError(f"there is no file {path}{hint}")
    if path.stat().st_size > MOST_BYTES:
        raise RuleSplitError(f"{path} is larger than {MOST_BYTES / 1e9:g} GB, which is the limit")
    table = TableFile(path)
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            _read_parquet(table)
        elif path.suffix.lower() in WORKBOOKS:
            _collect(table, _sheet(table, expected, sheet), expected)
        else:
            _read_text(table, expected, encoding)
    except (CalamineError, pa.ArrowException, csv.Error) as error:
        raise RuleSplitError(f"{path} is damaged or of another format: {error}") from None
    except (UnicodeError, LookupError) as error:
        raise RuleSplitError(f"{path}: {error}; give its --encoding") from None
    if not any(map(len, table.cells.values())):
        raise RuleSplitError(f"{path} is empty: it has no rows under a header")
    return table


def _read_parquet(table: TableFile) -> None:
    with pq.ParquetFile(table.path) as file:
        require_size(file.metadata.num_rows, len(file.schema_arrow))
        names, content = _names(file.schema_arrow.names), file.read()
    for name, column in zip(names, content.columns, strict=True):
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        cells = column.to_pandas(date_as_object=False)
        if cells.dtype.kind not in "biufmM":
            cells = cells.astype(object).map(as_text, na_action="ignore").astype(TEXT).fillna("")
        table.cells[name] = cells.set_axis(pd.RangeIndex(1, len(cells) + 1)).rename(name)


def _sheet(table: TableFile, expected: Collection[str], chosen: str | None) -> Iterator[Row]:
    with CalamineWorkbook.from_path(table.path) as book:
        if chosen is not None and chosen not in book.sheet_names:
            raise RuleSplitError(f"{table.path} has no sheet {chosen!r}, only {book.sheet_names}")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        merges = table.path.suffix.lower() != ".ods"  # calamine does not read that format's
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=merges)
            for name in (shown if chosen is None else [chosen])
        ]
    sheets = [sheet for sheet in sheets if sheet.height]
    heads = [[list(map(as_text, row)) for row in s.to_python(nrows=HEAD)] for s in sheets]
    fitting = [s for s, head in zip(sheets, heads, strict=True) if _header(head, expected)[1]]
    if len(fitting or sheets) > 1:
        names = ", ".join(repr(sheet.name) for sheet in fitting or sheets)
        raise RuleSplitError(f"{table.path} has the sheets {names}; choose one with --sheet")
    for sheet in fitting or sheets:
        if len(sheets) > 1:
            table.notes.append(f"The sheet {sheet.name!r} was read.")
        require_size(sheet.height - HEAD, sheet.width)
        rows = sheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in (merges and sheet.merged_cell_ranges) or []:
            for row in rows[top + 1 : bottom + 1]:  # a merged cell stands for each of its rows
                row[left : left + 1] = rows[top][left : left + 1]
        yield from (list(map(as_text, row)) for row in rows)


def _read_text(table: TableFile, expected: Collection[str], encoding: str | None) -> None:
    if encoding is None:
        match = charset_normalizer.from_path(table.path, cp_isolation=ENCODINGS, threshold=1).best()
        if match is None:
            raise UnicodeError("it is not text in UTF-8, UTF-16 or Windows-1252")
        encoding = match.encoding
        del match  # which holds the whole file twice
        if encoding == "cp1252":
            table.notes.append("The text was read as Windows-1252; --encoding chooses another.")
    with table.path.open(encoding=encoding, newline="") as file:
        lines = [file.readline().removeprefix("\ufeff"), *islice(file, HEAD)]
        if any("\0" in line for line in lines):
            raise UnicodeError("it does not look like text")

        def fit(separator: str) -> tuple[float, ...]:
            head = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
            start, named = _header(head, expected)
            widths = [len(row) for row in head[start:] if row] or [0]
            wide, regular = widths[0] > 1, widths.count(widths[0]) / len(widths)
            return named and wide, named, wide, regular, widths[0]

        table.separator = max(SEPARATORS, key=fit)
        # Counting lines is far quicker than parsing them, so a long file is refused first.
        require_size(sum(not line.isspace() for line in file), int(fit(table.separator)[-1]))
        file.seek(0)
        text = chain([file.readline().removeprefix("\ufeff")], file)
        reader = csv.reader(text, delimiter=table.separator, skipinitialspace=True)
        _collect(table, _closed(reader, table.separator), expected)


def _closed(rows: Iterable[Row], separator: str) -> Iterator[Row]:
    """Refuse a quote that was never closed, which would swallow the rows after it."""
    for number, row in enumerate(rows, 1):
        if "\n" in "".join(row):
            for lines in (cell.splitlines()[1:] for cell in row):
                if any(line.count(separator) >= max(len(row) - 1, 2) for line in lines):
                    raise csv.Error(f"a quote is not closed near line {number}")
        yield row


def _header(head: Sequence[Row], expected: Collection[str]) -> tuple[int, bool]:
    """The place of the header, and whether it has an expected name. Titles are narrower."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    usual = Counter(filter(None, reversed(filled))).most_common(1) or [(0, 0)]
    wide = [i for i, count in enumerate(filled) if count > usual[0][0] / 2]
    named = [i for i in wide if any(tidy(cell) in expected for cell in head[i])]
    return (named or wide or [0])[0], bool(named)


def _names(header: Row) -> list[str]:
    names = [tidy(name) or f"Unnamed: {i}" for i, name in enumerate(header)]
    require_size(0, len(names))
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise RuleSplitError(f"two columns are named {twice[0]!r}")
    return names


def _collect(table: TableFile, rows: Iterator[Row], expected: Collection[str]) -> None:
    """Gather the rows under the header into columns of text."""
    head = list(islice(rows, HEAD))
    if not any(head):
        return
    start, _ = _header(head, expected)
    header, width = head[start], len(head[start])
    names = _names(header)
    odd = Counter({"Lines above the header, skipped": sum(any(row) for row in head[:start])})
    batches, batch, count = [], [], 0
    for row in chain(head[start + 1 :], rows):
        if not any(map(str.strip, row)):
            odd["Empty rows, skipped"] += 1
        elif row == header:
            odd["Repeats of the header, skipped"] += 1
        elif any(map(str.strip, row[width:])):
            raise RuleSplitError(
                f"row {count + 1} of {table.path} has {len(row)} cells, but the header has {width}"
            )
        else:
            if len(row) < width and any(header[len(row) :]):
                odd["Rows shorter than the header, filled with missing values"] += 1
            batch += [*row[:width], *[""] * (width - len(row))]
            count += 1
        if len(batch) >= BATCH:
            batches.append(_by_column(batch, width))
            batch = []
    require_size(count, width)
    batches.append(_by_column(batch, width))

    table.notes += [f"{what}: {number:,}." for what, number in odd.items() if number]
    for name, given, parts in zip(names, header, zip(*batches, strict=True), strict=True):
        cells = pd.Series(pa.chunked_array(parts), pd.RangeIndex(1, count + 1), TEXT, name)
        if given.strip() or (cells.str.strip() != "").any():
            table.cells[name] = cells


def _by_column(cells: list[str], width: int) -> list[pa.Array]:
    return [pa.array(cells[i::width], pa.large_string()) for i in range(width)]
