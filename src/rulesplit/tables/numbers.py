"""Numbers as people write them, with either decimal mark."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

OTHER = {".": ",", ",": "."}
# The outer group is for pandas before 2.3.3, whose fullmatch anchors A|B at one end each.
NUMBERS = {
    mark: (
        f"(?:[-+]?(([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[iI]nf"
        f"|[1-9][0-9]{{0,2}}{lakhs}([{OTHER[mark]}][0-9]{{3}})+([{mark}][0-9]*)?))"
    )
    for mark, lakhs in ((".", "(,[0-9]{2})*"), (",", ""))
}
AMBIGUOUS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"  # its mark may come before decimals or thousands
SPACES = " \u00a0\u202f"


def look_like_numbers(text: pd.Series) -> pd.Series:
    """Which cells at least begin as a number does."""
    return _bare(text).str.match(r"(?:[-+]?[.,]?\d|[-+]?[iI]nf$)")


def shown_marks(columns: Iterable[pd.Series]) -> set[str]:
    """The decimal marks of those columns that are all numbers under only one of them."""
    shown: set[str] = set()
    for bare in map(_bare, columns):
        fitting = {mark for mark in NUMBERS if bare.str.fullmatch(NUMBERS[mark]).all()}
        shown |= fitting if len(fitting) == 1 else set()
    return shown


def read_numbers(
    text: pd.Series, settle: Callable[[str, str, set[str]], str]
) -> tuple[pd.Series, str]:
    """Parse each cell, with NaN for one that is no number. Also return the main decimal mark.

    `settle(cell, its mark, the decimal marks that other cells show)` gives the decimal mark
    for cells such as 1,234.

    >>> read_numbers(pd.Series(["1.234,5", "(2%)", "1,500"]), lambda *_: ",")[0].tolist()
    [1234.5, -0.02, 1.5]
    """
    bare = _bare(text)
    point, ambiguous = (bare.str.fullmatch(f).to_numpy(bool) for f in (NUMBERS["."], AMBIGUOUS))
    comma = ~point
    comma[~point] = bare[~point].str.fullmatch(NUMBERS[","])
    if ambiguous.any():
        clear = {".": bare[point & ~ambiguous].str.contains(r"[.,]\d*$").any(), ",": comma.any()}
        shown = {mark for mark in clear if clear[mark]}
        for mark in OTHER:
            if (own := ambiguous & bare.str.contains(mark, regex=False).to_numpy(bool)).any():
                comma[own] = settle(text.iloc[own.argmax()], mark, shown) == ","
    plain = bare.str.replace(",", "", regex=False)
    if comma.any():
        swapped = bare.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
        plain = plain.mask(comma, swapped)
    values = plain.where(point | comma).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    values = np.where(text.str.contains("%", regex=False), values / 100, values)
    return pd.Series(values, text.index), "," if comma.any() else "."


def _bare(text: pd.Series) -> pd.Series:
    """Numbers without a currency, a per cent sign, spaces in thousands or an accountant's minus."""
    if not text.str.contains(f"[{SPACES}$€£¥%−('’０-９]|-$").any():
        return text
    text = text.str.normalize("NFKC")
    text = text.str.replace(f"[{SPACES}]*[$€£¥%][{SPACES}]*", "", regex=True)
    text = text.str.replace(rf"[{SPACES}'’](\d{{3}})\b", r"\1", regex=True)
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True).str.replace("−", "-")
    return text.str.replace(r"^(.+)-$", r"-\1", regex=True)
