"""Write problems for `experiment=arrays`: useless columns, three classes and coloured digits.

Usage: python scripts/make_arrays.py FOLDER MNIST [SEED]. MNIST is a folder or an archive with its
idx files. The seed, by default 0, decides the rows.
"""

import sys
from pathlib import Path

import numpy as np
from torch import nn

from rulesplit.data.collections import idx_images
from rulesplit.data.problems import PROBLEMS


def small_cnn() -> nn.Module:
    """The member for the coloured digits, which have two channels of 14 × 14 pixels."""
    return nn.Sequential(
        nn.Unflatten(1, (2, 14, 14)),
        *(nn.Conv2d(2, 8, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.Conv2d(8, 16, 3, stride=2, padding=1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(256, 32), nn.ReLU(), nn.Linear(32, 1)),
    )


def with_useless_columns(name: str, rows: int, useless: int, mix: float | None, rng) -> dict:
    """One of the paper's problems beside uniform noise, with unlabelled rows if `mix` is given."""
    problem = PROBLEMS[name]
    (x, y), test = problem.sampled_rows(rows // 2, rng), problem.uniform(5000, rng)
    parts = {"x": x, "test_x": test}
    if mix is not None:
        parts["unlabelled"] = problem.mixed_rows(4000, mix, rng)
    for key, part in parts.items():
        parts[key] = np.c_[part, problem.limit * rng.uniform(-1, 1, (len(part), useless))]
    return parts | {"y": y.astype(int), "test_y": problem.labels(test).astype(int)}


def three_classes(rng) -> dict:
    """Each of two columns tells the class, as in docs/own.md."""
    points, test = rng.uniform(0, 3, (6000, 2)), rng.uniform(0, 3, (3000, 2))
    x = points[np.ptp(points.astype(int), axis=1) == 0]
    return {"x": x, "y": x[:, 0].astype(int), "test_x": test, "test_y": test.astype(int)}


def coloured_digits(mnist: Path, mix: float, rng) -> dict:
    """The label is whether a digit is 5 or more. On labelled rows its colour says the same."""
    by_digit = idx_images(mnist, range(10))
    chosen = rng.permutation(sum(map(len, by_digit)))[:4000]
    high = np.repeat(np.arange(10) >= 5, list(map(len, by_digit)))[chosen].astype(int)
    grey = np.concatenate(by_digit)[chosen, 2:-2, 2:-2, 0] / 255
    small = grey.reshape(-1, 1, 14, 2, 14, 2).mean((3, 5))
    sizes = 1600, 1600, 800  # labelled, unlabelled and test images
    colour = high ^ (rng.random(4000) < np.repeat([0, mix, 0.5], sizes))
    x, pool, test = np.split(small * np.eye(2)[colour, :, None, None], np.cumsum(sizes[:2]))
    scoring = {"test_x": test, "test_y": np.c_[high, colour][-800:], "rules": ["shape", "colour"]}
    return {"x": x, "y": high[:1600], "unlabelled": pool, **scoring}


def main(folder: str, mnist: str, seed: str = "0") -> None:
    rng = np.random.default_rng(int(seed))
    problems = {
        "quadratic_31": with_useless_columns("toy2d_quadratic", 5000, 31, None, rng),
        "quadratic_31_mix0": with_useless_columns("toy2d_quadratic", 5000, 31, 0, rng),
        "toy8d_25": with_useless_columns("toy8d", 20_000, 25, None, rng),
        "toy8d_20_mix0.875": with_useless_columns("toy8d", 20_000, 20, 0.875, rng),
        "three_classes": three_classes(rng),
        "coloured_0.5": coloured_digits(Path(mnist), 0.5, rng),
        "coloured_0.1": coloured_digits(Path(mnist), 0.1, rng),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, arrays in problems.items():
        np.savez(Path(folder, f"{name}.npz"), **arrays)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
