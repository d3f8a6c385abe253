import numpy as np
import torch
from torch import nn

from rulesplit.experiments.paper.latent_maps import uphill_walks
from rulesplit.training.ensemble import Ensemble


def test_a_walk_goes_four_units_up_each_members_gradient_over_the_active_latents():
    ensemble = Ensemble(3, member=lambda: nn.Linear(3, 1), rescale=True)
    # Scaling halves the second column's slope, and the third column is slack.
    ensemble.box.fit(np.array([[-2.0, -4, -2], [2, 4, 2]]), slack=np.array([False, False, True]))
    for member, slopes in zip(ensemble.members.each, ([3.0, 8, 9], [-0.1, 0, 9]), strict=True):
        member.weight.data = torch.tensor([slopes])
    walks = uphill_walks(ensemble, np.array([1.0, 0, 0.5]))
    directions = np.array([[0.6, 0.8, 0], [-1, 0, 0]])
    assert np.allclose(walks, np.linspace(0, 4, 9)[:, None] * directions[:, None] + [1, 0, 0.5])
