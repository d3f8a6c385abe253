"""A run's scores: against any true rules, and without them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from rulesplit.arrays import Floats
from rulesplit.training.answers import MEAN

Accuracy = dict[str, dict[str, float]]  # model -> rule -> accuracy
Labels = NDArray[Any]


def rule_scores(
    predictions: Mapping[str, Labels],
    members: Sequence[str],
    labels: Labels,
    rules: Sequence[str],
    score: Callable[[Labels, Labels], float] = lambda a, b: float(np.mean(a == b)),
    groups: NDArray[np.str_] | None = None,
) -> dict[str, Any]:
    """Each model's predictions (N,) against each rule's labels (N, rules), as in metrics.json."""

    def table(rows: Any) -> Accuracy:
        return {
            model: {rule: score(predicted[rows], labels[rows, i]) for i, rule in enumerate(rules)}
            for model, predicted in predictions.items()
        }

    accuracy = table(slice(None))
    matched = match_members({name: accuracy[name] for name in accuracy if name in (*members, MEAN)})

    def of_matched(values: Accuracy) -> dict[str, float | None]:
        return {rule: None if m is None else values[m][rule] for rule, m in matched.items()}

    scores: dict[str, Any] = {
        "accuracy": accuracy,
        "recovery": of_matched(accuracy),
        "matched": matched,
    }
    worst = min((value or 0.0 for value in of_matched(accuracy).values()), default=None)
    scores["worst_rule"] = worst
    if len(rules) > 1 and (agree := (labels == labels[:, :1]).all(1)).any():
        scores["where_rules_agree"] = {model: row[rules[0]] for model, row in table(agree).items()}
    if groups is None:
        return scores
    tables = {str(group): table(groups == group) for group in np.unique(groups)}
    least = {
        model: {rule: min(each[model][rule] for each in tables.values()) for rule in rules}
        for model in predictions
    }
    by_group = {"worst_group": of_matched(least), "worst_group_accuracy": least}
    return scores | {**by_group, "group_accuracy": tables}


def area_under_roc(probabilities: Floats, labels: Labels) -> float | None:
    """AUC of (N, classes), as a mean over the classes that occur, each against the rest.

    >>> area_under_roc(np.array([[0.9, 0.1], [0.6, 0.4], [0.7, 0.3]]), np.array([0, 0, 1]))
    0.5
    """
    areas = []
    for label in np.unique(labels):
        inside = labels == label
        if not inside.all():
            ranks = pd.Series(probabilities[:, label]).rank().to_numpy()
            areas.append((ranks[inside].mean() - (inside.sum() + 1) / 2) / (~inside).sum())
    return float(np.mean(areas)) if areas else None


def unfit_members(train_accuracy: Mapping[str, float], guessing: float) -> list[str]:
    """The members that make over a tenth of the errors that a constant guess would.

    >>> unfit_members({"member_1": 0.99, "member_2": 0.93}, guessing=0.5)
    ['member_2']
    """
    return [name for name, score in train_accuracy.items() if 1 - score > (1 - guessing) / 10]


def diversity(answers: Labels, n_classes: int, weakest: float) -> dict[str, float]:
    """Scores that need no true rule, from the members' answers (N, M) on probes.

    `selection_score` is lower for members that fit the labels and are unalike. Being wrong on a
    share e of rows lowers a squared correlation by up to 4e for each of two members, so the
    `weakest` member's training error counts eight times, and giving up labels does not pay.

    >>> diversity(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), 2, weakest=1.0)
    {'overlap': 0.0, 'selection_score': 0.0, 'mix_rate': 0.5}
    """
    values = np.eye(n_classes)[answers.T] if n_classes else answers.T[..., None]
    centred = (values - values.mean(1, keepdims=True)).reshape(len(values), -1)
    squares = [
        (a @ b) ** 2 / norms if (norms := (a @ a) * (b @ b)) else 1.0
        for a, b in combinations(centred, 2)
    ]
    overlap = float(np.mean(squares or 1.0))
    scores = {"overlap": overlap, "selection_score": overlap + 8 * (1 - weakest)}
    if n_classes:
        scores["mix_rate"] = float(np.mean((answers != answers[:, :1]).any(1)))
    return scores


def match_members(accuracy: Accuracy) -> dict[str, str | None]:
    """Give each rule its own member, for the highest total accuracy (the Hungarian method).

    With too few members, some rules get none. One column of labels is no set of rules, and its best
    member would be one chosen on the test rows. So it gets the members' mean, if that is offered.

    >>> match_members({"a": {"f1": 0.9, "f2": 0.8}, "b": {"f1": 0.85, "f2": 0.5}})
    {'f1': 'b', 'f2': 'a'}
    """
    members = [MEAN] if MEAN in accuracy else list(accuracy)
    if not (rules := list(accuracy[members[0]])):
        return {}
    table = [[accuracy[member][rule] for member in members] for rule in rules]
    matched: dict[str, str | None] = dict.fromkeys(rules)
    for rule, member in zip(*linear_sum_assignment(table, maximize=True), strict=True):
        matched[rules[rule]] = members[member]
    return matched
