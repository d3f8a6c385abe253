"""Accuracy against the true rules, and which member stands for which rule."""

from collections.abc import Mapping

from scipy.optimize import linear_sum_assignment

from rulesplit.data.problems import Labels, rule_names

Accuracy = dict[str, dict[str, float]]  # model -> rule -> accuracy


def rule_accuracy(predictions: Mapping[str, Labels], labels: Labels) -> Accuracy:
    """Score each model's predictions (N,) against each rule's labels (N, rules)."""
    rules = rule_names(labels.shape[1])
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
