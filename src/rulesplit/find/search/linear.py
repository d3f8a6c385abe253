"""A rule that is linear in an encoder's features, and how it learns from a few new labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rulesplit.arrays import Floats, Ints

TRUST = 1.0  # the weight of a new label against what the rule knew


@dataclass(frozen=True, eq=False)
class Linear:
    """A linear classifier. `weights` (D + 1, classes) give logits; their last row is the bias.

    `slack` (D + 1, R) spans the changes to a class's weights that training left open: with
    standard normal coefficients, it is their posterior in Laplace's approximation.
    """

    weights: Floats
    slack: NDArray[np.float32]

    def __call__(self, values: Floats) -> Floats:
        """The log-odds of the second of two classes, or of each class against the rest."""
        z = _affine(values, self.weights)
        if z.shape[1] == 2:
            return np.diff(z)
        p = _softmax(z).clip(1e-12, 1 - 1e-12)
        return np.asarray(np.log(p / (1 - p)))

    def updated(self, values: Floats, y: Ints) -> "Linear":
        """Return the maximum a posteriori rule, given these new labels as well."""
        from scipy.optimize import minimize

        z, basis = _affine(values, self.weights), _affine(values, self.slack)
        truth, shape = np.eye(z.shape[1])[y], (basis.shape[1], z.shape[1])

        def loss(flat: Floats) -> tuple[float, Floats]:
            p = _softmax(z + basis @ flat.reshape(shape))
            value = flat @ flat / 2 - TRUST * np.log(p[truth > 0] + 1e-300).sum()
            return value, flat + TRUST * (basis.T @ (p - truth)).ravel()

        change = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B").x
        return replace(self, weights=self.weights + self.slack @ change.reshape(shape))


def with_slack(weights: Floats, x: Floats, axes: Floats, decay: float) -> Linear:
    """Build a `Linear` with a Laplace approximation to its posterior.

    `axes` (D, R) project the labelled rows x so that the prior's precision is `decay`.
    """
    p, centre = _softmax(_affine(x, weights)), x.mean(0)
    lift = np.block([[axes, np.zeros((len(axes), 1))], [-centre @ axes, 1]])
    rows = _affine(x, lift)
    curvature = (rows.T * (p * (1 - p)).mean(1)) @ rows + decay * np.eye(rows.shape[1])
    return Linear(weights, (lift @ np.linalg.cholesky(np.linalg.inv(curvature))).astype(np.float32))


def _affine(values: Floats, weights: NDArray[np.floating]) -> Floats:
    return np.asarray(values @ weights[:-1] + weights[-1])


def _softmax(z: Floats) -> Floats:
    odds = np.exp(z - z.max(1, keepdims=True))
    return np.asarray(odds / odds.sum(1, keepdims=True))
