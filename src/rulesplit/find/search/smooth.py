"""Regression on a few smooth terms, for the slopes and curves that trees can only draw in steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.search.targets import Target
from rulesplit.tables.privacy import CROWD

MOST_SQUARED, MOST_BUMPY = 6, 2  # inputs, beyond which the terms would be too many
REACH = 4.0  # inputs are clipped at so many half-ranges, so that an outlier's square stays tame
RIDGES = (1.0, 1e-3)  # for a noisy label and for an exact one
SIDE = 10  # of the grid of bumps


@dataclass(frozen=True, eq=False)
class Smooth:
    """A weighted sum of terms: the inputs; from `degree` 2 their products; at 3 a grid of bumps."""

    centre: Floats
    radius: Floats
    degree: Ints
    weights: Floats  # (terms, K)

    def __call__(self, values: Floats) -> Floats:
        return self.terms(values) @ self.weights

    def terms(self, values: Floats) -> Floats:
        z = np.nan_to_num((values - self.centre) / self.radius).clip(-REACH, REACH)
        terms = [np.ones((len(z), 1)), 2 * z]
        if self.degree > 1:
            a, b = np.triu_indices(z.shape[1])
            terms.append(2 * z[:, a] * z[:, b])
        if self.degree > 2:
            along = np.exp(-(((z[:, :, None] - np.linspace(-1.1, 1.1, SIDE)) * SIDE / 3) ** 2))
            terms.append((along[:, 0, :, None] * along[:, 1, None]).reshape(len(z), SIDE**2))
        return np.hstack(terms)


def inner_range(values: Floats, tail: float = 0.0) -> Floats:
    """Round ends that leave out a `tail` on each side, and at least a crowd's worth of rows.

    >>> inner_range(np.r_[np.arange(100) * 1.234, 1e6]).tolist()
    [5.0, 118.0]
    """
    present = np.sort(values[~np.isnan(values)])
    inset = min(max(CROWD - 1, int(tail * len(present))), (len(present) - 1) // 4)
    ends = present[[inset, -1 - inset]]
    step = 10 ** np.floor(np.log10(ends[1] / 100 - ends[0] / 100 or 1))
    return np.asarray(np.round(ends / step) * step)


def shapes(values: Floats) -> Iterator[Smooth]:
    """Unfitted models for these inputs, the simplest first."""
    low, high = np.reshape([inner_range(each, 0.01) for each in values.T], (-1, 2)).T
    radius = np.where(high > low, (high - low) / 2, 1)
    width = values.shape[1]
    highest = 3 if width == MOST_BUMPY else 2 if width <= MOST_SQUARED else 1
    for degree in range(1, highest + 1):
        yield Smooth(low / 2 + high / 2, radius, np.array(degree), np.zeros(0))


def cross_validate(
    shape: Smooth, values: Floats, design: Floats, target: Target, train: Flags, fold: Ints
) -> Iterator[tuple[Floats, float]]:
    """Held-out raw outputs under each ridge, and that ridge."""
    terms = shape.terms(values)
    weights = None
    for ridge in RIDGES:
        raw = np.empty_like(design)
        for i, rows in enumerate(train):
            # The loss is convex, so starting from another fold's weights only saves time.
            weights = newton(terms[rows], design[rows], target, ridge, weights)
            raw[fold == i] = terms[fold == i] @ weights
        yield raw, ridge


def fit_smooth(
    shape: Smooth, values: Floats, design: Floats, target: Target, ridge: float
) -> Smooth:
    return replace(shape, weights=newton(shape.terms(values), design, target, ridge))


def newton(
    terms: Floats, design: Floats, target: Target, ridge: float, start: Floats | None = None
) -> Floats:
    """Minimise the target's loss plus ridge × ‖weights‖² / 2. The constant term is nearly free."""
    penalty, fitted = ridge * np.r_[1e-3, np.ones(terms.shape[1] - 1)], []

    start = np.zeros((terms.shape[1], design.shape[1])) if start is None else start

    def cost(weights: Floats, wanted: Floats) -> tuple[float, Floats]:
        raw = terms @ weights
        return float(target.loss(raw, wanted).sum() + penalty @ weights**2 / 2), raw

    for weights, wanted in zip(start.T, design.T, strict=True):
        now, raw = cost(weights, wanted)
        for _ in range(50):
            mean = target.mean(raw)
            curvature = target.curvature(mean)
            near = curvature > 1e-6  # rows far from the boundary add nothing
            scaled = terms[near] * np.sqrt(curvature[near, None])
            slope = (wanted - mean) @ terms - penalty * weights
            step = np.linalg.solve(scaled.T @ scaled + np.diag(penalty), slope)
            for size in 0.5 ** np.arange(20):
                if (after := cost(weights + size * step, wanted))[0] <= now:
                    break
            weights, (now, raw) = weights + size * step, after
            if step @ slope < 1e-3:
                break
        fitted.append(weights)
    return np.array(fitted).T
