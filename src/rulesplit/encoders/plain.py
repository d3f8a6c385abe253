"""The "plain columns": simple, readable statistics of an image or text that reveal shortcuts."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Ints
from rulesplit.encoders.image_files import Tone, image_header, read_image
from rulesplit.tables.privacy import redacted

WORKING_SIZE = 256, 256  # larger images are shrunk to this first
_CORNERS = {
    "top_left": (1, 1),
    "top_right": (1, -1),
    "bottom_left": (-1, 1),
    "bottom_right": (-1, -1),
}


def image_columns(path: Path, tone: Tone) -> tuple[dict[str, Any], str]:
    """Return an image's statistics, in pixels or from 0 to 255, and a hash to find duplicates."""
    width, height, kind = image_header(path)
    image = read_image(path, WORKING_SIZE, tone)
    image.thumbnail(WORKING_SIZE)
    pixels = np.asarray(image)
    red, green, blue = planes = np.moveaxis(pixels, 2, 0).astype(np.float32)
    grey, colour = planes.mean(0), np.ptp(planes, axis=0)
    framed = np.pad(grey, 1, "edge")
    neighbours = framed[:-2, 1:-1] + framed[2:, 1:-1] + framed[1:-1, :-2] + framed[1:-1, 2:]
    edges = np.abs(grey - neighbours / 4)

    def part(share: int) -> tuple[int, int]:
        return max(1, len(grey) // share), max(1, grey.shape[1] // share)

    rows, columns = part(32)
    border = np.concatenate(
        [grey[:rows], grey[-rows:], grey[:, :columns], grey[:, -columns:]], None
    )
    measures = {
        "brightness": grey.mean(),
        "contrast": grey.std(),
        "colourfulness": colour.mean(),
        "red_less_green": (red - green).mean(),
        "red_less_blue": (red - blue).mean(),
        "green_less_blue": (green - blue).mean(),
        "sharpness": edges.mean(),
        "border_brightness": border.mean(),
        "border_contrast": border.std(),
    }
    for name, (down, across) in _CORNERS.items():
        near, around = (np.s_[: part(share)[0], : part(share)[1]] for share in (8, 5))
        turned = [each[::down, ::across] for each in (grey, colour, edges)]
        measures[f"{name}_corner_brightness"] = turned[0][near].mean()
        measures[f"{name}_corner_brightest"] = turned[0][around].max()
        measures[f"{name}_corner_colour"] = turned[1][around].max()
        measures[f"{name}_corner_edges"] = turned[2][around].max()
    table: dict[str, Any] = {"width": width, "height": height, "shape": round(width / height, 2)}
    # Keep the name's pattern without its digits: IMG_0042 and scan-7 come from different sources.
    table |= {
        "format": kind,
        "name": re.sub(r"\d+", "#", path.stem.encode("ascii", "replace").decode()),
    }
    table |= {name: round(float(value), 1) for name, value in measures.items()}
    return table, hashlib.sha256(f"{width} {height}".encode() + pixels.tobytes()).hexdigest()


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
    """Select the words most associated with the class, by Bonferroni-corrected χ² tests.

    >>> telling_words(["a fine day", "a poor day"] * 20, np.tile([0, 1], 20))
    ('fine', 'poor')
    """
    from scipy.stats import chi2

    sizes = np.bincount(y)
    counts: list[Counter[str]] = [Counter() for _ in sizes]
    for text, label in zip(texts, y, strict=True):
        counts[label].update(words_of(redacted(text)))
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
    r"""Tabulate each text's length, case and punctuation, and which of `words` it has.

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
