from itertools import combinations

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.nn.contrast import disagreement, scarcity, uneven_pairs, uneven_shares
from rulesplit.nn.optimizers import Adam


@given(members=st.integers(2, 5), classes=st.integers(2, 4), seed=st.integers(0, 999))
def test_the_measures_are_their_formulas_pair_by_pair(members, classes, seed):
    p = torch.randn(members, 9, classes, generator=torch.Generator().manual_seed(seed)).softmax(2)
    pairs = list(combinations(p, 2))
    differ = sum(1 - (a * b).sum(1).mean() for a, b in pairs) / (members - 1)
    cells = [
        -((a[:, i] * b[:, j]).square().mean() + 1e-3).log()
        for a, b in pairs
        for i in range(classes)
        for j in range(classes)
        if i != j
    ]
    assert float(disagreement(p)) == pytest.approx(float(differ), rel=1e-4)
    assert float(scarcity(p)) == pytest.approx(float(members * sum(cells) / len(cells)), rel=1e-4)


@pytest.mark.parametrize("agreeing", [1, 19])
def test_true_rules_are_even_at_any_mix_rate_but_their_and_and_or_are_not(agreeing):
    a, b = torch.tensor([[0, 1], [1, 0]] + [[0, 0], [1, 1]] * agreeing).T
    rules, blends = torch.eye(2)[torch.stack([a, b])], torch.eye(2)[torch.stack([a & b, a | b])]
    assert disagreement(rules) == disagreement(blends)
    assert (uneven_shares(rules), uneven_shares(blends) > 0.05) == (0, True)


def test_errors_on_rows_like_the_labelled_ones_cannot_hide_an_and_and_an_or():
    # The members part one way on the last two rows, and the other way on two ordinary ones.
    answers = torch.tensor([[1, 1, 0, 1, 0, 0], [0, 0, 0, 1, 1, 1]])
    p = torch.eye(2)[answers]
    assert (uneven_shares(p), uneven_shares(p, p[:, :4]) > 0.05) == (0, True)


def test_pairs_are_uneven_if_two_of_three_members_share_a_rule():
    rules = torch.eye(2)[torch.cartesian_prod(*[torch.arange(2)] * 3).T]
    # The correlations are 1, 0 and 0, so their squared deviations add up to 2/3.
    assert (uneven_pairs(rules), uneven_pairs(rules[[0, 0, 1]])) == (0, pytest.approx(0.5))


def test_our_adam_takes_the_steps_of_torchs():
    ours, theirs = (torch.linspace(-1, 1, 20).requires_grad_() for _ in range(2))
    optimizers = Adam([ours], 0.1, 0.01), torch.optim.Adam([theirs], 0.1, weight_decay=0.01)
    for weights, optimizer in zip((ours, theirs), optimizers, strict=True):
        for _ in range(5):
            optimizer.zero_grad()
            weights.sin().sum().backward()
            optimizer.step()
    torch.testing.assert_close(ours, theirs)
