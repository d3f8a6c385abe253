"""The search's statistics, against libraries, brute force and known answers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency
from sklearn.metrics import balanced_accuracy_score

from rulesplit.discovery import relevance, scout
from rulesplit.discovery.independence import has_room, likeness_within_classes
from rulesplit.discovery.rules import measure_mixture
from rulesplit.discovery.sample import draw_sample
from rulesplit.discovery.scores import Scoring

seeds = st.integers(0, 2**32 - 1)


def sample(x, y):
    return draw_sample(pd.DataFrame(x), np.asarray(y, np.intp), (), 0)


@given(seeds)
def test_the_mean_is_balanced_accuracy(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[0:3, rng.choice(3, 40, p=[0.8, 0.15, 0.05])]
    guess = rng.integers(3, size=len(y))
    assert Scoring(y).mean(guess == y) == pytest.approx(balanced_accuracy_score(y, guess))


def test_a_large_table_keeps_its_rare_class_and_its_own_accuracy(monkeypatch):
    monkeypatch.setattr("rulesplit.discovery.sample.MOST_ROWS", 200)
    drawn = sample(np.random.default_rng(0).random((1000, 1)), np.arange(1000) < 40)
    assert np.bincount(drawn.held_y).tolist() == [40, 10]
    assert not set(drawn.rows) & set(drawn.held_rows)
    assert drawn.accuracy(drawn.held_y == 0, drawn.held_y) == pytest.approx(0.96)


def test_guessing_rarely_beats_chance_even_with_a_rare_class():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [180, 20])
    scoring = Scoring(y)
    lucky = [
        scoring.beats_chance(scoring.mean(rng.integers(2, size=200) == y)) for _ in range(3000)
    ]
    assert np.mean(lucky) < 0.005
    assert scoring.beats_chance(0.7)


@given(seeds)
def test_the_g_test_is_scipys(seed):
    counts = np.random.default_rng(seed).integers(1, 30, (4, 3))
    expected = chi2_contingency(counts, lambda_="log-likelihood")
    assert relevance._g_test(counts) == pytest.approx([expected.statistic, expected.dof])


def test_columns_that_matter_only_together_or_only_through_another_are_seen():
    x = np.random.default_rng(0).uniform(-1, 1, (4000, 6))
    assert set(relevance.measure_relevance(sample(x, x[:, 1] * x[:, 4] > 0)).telling()) == {1, 4}
    x = x[abs(x[:, 0]) > abs(x[:, 3])]
    found = relevance.measure_relevance(sample(x, x[:, 0] > 0))
    assert (found.telling()[0], found.tied_to([0])) == (0, [3])


def test_the_scouts_closed_form_equals_refitting_without_each_row(monkeypatch):
    monkeypatch.setattr(scout, "NEWTON_STEPS", 1)  # all rows are inside the margin at first
    rng = np.random.default_rng(0)
    design, signs = rng.normal(size=(30, 5)), rng.choice([-1.0, 1.0], 30)
    roots, expected = rng.uniform(0.5, 2, 30), []
    for row in range(30):
        a, b = (np.delete(v, row, 0) for v in (design * roots[:, None], signs * roots))
        expected.append(design[row] @ np.linalg.solve(a.T @ a + scout.RIDGE * np.eye(5), a.T @ b))
    assert scout._left_out(design, signs, roots) == pytest.approx(expected, abs=1e-4)


def test_there_is_room_for_two_rules_only_where_the_rows_leave_a_gap():
    x = np.random.default_rng(0).uniform(-1, 1, (1200, 2))
    assert not has_room(sample(x, x[:, 0] > 0), frozenset({0, 1}))
    x = x[abs(x[:, 0]) > abs(x[:, 1])]
    assert has_room(sample(x, x[:, 0] > 0), frozenset({0, 1}))


def test_likeness_ignores_what_members_share_through_the_label():
    y, (a, b) = np.arange(2000) % 2, np.random.default_rng(0).normal(size=(2, 2000))
    assert likeness_within_classes(np.c_[a + 9 * y, b + 9 * y], y) < 0.1
    assert likeness_within_classes(np.c_[a + 9 * y, np.exp(a)], y) == pytest.approx(1)


def test_a_known_mixture_is_recovered():
    positive = np.random.default_rng(0).integers(2, size=(3000, 3)).astype(float)
    rules = np.stack([1 - positive, positive], axis=2)
    mixture = measure_mixture(rules, 0.7 * rules[:, 0] + 0.3 * rules[:, 2])
    assert mixture.shares == pytest.approx([0.7, 0, 0.3], abs=1e-9)
    assert mixture.agreement == pytest.approx([1, 0.5, 0.5], abs=0.03)
    assert mixture.explained == pytest.approx(1)
