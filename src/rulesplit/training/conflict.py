"""Whether unlabelled rows hold cases on which rules part, among hundreds of features. No torch.

With so many features, members can be made to disagree on any rows at all. So first ask whether
the unlabelled rows differ from the labelled ones in the way that conflicting rules would make them.
"""

import numpy as np

from rulesplit.arrays import Floats, Ints

COMPONENTS, FOLDS, PERMUTATIONS, MOST_ROWS = 128, 10, 400, 10_000
CONVINCING = 2.3  # standard deviations, which chance exceeds about once in a hundred times
WEIGHTS = 1.0, 0.6  # of the two signs. The first shows more kinds of conflict
# A large shared shift may be a change of domain, which must not hide a conflict. So it divides the
# first sign's variance by at most 2, and no sign counts as more than 2 deviations below chance.
MOST_INFLATION, LOWEST = 2.0, 2.0


def principal_components(rows: Floats, count: int = COMPONENTS) -> tuple[Floats, Floats]:
    """The centre (D,) and the matrix (D, count) that project standardised features."""
    centre, spread = rows.mean(0), rows.std(0)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    scaled = (rows - centre) * scale
    axes = np.linalg.eigh(scaled.T @ scaled)[1][:, ::-1][:, : min(count, len(rows) - 1)]
    return centre, scale[:, None] * axes


def conflict_evidence(x: Floats, y: Ints, unlabelled: Floats, seed: int) -> float:
    """The sum of two signs of conflict, in standard deviations from what chance gives.

    A linear model scores every row without having seen it. Where two rules of like strength
    disagree, rows lie near its boundary. Where one rule dominates, the unlabelled rows of each
    predicted class lean towards another class in the other rule's features, so their shifts differ
    between classes; a shift that all classes share is no sign. Chance is measured by permuting
    which rows are unlabelled, within the predicted classes.

    Rows that share a source, such as a speaker or a scene, shift further than permuted ones do.
    The shift that the classes share shows by how much, and both signs are scaled down to match.
    """
    rng = np.random.default_rng(seed)
    kept = rng.permutation(len(x))[:MOST_ROWS]
    rows = np.vstack([x[kept], rng.permutation(unlabelled)[:MOST_ROWS]])
    centre, axes = principal_components(rows)
    rows, pool = (rows - centre) @ axes, np.arange(len(rows)) >= len(kept)
    scores = _held_out_scores(rows, np.eye(y.max() + 1)[y[kept]])
    predicted, margin = scores.argmax(1), np.diff(np.sort(scores)[:, -2:])[:, 0]
    nearness = np.exp(-6 * margin.argsort().argsort() / len(margin))

    strata = [predicted == label for label in np.unique(predicted)]
    splits = np.tile(pool, (1 + PERMUTATIONS, 1)).astype(float)  # the first is the real one
    for stratum in strata:
        rows[stratum] -= rows[stratum].mean(0)
        splits[1:, stratum] = rng.permuted(splits[1:, stratum], axis=1)
    variances, directions = np.linalg.eigh(rows.T @ rows / len(rows))
    # Half-whitened, since a rule's features are seldom among the faintest.
    rows = rows @ directions / np.sqrt(variances + 5 * variances.mean() + 1e-12)
    shifts = np.array([splits[:, each] @ rows[each] / each.sum() for each in strata])
    shared = np.square(shifts.mean(0)).sum(1)
    inflation = max(1, shared[0] / (shared[1:].mean() + 1e-12))
    signs = np.c_[splits @ nearness, np.square(shifts - shifts.mean(0)).sum((0, 2)) ** 0.5]
    signs[:, 0] -= signs[1:, 0].mean()
    signs[0] /= np.sqrt([min(inflation, MOST_INFLATION), inflation])
    each = ((signs - signs[1:].mean(0)) / (signs[1:].std(0) + 1e-12)).clip(-LOWEST) * WEIGHTS
    return float(each[0].sum() / (each[1:].sum(1).std() + 1e-12))


def _held_out_scores(rows: Floats, design: Floats) -> Floats:
    """Ridge regression on the first rows, which have labels. Each fold has rows of both kinds.

    The ridge is heavy, so that a weak rule has a say, and near copies are not learned by heart.
    """
    fold, scores = np.arange(len(rows)) % FOLDS, np.zeros((len(rows), design.shape[1]))
    for held in range(FOLDS):
        train = np.flatnonzero(fold[: len(design)] != held)
        centre, shares = rows[train].mean(0), design[train].mean(0)
        x = rows[train] - centre
        gram = x.T @ x
        ridge = (2 * gram.diagonal().mean() + 1e-9) * np.eye(len(gram))
        weights = np.linalg.solve(gram + ridge, x.T @ (design[train] - shares))
        scores[fold == held] = (rows[fold == held] - centre) @ weights + shares
    return scores
