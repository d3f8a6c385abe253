"""The columns that models of format 3 read from an image or a text. They must never change."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.encoders.image_files import Tone, image_header, read_image

WORKING_SIZE = 256, 256  # larger images are shrunk to this first
_CORNERS = {
    "top_left": (1, 1),
    "top_right": (1, -1),
    "bottom_left": (-1, 1),
    "bottom_right": (-1, -1),
}


def columns(items: Sequence[Any], words: Sequence[str], tone: Tone | None) -> pd.DataFrame:
    """A row for each image, or without a `tone`, for each text."""
    return pd.DataFrame(
        [_of_image(item, tone) if tone else _of_text(item, words) for item in items]
    )


def _of_image(path: Path, tone: Tone) -> dict[str, Any]:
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
    table |= {
        "format": kind,
        "name": re.sub(r"\d+", "#", path.stem.encode("ascii", "replace").decode()),
    }
    return table | {name: round(float(value), 1) for name, value in measures.items()}


WORD = re.compile(r"\w+(?:['’]\w+)?")
_MARKS = {
    "exclamation_marks": "!",
    "question_marks": "?",
    "commas": ",",
    "full_stops": ".",
    "quotes": '"“”',
    "line_breaks": "\n",
}


def _of_text(text: str, words: Sequence[str]) -> dict[str, Any]:
    text = unicodedata.normalize("NFC", text)
    found, letters, end = (
        set(WORD.findall(text.casefold())),
        sum(map(str.isalpha, text)),
        text.rstrip()[-1:],
    )
    return {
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
