"""What the text in a column means: numbers in either convention, dates, booleans or categories."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rulesplit.errors import RuleSplitError
from rulesplit.files import revived
from rulesplit.tables.kinds import ISO_DATE, looks_measured
from rulesplit.tables.schema import as_text
from rulesplit.tables.sizes import MOST_CLASSES

TEXT = pd.StringDtype("pyarrow")
MISSING = (
    "",
    "NA",
    "N/A",
    "n/a",
    "n.a.",
    "#N/A",
    "<NA>",
    "NaN",
    "nan",
    "NaT",
    "null",
    "NULL",
    "?",
    "\\N",
)
# These can be real categories, so they mean "missing" only among numbers, dates and booleans.
WORDS = ("none", "nil", "missing", "unknown")
NO_NUMBER = (*WORDS, "-", "--", "–", "—", ".", "#div/0!", "#value!")
NO_VALUE = [
    form
    for mark in MISSING + NO_NUMBER
    for form in (mark, mark.lower(), mark.upper(), mark.title())
]
CODE = "(?:[A-Z]{2,5})"  # such as EU or APAC, among which NA is one more
# The outer group is for pandas before 2.3.3, whose fullmatch anchors A|B at one end each.
NUMBERS = {
    ".": r"(?:[-+]?((\d+|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|[-+]?[iI]nf)",
    ",": r"(?:[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][-+]?\d+)?|[-+]?[iI]nf)",
}
SPACES = " \u00a0\u202f"
GLANCE = 2000  # cells


def decimal_marks(columns: Iterable[pd.Series], separator: str) -> set[str]:
    """The decimal marks that a file may be using, to settle a column of values such as 1,234."""
    seen: set[str] = set()
    for cells in columns:
        if cells.dtype == TEXT:
            values = _without(cells.iloc[:GLANCE].str.strip(), NO_VALUE)
            bare = _bare(values.dropna())
            fitting = {mark for mark in NUMBERS if bare.str.fullmatch(NUMBERS[mark]).all()}
            seen |= fitting if len(fitting) == 1 else set()
    return seen or (set(NUMBERS) if separator == ";" else {"."})


@dataclass(frozen=True)
class CellReader:
    """Parses the columns of one file, and adds to `notes` whatever a user might not expect.

    Attributes:
        marks: the decimal marks that the file may be using, and whether they are `forced`.
        missing: the user's own marks for a missing cell, in place of the usual ones.

    >>> CellReader(",").read(pd.Series(["1.234,5", " -0,5 €", "n/a"], dtype=TEXT)).tolist()
    [1234.5, -0.5, nan]
    """

    marks: Collection[str]
    forced: bool = False
    date_order: str | None = None
    missing: Collection[str] | None = None
    notes: list[str] = field(default_factory=list)

    def read(
        self,
        cells: pd.Series,
        kind: str | None = None,
        typed: pd.Series | None = None,
        levels: Collection[str] | None = None,
    ) -> pd.Series:
        """Values for a column's text.

        Args:
            kind: a schema's, or "label", or None if it is not known yet.
            typed: the value of each cell that is known to be a number.
            levels: values that the column is known to have.
        """
        if cells.dtype != TEXT:
            return cells.mask(cells.map(as_text).isin(self.missing)) if self.missing else cells
        text = cells.str.strip()
        gaps = NO_VALUE if self.missing is None else ["", *self.missing]
        values = text if kind == "category" else text[~text.isin(gaps)]
        # A label such as "unknown" is a class, even among numbers.
        if kind == "label" and self.missing is None and _few_with_a_word(text):
            kind = "category"
        if not len(values) and kind not in (None, "label"):
            return pd.Series(np.nan, text.index, name=text.name)
        if kind != "category" and len(values):
            parsed = self._parsed(values, kind, typed)
            if parsed is not None:
                return parsed.reindex(text.index)
        text = _without(text, self._missing_among_words(text, levels))
        return _categories(text)

    def _parsed(
        self, values: pd.Series, kind: str | None, typed: pd.Series | None
    ) -> pd.Series | None:
        """Booleans, dates or numbers; or None for categories. A stray cell is never passed over."""
        glance = values.iloc[:: max(len(values) // GLANCE, 1)]
        if glance.str.lower().isin(("true", "false")).mean() > 0.5:
            parsed = values.str.lower().map({"true": True, "false": False}).astype("boolean")
        elif (
            kind != "label" and (dates := parse_dates(values, glance, self.date_order)) is not None
        ):
            return dates
        elif (
            kind in ("number", "flag")
            or _bare(glance).str.match(r"(?:[-+]?[.,]?\d|[-+]?[iI]nf$)").mean() > 0.5
        ):
            typed = pd.Series(dtype=float) if typed is None else typed.dropna()
            written = values.drop(typed.index, errors="ignore") if len(typed) else values
            parsed = _numbers(written, self.marks, self.forced).reindex(values.index).fillna(typed)
            if kind is None and glance.str.fullmatch(r"0\d+").any() and not (parsed % 1).any():
                self.notes.append(
                    f"In {values.name}, numbers with a leading zero were read as codes."
                )
                return None
        else:
            return None
        if parsed.notna().all():
            return parsed
        row = parsed.isna().idxmax()
        stray = f"row {row} has {values[row][:40]!r}"
        if kind in ("number", "flag") or looks_measured(parsed[~values.duplicated()]):
            hint = ", or name the column after --categories" if kind is None else ""
            raise RuleSplitError(
                f"column {values.name!r} holds numbers, but {stray}; correct it, or name it after "
                f"--missing{hint}"
            )
        if parsed.notna().mean() > 0.5:
            self.notes.append(f"{values.name} was read as categories, because {stray}.")
        return None

    def _missing_among_words(self, text: pd.Series, levels: Collection[str] | None) -> list[str]:
        if self.missing is not None:
            return ["", *self.missing]
        if levels is None and (text == "NA").any():
            others = _without(text.iloc[:: max(len(text) // GLANCE, 1)], MISSING).dropna()
            if (
                len(others)
                and others.str.fullmatch(CODE).mean() > 0.5
                and not (others == "YES").any()
            ):
                self.notes.append(
                    f"In {text.name}, 'NA' was read as a code like {others.iloc[0]!r}; "
                    "--missing NA says otherwise."
                )
                levels = ["NA"]
        return [mark for mark in MISSING if mark not in (levels or ())]


def _few_with_a_word(text: pd.Series) -> bool:
    distinct = text.drop_duplicates()
    return len(distinct) <= MOST_CLASSES and distinct.str.lower().isin(WORDS).any()


def _without(text: pd.Series, marks: Collection[str]) -> pd.Series:
    return text.mask(text.isin(list(marks)))


def _categories(text: pd.Series) -> pd.Series:
    """Text in one Unicode form, and without the apostrophe that our CSV files put on formulas."""
    positions, found = pd.factorize(text)
    values = pd.Series([revived(value) for value in found], dtype=TEXT).str.normalize("NFC")
    return pd.Series(values.array.take(positions, allow_fill=True), text.index, name=text.name)


def _bare(values: pd.Series) -> pd.Series:
    """Numbers without a currency, a per cent sign, spaces in thousands or an accountant's minus."""
    if not values.str.contains(f"[{SPACES}$€£¥%−('’０-９]|-$").any():
        return values
    values = values.str.normalize("NFKC")
    values = values.str.replace(f"[{SPACES}]*[$€£¥%][{SPACES}]*", "", regex=True)
    values = values.str.replace(rf"[{SPACES}'’](\d{{3}})\b", r"\1", regex=True)
    values = values.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace("−", "-")
    return values.str.replace(r"^(.+)-$", r"-\1", regex=True)


def _numbers(values: pd.Series, marks: Collection[str], forced: bool) -> pd.Series:
    """Floats, with NaN for a cell that is no number."""
    bare = _bare(values)
    fits = {mark: bare.str.fullmatch(NUMBERS[mark]) for mark in (marks if forced else NUMBERS)}
    best = [mark for mark in fits if fits[mark].sum() == max(fit.sum() for fit in fits.values())]
    if len(best) > 1:
        best = [mark for mark in best if mark in marks]
    if len(best) > 1 and (marked := bare.str.contains("[.,]") & fits["."]).any():
        raise RuleSplitError(
            f"{values[marked].iloc[0]!r} in column {values.name!r} can be read in two ways; "
            "give --decimal . or --decimal ,"
        )
    [mark, *_] = best
    plain = bare.where(fits[mark]).str.replace("," if mark == "." else ".", "", regex=False)
    plain = plain.str.replace(",", ".").astype("float64[pyarrow]")
    numbers = pd.Series(plain.to_numpy(float, na_value=np.nan), values.index, name=values.name)
    return numbers.mask(values.str.endswith("%").astype(bool), numbers / 100)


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
