"""What each column of a table holds, and the passage between its cells and *codes*.

Codes are float64: a number is itself, True is 1, a date is days since 1970, and a category is its
position among the levels. A missing cell is NaN, and a category that training never saw is −1.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.data.problems import Floats
from rulesplit.data.sizes import MOST_CATEGORIES, MOST_CATEGORIES_IN_ALL
from rulesplit.errors import RuleSplitError

Name = str | int
UNSEEN = -1
IDENTIFIER = "an identifier"
ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
EPOCH, DAY = pd.Timestamp(0, unit="s"), pd.Timedelta(1, "D").as_unit("s")
ENOUGH_ROWS = 30  # to call a column an identifier
MEASURED = 12  # more different numbers than this are measurements, not the codes of categories
IDENTIFYING = re.compile(r"(?i:(^|[\W_])(id|key|index|row|no|nr|number))$|[a-z](Id|ID)$|^Unnamed")


@dataclass(frozen=True)
class Column:
    """`kind` is number, flag, date or category. `aside` says why no model sees the column.

    A set of one-hot columns is one category. It stands in the place of the first of its `parts`,
    and the others have the kind "part". `states` has each part's values for off and on.
    """

    name: Name
    kind: str = "number"
    levels: tuple[str, ...] = ()
    aside: str = ""
    parts: tuple[Name, ...] = ()
    states: tuple[tuple[float, float], ...] = ()

    @property
    def used(self) -> bool:
        return not self.aside and self.kind != "part"

    @property
    def names(self) -> tuple[Name, ...]:
        """The table's columns that it reads."""
        return self.parts or (self.name,)

    @property
    def title(self) -> str:
        titles = [name if isinstance(name, str) else f"x[{name}]" for name in self.names]
        return titles[0] if len(titles) == 1 else f"{titles[0]} … {titles[-1]}"

    def read(self, table: pd.DataFrame) -> Floats:
        """Its codes in a table that has its `names`."""
        if not self.parts:
            return self.encode(table[self.name])
        values = np.stack([Column(name).encode(table[name]) for name in self.parts], axis=1)
        on = values > np.mean(self.states, axis=1)
        codes = np.where(on.sum(1) == 1, on.argmax(1), UNSEEN)
        return np.asarray(np.where(on.any(1), codes, len(self.parts)), float)

    def encode(self, cells: pd.Series) -> Floats:
        """The codes of these cells. Errors name the row by its label in the index."""
        if self.kind == "category":
            positions, values = pd.factorize(cells)
            # Spreadsheets and pandas drop the leading zeros of codes.
            places = {re.sub(r"^0+(?=\d+$)", "", text): i for i, text in enumerate(self.levels)}
            places |= {text: i for i, text in enumerate(self.levels)}
            known = [places.get(as_text(value), UNSEEN) for value in values]
            return np.asarray(np.append(known, np.nan)[positions])
        if self.kind == "date":
            dates = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
            values = (dates.dt.tz_localize(None) - EPOCH) / DAY
        elif cells.dtype.kind == "m":
            values = cells / DAY
        else:
            values = pd.to_numeric(cells.astype(str) if _dated(cells) else cells, errors="coerce")
        codes: Floats = values.to_numpy(np.float64, na_value=np.nan)
        wrong = ~np.isfinite(codes) & cells.notna().to_numpy()
        if self.kind == "date" and cells.dtype.kind in "iuf":
            wrong = cells.notna().to_numpy()
        if wrong.any():
            row = wrong.argmax()
            found = "infinity" if np.isinf(codes[row]) else repr(as_text(cells.iloc[row])[:40])
            wanted = {"date": "dates such as 2024-12-31", "flag": "True or False"}.get(
                self.kind, "numbers"
            )
            raise RuleSplitError(
                f"column {self.name!r} takes {wanted}, but row {cells.index[row]} has {found}"
            )
        return codes

    def show(self, code: float) -> str:
        """A code as the user would write it.

        >>> Column("seen", "date").show(19_000), Column("dose").show(2.5)
        ('2022-01-08', '2.5')
        """
        if np.isnan(code):
            return "(missing)"
        if self.kind == "category":
            return "(new)" if code == UNSEEN else self.levels[int(code)]
        if self.kind == "flag" and code in (0, 1):
            return str(bool(code))
        if self.kind == "date":
            return as_text(EPOCH + pd.Timedelta(round(code * 86_400), "s"))
        return f"{code:.15g}"

    def cells(self, code: float) -> dict[Name, str]:
        """What a table would hold under each of its `names`."""
        if not self.parts:
            return {self.name: "" if np.isnan(code) else self.show(code)}
        states = enumerate(zip(self.parts, self.states, strict=True))
        return {name: as_text(pair[int(i == code)]) for i, (name, pair) in states}


