"""Recognising a table's rows later without storing any: a SimHash of the set (Charikar 2002)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.tables.fields import Schema
from rulesplit.tables.kinds import kind_of_values
from rulesplit.tables.schema import Column, Name, as_text

COLUMNS, MOST_WORDS = 24, 16  # the most varied columns; and words of 64 bits
SURE = 4  # standard errors

Fingerprint = tuple[tuple[Name, ...], str]  # the columns that were hashed, and the bits in hex


def fingerprint(table: pd.DataFrame, rows: Flags | slice = slice(None)) -> Fingerprint | None:
    """Summarise rows of values in about a bit each or less, from which none can be rebuilt.

    There is none for a table whose rows mostly repeat, since new rows would repeat them too.

    >>> old, new = pd.DataFrame({"pay": range(500)}), pd.DataFrame({"pay": range(500, 900)})
    >>> shares_rows(fingerprint(old), old[:300]), shares_rows(fingerprint(old), new)
    (True, False)
    """
    variety = table.iloc[:500].nunique().sort_values(ascending=False, kind="stable")
    names = tuple(variety.index[:COLUMNS].tolist())
    hashes = _row_hashes(own := table[list(names)].iloc[rows], names)
    if len(hashes) < 0.8 * len(own):
        return None
    bits = _majority(hashes, int(np.clip(len(hashes) // 64, 1, MOST_WORDS)))
    return names, np.packbits(bits).tobytes().hex()


def shares_rows(stored: Fingerprint | None, table: pd.DataFrame) -> bool:
    """Whether many of these rows, as cells or as values, are among those of a fingerprint."""
    if not stored or not set(stored[0]) <= set(table.columns):
        return False
    names, digits = stored
    try:
        values = Schema.learn(table[list(names)])[1]
    except ValueError:  # they cannot be read as training's were
        return False
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(digits), np.uint8))
    same = (_majority(_row_hashes(values, names), len(bits) // 64) == bits).mean()
    return bool(same > 0.5 + SURE * 0.5 / np.sqrt(len(bits)))


def _row_hashes(table: pd.DataFrame, names: Sequence[Name]) -> np.ndarray:
    codes = {name: _codes(table[name]).clip(-1e38, 1e38).astype(np.float32) + 0 for name in names}
    return np.unique(pd.util.hash_pandas_object(pd.DataFrame(codes).fillna(-np.inf), index=False))


def _codes(values: pd.Series) -> Floats:
    """A number for each value, which is the same whether or not digits were read as text."""
    if (kind := kind_of_values(values)) != "category":
        return Column(values.name, kind).encode(values)
    positions, found = pd.factorize(values)
    texts = np.array([as_text(value).casefold() for value in found.tolist()], object)
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    codes = np.where(np.abs(numbers) < 1e30, numbers, pd.util.hash_array(texts) % 2**24)
    return np.asarray(np.append(codes, np.nan)[positions])


def _majority(hashes: np.ndarray, words: int) -> Flags:
    """For each bit of some further hashes, whether most rows have it set."""
    each = (pd.util.hash_array(hashes + np.uint64(word)).astype("<u8") for word in range(words))
    counts = [np.unpackbits(word.view(np.uint8)).reshape(-1, 64).sum(0) for word in each]
    return np.asarray(2 * np.concatenate(counts) > len(hashes))
