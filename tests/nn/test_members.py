import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from rulesplit.errors import RuleSplitError
from rulesplit.nn.activations import HalfSquare, ReLU, Softplus
from rulesplit.nn.members import ACTIVATIONS, ModuleMembers, StackedMLP

KINDS = st.sampled_from([HalfSquare, ReLU, Softplus])


def random_members(members, features, width, generator, activation="relu"):
    """In float64, with biases moved off zero so that their gradients are exercised."""
    stacked = StackedMLP(members, features, width, activation, generator).double()
    for weights in stacked.parameters():
        weights.data += 0.3 * torch.randn(weights.shape, generator=generator)
    return stacked


def by_autograd(stacked, x):
    x = x.clone().requires_grad_()
    z = stacked(x)
    return z, torch.stack([torch.autograd.grad(row.sum(), x, create_graph=True)[0] for row in z])


@given(
    first=KINDS,
    second=KINDS,
    shape=st.tuples(st.integers(1, 4), st.integers(1, 5), st.integers(1, 9), st.integers(1, 7)),
    seed=st.integers(0, 2**31),
)
def test_closed_form_matches_autograd_for_any_loss(first, second, shape, seed):
    members, features, width, rows = shape
    generator = torch.Generator().manual_seed(seed)
    stacked = random_members(members, features, width, generator)
    stacked.first, stacked.second = first(), second()
    x = torch.randn(rows, features, generator=generator, dtype=torch.float64)

    ours, theirs = stacked.with_gradients(x), by_autograd(stacked, x)
    torch.testing.assert_close(ours, theirs, rtol=1e-10, atol=1e-12)

    upstream = [torch.randn(t.shape, generator=generator, dtype=torch.float64) for t in ours]
    weights = list(stacked.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(ours, weights, upstream),
        torch.autograd.grad(theirs, weights, upstream),
        rtol=1e-9,
        atol=1e-11,
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_backward_can_run_twice_on_a_kept_graph(activation):
    generator = torch.Generator().manual_seed(0)
    stacked = random_members(2, 3, 6, generator, activation)
    z, g = stacked.with_gradients(torch.randn(5, 3, generator=generator, dtype=torch.float64))
    loss, weights = z.sum() + g.square().sum(), list(stacked.parameters())
    first = torch.autograd.grad(loss, weights, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(loss, weights), first, rtol=0, atol=0)


@pytest.mark.parametrize(("activation", "layer"), [("relu", nn.ReLU), ("softplus", nn.Softplus)])
def test_stacked_members_equal_separate_torch_networks(activation, layer):
    generator = torch.Generator().manual_seed(1)
    stacked = random_members(3, 4, 8, generator, activation)

    def network(m):
        net = nn.Sequential(nn.Linear(4, 8), layer(), nn.Linear(8, 8), layer(), nn.Linear(8, 1))
        values = stacked.w1, stacked.b1, stacked.w2, stacked.b2, stacked.w3, stacked.b3
        for target, value in zip(net.double().parameters(), values, strict=True):
            target.data = value[m].detach().reshape(target.shape)
        return net

    x = torch.randn(6, 4, generator=generator, dtype=torch.float64)
    separate = ModuleMembers(network(m) for m in range(3))
    torch.testing.assert_close(stacked.with_gradients(x), separate.with_gradients(x))
    torch.testing.assert_close(stacked(x), separate(x))


def test_the_papers_members_start_glorot_uniform_with_zero_biases():
    stacked = StackedMLP(2, 8, 256, "relu", torch.Generator().manual_seed(0))
    for weights, fans in ((stacked.w1, 264), (stacked.w2, 512), (stacked.w3, 257)):
        assert weights.abs().max().item() == pytest.approx((6 / fans) ** 0.5, rel=0.02)
        assert weights.var().item() == pytest.approx(2 / fans, rel=0.1)
    assert not any(bias.any() for bias in (stacked.b1, stacked.b2, stacked.b3))
    assert not torch.equal(stacked.w2[0], stacked.w2[1])


def test_a_linear_modules_input_gradient_is_its_weight_even_without_grad_mode():
    linear = nn.Linear(3, 1)
    with torch.no_grad():
        _, gradients = ModuleMembers([linear]).with_gradients(torch.ones(4, 3))
    torch.testing.assert_close(gradients[0], linear.weight.expand(4, 3))


def test_a_module_with_several_outputs_is_refused():
    with pytest.raises(RuleSplitError, match=r"one log-odds or number for each row.*\(4, 2\)"):
        ModuleMembers([nn.Linear(3, 2)])(torch.ones(4, 3))


def test_a_start_on_columns_pairs_the_relevant_ones_and_leaves_the_linear_half_dense():
    stacked = StackedMLP(2, 5, 20, generator=torch.Generator().manual_seed(0))
    stacked.start_on_columns(torch.tensor([1.0, 1, 0, 1, 1]), torch.Generator().manual_seed(0))
    squares = stacked.w1[:, :10]
    assert ((squares != 0).sum(2) == 2).all()
    assert squares.any(1).tolist() == [[True, True, False, True, True]] * 2
    assert stacked.w1[:, 10:].all()


def test_two_logits_give_the_log_odds_of_their_softmax():
    stacked = StackedMLP(2, 3, 8, "relu", torch.Generator().manual_seed(0), logits=2)
    stacked.b3.data += torch.tensor([[0.5], [-1.0]])
    x = torch.randn(4, 3, generator=torch.Generator().manual_seed(1))
    hidden = (stacked.w2 @ (stacked.w1 @ x.T).relu()).relu()
    softmax = (stacked.w3.mT @ hidden + stacked.b3).softmax(1)
    torch.testing.assert_close(stacked(x).sigmoid(), softmax[:, 1])
