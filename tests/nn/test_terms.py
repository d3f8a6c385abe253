"""The terms that our method adds to the paper's."""

from itertools import combinations, permutations

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.nn.independence import disagreement, scarcity, summed_gradient_norms, unevenness


@given(members=st.integers(2, 5), classes=st.integers(2, 4), seed=st.integers(0, 999))
def test_scarcity_and_disagreement_are_their_formulas_pair_by_pair(members, classes, seed):
    p = torch.randn(members, 9, classes, generator=torch.Generator().manual_seed(seed)).softmax(2)
    pairs = list(combinations(p, 2))
    differ = [(a.argmax(1) != b.argmax(1)).float().mean() for a, b in pairs]
    cells = [
        -((a[:, i] * b[:, j]).square().mean() + 1e-3).log()
        for a, b in pairs
        for i, j in permutations(range(classes), 2)
    ]
    assert float(disagreement(p.argmax(2))) == pytest.approx(float(sum(differ) / len(pairs)))
    assert float(scarcity(p)) == pytest.approx(float(members * sum(cells) / len(cells)), rel=1e-4)


@pytest.mark.parametrize("agreeing", [1, 19])
def test_scarcity_and_unevenness_prefer_two_rules_to_their_and_and_or(agreeing):
    a, b = torch.tensor([[0, 1], [1, 0]] + [[0, 0], [1, 1]] * agreeing).T
    rules, blends = torch.stack([a, b]), torch.stack([a & b, a | b])
    assert disagreement(rules) == disagreement(blends)
    assert scarcity(torch.eye(2)[rules]) < scarcity(torch.eye(2)[blends]) - 1
    assert unevenness(torch.eye(2)[rules]) == 0
    assert unevenness(torch.eye(2)[blends]) > 0.06


@given(used=st.integers(1, 9), scale=st.floats(1, 1e4))
def test_a_member_that_reads_k_columns_equally_pays_the_root_of_k(used, scale):
    gradients = torch.zeros(2, 5, 9, dtype=torch.float64)
    gradients[:, :, :used] = scale
    assert float(summed_gradient_norms(gradients)) == pytest.approx(2 * used**0.5, abs=2e-3)
