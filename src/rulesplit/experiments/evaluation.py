"""Scoring trained networks on a split of the data, in one pass over its rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulesplit.data.rows import RowsDataModule
from rulesplit.experiments.scoring import area_under_roc, rule_scores
from rulesplit.training.answers import MEAN, Answers
from rulesplit.training.ensemble import Ensemble


@dataclass(frozen=True)
class Scored:
    """The answers of the normal model and of the members on some rows, with those rows' labels."""

    normal: Answers
    members: Answers
    labels: NDArray[Any]
    groups: NDArray[np.str_] | None

    def predictions(self, with_mean: bool) -> dict[str, NDArray[Any]]:
        mean = {MEAN: self.members.mean} if with_mean else {}
        return {"normal": self.normal.each[:, 0]} | self.members.by_name | mean


def answer(
    data: RowsDataModule, split: str, normal: Ensemble, ensemble: Ensemble, device: str = "cpu"
) -> Scored | None:
    """Run both on a split, unless it has no rows. They end on the CPU."""
    networks = normal.to(device), ensemble.to(device)
    parts = [
        (*(network.answers(part.x) for network in networks), part.y, part.groups)
        for part in data.parts(split)
    ]
    normal.cpu(), ensemble.cpu()
    if not parts:
        return None
    of_normal, of_members, *columns = zip(*parts, strict=True)
    labels, groups = (None if each[0] is None else np.concatenate(each) for each in columns)
    return Scored(Answers.joined(of_normal), Answers.joined(of_members), labels, groups)  # type: ignore[arg-type]


def scores_on_rules(
    test: Scored | None,
    data: RowsDataModule,
    ensemble: Ensemble,
    others: Mapping[str, NDArray[Any]] | None = None,
) -> dict[str, Any]:
    """Accuracy by rule and by group, as in metrics.json. `others` are further models' answers."""
    if test is None:
        nothing = Answers(np.empty((0, ensemble.n_members)), np.empty(0))
        test = Scored(nothing, nothing, data.test_labels, None)
    one_label, members = len(data.rules) == 1, list(test.members.by_name)
    predictions = test.predictions(one_label) | dict(others or {})
    score = ensemble.target.score
    scores = rule_scores(predictions, members, test.labels, data.rules, score, test.groups)
    if one_label and data.classes:
        each = test.members.probabilities
        models = {"normal": test.normal.probabilities[:, 0], MEAN: each.mean(1)}
        models |= zip(members, each.swapaxes(0, 1), strict=True)
        scores["auc"] = {name: area_under_roc(p, test.labels[:, 0]) for name, p in models.items()}
    return scores
