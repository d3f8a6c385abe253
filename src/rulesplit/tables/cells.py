"""What the text in a column means: numbers in either convention, dates, booleans or categories."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from rulesplit.errors import RuleSplitError
from rulesplit.files import revived
from rulesplit.tables.dates import parse_dates
from rulesplit.tables.kinds import looks_measured

TEXT = pd.StringDtype("pyarrow")
MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?", "\\n")
# These can be real categories, so they mean "missing" only among numbers, dates and booleans.
NO_NUMBER = ("-", "--", "–", "—", ".", "none", "nil", "missing", "unknown", "#div/0!", "#value!")
NUMBERS = {
    ".": r"[-+]?((\d+|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|[-+]?[iI]nf",
    ",": r"[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)([eE][-+]?\d+)?|[-+]?[iI]nf",
}
SPACES = " \u00a0\u202f"
GLANCE = 2000  # cells


def decimal_marks(columns: Iterable[pd.Series], separator: str) -> set[str]:
    """The decimal marks that a file may be using, to settle a column of values such as 1,234."""
    seen: set[str] = set()
    for cells in columns:
        if cells.dtype == TEXT:
            values = _without(_without(cells.iloc[:GLANCE].str.strip(), MISSING), NO_NUMBER)
            bare = _bare(values.dropna())
            fitting = {mark for mark in NUMBERS if bare.str.fullmatch(NUMBERS[mark]).all()}
            seen |= fitting if len(fitting) == 1 else set()
    return seen or (set(NUMBERS) if separator == ";" else {"."})


def parse_column(
    cells: pd.Series,
    kind: str | None,
    marks: Collection[str],
    forced: bool = False,
    date_order: str | None = None,
) -> pd.Series:
    """Values for a column's text. A cell that is no number is left for the schema to name.

    `kind` is a schema's, or "label", or None if it is not known yet.

    >>> parse_column(pd.Series(["1.234,5", " -0,5 €", "n/a"], dtype=TEXT), None, ",").tolist()
    [1234.5, -0.5, nan]
    """
    if cells.dtype != TEXT:
        return cells
    text = _without(cells.str.strip(), MISSING)
    if kind == "category":
        return _categories(text)
    values = (text if kind == "label" else _without(text, NO_NUMBER)).dropna()
    glance = values.iloc[:GLANCE]
    if not len(values):
        return _categories(text) if kind is None else pd.Series(np.nan, text.index, name=text.name)

    truths = ("true", "false")
    if glance.str.lower().isin(truths).all() and values.str.lower().isin(truths).all():
        return (values.str.lower() == "true").astype("boolean").reindex(text.index)
    if kind != "label" and (dates := parse_dates(values, glance, date_order)) is not None:
        return dates.reindex(text.index)
    coded = kind is None and glance.str.fullmatch(r"0\d+").any()  # postcodes, say
    if not coded and _bare(glance).str.match(r"[-+]?[.,]?\d|[-+]?[iI]nf$").any():
        numbers = _numbers(values, marks, forced)
        if numbers.notna().all():
            return numbers.reindex(text.index)
        if kind in ("number", "flag") or looks_measured(numbers[~values.duplicated()]):
            return numbers.astype(object).fillna(values.astype(object)).reindex(text.index)
    return _categories(text if kind in (None, "label") else values.reindex(text.index))


def _without(text: pd.Series, marks: Collection[str]) -> pd.Series:
    spellings = {form for mark in marks for form in (mark, mark.upper(), mark.title())}
    return text.mask(text.isin([*spellings, *(["NaN", "NaT"] if "nan" in marks else [])]))


def _categories(text: pd.Series) -> pd.Series:
    """Text in one Unicode form, and without the apostrophe that our CSV files put on formulas."""
    positions, found = pd.factorize(text)
    values = pd.Series([revived(value) for value in found], dtype=TEXT).str.normalize("NFC")
    return pd.Series(values.array.take(positions, allow_fill=True), text.index, name=text.name)


def _bare(values: pd.Series) -> pd.Series:
    """Numbers without a currency, a per cent sign, spaces in thousands or an accountant's minus."""
    if not values.str.contains(f"[{SPACES}$€£¥%−('’]|-$").any():
        return values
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
