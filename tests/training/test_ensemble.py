import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.data.rows import RowsDataModule
from rulesplit.training.ensemble import Ensemble


def test_many_classes_have_the_gradient_of_a_contrast_between_their_logits():
    x = torch.randn(7, 9, generator=torch.Generator().manual_seed(0)).double().requires_grad_()
    for layout in ("stacked", "trunk", "separate"):
        ensemble = Ensemble(9, "abcd", layout=layout, rescale=False).double()
        z, gradients = ensemble.with_gradients(x)
        assert torch.allclose(z, ensemble(x))
        for member, row in np.ndindex(2, 7):
            logits = ensemble(x)[member, row]
            contrasts = [
                torch.autograd.grad(logits[0] - other, x, retain_graph=True)[0][row]
                for other in logits[1:]
            ]
            span, gradient = torch.stack(contrasts).T, gradients[member, row, :, None].detach()
            fitted = span @ torch.linalg.lstsq(span, gradient).solution
            assert (torch.allclose(fitted, gradient, atol=1e-6), gradient.norm() > 1e-3) == (
                True,
                True,
            )


def linear_pair(first, second, x):
    ensemble = Ensemble(2, member=lambda: nn.Linear(2, 1))
    ensemble.box.fit(x)
    for member, weights in zip(ensemble.members.each, (first, second), strict=True):
        member.weight.data = torch.tensor([weights])
    return ensemble


def test_local_information_of_linear_members_at_45_degrees():
    x = np.random.default_rng(0).normal(size=(2500, 2))  # more than one chunk
    ensemble = linear_pair([1.0, 0.0], [1.0, 1.0], x)
    assert ensemble.dependence(x)[:, 0] == pytest.approx(np.full(2500, 0.5), abs=1e-5)
    assert ensemble.dependence(x[:1])[:, 1] == pytest.approx(np.log(2) / 2, 1e-5)


def test_a_constant_column_cannot_buy_orthogonality():
    x = np.array([[0.0, 5.0], [1.0, 5.0]])
    assert linear_pair([1.0, 1.0], [1.0, -1.0], x).dependence(x)[:, 0] == pytest.approx(1, abs=1e-5)


def test_rows_of_the_wrong_width_are_refused_rather_than_broadcast():
    with pytest.raises(ValueError, match="rows of 3 columns"):
        Ensemble(3).log_odds(np.ones((5, 1)))


@pytest.mark.parametrize(
    ("weights", "cos2"), [("equal", 0), ("varying", 9 / 10), ("spread", 19**2 / (10 * 37))]
)
def test_gradient_weights_decide_what_a_constant_column_can_hide(weights, cos2):
    # The gradients (1, 1, 3) and (1, 2, −1) are orthogonal only through the constant column.
    x = np.array([[1.0, 3, 7], [-1, -3, 7]])
    ensemble = Ensemble(
        3, rescale=False, gradient_weights=weights, member=lambda: torch.nn.Linear(3, 1)
    )
    for member, slopes in zip(ensemble.members.each, ([1.0, 1, 3], [1.0, 2, -1]), strict=True):
        member.weight.data = torch.tensor([slopes])
    ensemble.adapt_to(RowsDataModule(x, [0, 1]))
    assert ensemble.dependence(x)[:, 0] == pytest.approx(cos2, abs=1e-6)


def test_probes_are_unlabelled_rows_where_the_data_has_some():
    data = RowsDataModule([[0.0], [1.0]], [0, 1])
    data.unlabelled = np.array([[5.0], [6.0], [7.0]])
    ensemble = Ensemble(1)
    ensemble.adapt_to(data)
    assert ensemble.probes(100, seed=0).unique().tolist() == [5, 6, 7]
    assert "unlabelled" not in ensemble.state_dict()
