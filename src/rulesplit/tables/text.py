"""Delimited text as a grid of cells. DuckDB finds the dialect and parses it."""

import io
from collections.abc import Collection
from tempfile import TemporaryFile
from typing import IO, Any

import charset_normalizer
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulesplit.errors import RuleSplitError
from rulesplit.tables.cells import TEXT
from rulesplit.tables.grid import HEAD, SEPARATORS, Grid, naming_line
from rulesplit.tables.sizes import MOST_COLUMNS, require_size

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits is taken
QUOTES = {"double": '"', "single": "'", "none": ""}
SPARE = 4  # columns past those that were seen, so that a long row is ours to name
END = "\x02"  # a last line of our own. DuckDB drops in silence what follows an unclosed quote
# No line is a header or a comment, no cell has a type, and a row may have 5 MB.
PLAIN = "header=false, skip=0, comment='', all_varchar=true, max_line_size=5000000"
OFFLINE: Any = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# Text comes as pandas holds it, so none is copied, and DuckDB spills nothing to disk.
LEAN = {
    "threads": 1,
    "arrow_large_buffer_size": True,
    "temp_directory": "",
}

Database = duckdb.DuckDBPyConnection


def read_text(
    content: io.BytesIO,
    expected: Collection[str],
    encoding: str | None,
    separator: str | None,
    quote: str | None,
) -> Grid:
    """Parse delimited text. RFC 4180 quoting is preferred, unless the user says otherwise."""
    notes = []
    if not encoding and (encoding := _encoding(content.getvalue())) == "cp1252":
        notes.append("The text was read as Windows-1252; --encoding chooses another.")
    # These files have no name, so nothing is left of them however the program ends.
    with (
        TemporaryFile() as copy,
        TemporaryFile() as sample,
        duckdb.connect(config=OFFLINE | LEAN) as database,
    ):
        lines, head = _write_plainly(io.TextIOWrapper(content, encoding), copy)
        if not "".join(head).strip():
            return Grid(pd.DataFrame())
        sniffed, *quoting, width = _sniff(database, head, expected, sample)
        separator = separator or sniffed
        width = min(max(width, *(line.count(separator) + 1 for line in head[:HEAD])), MOST_COLUMNS)
        dialects = [('"', '"'), tuple(quoting), ("", "")]
        if quoting[0] == "'":
            dialects.insert(0, tuple(quoting))
        dialects = [(QUOTES[quote],) * 2] if quote else list(dict.fromkeys(dialects))
        cells, used = _parse(database, copy, separator, dialects, width + SPARE)

    if unclosed := not used and not quote:
        notes.append("Some quotes are not closed, so all quotes were read as ordinary characters.")
    inside = _count(cells, "\n") if lines > len(cells) else 0
    if inside:
        notes.append(
            f"Line breaks inside quoted cells: {inside:,}. "
            "If stray quotes have joined rows, give --quote none."
        )
    columns = {i: pd.Series(column, dtype=TEXT) for i, column in enumerate(cells.columns)}
    empty = lines - len(cells) - inside
    return Grid(pd.DataFrame(columns, copy=False), notes, separator, empty, unclosed)


def _encoding(content: bytes) -> str:
    content = content[: 1 << 20] if content.isascii() else content  # the rest would add nothing
    fits = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=np.inf)
    if not fits:
        raise UnicodeError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return min((name for fit in fits for name in fit.could_be_from_charset), key=ENCODINGS.index)


def _address(file: IO[bytes]) -> str:
    """A path by which DuckDB can open a temporary file from its start."""
    file.seek(0)
    return file.name if isinstance(file.name, str) else f"/dev/fd/{file.fileno()}"


def _write_plainly(text: io.TextIOWrapper, copy: IO[bytes]) -> tuple[int, list[str]]:
    """Copy it as UTF-8 with one kind of line end. Return the count of lines, and the first ones."""
    lines, rows, head = 0, 0, list[str]()
    with text:
        while block := text.read(1 << 22) + text.readline():
            block = (block if head else block.removeprefix("\ufeff")).removesuffix("\n") + "\n"
            if "\0" in block:
                raise UnicodeError("it does not look like text")
            head = head or io.StringIO(block).readlines()[: 20 * HEAD]
            lines += (count := block.count("\n"))
            rows += 0 if '"' in block or "\n\n" in block else count  # where a line is surely a row
            require_size(rows - HEAD, 0)
            copy.write(block.encode())
        copy.write(END.encode())
    return lines, head


