"""Growing Spheres as on Laugel's slides: generation, then feature selection, one row at a time."""

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.explain.oracle import Oracle

POINTS = 2000  # in each layer
SMALLEST = 1e-4  # radius, below which rounding undoes every move


def grow_and_select(oracle: Oracle, row: int, rng: np.random.Generator) -> Floats | None:
    """Find a near enemy, then undo its needless changes. Return its values (D,), or None."""
    limits, rows = oracle.limits, np.array([row])

    def enemies_between(inner: float, outer: float) -> Floats:
        values = limits.settle(limits.layer(row, inner, outer, POINTS, rng), rows)[1]
        return values[:, oracle.enemies(rows, values)[0]]

    radius, found = 1.0, enemies_between(0, 1)
    while found.size and radius > SMALLEST:
        radius /= 2
        if not (closer := enemies_between(0, radius)).size:
            break
        found = closer
    fallback, width = found, radius / 2  # for a budget that ends among the layers
    found, reach = found[:, :0], 2 * limits.reach()[row]
    while not found.size and radius < reach and oracle.left[row] > 0:
        found = enemies_between(radius, radius + width)
        radius += width
    if not (found := found if found.size else fallback).size:
        return None

    gaps = limits.gaps(found, rows)[0]
    closest = np.linalg.norm(gaps, axis=1).argmin()
    enemy: Floats = found[0, closest]
    for column in np.abs(gaps[closest]).argsort():
        if enemy[column] != limits.start[row, 0, column]:
            reset = enemy.copy()
            reset[column] = limits.start[row, 0, column]
            if oracle.enemies(rows, reset[None, None]).all():
                enemy = reset
    return enemy
