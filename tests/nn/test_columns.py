import numpy as np
import pytest
import torch

from rulesplit.nn.columns import ColumnInputs, MaskedMLP


def test_each_kind_of_column_becomes_its_inputs():
    codes = np.c_[np.linspace(0, 10, 101), np.arange(101) % 3, np.geomspace(1, 1e9, 101)]
    codes[50, 0] = np.nan
    inputs = ColumnInputs.of(codes, [0, 1, 2], categories={1})
    assert inputs.sources.tolist() == [0, 2, 2, 0, 1, 1, 1]
    rows = torch.tensor([[10, 2, 10**4.5], [np.nan, -1, 0.5]], dtype=torch.float64)
    expected = [[2, 0, 0, 0, 0, 2], [0, -2, 2, 0, 0, 0]]
    assert inputs(rows)[:, [0, 2, 3, 4, 5, 6]].numpy() == pytest.approx(
        np.array(expected), abs=0.02
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_masked_gradients_match_autograd_and_vanish_outside_the_mask(classes):
    mask = torch.tensor([[True, True, False], [False, False, True]])
    members = MaskedMLP(mask, 8, classes, torch.Generator().manual_seed(0)).double()
    members.focus = 1
    with torch.no_grad():
        members.w1 += 0.3  # the mask holds whatever the weights are
    x = torch.linspace(-2, 2, 15, dtype=torch.float64).reshape(5, 3).requires_grad_()
    logits = members.logits(x)
    expected = logits[:, 1] - (logits[:, 0] if classes == 2 else logits.mean(1))
    z, gradients = members.with_gradients(x.detach())
    torch.testing.assert_close(z, expected)
    for member, own in enumerate(mask):
        [by_autograd] = torch.autograd.grad(expected[member].sum(), x, retain_graph=True)
        torch.testing.assert_close(gradients[member], by_autograd)
        assert by_autograd.any(0).tolist() == own.tolist()
