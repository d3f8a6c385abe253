"""Matching values and column names that differ only in spelling."""

import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from rulesplit.files import revived


def tidy(name: str) -> str:
    """A column's name without stray spaces, and with one way to write each accent."""
    return unicodedata.normalize("NFC", " ".join(revived(name.replace("\ufeff", "")).split()))


def spelling_key(text: str) -> str:
    """What is left without letter case, a final full stop, or the .0 of a whole number.

    >>> [spelling_key(text) for text in (">50K.", "20.0", "1.000", "2.50")]
    ['>50k', '20', '1.000', '2.50']
    """
    return (
        re.sub(r"^([-+]?\d+)[.,]00?$", r"\1", unicodedata.normalize("NFKC", text))
        .removesuffix(".")
        .casefold()
    )


def name_key(name: str) -> str:
    """The `spelling_key` of a column's name, in which an underscore also equals a space."""
    return spelling_key(name.replace("_", " "))


def spelled_like(text: str, known: Iterable[str]) -> list[str]:
    """The name itself if it is known, or else its other spellings that are."""
    alike = [each for each in known if name_key(each) == name_key(text)]
    return [text] if text in alike else alike


def in_one_spelling(cells: pd.Series) -> tuple[pd.Series, dict[str, str]]:
    """Text with each value in its commonest spelling, and the spellings that were replaced."""
    commonest: dict[str, str] = {}
    values = cells.value_counts().index
    usual = {text: commonest.setdefault(spelling_key(text), text) for text in values}
    replaced = {text: spelling for text, spelling in usual.items() if text != spelling}
    return cells.map(usual).astype(cells.dtype) if replaced else cells, replaced
