"""Matching values and column names that differ only in spelling."""

import re
import unicodedata
from collections.abc import Callable, Collection

import pandas as pd

from rulesplit.files import revived

WHOLE = re.compile(r"([-+]?\d+)[.,]00?")


def tidy(name: str) -> str:
    """A column's name without stray spaces, and with one way to write each accent."""
    return unicodedata.normalize("NFC", " ".join(revived(name.replace("\ufeff", "")).split()))


def spelling_key(text: str) -> str:
    """What is left without letter case, a final full stop, or the .0 of a whole number.

    >>> [spelling_key(text) for text in (">50K.", "20.0", "1.000", "2.50")]
    ['>50k', '20', '1.000', '2.50']
    """
    text = unicodedata.normalize("NFKC", text)
    return (whole[1] if (whole := WHOLE.fullmatch(text)) else text).removesuffix(".").casefold()


def name_key(name: str) -> str:
    """The `spelling_key` of a column's name, in which an underscore also equals a space."""
    return spelling_key(name.replace("_", " "))


def spelled_like(text: str, known: Collection[str]) -> list[str]:
    """The name itself if it is known, or else its other spellings that are."""
    return [text] if text in known else [each for each in known if name_key(each) == name_key(text)]


def in_one_spelling(cells: pd.Series, key: Callable[[str], str], notes: list[str]) -> pd.Series:
    """Give the values that share a `key` their commonest spelling, with a note if any changes."""
    commonest: dict[str, str] = {}
    values = cells.value_counts().index.tolist()
    usual = {text: commonest.setdefault(key(text), text) for text in values}
    if not (replaced := [text for text in values if usual[text] != text]):
        return cells
    more = f", and likewise {len(replaced) - 1:,} more" if replaced[1:] else ""
    notes.append(
        f"In {cells.name}, {replaced[0]!r} was read as {usual[replaced[0]]!r}{more}; "
        "--as-written keeps them apart."
    )
    return cells.map(usual).astype(cells.dtype)
