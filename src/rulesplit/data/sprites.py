"""dSprites (Matthey, Higgins, Hassabis and Lerchner 2017), drawn from its geometry.

Images are kept as bits, eight pixels a byte with the most significant first: (n, 512).
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulesplit.errors import RuleSplitError

FACTORS = {"colour": 1, "shape": 3, "scale": 6, "orientation": 40, "x": 32, "y": 32}
SIZES = tuple(FACTORS.values())
COUNT = math.prod(SIZES)
SIDE = 64
BYTES = SIDE * SIDE // 8
RULES = ("scale", "x", "y")  # the factors that each explain the labels, in the paper's order
UNIT = 256  # vertices are rounded to 1/256 pixel, and all that follows is exact
_CHUNK = 256  # images drawn at a time, which keeps their edges in the processor's cache

Bits = NDArray[np.uint8]
Integers = NDArray[np.int64]


def render_sprites(latents_classes: ArrayLike) -> NDArray[np.uint8]:
    """Rows of (colour, shape, scale, orientation, x, y) indices (n, 6) -> 0/1 images (n, 64, 64).

    Examples:
        >>> images = render_sprites([[0, 0, 5, 0, 0, 0]])  # the largest square, top left
        >>> images.shape, int(images.sum())
        ((1, 64, 64), 400)
    """
    return np.unpackbits(render_bits(_require_classes(latents_classes))).reshape(-1, SIDE, SIDE)


def classes_of(rows: ArrayLike) -> Integers:
    """The factors' indices (n, 6) of these rows of the data set, in the official order."""
    return np.stack(np.unravel_index(np.asarray(rows, np.int64), SIZES), axis=1)


def rule_labels(classes: Integers) -> NDArray[np.bool_]:
    """Whether scale, x and y are each above their median: (n, 6) -> (n, 3).

    >>> rule_labels(np.array([[0, 0, 3, 0, 15, 16]])).tolist()
    [[True, False, True]]
    """
    columns = [list(FACTORS).index(rule) for rule in RULES]
    return np.asarray(classes[:, columns] >= np.take(SIZES, columns) // 2)


def render_bits(classes: Integers) -> Bits:
    """As `render_sprites`, but packed, and for indices that are known to be valid."""
    lines = np.zeros((len(classes), SIDE), ">u8")  # one line of an image fills one integer
    for shape, outline in enumerate(_outlines()):
        rows = np.flatnonzero(classes[:, 1] == shape)
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            lines[chunk] = _fill(*_place(outline, classes[chunk]))
    return lines.view(np.uint8)


def _outlines() -> list[NDArray[np.float64]]:
    """The vertices (2, V) of the square, the ellipse and the heart, in pixels at full scale."""
    square = 9.6 * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
    t = 2 * np.pi * np.arange(100) / 100
    ellipse = np.stack([9.6 * 1.33 * np.cos(t), 9.6 / 1.33 * np.sin(t)])
    t = 2 * np.pi * np.arange(150) / 150
    lobes = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    heart = np.stack([9.6 * np.sin(t) ** 3, -19.2 / 29 * lobes - 1.44])
    return [square, ellipse, heart]


def _place(outline: NDArray[np.float64], classes: Integers) -> tuple[Integers, Integers]:
    """Closed polygons (n, V + 1), in 1/256 pixel from the centre of the top left pixel."""
    u, v = np.hstack([outline, outline[:, :1]])
    scale, orientation, across, down = classes.T[2:, :, None]
    size, angle = 0.5 + 0.1 * scale, 2 * np.pi * orientation / 39
    cos, sin = np.cos(angle), np.sin(angle)
    x = 16 + 32 * across / 31 + size * (u * cos + v * sin)
    y = 16 + 32 * down / 31 + size * (v * cos - u * sin)
    x, y = (np.rint(UNIT * values).astype(np.int64) - UNIT // 2 for values in (x, y))
    return x, y


def _fill(x: Integers, y: Integers) -> NDArray[np.uint64]:
    """Even-odd filling: where an edge crosses a line's centre, it flips the rest of the line."""
    # An edge crosses the lines with min(y₁, y₂) < 256·line ≤ max(y₁, y₂).
    above = y // UNIT
    counts = np.abs(np.diff(above))
    image, edge = np.nonzero(counts)
    counts = counts[image, edge]
    image, edge = np.repeat(image, counts), np.repeat(edge, counts)
    nth = np.arange(len(edge)) - np.repeat(np.cumsum(counts) - counts, counts)
    line = np.minimum(above[image, edge], above[image, edge + 1]) + 1 + nth

    x1, y1 = x[image, edge], y[image, edge]
    dx, dy = x[image, edge + 1] - x1, y[image, edge + 1] - y1
    column = -(-(x1 * dy + (UNIT * line - y1) * dx) // (UNIT * dy))  # rounded up
    lines = np.zeros((len(x), SIDE), np.uint64)
    np.bitwise_xor.at(lines, (image, line), ~np.uint64(0) >> column.astype(np.uint64))
    return lines


def _require_classes(latents_classes: ArrayLike) -> Integers:
    classes = np.asarray(latents_classes)
    if classes.ndim != 2 or classes.shape[1] != len(FACTORS) or classes.dtype.kind not in "iuf":
        raise RuleSplitError(
            f"expected indices (n, 6) of {', '.join(FACTORS)}; "
            f"got {classes.dtype} of shape {classes.shape}"
        )
    for (name, size), column in zip(FACTORS.items(), classes.T, strict=True):
        if len(wrong := column[~np.isin(column, range(size))]):
            raise RuleSplitError(f"{name} must be an index from 0 to {size - 1}, got {wrong[0]}")
    return classes.astype(np.int64)
