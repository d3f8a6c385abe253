"""Converting between the values of a table and *codes*.

Codes are float64: a number is itself, True is 1, a date is days since 1970, a duration is days,
and a category is its position among the levels. A missing cell is NaN, and a category
that is not among them is −1.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.tables.spelling import spelling_key

Name = str | int
UNSEEN = -1
WANTED = {
    "number": "numbers",
    "duration": "durations",
    "flag": "True or False",
    "date": "dates such as 2024-12-31",
}
EPOCH, DAY = pd.Timestamp(0, unit="s"), pd.Timedelta(1, "D").as_unit("s")


@dataclass(frozen=True)
class Column:
    """How to encode one column. `kind` is number, flag, date, duration or category.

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

    def decode(self, codes: Floats, dtype: Any) -> Any:
        """Numbers, dates or durations with these codes, in a pandas array of this dtype."""
        if self.kind == "number":
            return pd.array(codes.astype(getattr(dtype, "numpy_dtype", dtype)), dtype)
        spans = pd.TimedeltaIndex(np.rint(codes * 86_400e6).astype("m8[us]"))
        if self.kind == "duration":
            return spans.astype(dtype).array
        dates = (EPOCH + spans.round("s")).tz_localize(
            getattr(dtype, "tz", None), np.zeros(len(codes), bool), "shift_forward"
        )
        return dates.astype(dtype).array

    def read(self, table: pd.DataFrame) -> Floats:
        """Its codes in a table that has its `names`."""
        if not self.parts:
            return self.encode(table[self.name])
        values = np.stack([Column(name).encode(table[name]) for name in self.parts], axis=1)
        on = values > np.mean(self.states, axis=1)
        none = len(self.parts) if len(self.levels) > len(self.parts) else UNSEEN
        codes = np.where(np.isnan(values).any(1), np.nan, none)
        return np.where(on.any(1), np.where(on.sum(1) == 1, on.argmax(1), UNSEEN), codes)

    def encode(self, cells: pd.Series) -> Floats:
        """The codes of these cells. Errors name the row by its label in the index."""
        if self.kind == "category":
            positions, values = pd.factorize(cells)
            exact = {text: i for i, text in enumerate(self.levels)}
            places = {
                key(text.strip()): i
                for key in (_as_number, spelling_key)
                for text, i in exact.items()
            }
            known = [
                exact[text] if text in exact else places.get(spelling_key(text), UNSEEN)
                for text in (as_text(value)[: self.prefix] for value in values.tolist())
            ]
            return np.asarray(np.append(known, np.nan)[positions])
        if self.kind == "date":
            dates = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
            values = (dates.dt.tz_localize(None) - EPOCH) / DAY
        elif holds_durations(cells):
            values = pd.to_timedelta(cells) / DAY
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
            suffix = "…" if self.prefix else ""
            return "(other)" if code == UNSEEN else self.levels[int(code)] + suffix
        if self.kind == "gaps":
            return "(filled in)"
        if self.kind == "flag" and code in (0, 1):
            return str(bool(code))
        if self.kind == "date":
            return as_text(pd.Timestamp(np.datetime64(round(code * 86_400), "s")))
        return f"{code + 0.0:.15g}"  # never -0


def as_text(value: Any) -> str:
    """One spelling for each category, so that 1, 1.0 and "1" are the same."""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _as_number(code: str) -> str:
    """What is left of a code such as 01 or 1.50 once a spreadsheet or pandas has read it."""
    return spelling_key(as_text(float(code))) if re.fullmatch(r"[-+]?\d*\.?\d+", code) else code


def encode(
    columns: Sequence[Column], table: pd.DataFrame, wanted: Collection[int] | None = None
) -> Floats:
    """Codes (rows, columns). Columns are found by name, and those not `wanted` are left missing."""
    wanted = range(len(columns)) if wanted is None else wanted
    if absent := [name for i in wanted for name in columns[i].names if name not in table.columns]:
        listed = ", ".join(map(repr, absent[:5]))
        raise RuleSplitError(f"the table lacks the column{'s' if len(absent) > 1 else ''} {listed}")
    codes = np.full((len(table), len(columns)), np.nan, order="F")
    for i in wanted:
        codes[:, i] = columns[i].read(table)
    return codes


def holds_durations(cells: pd.Series) -> bool:
    return bool(cells.dtype.kind == "m") or (
        cells.dtype == object and pd.api.types.infer_dtype(cells) == "timedelta"
    )


def holds_dates(cells: pd.Series) -> bool:
    """Whether the cells are dates as NumPy, pandas or Python has them, and not text."""
    return cells.dtype.kind == "M" or (
        cells.dtype == object and pd.api.types.infer_dtype(cells) in ("date", "datetime")
    )


def listing(names: Sequence[Name], most: int = 12) -> str:
    """Join column names for a sentence, and count those beyond the first `most`.

    >>> listing(["dose", 2, "age"], most=2)
    'dose, x[2] and 1 more'
    """
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(Column(name).title for name in names[:most]) + more
