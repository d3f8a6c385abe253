"""Dates as they are written in a table."""

import pandas as pd

from rulesplit.errors import RuleSplitError
from rulesplit.tables.kinds import ISO_DATE

MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
CLOCK = r"( \d\d?:\d\d(:\d\d)?( [AP]M)?)?"
CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
# For each look of a date, its format in each order that it may have.
LOOKS: dict[str, dict[str, str]] = {
    ISO_DATE: {"": "ISO8601"},
    rf"(\d\d?[- ]{MONTH}[- ]|{MONTH} \d\d?, )\d{{4}}{CLOCK}": {"": "mixed"},
    rf"\d\d?-{MONTH}-\d\d": {"": "%d-%b-%y"},
    rf"\d{{4}}/\d\d?/\d\d?{CLOCK}": {"": "%Y/%m/%d"},
    rf"\d\d?\.\d\d?\.\d{{4}}{CLOCK}": {"": "%d.%m.%Y"},
    rf"\d\d?/\d\d?/\d{{4}}{CLOCK}": {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y"},
    rf"\d\d?-\d\d?-\d{{4}}{CLOCK}": {"dmy": "%d-%m-%Y", "mdy": "%m-%d-%Y"},
    rf"\d\d?/\d\d?/\d\d{CLOCK}": {"dmy": "%d/%m/%y", "mdy": "%m/%d/%y"},
}


def parse_dates(values: pd.Series, glance: pd.Series, order: str | None) -> pd.Series | None:
    """The dates in this text, or None if a `glance` at it shows something else."""
    formats = next(
        (forms for look, forms in LOOKS.items() if glance.str.fullmatch(look).mean() > 0.5), None
    )
    if formats is None:
        return None
    readings = [
        _read(values, form) for key, form in formats.items() if not key or order in (None, key)
    ]
    whole = [dates for dates in readings if dates.notna().all()]
    if not whole:
        row = min((dates.isna() for dates in readings), key=sum).idxmax()
        raise RuleSplitError(
            f"column {values.name!r} holds dates, but row {row} has {values[row][:40]!r}; "
            "correct it, or name it after --missing"
        )
    if not whole[0].equals(whole[-1]):
        raise RuleSplitError(
            f"{values[whole[0] != whole[-1]].iloc[0]!r} in column {values.name!r} could have the "
            "day or the month first; give --dates dmy or --dates mdy"
        )
    return whole[0]


def _read(values: pd.Series, form: str) -> pd.Series:
    dates = pd.Series(pd.NaT, values.index, "datetime64[us]", values.name)
    # A workbook's own dates arrive in ISO form, perhaps among others that were typed as text.
    for each in [form + clock for clock in (CLOCKS if "%" in form else [""])] + ["ISO8601"]:
        left = values[dates.isna()]
        left = left[left.str.fullmatch(ISO_DATE)] if each == "ISO8601" else left
        read = pd.to_datetime(left, format=each, errors="coerce", utc=True)
        dates[left.index] = read.dt.tz_localize(None).dt.as_unit("us")
    return dates
