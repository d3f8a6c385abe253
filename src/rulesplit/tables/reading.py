"""Reading a table as people save it: delimited text, a workbook or Parquet.

Rows are numbered from 1, starting under the header and skipping empty ones.
"""

import difflib
import io
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from rulesplit.errors import RuleSplitError
from rulesplit.files import revived
from rulesplit.tables.cells import GLANCE, TEXT, CellReader, Field
from rulesplit.tables.fields import Schema
from rulesplit.tables.grid import Grid, column_names, find_table
from rulesplit.tables.schema import as_text
from rulesplit.tables.sizes import require_bytes, require_size
from rulesplit.tables.sources import ZIP, read_bytes
from rulesplit.tables.spelling import spelled_like
from rulesplit.tables.text import read_text
from rulesplit.tables.workbooks import read_sheet

WORKBOOKS, PARQUET = (".xlsx", ".xlsm", ".xls", ".ods"), (".parquet", ".pq")
# What pandas, Arrow, Dask and R call an index or row names that had no name.
INDEX = re.compile(
    r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__|row\.?names|\.\.\.1"
)


@dataclass(frozen=True)
class Hints:
    """What a user may say about a file. Whatever is None is taken from the file itself."""

    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    sheet: str | None = None
    header: bool = True
    decimal: str | None = None
    dates: str | None = None
    missing: Collection[str] | None = None
    as_written: bool = False


@dataclass
class TableFile:
    """A file's columns, not yet parsed, and notes on whatever was skipped or assumed.

    Attributes:
        index: the columns that are an index or row names.
        separator: that of delimited text, or None if each column has a type.
    """

    path: Path
    hints: Hints
    cells: dict[str, pd.Series] = field(default_factory=dict)
    index: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    separator: str | None = None

    def resolve(self, name: str) -> str:
        """The column that this name means, or an error that suggests the nearest."""
        alike = spelled_like(name, self.cells)
        if len(alike) > 1:
            raise RuleSplitError(f"{name!r} could be the column {alike[0]!r} or {alike[1]!r}")
        if not alike:
            near = difflib.get_close_matches(name, self.cells, 1)
            listed = ", ".join(repr(column[:30]) for column in islice(self.cells, 8))
            hint = f"did you mean {near[0]!r}?" if near else f"it begins with {listed}"
            if len(self.cells) == 1:
                hint += "; if it has several, give --separator"
            raise RuleSplitError(f"{self.path} has no column {name!r}; {hint}")
        if alike != [name]:
            self.notes.append(f"The column {alike[0]!r} was taken for {name!r}.")
        return alike[0]

    def texts(self, name: str) -> pd.Series:
        """A column as it was written. No word in it stands for a missing cell."""
        cells = self.cells[self.resolve(name)]
        return cells.astype(object).map(lambda cell: revived(as_text(cell)), "ignore").fillna("")

    def learn(self, kinds: Mapping[str, str | None]) -> tuple[Schema, pd.DataFrame]:
        """Describe and read these columns, each as its kind or as it seems. Let the rest go."""
        reader, fields, columns = self._reader(), list[Field](), {}
        for name, cells in self._take(list(kinds)):
            learned, columns[name] = reader.learn(cells, kinds[name])
            fields.append(learned)
        return Schema(tuple(fields)), pd.DataFrame(columns, copy=False)

    def read(self, schema: Schema, more: Collection[str] = ()) -> pd.DataFrame:
        """Read the columns of a schema as it says, and `more` as they seem. Let the rest go."""
        reader, index = self._reader(), next(iter(self.cells.values())).index
        known = {str(each.name): each for each in schema.fields}  # an array's names are ints
        columns = {}
        for name, cells in self._take(list(dict.fromkeys([*known, *more]))):
            if name in known:
                columns[known[name].name] = reader.read(known[name], cells)
            else:
                columns[name] = reader.learn(cells)[1]
        return pd.DataFrame(columns, index, copy=False)

    def _reader(self) -> CellReader:
        hints, glances = self.hints, [cells.iloc[:GLANCE] for cells in self.cells.values()]
        given = hints.decimal, hints.dates, hints.missing, hints.as_written
        return CellReader(*given, self.separator, glances, self.path.parent, self.notes)

    def _take(self, names: list[str]) -> Iterator[tuple[str, pd.Series]]:
        """Hand over these columns one by one, so that a large file is not in memory twice."""
        sources = list(map(self.resolve, names))
        if len(set(sources)) < len(sources):
            raise RuleSplitError(f"{self.path} has one column for two that differ only in spelling")
        for name, source in zip(names, sources, strict=True):
            yield name, self.cells.pop(source).rename(name)
        self.cells.clear()
        pa.default_memory_pool().release_unused()


