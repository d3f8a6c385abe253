import pytest

from rulesplit.errors import RuleSplitError
from rulesplit.training.recipe import Recipe


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"lam": -0.1}, r"lam \(λ\) must not be negative"),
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
        Recipe(**settings)


def test_ramps_run_from_zero_to_the_full_weight_and_an_empty_one_is_constant():
    recipe = Recipe(steps=100, lam=4, lam_ramp=(0.2, 0.6), correlation_ramp=(0, 0))
    assert [recipe.weights(step)[0] for step in (0, 20, 30, 60, 99)] == pytest.approx(
        [0, 0, 1, 4, 4]
    )
    assert recipe.weights(0)[1] == recipe.correlation_weight


def test_one_cycle_peaks_once_and_ends_near_zero():
    factors = [Recipe(steps=100).rate_factor(step) for step in range(100)]
    assert factors[:31] == sorted(factors[:31])
    assert factors[30:] == sorted(factors[30:], reverse=True)
    assert (factors[0], factors[30], factors[99]) == pytest.approx((0.04, 1, 0), abs=1e-3)


def test_starts_take_turns_unless_one_is_chosen():
    assert [Recipe().for_attempt(n, 2, 1).start for n in (1, 2)] == ["dense", "columns"]
    assert {Recipe(start="dense").for_attempt(n, 9, 1).start for n in (1, 2)} == {"dense"}


def test_steps_given_for_the_normal_model_replace_the_recipes_epochs():
    normal = Recipe(epochs=200).normal(epochs=50, steps=7)
    assert normal.for_attempt(1, 2, steps_per_epoch=5).steps == 7
