"""Finding the table in a grid of cells: its header, and the lines that are no rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rulesplit.arrays import Ints
from rulesplit.errors import RuleSplitError
from rulesplit.tables.cells import NO_VALUE
from rulesplit.tables.sizes import require_size
from rulesplit.tables.spelling import name_key, tidy

HEAD = 100  # lines in which the header is looked for
SEPARATORS = ",;\t|"
NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,eE+-]*")
TOTAL = r"((grand|sub) ?)?(totals?|sum|summe|gesamt|totaal|totale):?"
SUMMARY = re.compile(rf"(?i){TOTAL}|(average|mean):?")
NOTE = re.compile(rf"(?i){TOTAL}$|(notes?|sources?): ")
UNIT = re.compile(r"[(\[]\D.*[)\]]|[-–$€£¥%]")
MEASURE = re.compile(r"[\W\d]*\d[\W\deETZ]*")  # a number or a date, however it is spelled

Row = Sequence[str]


@dataclass
class Grid:
    """Text, with missing values past the end of a short line.

    Attributes:
        empty: the number of empty lines that are not in `cells`.
        unclosed: whether a quote was left open, so that none was taken for one.
        numbers: the value of each cell that a workbook holds as a number, and NaN elsewhere.
    """

    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    separator: str = ","
    empty: int = 0
    unclosed: bool = False
    numbers: pd.DataFrame | None = None


def naming_line(lines: Sequence[str], expected: Collection[str]) -> int | None:
    """The first line with an expected name among its cells, in any dialect; or alone on it."""
    rows = [
        [cell.strip("\"' \n") for cell in re.split(f"[{SEPARATORS}]", line)]
        for line in lines[:HEAD]
    ]
    named = [i for i, row in enumerate(rows) if _named(row, expected)]
    return next((i for i in named if sum(map(bool, rows[i])) > 1), named[0] if named else None)


def find_header(head: Sequence[Row], expected: Collection[str]) -> tuple[int, bool]:
    """The place of the header, and whether it has an expected name. Titles are narrower."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    usual = Counter(filter(None, reversed(filled))).most_common(1) or [(0, 0)]
    wide = [i for i, count in enumerate(filled) if count > usual[0][0] / 2]
    for i in wide:
        names = _named(head[i], expected)
        # In a file with no header, a cell may equal the wanted name by chance.
        first_word = i == wide[0] and not any(map(NUMBER.fullmatch, names))
        if names and (first_word or not _like_data(head[i], head[i + 1 :])):
            return i, True
    return (wide or [0])[0], False


def find_table(grid: Grid, expected: Collection[str], header: bool) -> tuple[dict[int, str], Ints]:
    """The table's columns, by their places in the grid, and the places of its rows."""
    cells, head = grid.cells, grid.cells[:HEAD].fillna("").to_numpy().tolist()
    start, named = find_header(head, expected if header else ())
    if header and not named and _like_data(head[start], head[start + 1 :]):
        raise RuleSplitError(
            "it seems to have no header; give --no-header, and call them column1, column2, ..."
        )
    given = cells.iloc[start].dropna().tolist()
    rows = np.arange(start + 1 if header else start, len(cells))
    counts = {"Lines above the header, skipped": sum(any(row) for row in head[:start])}

    def drop(what: str, among: Ints) -> None:
        nonlocal rows
        counts[what], rows = len(among), np.setdiff1d(rows, among, assume_unique=True)

    def where_all(columns: Sequence[int], test: Callable[[pd.Series, int], pd.Series]) -> Ints:
        found = rows
        for i in columns:  # few rows are left after the first
            found = found[test(cells[i].take(found).fillna("").str.strip(), i).to_numpy(bool)]
        return found

    every = range(cells.shape[1])
    # Among several columns an empty row is padding. Alone, "" is how a missing cell is written.
    alone = len(every) == 1
    blank = where_all(every, lambda text, i: text == "")
    drop(
        "Empty rows, skipped",
        blank[(cells[0].take(blank) != "").to_numpy(bool)] if alone else blank,
    )
    counts["Empty rows, skipped"] += grid.empty
    if header and not alone:
        repeats = where_all(every, lambda text, i: text == head[start][i].strip())
        drop("Repeats of the header, skipped", repeats)
    if header and len(rows) > 1 and _units(_filled(cells, rows[0]), cells.take(rows[1:HEAD])):
        drop("Lines of units under the header, skipped", rows[:1])
    drop("Totals and notes under the table, skipped", _footer(cells, rows))
    if not header:
        given = [f"column{i + 1}" for i in range(len(given))]
    elif len(given) + 1 == cells.shape[1] and (
        cells[len(given)].take(rows).notna().all()
        and cells[0].take(rows).is_unique
        and (cells[len(given)].take(rows) != "").any()
    ):
        given.insert(0, "")  # R writes no heading over its row names

    long = np.setdiff1d(rows, where_all(every[len(given) :], lambda text, i: text == ""))
    if len(long):
        count = cells.iloc[long[0]].last_valid_index() + 1
        hint = "; a quote is not closed" if grid.unclosed else ""
        raise RuleSplitError(
            f"row {np.searchsorted(rows, long[0]) + 1} has {count} cells, "
            f"but the header has {len(given)}{hint}"
        )
    last = max((i for i, name in enumerate(given) if name.strip()), default=0)
    counts["Rows shorter than the header, filled with missing values"] = (
        cells[last].isna().to_numpy()[rows].sum()
    )
    grid.notes += [f"{what}: {count:,}." for what, count in counts.items() if count]
    require_size(len(rows), len(given))
    filled = [
        i
        for i, name in enumerate(given)
        if name.strip() or len(where_all([i], lambda text, i: text != ""))
    ]
    names = column_names(given)
    return {i: names[i] for i in filled}, rows