def open_table(path: Path, expected: Collection[str] = (), hints: Hints | None = None) -> TableFile:
    """Read a file, a folder of Parquet files, or - for standard input.

    Column names that are `expected` help to find the header.
    """
    table = TableFile(path, hints := hints or Hints())
    content = io.BytesIO(b"" if path.is_dir() else read_bytes(path))
    start, suffix = content.getvalue()[:4], path.suffix.lower()
    try:
        if path.is_dir() or suffix in PARQUET or start == b"PAR1":
            _read_parquet(table, content)
        elif suffix in WORKBOOKS or start in (ZIP, b"\xd0\xcf\x11\xe0"):
            _read_grid(table, read_sheet(content, expected, hints.sheet), expected)
        else:
            grid = read_text(content, expected, hints.encoding, hints.separator, hints.quote)
            _read_grid(table, grid, expected)
    except (CalamineError, pa.ArrowException) as error:
        raise RuleSplitError(f"{path} is damaged or of another format: {error}") from None
    except (UnicodeError, LookupError) as error:
        raise RuleSplitError(f"{path}: {error}; give its --encoding") from None
    except RuleSplitError as error:
        raise RuleSplitError(f"{path}: {error}") from None
    if not any(map(len, table.cells.values())):
        raise RuleSplitError(f"{path} is empty: it has no rows under a header")
    table.index = [name for name in table.cells if name in table.index or INDEX.fullmatch(name)]
    return table


def _read_grid(table: TableFile, grid: Grid, expected: Collection[str]) -> None:
    if grid.cells.empty:
        return
    names, rows = find_table(grid, expected, table.hints.header)
    table.notes, table.separator = grid.notes, grid.separator
    index = pd.RangeIndex(1, len(rows) + 1)
    unbroken = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    columns, grid.cells = dict(grid.cells.items()), pd.DataFrame()
    for i, name in names.items():
        cells = columns.pop(i).iloc[slice(rows[0], rows[-1] + 1) if unbroken else rows]
        cells = cells.fillna("")
        if grid.numbers is not None and (numbers := grid.numbers[i].iloc[rows]).notna().any():
            cells = numbers.astype(object).where(numbers.notna(), cells)
        table.cells[name] = cells.set_axis(index).rename(name)


def _read_parquet(table: TableFile, content: io.BytesIO) -> None:
    from pyarrow import dataset  # which only Parquet needs

    form = dataset.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"})
    if table.path.is_dir():
        source = dataset.dataset(table.path, format=form, partitioning="hive")
        parts = [part.metadata for part in source.get_fragments()]
        schema = source.schema
    else:
        source = form.make_fragment(pa.py_buffer(content.getvalue()))
        parts, schema = [source.metadata], source.physical_schema
    require_size(sum(part.num_rows for part in parts), len(schema))
    require_bytes(
        sum(part.row_group(i).total_byte_size for part in parts for i in range(part.num_row_groups))
    )

    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    table.index = [name for name in stored if isinstance(name, str)]
    for name, column in zip(column_names(schema.names), source.to_table().columns, strict=True):
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.float64())
        cells = column.to_pandas(date_as_object=False)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.map(as_text, na_action="ignore").astype("category")
        elif cells.dtype.kind not in "biufmM":
            cells = cells.astype(object).map(as_text, na_action="ignore").astype(TEXT).fillna("")
        table.cells[name] = cells.set_axis(pd.RangeIndex(1, len(cells) + 1)).rename(name)
