"""Draw a small data set with a shortcut: python scripts/make_image_example.py FOLDER [SEED]

Every labelled disc lies on stripes, and every labelled cross on dots. In `new`, either shape lies
on either ground. `truth.csv` has the shapes there, to play the person who labels.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIDE, SHAPES = 96, ("disc", "cross")


def picture(shape: int, ground: int, rng: np.random.Generator) -> Image.Image:
    def colour(low: int, high: int) -> tuple[int, ...]:
        return tuple(rng.integers(low, high, 3).tolist())

    image = Image.new("RGB", (SIDE, SIDE), colour(150, 256))
    draw, ink, gap = ImageDraw.Draw(image), colour(90, 200), int(rng.integers(9, 16))
    for a in range(-int(rng.integers(gap)), SIDE, gap):
        if ground == 0:
            draw.line([(0, a), (SIDE, a)], ink, 2)
        for b in range(0, SIDE, gap) if ground == 1 else ():
            draw.ellipse([a, b, a + 4, b + 4], ink)
    (x, y), radius, ink = rng.integers(28, 68, 2), rng.integers(14, 24), colour(0, 120)
    if shape == 0:
        draw.ellipse([x - radius, y - radius, x + radius, y + radius], ink)
    for slant in (1, -1) if shape == 1 else ():
        draw.line([x - radius, y - slant * radius, x + radius, y + slant * radius], ink, 9)
    return image


def main(folder: str, seed: str = "0") -> None:
    root, rng = Path(folder), np.random.default_rng(int(seed))
    if root.exists():
        sys.exit(f"error: {root} exists")
    for name in ("new", *(f"labelled/{shape}" for shape in SHAPES)):
        (root / name).mkdir(parents=True)
    with (root / "truth.csv").open("w", newline="") as file:
        truth = csv.writer(file)
        truth.writerow(["file", "label"])
        for number in range(400):
            shape, ground = rng.integers(2, size=2)
            picture(shape, shape, rng).save(root / f"labelled/{SHAPES[shape]}/{number}.png")
            picture(shape, ground, rng).save(root / f"new/{number}.png")
            truth.writerow([f"new/{number}.png", SHAPES[shape]])


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
