"""The paper's synthetic problems: rules that agree on the training rows and differ elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rulesplit.arrays import Flags, Floats


@dataclass(frozen=True)
class KnownRule:
    """A function of two columns. The label is 1 where it is positive."""

    formula: str
    function: Callable[[Floats, Floats], Floats]
    columns: tuple[int, int] = (0, 1)

    def __call__(self, x: Floats) -> Floats:
        return self.function(x[..., self.columns[0]], x[..., self.columns[1]])


@dataclass(frozen=True)
class Problem:
    """Rules on the cube [-limit, limit]^D, in the paper's order.

    >>> PROBLEMS["toy2d_axes"].labels(np.array([[1.0, -1.0]])).tolist()
    [[True, False]]
    """

    limit: float
    n_features: int
    rules: tuple[KnownRule, ...]

    def labels(self, x: Floats) -> Flags:
        """Each rule's label, (rows, rules)."""
        return np.stack([rule(x) > 0 for rule in self.rules], axis=1)

    def uniform(self, rows: int, rng: np.random.Generator) -> Floats:
        """Points of the whole domain."""
        return rng.uniform(-self.limit, self.limit, (rows, self.n_features))

    def agreeing(self, x: Floats) -> tuple[Floats, Flags]:
        """The rows on which all rules agree, and that label."""
        labels = self.labels(x)
        agree = (labels == labels[:, :1]).all(axis=1)
        return x[agree], labels[agree, 0]

    def grid_rows(self, side: int) -> tuple[Floats, Flags]:
        """The agreeing points of a regular grid with `side` points along each axis."""
        axis = np.linspace(-self.limit, self.limit, side)
        grid = np.stack(np.meshgrid(*[axis] * self.n_features), axis=-1)
        return self.agreeing(grid.reshape(-1, self.n_features))

    def sampled_rows(self, per_class: int, rng: np.random.Generator) -> tuple[Floats, Flags]:
        """`per_class` uniform agreeing points of each class, in random order."""
        x = np.empty((2, per_class, self.n_features))
        filled = [0, 0]
        while min(filled) < per_class:
            rows, labels = self.agreeing(self.uniform(65_536, rng))
            for label, count in enumerate(filled):
                new = rows[labels == label][: per_class - count]
                x[label, count : count + len(new)] = new
                filled[label] += len(new)
        order = rng.permutation(2 * per_class)
        return x.reshape(-1, self.n_features)[order], order >= per_class

    def mixed_rows(self, count: int, mix: float, rng: np.random.Generator) -> Floats:
        """Points of the domain, on a share `mix` of which the rules disagree."""
        wanted = np.array([count - round(mix * count), round(mix * count)])
        parts: list[Floats] = []
        while wanted.any():
            labels = self.labels(x := self.uniform(65_536, rng))
            parted = (labels != labels[:, :1]).any(axis=1)
            parts += x[~parted][: wanted[0]], x[parted][: wanted[1]]
            wanted -= len(parts[-2]), len(parts[-1])
        return rng.permutation(np.concatenate(parts))


def rule_names(count: int) -> list[str]:
    """The keys under which rules are logged and scored."""
    return [f"f{i + 1}" for i in range(count)]


_SIN60 = np.sqrt(3) / 2

PROBLEMS = {
    "toy2d_axes": Problem(10, 2, (KnownRule("x", lambda x, y: x), KnownRule("y", lambda x, y: y))),
    "toy2d_rotated": Problem(
        10,
        2,
        (
            KnownRule("(x + √3 y) / 2", lambda x, y: x / 2 + _SIN60 * y),
            KnownRule("(y − √3 x) / 2", lambda x, y: y / 2 - _SIN60 * x),
        ),
    ),
    "toy2d_oblique": Problem(  # ours: the rules are 45° apart, so not locally independent
        10, 2, (KnownRule("x", lambda x, y: x), KnownRule("x + y", lambda x, y: x + y))
    ),
    "toy2d_quadratic": Problem(
        10,
        2,
        (KnownRule("2xy", lambda x, y: 2 * x * y), KnownRule("x² − y²", lambda x, y: x**2 - y**2)),
    ),
    "toy8d": Problem(
        20,
        8,
        (
            KnownRule(
                "max(−3x₁ + 6x₂ − 17, x₁ + x₂ − 6)",
                lambda u, v: np.maximum(-3 * u + 6 * v - 17, u + v - 6),
                (0, 1),
            ),
            KnownRule("5x₃ + 0.15x₄² − 20", lambda u, v: 5 * u + 0.15 * v**2 - 20, (2, 3)),
            KnownRule(
                "min(√((x₅ − 7)² + (x₆ − 7)²) − 5, x₅ + x₆ + 2 cos(x₅/π))",
                lambda u, v: np.minimum(np.hypot(u - 7, v - 7) - 5, u + v + 2 * np.cos(u / np.pi)),
                (4, 5),
            ),
            KnownRule(
                "0.75 sin(0.3(0.95x₇ + 5)) + cos(0.19x₈)",
                lambda u, v: 0.75 * np.sin(0.3 * (0.95 * u + 5)) + np.cos(0.19 * v),
                (6, 7),
            ),
        ),
    ),
}
