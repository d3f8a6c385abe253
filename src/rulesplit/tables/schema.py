"""The passage between the cells of a table and *codes*.

Codes are float64: a number is itself, True is 1, a date is days since 1970, and a category is its
position among the levels. A missing cell is NaN, and a category that is not among them is −1.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError

Name = str | int
UNSEEN = -1
WANTED = {"number": "numbers", "flag": "True or False", "date": "dates such as 2024-12-31"}
EPOCH, DAY = pd.Timestamp(0, unit="s"), pd.Timedelta(1, "D").as_unit("s")


@dataclass(frozen=True)
class Column:
    """`kind` is number, flag, date or category.

    With a `prefix`, a category is so many of the first characters of a cell. A set of one-hot
    columns is one category, named for the first of its `parts`; `states` has each part's values
    for off and on.
    """

    name: Name
    kind: str = "number"
    levels: tuple[str, ...] = ()
    parts: tuple[Name, ...] = ()
    states: tuple[tuple[float, float], ...] = ()
    prefix: int | None = None

    @property
    def named(self) -> bool:
        """Whether its codes have no order."""
        return self.kind in ("category", "flag")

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
            known = [places.get(as_text(value)[: self.prefix], UNSEEN) for value in values]
            return np.asarray(np.append(known, np.nan)[positions])
        if self.kind == "date":
            dates = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
            values = (dates.dt.tz_localize(None) - EPOCH) / DAY
        elif cells.dtype.kind == "m":
            values = cells / DAY
        else:
            plain = cells.astype(str) if holds_dates(cells) else cells  # a date is no number
            values = pd.to_numeric(plain, errors="coerce")
        codes: Floats = values.to_numpy(np.float64, na_value=np.nan)
        wrong = ~np.isfinite(codes) & cells.notna().to_numpy()
        if self.kind == "date" and cells.dtype.kind in "iuf":
            wrong = cells.notna().to_numpy()
        if wrong.any():
            row = wrong.argmax()
            found = "infinity" if np.isinf(codes[row]) else repr(as_text(cells.iloc[row])[:40])
            wanted = WANTED[self.kind]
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
            return "(other)" if code == UNSEEN else self.levels[int(code)] + "…" * bool(self.prefix)
        if self.kind == "gaps":
            return "(filled in)"
        if self.kind == "flag" and code in (0, 1):
            return str(bool(code))
        if self.kind == "date":
            return as_text(EPOCH + pd.Timedelta(round(code * 86_400), "s"))
        return f"{code + 0.0:.15g}"  # never -0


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


def encode(
    columns: Sequence[Column], table: pd.DataFrame, wanted: Collection[int] | None = None
) -> Floats:
    """Codes (rows, columns). Columns are found by name, and those not `wanted` are left missing."""
    wanted = range(len(columns)) if wanted is None else wanted
    if absent := [name for i in wanted for name in columns[i].names if name not in table.columns]:
        raise RuleSplitError(f"the table lacks the column {', '.join(map(repr, absent[:5]))}")
    codes = np.full((len(table), len(columns)), np.nan, order="F")
    for i in wanted:
        codes[:, i] = columns[i].read(table)
    return codes


def holds_dates(cells: pd.Series) -> bool:
    """Whether the cells are dates as NumPy, pandas or Python has them, and not text."""
    return cells.dtype.kind == "M" or (
        cells.dtype == object and pd.api.types.infer_dtype(cells) in ("date", "datetime")
    )
