"""A few readable columns for each image, in which the plainest shortcuts show."""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np

from rulesplit.encoders.image_files import image_header, read_image

WORKING_SIZE = 256, 256  # larger images are shrunk to this first
_CORNERS = {
    "top_left": (1, 1),
    "top_right": (1, -1),
    "bottom_left": (-1, 1),
    "bottom_right": (-1, -1),
}


def image_columns(path: Path) -> tuple[dict[str, Any], str]:
    """The columns, in pixels or from 0 to 255; and a checksum that copies of the picture share."""
    width, height, kind = image_header(path)
    image = read_image(path, WORKING_SIZE)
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
    # Digits say little, but IMG_0042 and scan-7 come from different places.
    table |= {
        "format": kind,
        "name": re.sub(r"\d+", "#", path.stem.encode("ascii", "replace").decode()),
    }
    table |= {name: round(float(value), 1) for name, value in measures.items()}
    return table, hashlib.sha256(f"{width} {height}".encode() + pixels.tobytes()).hexdigest()
