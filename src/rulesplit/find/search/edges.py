"""A quick test for rules that share columns, which spares most tables the training of networks.

If a table holds only rows on which two rules agree, its rows end sharply at the rules' boundaries.
Noise-contrastive estimation (Gutmann and Hyvärinen 2010) finds those edges. It tells the table's
rows from reference rows by the odds

    odds(x is a row of class 1) = c(x) · σ(f(x)) · σ(g(x))
    odds(x is a row of class 0) = c(x) · σ(−f(x)) · σ(−g(x))

where f and g are linear or quadratic, and ln c is a sum of one curve for each column. Classes that
merely lie apart fade out instead, so that many of their rows are beyond the fitted edges.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from rulesplit.arrays import Floats, Ints
from rulesplit.find.search.scores import ranks_within
from rulesplit.find.search.smooth import newton, shapes
from rulesplit.find.search.targets import Target

BEYOND = 0.05  # the share of a class that the fit may expect beyond a sharp edge
KNOTS = 9  # of each column's curve
RIDGE, STEPS, STARTS = 1e-3, 150, 2


def rules_at_edges(
    rows: Floats, classes: Ints, reference: Floats, target: Target
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the log-odds of f and g on the rows and on the reference, if the edges are sharp."""
    both, count = np.vstack([rows, reference]), len(rows)
    ranks = ranks_within(both, np.zeros(len(both), int))
    bumps = np.exp(-(((ranks[..., None] - np.linspace(-0.5, 0.5, KNOTS)) * (KNOTS - 2)) ** 2))
    curves = np.c_[np.ones(len(both)), bumps.reshape(len(both), -1)]
    for shape in islice(shapes(rows), 2):
        terms = shape.terms(both)
        fits = (_fit(start, terms, curves, classes) for start in _starts(terms, classes, target))
        outputs = terms @ min(fits, key=lambda each: each[0])[1]
        beyond = np.abs(expit(outputs[:count]) - classes[:, None])
        if (beyond[classes == 0].mean(0) + beyond[classes == 1].mean(0)).max() / 2 <= BEYOND:
            yield outputs[:count], outputs[count:]


def _starts(terms: Floats, classes: Ints, target: Target) -> Iterator[Floats]:
    """Yield weights (terms, 2) for two rules: one logistic regression, plus and minus a difference.

    Near the regression's boundary, the difference is small on the rows and large on the reference.
    The generalised eigenvectors of their weighted second moments are such differences.
    """
    count = len(classes)
    middle = newton(terms[:count], classes[:, None].astype(float), target, 1.0)[:, 0]
    outputs = terms @ middle
    near = terms * np.sqrt(target.curvature(target.mean(outputs)))[:, None]
    own, other = (part.T @ part for part in (near[:count], near[count:]))
    directions = eigh(other, own + RIDGE * own[0, 0] * np.eye(len(own)))[1]
    for direction in directions.T[-STARTS:]:
        sizes = np.abs(terms[:count] @ direction) / (np.abs(outputs[:count]) + 1e-9)
        difference = direction / (np.quantile(sizes, 0.9) + 1e-9)
        yield np.c_[middle + difference, middle - difference]


def _fit(start: Floats, terms: Floats, curves: Floats, classes: Ints) -> tuple[float, Floats]:
    """The least loss from this start, and the two rules' weights there."""
    first = np.r_[start.ravel(), np.zeros(curves.shape[1])]
    problem, options = (terms, curves, classes), {"maxiter": STEPS, "ftol": 1e-6}
    found = minimize(contrastive_loss, first, problem, "L-BFGS-B", True, options=options)
    return float(found.fun), found.x[: start.size].reshape(start.shape)


def contrastive_loss(
    weights: Floats, terms: Floats, curves: Floats, classes: Ints
) -> tuple[float, Floats]:
    """The cross-entropy of telling class 0, class 1 and the reference apart, and its gradient.

    The table's rows come first in `terms` and `curves`, and the rules first in `weights`.
    """
    rules, heights = np.split(weights, [2 * terms.shape[1]])
    outputs, own = terms @ rules.reshape(-1, 2), (np.arange(len(classes)), classes)
    log_sides = log_expit(outputs)
    log_odds = np.c_[(log_sides - outputs).sum(1), log_sides.sum(1)] + (curves @ heights)[:, None]
    total = np.logaddexp(0, np.logaddexp(*log_odds.T))
    loss = total.sum() - log_odds[own].sum() + RIDGE * weights @ weights / 2

    errors = np.exp(log_odds - total[:, None])
    errors[own] -= 1
    slopes = errors[:, 1:] - errors.sum(1, keepdims=True) * expit(outputs)
    gradient = np.r_[(terms.T @ slopes).ravel(), errors.sum(1) @ curves]
    return float(loss), gradient + RIDGE * weights
