"""From members that have only begun to part, to one for each rule. docs/method.md has the method.

Pushing members apart among hundreds of features mostly fits noise. A gentle push finds the few
directions in which the rules differ, and there a model with a handful of parameters places them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from rulesplit.arrays import Floats, Ints

ROUNDS, MOST_GROUPS = 50, 256


class Unmixing(NamedTuple):
    """Outputs z (N, M, O) become `z.reshape(N, -1) @ weights + biases`, in the same layout."""

    weights: Floats
    biases: Floats
    rate: float  # the share of unlabelled rows in groups whose rules disagree


def unmix(labelled: Floats, y: Ints, unlabelled: Floats, independence: float) -> Unmixing:
    """Fit Gaussian groups to the members' outputs, and give each rule its linear discriminant.

    A group is one class for each rule. Its mean is the sum of those classes' effects, and all
    groups share the covariance within the labelled classes, on which the rules agree.

    Args:
        labelled: the outputs (N, M, O), where O is 1 for two classes, or else their number.
        unlabelled: the same, (U, M, O).
        independence: the discriminants are for data in which, on this share of rows, the other
            rules' classes are drawn afresh. At 0 every member is the same blend of all rules.
    """
    members, outputs = labelled.shape[1:]
    classes, counts = max(2, outputs), np.bincount(y, minlength=max(2, outputs))
    contrasts = np.kron(np.eye(members), np.eye(outputs) - (outputs > 1) / outputs)
    rows, pool = (z.reshape(len(z), -1) @ contrasts for z in (labelled, unlabelled))
    centre, means = rows.mean(0), np.eye(classes)[y].T @ rows / counts[:, None]
    variances, axes = np.linalg.eigh(np.cov((rows - means[y]).T))
    # Symmetric whitening, so that each member keeps its own axes.
    whiten = axes / np.sqrt(variances.clip(0) + 1e-6 * rows.var(0).mean() + 1e-30) @ axes.T
    effects, rate = _effects((means - centre) @ whiten, counts, (pool - centre) @ whiten, members)

    weights, biases = _discriminants(effects, counts / len(y), independence)
    if outputs == 1:
        weights, biases = np.diff(weights), np.diff(biases)
    weights = whiten @ np.hstack(list(weights))
    return Unmixing(contrasts @ weights, biases.ravel() - centre @ weights, rate)


def _effects(means: Floats, counts: Ints, pool: Floats, members: int) -> tuple[Floats, float]:
    """By EM, what each class of each rule adds to a row (M, K, D); and the mix rate."""
    classes, width = means.shape
    own_axes = np.eye(members).repeat(width // members, 1)
    first = own_axes[:, None] * means
    answers = (first @ pool.T - np.square(first).sum(2, keepdims=True) / 2).argmax(1).T
    seen, times = np.unique(answers[np.ptp(answers, axis=1) > 0], axis=0, return_counts=True)
    agreeing = np.tile(np.arange(classes)[:, None], members)
    groups = np.vstack([agreeing, seen[np.argsort(-times, kind="stable")[:MOST_GROUPS]]])
    design = np.eye(classes)[groups].reshape(len(groups), -1)

    effects = first = first.reshape(-1, width)
    sizes = np.r_[counts, np.full(len(groups) - classes, counts.sum() / 10 / len(groups))]
    for _ in range(ROUNDS):
        centres = design @ effects
        belongs = softmax(pool @ centres.T - np.square(centres).sum(1) / 2 + np.log(sizes + 1), 1)
        sizes, sums = belongs.sum(0), belongs.T @ pool
        # Least squares over both kinds of row. The first guess counts as one, to settle ties.
        gram = design.T * sizes @ design + design[:classes].T * counts @ design[:classes]
        moments = design.T @ sums + design[:classes].T * counts @ means
        effects = np.linalg.solve(gram + np.eye(len(gram)), moments + first)
    return effects.reshape(members, classes, width), float(sizes[classes:].sum() / len(pool))


def _discriminants(effects: Floats, shares: Floats, independence: float) -> tuple[Floats, Floats]:
    """Each rule's weights (M, D, K) and biases (M, K), in the whitened space."""
    average = shares @ effects
    effects = effects - average[:, None]
    others = effects.sum(0) - effects
    alone, together = (each.mT * shares @ each for each in (effects, others))
    noise = alone.sum(0) - alone + (1 - independence) * together
    means = effects + (1 - independence) * others
    weights = np.linalg.solve(np.eye(effects.shape[2]) + independence * noise, means.mT)
    return weights, np.log(shares) - ((means / 2 + average.sum(0)) * weights.mT).sum(2)
