import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.data.problems import PROBLEMS
from rulesplit.nn.scaling import Box

ROWS = np.random.default_rng(0).uniform(-1, 1, (500, 2))


def scaled(x):
    return Box(x.shape[1]).fit(x)(torch.tensor(x)).numpy()


@given(exponent=st.integers(-200, 200), shift=st.floats(-1e8, 1e8))
def test_units_do_not_matter(exponent, shift):
    other = (ROWS + np.array([shift, 0])) * np.array([10.0**exponent, 1])
    np.testing.assert_allclose(scaled(other), scaled(ROWS), atol=1e-6)


def test_the_box_keeps_the_domains_angles_where_standard_deviations_would_not():
    x, _ = PROBLEMS["toy2d_rotated"].grid_rows(50)
    assert x[:, 1].std() > 1.2 * x[:, 0].std()
    assert Box(2).fit(x).radius.tolist() == [10, 10]


def test_one_wild_value_does_not_squash_its_column():
    wild = np.vstack([ROWS, [1e12, 0]])
    result = scaled(wild)
    assert np.ptp(result[:-1, 0]) > 2.5
    assert result[-1, 0] == 10


def test_constant_columns_become_zero_and_rare_flags_keep_their_range():
    flag = np.arange(500) < 3
    x = np.column_stack([np.full(500, 7.0), np.where(flag, 0.1 + 0.2, 0.3), flag])
    box = Box(3).fit(x)
    assert box.varies.tolist() == [False, False, True]
    assert box(torch.tensor([[99.0, 99.0, 1.0]], dtype=torch.float64)).tolist() == [[0, 0, 2]]


def test_samples_fill_the_box_in_the_datas_units():
    x = ROWS * [1, 100] + [5, 0]
    points = Box(2).fit(x).sample(5000, torch.Generator().manual_seed(0)).numpy()
    assert points.min(0) == pytest.approx(x.min(0), rel=0.01)
    assert points.max(0) == pytest.approx(x.max(0), rel=0.01)


def test_without_rescaling_rows_pass_unchanged():
    x = torch.tensor(ROWS * 50)
    assert torch.equal(Box(2, rescale=False).fit(ROWS)(x), x)
