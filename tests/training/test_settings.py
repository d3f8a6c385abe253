import numpy as np
import pytest
import torch

from rulesplit.data.rows import RowsDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.training.fit import Method


def rows(width=2):
    return RowsDataModule(np.eye(10, width), [0, 1] * 5, batch_size=2)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"lam": -0.1}, "lam must not be negative"),
        ({"lam": float("nan")}, "finite"),
        ({"lam": "big"}, "finite number"),
        ({"n_members": 0}, "n_members.*at least 1"),
        ({"n_members": 2.5}, "whole number"),
        ({"steps": True}, "whole number"),
        ({"learning_rate": 0}, "greater than 0"),
        ({"activation": "tanh"}, "quadratic, relu, softplus"),
        ({"lam_ramp": [0.5, 0.1]}, "lam_ramp"),
        ({"probes": 0}, "at least 2 probes"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(RuleSplitError, match=cause):
        Method(**settings).build(rows())


def test_ramps_run_from_zero_to_the_full_weight_and_an_empty_one_is_constant():
    ensemble = Method(steps=100, lam=4, lam_ramp=(0.2, 0.6), correlation_ramp=(0, 0)).build(rows())
    weights = [
        ensemble.batch([torch.zeros(1, ensemble.n_features), None, None], step).lam
        for step in (0, 20, 30, 60, 99)
    ]
    assert weights == pytest.approx([0, 0, 1, 4, 4])
    assert ensemble.correlation(0) == 3


def test_one_cycle_peaks_once_and_ends_near_zero():
    factors = list(map(Method(steps=100).build(rows()).rate_factor, range(100)))
    assert factors[:31] == sorted(factors[:31])
    assert factors[30:] == sorted(factors[30:], reverse=True)
    assert (factors[0], factors[30], factors[99]) == pytest.approx((0.04, 1, 0), abs=1e-3)


def test_later_attempts_have_lam_from_their_first_step():
    first = [Method(lam=2).build(rows(), attempt=n).lam(0) for n in (1, 2, 3, 4)]
    assert first == [0, 2, 2, 2]


def test_the_squares_start_on_pairs_of_the_columns_that_tell_the_label():
    x = np.random.default_rng(100).normal(size=(4000, 40))
    squares = Method().build(RowsDataModule(x, (x[:, :3] > 0).all(1))).members.w1[:, :32]
    assert (squares != 0).sum(2).unique().tolist() == [2]
    assert (squares[..., :3] != 0).sum() > (squares != 0).sum() / 2  # 3 of 40 columns


@pytest.mark.parametrize(("rules", "members"), [(1, 2), (2, 2), (3, 3)])
def test_there_is_a_member_for_each_rule_and_at_least_two(rules, members):
    data = RowsDataModule(np.eye(4), [0, 1] * 2, test_x=np.eye(4), test_y=np.zeros((4, rules)))
    assert Method().build(data).n_members == members


def test_steps_given_for_the_normal_model_replace_the_methods_epochs():
    method = Method(epochs=200)
    normals = method.normal(epochs=50, steps=7), method.normal(epochs=50), method.normal()
    assert [normal.build(rows()).steps for normal in normals] == [7, 250, 1000]
