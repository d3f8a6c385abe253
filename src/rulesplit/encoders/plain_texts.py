"""A few readable columns for each text, in which the plainest shortcuts show."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rulesplit.arrays import Ints

WORD = re.compile(r"\w+(?:['’]\w+)?")
MOST_WORDS, FEWEST_TEXTS = 25, 10
_MARKS = {
    "exclamation_marks": "!",
    "question_marks": "?",
    "commas": ",",
    "full_stops": ".",
    "quotes": '"“”',
    "line_breaks": "\n",
}


def words_of(text: str) -> set[str]:
    return set(WORD.findall(unicodedata.normalize("NFC", text).casefold()))


def telling_words(texts: Sequence[str], y: Ints) -> tuple[str, ...]:
    """The words that most depend on the class, beyond what so many words would by chance.

    >>> telling_words(["a fine day", "a poor day"] * 20, np.tile([0, 1], 20))
    ('fine', 'poor')
    """
    from scipy.stats import chi2

    sizes = np.bincount(y)
    counts: list[Counter[str]] = [Counter() for _ in sizes]
    for text, label in zip(texts, y, strict=True):
        counts[label].update(words_of(text))
    words = sorted(w for w, n in sum(counts, Counter[str]()).items() if FEWEST_TEXTS <= n < len(y))
    if not words:
        return ()
    seen = np.array([[each[word] for each in counts] for word in words])
    share = seen.sum(1, keepdims=True) / len(y)
    scores = ((seen - share * sizes) ** 2 / (share * (1 - share) * sizes.clip(1))).sum(1)
    bar = chi2.isf(0.05 / len(words), len(sizes) - 1)
    return tuple(
        words[i] for i in np.argsort(-scores, kind="stable")[:MOST_WORDS] if scores[i] > bar
    )


def text_columns(texts: Sequence[str], words: Sequence[str]) -> pd.DataFrame:
    r"""Length, case and punctuation, and whether each of `words` is there.

    An accent counts the same, joined to its letter or not:

    >>> text_columns(["café", "cafe\u0301"], ["café"])[["length", "has_word_café"]].values.tolist()
    [[4, True], [4, True]]
    """
    rows = []
    for text in (unicodedata.normalize("NFC", text) for text in texts):
        found, letters, end = words_of(text), sum(map(str.isalpha, text)), text.rstrip()[-1:]
        rows.append(
            {
                "length": len(text),
                "word_length": round(letters / max(1, len(text.split())), 1),
                "capitals_share": round(sum(map(str.isupper, text)) / max(1, letters), 2),
                "starts_with_capital": text.lstrip()[:1].isupper(),
                "digits": sum(map(str.isdigit, text)),
                "non_ascii": len(text) - len(text.encode("ascii", "ignore")),
                "ends_with": "a letter or digit" if end.isalnum() else f"“{end}”",
                **{name: sum(map(text.count, marks)) for name, marks in _MARKS.items()},
                **{f"has_word_{word}": word in found for word in words},
            }
        )
    return pd.DataFrame(rows)
