import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.experiments.paper.synthetic import plane_maps
from rulesplit.training.ensemble import Ensemble


def linear(*rows):
    ensemble = Ensemble(
        8, n_members=len(rows), rescale=False, member=lambda: nn.Linear(8, 1, False)
    )
    for member, row in zip(ensemble.members.each, rows, strict=True):
        member.weight.data = row[None]
    return ensemble


def test_maps_put_a_planes_first_column_across_and_its_second_up():
    e = torch.eye(8)
    data = ProblemDataModule("toy8d", rows_per_class=10)
    maps = plane_maps(data, linear(e[0]), linear(e[3], e[2] + e[3]), seed=0)
    across, up = np.meshgrid(maps["axis"], maps["axis"])
    assert maps["log_odds"][0, 0] == pytest.approx(across, abs=1e-4)
    assert maps["log_odds"][1, 1] == pytest.approx(up, abs=1e-4)
    assert np.ptp(maps["probability"][3, 1]) == 0
    assert maps["information"] == pytest.approx(np.log(2) / 2, abs=1e-4)
