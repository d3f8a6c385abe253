"""What is measured of each image and text, for the views that need no vocabulary or encoder."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rulesplit.encoders.image_files import Tone, image_header, read_image
from rulesplit.tables.privacy import redacted

WORKING_SIZE = 256, 256  # larger images are shrunk to this first
THUMBNAIL = 10, 10
# A thumbnail leaves out the edges and corners, so that it does not repeat the border's story.
_RIM = np.isin(np.arange(10), (0, 1, 8, 9))
_INNER = ~np.outer(_RIM, _RIM)
START, END = 4000, 1000  # the characters of a long text that are read

_PARTS = "top left corner", "top right corner", "bottom left corner", "bottom right corner"
_SIDES = "top edge", "bottom edge", "left edge", "right edge"
_TONES = "red", "green", "blue", "contrast", "peak brightness", "minimum brightness"
_TEXTURES = "peak saturation", "vertical change", "horizontal change", "sharpness"
_HUES = "red", "orange", "green", "turquoise", "blue", "purple"
_SHADES = "black", "dark grey", "light grey", "white"
_MARKS = {
    "exclamation marks": "!！",
    "question marks": "?？",
    "commas": ",，",
    "full stops": ".。",
    "quotes": '"“”',
    "apostrophes": "'’",
    "brackets": "()[]<>",
    "line breaks": "\n",
}
# The names of the numbers in each view that has several.
FEATURES = {
    "border": [f"{what} in the {part}" for part in _PARTS + _SIDES for what in _TONES + _TEXTURES],
    "colour": [
        *("brightness", "contrast", "saturation"),
        *("red against green", "red against blue", "green against blue"),
        *_HUES,
        *_SHADES,
    ],
    "style": [
        *("capitals", "digits", "non-ASCII characters", "letters per word", "double spaces"),
        *("capital first letters", "endings without punctuation", "spaces at either end"),
        *_MARKS,
    ],
}
# Chinese, Japanese, Thai, Lao, Burmese and Khmer have no spaces, so each character is a token.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])"  # with combining marks
TOKEN = re.compile(rf"{_LETTER}+(?:['’]{_LETTER}+)?|[^\s.,:;'’\"“”…，。-]")


def measure_image(path: Path, tone: Tone) -> dict[str, Any]:
    """An image's value, or its numbers, in each view."""
    width, height, kind = image_header(path)
    image = read_image(path, WORKING_SIZE, tone)
    image.thumbnail(WORKING_SIZE)
    red, green, blue = planes = np.moveaxis(np.asarray(image, np.float32), 2, 0)
    grey, saturation = planes.mean(0), np.ptp(planes, axis=0)
    down, across = (np.abs(np.diff(grey, axis=a, prepend=grey.take([0], a))) for a in (0, 1))

    def part(where: Any) -> list[float]:
        shade, edges = grey[where], (down[where], across[where])
        tones = *(each[where].mean() for each in planes), shade.std(), shade.max(), shade.min()
        peak = max(each.max() for each in edges)
        return [*tones, saturation[where].max(), *(each.mean() for each in edges), peak]

    (rows, thin_rows), (columns, thin_columns) = (
        (max(1, side // 5), max(1, side // 16)) for side in grey.shape
    )
    corners = [
        (a, b) for a in (np.s_[:rows], np.s_[-rows:]) for b in (np.s_[:columns], np.s_[-columns:])
    ]
    sides = np.s_[:thin_rows], np.s_[-thin_rows:], np.s_[:, :thin_columns], np.s_[:, -thin_columns:]
    hue = (np.asarray(image.convert("HSV"), int)[..., 0] + 21) % 256 * len(_HUES) // 256
    names = np.where(saturation > 30, hue, len(_HUES) + grey.astype(int) // 64)
    shares = np.bincount(names.ravel(), minlength=len(_HUES + _SHADES)) / names.size
    tints = (each.mean() for each in (red - green, red - blue, green - blue))
    inside = image.width / 16, image.height / 16, image.width * 15 / 16, image.height * 15 / 16
    thumbnail = np.asarray(image.resize(THUMBNAIL, Image.Resampling.BOX, inside))
    return {
        "size": max(width, height),
        "shape": round(width / height, 2),
        "format": kind,
        "sharpness": round(_sharpness(grey), 3),
        "colour": np.array([grey.mean(), grey.std(), saturation.mean(), *tints, *shares], "f4"),
        "border": np.array([part(where) for where in (*corners, *sides)], "f4").ravel(),
        "thumbnail": thumbnail[_INNER].ravel(),
    }


def _sharpness(grey: NDArray[np.float32]) -> float:
    """The energy of the second differences over that of the first.

    It says how abrupt edges are, whatever their number and contrast.

    >>> [_sharpness(np.array([row], "f4")) for row in ([0, 0, 4, 4], [0, 0, 2, 4, 4])]
    [2.0, 1.0]
    """
    first, second = (sum(np.square(np.diff(grey, n, a)).sum() for a in (0, 1)) for n in (1, 2))
    return float(second / (first or 1))


def measure_text(text: str) -> dict[str, Any]:
    """A text's length, its style, and its tokens without addresses and long numbers.

    >>> measure_text("Card 4111111111111111: CANCELLED! 本店")["tokens"]
    ' card cancelled ! 本 店 '
    """
    text = unicodedata.normalize("NFC", text)
    read = text if len(text) <= START + END else f"{text[:START]} {text[-END:]}"
    counts = sum(map(str.isupper, read)), sum(map(str.isdigit, read))
    other = len(read) - len(read.encode("ascii", "ignore"))
    shares = [np.sqrt(count / max(1, len(read))) for count in (*counts, other)]
    word_length = np.log1p(sum(map(str.isalpha, read)) / max(1, len(read.split())))
    ends = read.lstrip()[:1].isupper(), read.rstrip()[-1:].isalnum(), read != read.strip()
    marks = (any(mark in read for mark in each) for each in _MARKS.values())
    return {
        "length": len(text),
        "style": np.array([*shares, word_length, "  " in read, *ends, *marks], "f4"),
        "tokens": f" {' '.join(TOKEN.findall(redacted(read).casefold()))} ",
    }


def written(phrase: str) -> str:
    """A run of tokens as a reader would write it.

    >>> written("本 店 a b")
    '本店 a b'
    """
    return re.sub(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", "", phrase)