def _sniff(
    database: Database, head: list[str], expected: Collection[str], file: IO[bytes]
) -> list[Any]:
    """The separator, the quote, its escape and the number of columns."""
    start = naming_line(head, expected)  # titles above it would mislead the sniffer
    file.write("".join(head[start:]).encode())
    wanted = "Delimiter, Quote, Escape, len(Columns)"
    query = f"select {wanted} from sniff_csv(?, {PLAIN}, ignore_errors=true)"
    try:
        [found] = database.execute(query, [_address(file)]).fetchall()
    except duckdb.Error:
        found = (",", '"', '"', 1)
    separator, *rest = ("" if each == "(empty)" else each for each in found)
    if start is not None and separator not in head[start]:
        separator = max("\x1f" + SEPARATORS, key=head[start].count)  # the first, for one column
    return [separator, *rest]


def _parse(
    database: Database,
    file: IO[bytes],
    separator: str,
    dialects: list[tuple[str, ...]],
    width: int,
    lean: bool = True,
) -> tuple[pa.Table, str]:
    """The cells under the first quote and escape that fit the whole file, and that quote."""
    columns, causes = dict.fromkeys(map(str, range(width)), "VARCHAR"), []
    query = (
        f"from read_csv(getvariable('path'), {PLAIN}, auto_detect=false, columns={columns}, "
        "delim=getvariable('separator'), quote=getvariable('quote'), "
        "escape=getvariable('escape'), nullstr=chr(1), "
        "null_padding=true, parallel=false, buffer_size=10000000)"
    )
    database.execute(f"set memory_limit = '{'80MB' if lean else '8GB'}'")  # or it keeps the file
    for quote, escape in dialects:
        # A query with parameters would be held whole in memory, and not streamed.
        values = {"path": _address(file), "separator": separator, "quote": quote, "escape": escape}
        for name, value in values.items():
            database.execute(f'set variable "{name}" = ?', [value])
        try:
            cells = _rows(database.sql(query))
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            line, text = str(error).splitlines()[0].rpartition(" ")[2], str(error)
            if "Out of Memory" in text and lean:  # a few rows are very wide
                return _parse(database, file, separator, dialects, width, lean=False)
            if width > MOST_COLUMNS and "Expected Number" in text:
                require_size(0, width)
            fault = (
                "a quote is not closed"
                if "quote" in text.split("Possible")[0]
                else "a row is too long"
            )
            causes.append(f"{fault} near line {line}" if line.isdecimal() else fault)
            continue
        if cells[0][-1].as_py() != END:
            causes.append(f"a quote is not closed near line {len(cells)}")
        elif len(dialects) == 1 or not _count(cells, {"'": "\n", "": '^".*"$'}.get(quote)):
            # Apostrophes that join lines paired up by chance. Quotes that close were meant as such.
            return cells[:-1], quote
    hint = "; correct it, or give --quote none" if "quote" in causes[0] else ""
    raise RuleSplitError(causes[0] + hint)


def _rows(query: duckdb.DuckDBPyRelation) -> pa.Table:
    """All rows, without the spare columns. A table past the limits is refused on the way."""
    reader, batches, rows = query.to_arrow_reader(20_000), [], 0
    for batch in reader:
        # DuckDB frees a batch only as a whole. Copies can go one by one, as columns are parsed.
        batches.append(pa.record_batch([pa.concat_arrays([c]) for c in batch], schema=batch.schema))
        width = sum(column.null_count < len(column) / 2 for column in batch.columns)
        require_size((rows := rows + len(batch)) - HEAD, width)
    table = pa.Table.from_batches(batches, reader.schema)
    return table.select(
        [i for i, column in enumerate(table.columns) if column.null_count < len(column)]
    )


def _count(cells: pa.Table, pattern: str | None) -> int:
    """How often a pattern occurs in the cells."""
    counts = (pc.count_substring_regex(column, pattern) for column in cells.columns if pattern)
    return sum(pc.sum(each).as_py() or 0 for each in counts)