def column_names(header: Row) -> list[str]:
    names = [tidy(name) or f"Unnamed: {i}" for i, name in enumerate(header)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise RuleSplitError(f"two columns are named {twice[0]!r}")
    return names


def _named(row: Row, expected: Collection[str]) -> list[str]:
    keys = set(map(name_key, expected))
    return [cell for cell in map(tidy, row) if name_key(cell) in keys]


def _like_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether it has numbers just where the rows below do, or else values that recur in them."""
    below = [other for other in below if other != row]
    columns = [
        (cell.strip(), [o[i].strip() for o in below if o[i].strip()]) for i, cell in enumerate(row)
    ]
    columns = [(cell, others) for cell, others in columns if cell and others]
    numbers = [bool(NUMBER.fullmatch(cell)) for cell, _ in columns]
    usual = [
        2 * sum(map(bool, map(NUMBER.fullmatch, others))) > len(others) for _, others in columns
    ]
    if not columns or _counts([cell for cell, _ in columns]):
        return False
    return (any(numbers) and numbers == usual) or all(cell in others for cell, others in columns)


def _counts(cells: list[str]) -> bool:
    """Whether their numbers rise in mostly even steps, like years or pandas' numbered columns.

    >>> [_counts(each.split()) for each in ("0 1", "job 1870 1880 1900 1910", "a 0 1", "1 2 4")]
    [True, True, False, False]
    """
    numbers = list(filter(NUMBER.fullmatch, cells))
    if len(numbers) < 3 or not all(map(str.isdecimal, numbers)):
        return cells == ["0", "1"]
    steps = np.diff(list(map(float, numbers)))
    return bool(0 < steps.min() == np.median(steps))


def _filled(cells: pd.DataFrame, row: int) -> dict[int, str]:
    texts = cells.iloc[row].dropna().str.strip()
    return dict(texts[texts != ""].items())


def _measured(column: pd.Series) -> bool:
    """Whether a column holds numbers or dates."""
    cells = [cell for cell in column.dropna().str.strip() if cell not in NO_VALUE]
    return sum(bool(MEASURE.fullmatch(cell)) for cell in cells) > 0.9 * len(cells)


def _misfit(text: str, column: pd.Series) -> bool:
    """Whether this cannot be data: words in a column that holds numbers or dates."""
    return text not in NO_VALUE and not MEASURE.fullmatch(text) and _measured(column)


def _units(filled: dict[int, str], below: pd.DataFrame) -> bool:
    """Whether a line has only units such as (kg) or $ over numbers, or dashes beside gaps."""
    if not all(map(UNIT.fullmatch, filled.values())):
        return False
    spare = len(filled) < below.shape[1]
    return any(_misfit(t, below[i]) or (spare and _measured(below[i])) for i, t in filled.items())


def _footer(cells: pd.DataFrame, rows: Ints) -> Ints:
    """The last lines, as far as each is a note or a total that cannot be a row."""
    count, usual = 0, cells.take(rows[: min(HEAD, (len(rows) + 1) // 2)])
    for row in reversed(rows[1:][-HEAD:]):
        filled = _filled(cells, row)
        named = [i for i, text in filled.items() if SUMMARY.fullmatch(text)]
        total = any(_misfit(filled[i], usual[i]) for i in named) or (
            (named or len(filled) < cells.shape[1])
            and any(_sums(cells[i].iloc[rows[0] : row], filled[i]) for i in list(filled)[-2:])
        )
        if not (total or _is_note(filled, cells.iloc[row].count(), usual)):
            break
        count += 1
    return rows[len(rows) - count :]


def _is_note(filled: dict[int, str], width: int, usual: pd.DataFrame) -> bool:
    """Whether a line has one cell only, with words that its column could not hold."""
    if len(filled) != 1 or usual.shape[1] <= 2:
        return False
    [(i, text)] = filled.items()
    longest = max(usual[i].dropna().str.count(" "), default=0)
    prose = width < usual.shape[1] and (text.count(" ") > 2 * longest or text == "```")
    return bool(prose or NOTE.match(text) or _misfit(text, usual[i]))


def _sums(above: pd.Series, text: str) -> bool:
    """Whether this is the sum of many positive numbers above it."""
    numbers = (
        pd.to_numeric(above, errors="coerce").astype(float) if NUMBER.match(text) else above[:0]
    )
    total = pd.to_numeric(text, errors="coerce")
    return bool(
        len(numbers)
        and (numbers > 0).sum() > 9
        and numbers.min() >= 0
        and np.isclose(numbers.sum(), total, rtol=1e-4)
    )
