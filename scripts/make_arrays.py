"""Write problems for `experiment=arrays`: useless columns, and three classes.

Usage: python scripts/make_arrays.py FOLDER [SEED]. The seed, by default 0, decides the rows.
"""

import sys
from pathlib import Path

import numpy as np

from rulesplit.data.problems import PROBLEMS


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


def main(folder: str, seed: str = "0") -> None:
    rng = np.random.default_rng(int(seed))
    problems = {
        "quadratic_31": with_useless_columns("toy2d_quadratic", 5000, 31, None, rng),
        "quadratic_31_mix0": with_useless_columns("toy2d_quadratic", 5000, 31, 0, rng),
        "toy8d_25": with_useless_columns("toy8d", 20_000, 25, None, rng),
        "toy8d_20_mix0.875": with_useless_columns("toy8d", 20_000, 20, 0.875, rng),
        "three_classes": three_classes(rng),
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, arrays in problems.items():
        np.savez(Path(folder, f"{name}.npz"), **arrays)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
