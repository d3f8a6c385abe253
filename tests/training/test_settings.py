import numpy as np
import pytest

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
    weights = [ensemble.batch([None] * 3, step).lam for step in (0, 20, 30, 60, 99)]
    assert weights == pytest.approx([0, 0, 1, 4, 4])
    assert ensemble.correlation(0) == 3


def test_one_cycle_peaks_once_and_ends_near_zero():
    factors = list(map(Method(steps=100).build(rows()).rate_factor, range(100)))
    assert factors[:31] == sorted(factors[:31])
    assert factors[30:] == sorted(factors[30:], reverse=True)
    assert (factors[0], factors[30], factors[99]) == pytest.approx((0.04, 1, 0), abs=1e-3)


def test_starts_take_turns_unless_one_is_chosen():
    def starts(method, width):
        return [method.build(rows(width), attempt=n).hparams["start"] for n in (1, 2, 3)]

    assert starts(Method(), 2) == ["dense", "columns", "dense"]
    assert starts(Method(), 8) == ["columns", "dense", "columns"]
    assert starts(Method(start="dense"), 9) == ["dense"] * 3


def test_steps_given_for_the_normal_model_replace_the_methods_epochs():
    method = Method(epochs=200)
    normals = method.normal(epochs=50, steps=7), method.normal(epochs=50), method.normal()
    assert [normal.build(rows()).steps for normal in normals] == [7, 250, 1000]
