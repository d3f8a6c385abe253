"""Scores against the truth: each member's rule, and how far latents are disentangled."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import mutual_info_score

from rulesplit.data.problems import Floats, Labels, rule_names

Accuracy = dict[str, dict[str, float]]  # model -> rule -> accuracy


def rule_accuracy(
    predictions: Mapping[str, Labels], labels: Labels, rules: Sequence[str] = ()
) -> Accuracy:
    """Score each model's predictions (N,) against each rule's labels (N, rules)."""
    rules = rules or rule_names(labels.shape[1])
    return {
        model: dict(zip(rules, (predicted[:, None] == labels).mean(0).tolist(), strict=True))
        for model, predicted in predictions.items()
    }


def match_members(accuracy: Accuracy) -> dict[str, str | None]:
    """Give each rule its own member, for the highest total accuracy (the Hungarian method).

    With too few members, some rules get none.

    >>> match_members({"a": {"f1": 0.9, "f2": 0.8}, "b": {"f1": 0.85, "f2": 0.5}})
    {'f1': 'b', 'f2': 'a'}
    """
    members = list(accuracy)
    rules = list(accuracy[members[0]])
    table = [[accuracy[member][rule] for member in members] for rule in rules]
    matched: dict[str, str | None] = dict.fromkeys(rules)
    for rule, member in zip(*linear_sum_assignment(table, maximize=True), strict=True):
        matched[rules[rule]] = members[member]
    return matched


def factor_information(latents: Floats, factors: NDArray[np.int64], bins: int = 20) -> Floats:
    """I(z; v) / H(v) for each factor v (N, K) and latent z (N, L), cut into equal bins: (K, L)."""
    binned = [np.digitize(z, np.histogram_bin_edges(z, bins)[1:-1]) for z in latents.T]
    return np.array(
        [[mutual_info_score(v, z) / mutual_info_score(v, v) for z in binned] for v in factors.T]
    )


def information_gap(information: Floats) -> float:
    """MIG (Chen et al. 2018): the best latent's lead over the second, as a mean over factors.

    >>> information_gap(np.array([[1.0, 0.0, 0.0], [0.25, 0.75, 0.0]]))
    0.75
    """
    ranked = np.sort(np.pad(information, [(0, 0), (1, 0)]))  # a lone latent leads a zero
    return float(np.mean(ranked[:, -1] - ranked[:, -2]))
