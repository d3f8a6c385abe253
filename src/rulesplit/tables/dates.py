"""Dates as people write them: the day or the month first, and years of two digits or four."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from rulesplit.errors import RuleSplitError

ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ].*)?"
MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
CLOCK = r"(?: \d\d?:\d\d(?::\d\d)?(?: [AP]M)?)?"
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
SHORT_YEAR = rf"^(\d\d?/\d\d?/|\d\d?-{MONTH}-)(\d\d)({CLOCK})$"
# For each look of a date, its format in each order that it may have.
LOOKS: dict[str, dict[str, str]] = {
    ISO_DATE: {"": "ISO8601"},
    rf"(?:\d\d?[- ]{MONTH}[- ]|{MONTH} \d\d?, )\d{{4}}{CLOCK}": {"": "mixed"},
    rf"\d{{4}}/\d\d?/\d\d?{CLOCK}": {"": "%Y/%m/%d"},
    rf"\d\d?\.\d\d?\.\d{{4}}{CLOCK}": {"": "%d.%m.%Y"},
    rf"\d\d?/\d\d?/\d{{4}}{CLOCK}": {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y"},
    rf"\d\d?-\d\d?-\d{{4}}{CLOCK}": {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y"},
}
ANY_DATE = f"(?:{'|'.join([*LOOKS, SHORT_YEAR[1:-1]])})"
NEAR = 25  # years beyond those of training, in which a year of two digits may still lie
LATEST_MIDDLE = 2045  # of a training column in which no year has four digits

Years = tuple[int, int]


def read_dates(
    text: pd.Series, years: Years | None, settle: Callable[[str, set[str]], str]
) -> tuple[pd.Series, str | None]:
    """Parse each cell, with NaT for one that is no date. Also return the order, if any shows.

    `settle(cell, the orders that other cells show)` gives "dmy" or "mdy" for cells such as
    01/02/2024. A year of two digits lies in or near `years`.

    >>> str(read_dates(pd.Series(["31/12/55"]), (1940, 2000), min)[0][0].date())
    '1955-12-31'
    """
    written = text = text.reset_index(drop=True)
    if (short := text.str.fullmatch(SHORT_YEAR)).any():
        text = text.mask(short, _with_centuries(text[short], years))
    dates, order = pd.Series(pd.NaT, text.index, "datetime64[us]"), None
    for look, forms in LOOKS.items():
        own, text = text[(fits := text.str.fullmatch(look))], text[~fits]
        if own.empty:
            continue
        readings = {key: _read(own, form) for key, form in forms.items()}
        read, *others = readings.values()
        for other in others:
            either, differ = read.fillna(other), (read - other).abs() > pd.Timedelta(0)
            shown = {
                key
                for key, rival in (("dmy", other), ("mdy", read))
                if (either.notna() & rival.isna()).any()
            }
            order = settle(written[differ.idxmax()], shown) if differ.any() else min(shown or [""])
            read = either.mask(differ, readings.get(order))
        dates[own.index] = read
    return dates, order or None


def _read(text: pd.Series, form: str) -> pd.Series:
    dates = pd.Series(pd.NaT, text.index, "datetime64[us]")
    for clock in CLOCKS if "%" in form else [""]:
        read = pd.to_datetime(text[dates.isna()], format=form + clock, errors="coerce", utc=True)
        dates[read.index] = read.dt.tz_localize(None).dt.as_unit("us")
    return dates


def _with_centuries(text: pd.Series, years: Years | None) -> pd.Series:
    before, digits, after = (text.str.replace(SHORT_YEAR, rf"\{i}", regex=True) for i in (1, 2, 3))
    first, last = years or _tightest(digits.unique().astype(int))
    full = {}
    for row, year in digits.drop_duplicates().items():
        inside, near = (
            [each for each in range(first - margin, last + margin + 1) if each % 100 == int(year)]
            for margin in (0, NEAR)
        )
        if len(inside or near) != 1:
            raise RuleSplitError(
                f"the century of {text[row]!r} in column {text.name!r} is not clear from "
                "training's dates; write its year with four digits"
            )
        full[year] = str((inside or near)[0])
    return before + digits.map(full).astype(text.dtype) + after


def _tightest(digits: np.ndarray) -> Years:
    """The shortest span that holds years with these last digits, placed near the present."""
    digits = np.sort(digits)
    gaps = np.diff(digits, prepend=digits[-1] - 100)
    first, span = int(digits[gaps.argmax()]), 100 - int(gaps.max())
    first += (LATEST_MIDDLE - span // 2 - first) // 100 * 100
    return first, first + span