def as_text(value: Any) -> str:
    """One spelling for each category, so that 1, 1.0 and "1" are the same."""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def alike_but_for_case(names: Iterable[str]) -> tuple[str, str] | None:
    """The first two such names, which may be two spellings of one thing."""
    seen: dict[str, str] = {}
    for name in names:
        if seen.setdefault(name.casefold(), name) != name:
            return seen[name.casefold()], name
    return None


def describe_columns(table: pd.DataFrame, keep: Collection[Name] = ()) -> list[Column]:
    """Each column's kind. Constant columns are set aside, and so are identifiers not in `keep`."""
    columns = [_describe(table[name], name in keep) for name in table.columns]
    if (total := sum(len(column.levels) for column in columns)) > MOST_CATEGORIES_IN_ALL:
        raise RuleSplitError(
            f"the columns have {total:,} categories; the limit is {MOST_CATEGORIES_IN_ALL:,} in all"
        )
    return columns


def encode(columns: list[Column], table: pd.DataFrame, wanted: Collection[int]) -> Floats:
    """Codes (rows, columns). Columns are found by name, and those not `wanted` are left missing."""
    if absent := [name for i in wanted for name in columns[i].names if name not in table.columns]:
        raise RuleSplitError(f"the table lacks the column {', '.join(map(repr, absent[:5]))}")
    codes = np.full((len(table), len(columns)), np.nan, order="F")
    for i in wanted:
        codes[:, i] = columns[i].read(table)
    return codes


def _describe(cells: pd.Series, keep: bool) -> Column:
    name, present = cells.name, cells.dropna()
    if cells.dtype == object:
        present = present.infer_objects()
    if present.dtype.kind == "c":
        raise RuleSplitError(f"Complex data not supported, as in column {name!r}")
    try:
        values = pd.Series(present.unique())
    except TypeError:
        raise TypeError(
            f"a cell of column {name!r} is no single value: argument must be a string or a number"
        ) from None
    if not len(values):
        return Column(name, aside="empty")

    if _dated(present) or _spells_dates(values):
        column = Column(name, "date")
    elif present.dtype.kind == "b":
        column = Column(name, "flag")
    elif present.dtype.kind in "iufm" or _measured(present, values):
        column = Column(name)
    elif len(present) >= ENOUGH_ROWS and len(values) > len(present) / 2 and not keep:
        return Column(name, "category", aside="an identifier or free text")
    elif len(values) > MOST_CATEGORIES:
        raise RuleSplitError(
            f"column {name!r} has {len(values):,} categories and the limit is "
            f"{MOST_CATEGORIES:,}; leave it out, or merge its rare values"
        )
    else:
        column = Column(name, "category", tuple(sorted(set(map(as_text, values)))))

    try:
        codes = column.encode(present)
    except RuleSplitError as error:
        raise RuleSplitError(f"{error}; correct that, or leave the column out") from None
    # A spread of a few units in the last place is rounding, as in 0.1 + 0.2 against 0.3.
    if np.ptp(codes) <= 4 * np.spacing(abs(codes[0])) and len(present) == len(cells):
        return Column(name, column.kind, aside="constant")
    if column.kind == "number" and len(values) == len(present) and not keep:
        return Column(name, aside=IDENTIFIER if _numbers_the_rows(name, codes) else "")
    return column


def looks_measured(parsed: pd.Series) -> bool:
    """Whether distinct values, of which the NaN ones were no numbers, are meant as numbers."""
    return bool(parsed.count() > MEASURED and parsed.count() > 0.8 * len(parsed))


def _dated(cells: pd.Series) -> bool:
    return cells.dtype.kind == "M" or (
        cells.dtype == object and pd.api.types.infer_dtype(cells) in ("date", "datetime")
    )


def _spells_dates(values: pd.Series) -> bool:
    text = pd.api.types.infer_dtype(values) == "string"
    return text and bool(values.str.fullmatch(ISO_DATE).all())


def _measured(cells: pd.Series, values: pd.Series) -> bool:
    """Whether a column of text or objects is one of numbers, perhaps with a slip in it."""
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return False
    if cells.dtype == object and all(isinstance(value, Real) for value in values):
        return True
    some = values.iloc[:10_000].astype(str)
    if some.str.match(r"0\d").any():  # a postcode, say
        return False
    return looks_measured(pd.to_numeric(some, errors="coerce"))


def _numbers_the_rows(name: Name, distinct: Floats) -> bool:
    """Whole numbers, all different, that are named as an id, evenly spaced or dense."""
    if not isinstance(name, str) or len(distinct) < ENOUGH_ROWS or (distinct % 1).any():
        return False
    counted = np.ptp(distinct) < 2 * len(distinct) or not np.ptp(np.diff(np.sort(distinct)))
    return bool(counted or IDENTIFYING.search(name))
