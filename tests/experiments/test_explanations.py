import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.experiments.ensemble_run import explain_networks
from rulesplit.training.ensemble import Ensemble


def linear(*slopes):
    ensemble = Ensemble(
        2, n_members=len(slopes), rescale=False, member=lambda: nn.Linear(2, 1, bias=False)
    )
    for member, weights in zip(ensemble.members.each, slopes, strict=True):
        member.weight.data = torch.tensor([weights])
    return ensemble


def test_a_blur_moves_both_rules_columns_a_member_its_own_and_a_constant_none():
    data = ProblemDataModule("toy2d_axes", grid_side=10, test_rows=500)
    measures, points = explain_networks(data, linear([1.0, 1]), linear([0.0, 1], [0.0, 0]), 10, 0)
    normal, member, constant = measures.values()
    assert (member["l0"], member["share"]) == (1, {"f1": 0, "f2": 1})
    assert points[1] == pytest.approx(data.test_x[:10] * [1, 0], abs=0.05)
    assert (normal["l0"] > 1.3, 0.25 < normal["share"]["f1"] < 0.75) == (True, True)
    assert (constant["found"], constant["l0"], np.isnan(points[2]).all()) == (0, None, True)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        ("toy2d_axes", np.eye(2)),
        ("toy2d_rotated", np.ones((2, 2))),
        ("toy8d", np.eye(4).repeat(2, 1)),
    ],
)
def test_each_rules_columns_are_those_of_its_formula(problem, expected):
    assert np.array_equal(ProblemDataModule(problem, rows_per_class=5).rule_columns(), expected)
