"""After training: turn linear heads, which are still blends, into one for each rule.

Pushing members apart among hundreds of features mostly fits noise. A gentle push finds the few
directions in which the rules differ, and there a model with a handful of parameters places them.
"""

from typing import NamedTuple

import numpy as np
import torch
from scipy.special import softmax

from rulesplit.arrays import Floats, Ints
from rulesplit.nn.members import StackedLinear

ROUNDS, MOST_GROUPS = 50, 256


class Unmixing(NamedTuple):
    """Outputs z (N, M, O) become `z.reshape(N, -1) @ weights + biases`, in the same layout."""

    weights: Floats
    biases: Floats

    @torch.no_grad()
    def apply_to(self, heads: StackedLinear, share: float = 1.0) -> None:
        """Move the heads' own weights this share of the way, so that they stay linear heads."""
        for weights in (heads.weight, heads.bias):
            mixed = self.weights.T @ weights.flatten(0, 1).double().numpy(force=True)
            weights.lerp_(torch.from_numpy(mixed).view_as(weights).to(weights), share)
        heads.bias.add_(torch.from_numpy(share * self.biases).view_as(heads.bias).to(heads.bias))


def unmix(labelled: Floats, y: Ints, unlabelled: Floats) -> Unmixing:
    """Fit Gaussian groups to the members' outputs, and give each rule its linear discriminant.

    A group is one class for each rule. Its mean is the sum of those classes' effects, and all
    groups share the covariance within the labelled classes, on which the rules agree.

    Args:
        labelled: the outputs (N, M, O), where O is 1 for two classes, or else their number.
        unlabelled: the same, (U, M, O).
    """
    members, outputs = labelled.shape[1:]
    classes, counts = max(2, outputs), np.bincount(y, minlength=max(2, outputs))
    contrasts = np.kron(np.eye(members), np.eye(outputs) - (outputs > 1) / outputs)
    rows, pool = (z.reshape(len(z), -1) @ contrasts for z in (labelled, unlabelled))
    centre, means = rows.mean(0), np.eye(classes)[y].T @ rows / counts[:, None]
    variances, axes = np.linalg.eigh(np.cov((rows - means[y]).T))
    # Symmetric whitening, so that each member keeps its own axes.
    whiten = axes / np.sqrt(variances.clip(0) + 1e-6 * rows.var(0).mean() + 1e-30) @ axes.T
    effects = _effects((means - centre) @ whiten, counts, (pool - centre) @ whiten, members)

    weights, biases = _discriminants(effects, counts / len(y))
    if outputs == 1:
        weights, biases = np.diff(weights), np.diff(biases)
    weights = whiten @ np.hstack(list(weights))
    return Unmixing(contrasts @ weights, biases.ravel() - centre @ weights)


def _effects(means: Floats, counts: Ints, pool: Floats, members: int) -> Floats:
    """Estimate by EM what each class of each rule adds to a row's mean: (M, K, D)."""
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
    return effects.reshape(members, classes, width)


def _discriminants(effects: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """Each rule's weights (M, D, K) and biases (M, K). The other rules' effects count as noise."""
    average = shares @ effects
    effects = effects - average[:, None]
    covariances = effects.mT * shares @ effects
    noise = np.eye(effects.shape[2]) + covariances.sum(0) - covariances
    weights = np.linalg.solve(noise, effects.mT)
    return weights, np.log(shares) - ((effects / 2 + average.sum(0)) * weights.mT).sum(2)
