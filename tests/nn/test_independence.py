import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.nn.independence import (
    local_mutual_information,
    mean_over_pairs,
    squared_cosines,
    summed_cos2,
    summed_squared_correlation,
)


@st.composite
def vectors(draw):
    shape = draw(st.tuples(st.integers(1, 5), st.integers(1, 6), st.integers(1, 4)))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 2**31)))
    scale = draw(st.sampled_from([0.0, 0.01, 1.0, 1000.0]))
    return scale * torch.randn(shape, generator=generator, dtype=torch.float64)


@pytest.mark.parametrize("degrees", [0, 30, 60, 90, 135, 180])
def test_known_angles(degrees):
    angle = math.radians(degrees)
    pair = torch.tensor([[[7.0, 0.0]], [[2 * math.cos(angle), 2 * math.sin(angle)]]])
    assert summed_cos2(pair).item() == pytest.approx(math.cos(angle) ** 2, abs=1e-6)


def test_epsilon_is_added_to_the_product_of_squared_norms():
    tiny = torch.full((2, 1, 1), 1e-6**0.25, dtype=torch.float64)
    assert summed_cos2(tiny).item() == pytest.approx(0.5)


@given(vectors())
def test_the_penalty_and_its_gradient_match_autograd(v):
    v.requires_grad_()
    ours, theirs = summed_cos2(v), squared_cosines(v).sum((1, 2))
    torch.testing.assert_close(ours, theirs)
    upstream = torch.linspace(-1, 2, len(ours), dtype=torch.float64)
    torch.testing.assert_close(
        torch.autograd.grad(ours, v, upstream), torch.autograd.grad(theirs, v, upstream)
    )


@given(vectors())
def test_the_penalty_ignores_rotation_and_the_order_of_members(v):
    size = v.shape[2]
    rotation = torch.linalg.qr(torch.arange(size * size).view(size, size).double().sin())[0]
    torch.testing.assert_close(summed_cos2(-v.flip(0) @ rotation), summed_cos2(v))


def test_correlation_matches_numpy():
    rng = np.random.default_rng(0)
    p = rng.random((3, 200)) + rng.random(200)
    expected = np.triu(np.corrcoef(p) ** 2, 1).sum()
    assert summed_squared_correlation(torch.tensor(p)).item() == pytest.approx(expected, rel=1e-3)


def test_equation_1_is_the_information_between_gaussian_projections():
    g = np.array([[1.0, 2.0, 0.5], [2.0, 0.3, -1.0]])
    covariance = g @ g.T
    expected = 0.5 * np.log(np.prod(np.diag(covariance)) / np.linalg.det(covariance))
    nats = local_mutual_information(squared_cosines(torch.tensor(g)[:, None]))
    assert mean_over_pairs(nats).item() == pytest.approx(expected)


def test_parallel_gradients_have_finite_information_and_a_lone_member_has_none():
    assert local_mutual_information(torch.tensor(1.0)).item() == pytest.approx(6.9, abs=0.02)
    assert mean_over_pairs(squared_cosines(torch.ones(1, 2, 3))).tolist() == [0, 0]
    assert mean_over_pairs(squared_cosines(torch.ones(4, 1, 3))).item() == pytest.approx(1)
