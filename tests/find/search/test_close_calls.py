"""A verdict that lies near a threshold is settled on further folds."""

from itertools import repeat

import numpy as np
import pytest

from rulesplit import RuleSplitClassifier
from rulesplit.find.search.folds import assign_folds, forward_in_time
from rulesplit.find.search.scores import is_positive


@pytest.mark.parametrize("value", [-1.5, 1.5])
def test_a_clear_margin_takes_one_draw(value):
    margins = iter([(value, 1.0), (-10 * value, 1.0)])
    assert is_positive(margins) == (value > 0)
    assert len(list(margins)) == 1


def test_a_close_margin_is_right_far_more_often_than_one_draw(rng):
    draws = rng.normal(0.15, 0.3, size=(2000, 16))
    settled = [is_positive(zip(each, repeat(1.0))) for each in draws]
    assert (draws[:, 0] > 0).mean() < 0.72
    assert np.mean(settled) > 0.95


def test_other_folds_keep_groups_whole_and_periods_as_they_are(rng):
    group, strata = np.arange(300) // 3, np.zeros(300, int)
    folds = assign_folds(group, strata, rng)
    other = folds.redrawn(strata, rng)
    assert (other.fold != folds.fold).mean() > 0.6
    assert not np.ptp(other.fold.reshape(-1, 3), axis=1).any()
    periods = forward_in_time(np.arange(300.0), None)
    assert periods.redrawn(strata, rng) is periods


def test_two_halves_of_a_weak_signal_are_one_rule(noise, rng):
    table = noise(6000, "ab")
    y = rng.logistic(size=6000) < 0.17 * (table.a + table.b)
    for seed in range(100, 103):
        assert RuleSplitClassifier(random_state=seed).fit(table, y).n_rules_ == 1
