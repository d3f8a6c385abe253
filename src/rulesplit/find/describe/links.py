"""A measure of how closely two rules agree that is invariant to label shift.

Agreement on a row is the chance that the two would draw the same label, a · b; or for a number,
−(a − b)²/2. It depends on the class, and so does the mean of each rule's probabilities. So a linear
function of a and b can be fitted that has the same mean as agreement *within every class*. The
residual has a mean of zero under any mix of the classes, and falls when the rules stop agreeing.
"""

import numpy as np

from rulesplit.arrays import Floats, Ints
from rulesplit.find.describe.findings import Link
from rulesplit.find.search.targets import Classes, Target


def fit_link(
    pair: tuple[int, int], a: Floats, b: Floats, y: Floats, group: Ints, target: Target
) -> Link:
    """Fit two rules' expected agreement from their out-of-fold predictions (rows, classes)."""
    strata, share, balance = np.zeros(len(y), int), np.full(len(y), 1 / len(y)), (1.0,)
    if isinstance(target, Classes):  # a large table's sample has thinned its larger classes
        strata, counts = target.strata(y), np.array(target.counts)[list(target.learned)]
        share = counts[strata] / np.bincount(strata)[strata]
        share /= share.sum()
        balance = tuple((2 / (share @ (a + b))).tolist())
    same = share @ ~target.differ(target.answer(a), target.answer(b))
    a, b = _balanced(a, balance), _balanced(b, balance)

    # Least squares, constrained so that the residuals sum to zero within each class.
    terms, agreement, members = _terms(a, b), _agreement(a, b), strata == np.unique(strata)[:, None]
    sums = members @ terms
    system = np.block([[terms.T @ terms, sums.T], [sums, np.zeros((len(sums),) * 2)]])
    weights = np.linalg.lstsq(system, np.r_[terms.T @ agreement, members @ agreement])[0][
        : len(terms.T)
    ]
    left = agreement - terms @ weights
    covariance = share @ ((a - share @ a) * (b - share @ b)).sum(1)
    return Link(
        pair,
        balance,
        tuple(weights.tolist()),
        strength=float(covariance),
        spread=float(np.sqrt(share @ left**2)),
        error=float(np.linalg.norm(np.bincount(group, share * left))),
        same=float(same),
    )


def left_over(link: Link, a: Floats, b: Floats) -> Floats:
    """Each new row's residual: its agreement minus that expected from cross-validation."""
    a, b = _balanced(a, link.balance), _balanced(b, link.balance)
    return np.asarray(_agreement(a, b) - _terms(a, b) @ link.weights)


def _balanced(prediction: Floats, balance: tuple[float, ...]) -> Floats:
    """Reweight probabilities to equal priors, so that a rare class is not all in a few rows."""
    odds = prediction * balance
    return np.asarray(odds / odds.sum(1, keepdims=True) if len(balance) > 1 else prediction)


def _agreement(a: Floats, b: Floats) -> Floats:
    return np.asarray((a * b if a.shape[1] > 1 else -((a - b) ** 2) / 2).sum(1))


def _terms(a: Floats, b: Floats) -> Floats:
    return np.hstack([np.ones((len(a), 1)), a[:, 1:], b[:, 1:]])
