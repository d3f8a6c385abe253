"""The search's measures and learners, against libraries and known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score

from rulesplit.find.search import boosting, smooth
from rulesplit.find.search.dependence import correlations, ties
from rulesplit.find.search.scores import Scorer, critical
from rulesplit.find.search.smooth import newton
from rulesplit.find.search.targets import Classes, Number

TWO, THREE = (Classes(tuple(range(k)), (99,) * k, (True,) * k) for k in (2, 3))
SEEDS = st.integers(0, 10**6)


def scorer(target, y, group=None, folds=1):
    group = np.arange(len(y)) if group is None else group
    return Scorer(target, y * 1.0, group % folds, group)


@given(SEEDS)
def test_the_scores_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(240) % 3
    raw = (rng.normal(size=(240, 3)) + np.eye(3)[y]).round(1)  # with ties
    each = [roc_auc_score(y == k, raw[:, k]) for k in range(3)]
    assert scorer(THREE, y).score(raw).value == pytest.approx(np.mean(each))
    assert scorer(TWO, y == 0).score(raw[:, :1]).value == pytest.approx(each[0])
    assert scorer(Number(0, 1), y).score(raw[:, :1]).value == pytest.approx(r2_score(y, raw[:, 0]))


def test_the_quality_of_a_calibrated_yes_or_no_rule_is_its_balanced_accuracy(rng):
    y = rng.random(50_000) < 0.2
    said = y ^ (rng.random(50_000) < 0.1)
    raw = TWO.start(np.where(said, y[said].mean(), y[~said].mean()))[:, None]
    assert scorer(TWO, y).quality(raw) == pytest.approx(balanced_accuracy_score(y, said), abs=0.002)


@pytest.mark.parametrize("copies", [1, 8])
def test_intervals_cover_the_true_auc_and_chance_is_seldom_beaten_in_groups_too(rng, copies):
    group, covered, beaten = np.repeat(np.arange(150), copies), 0, 0
    for _ in range(200):
        y, luck = (rng.random(150) < 0.4)[group], rng.normal(size=(150, 1))[group]
        judge = scorer(TWO, y, group, folds=5)
        score = judge.score(luck + y[:, None])
        covered += score.low < 0.7602 < score.high  # Φ(1 / √2)
        beaten += judge.evidence(luck) > critical()
    assert 178 <= covered <= 198
    assert beaten <= 5


def test_a_perfect_score_still_has_an_interval():
    y = np.arange(20) % 2
    score = scorer(TWO, y).score(y[:, None] * 1.0)
    assert (score.value, score.high, 0.7 < score.low < 0.9) == pytest.approx((1, 1, True))


def test_newtons_method_gives_scikit_learns_weights(rng):
    x = rng.normal(size=(300, 3))
    terms, y = np.c_[np.ones(300), x], x @ [1, -2, 0] + rng.normal(size=300)
    for target, labels, model in (
        (TWO, y > 0, LogisticRegression(C=0.5, tol=1e-8)),
        (Number(0, 1), y, Ridge(2)),
    ):
        ours = newton(terms, labels[:, None] * 1.0, target, ridge=2)[1:, 0]
        assert ours == pytest.approx(model.fit(x, labels).coef_.ravel(), abs=0.005)


def test_newtons_method_forgets_a_start_that_is_sure_of_wrong_answers(rng):
    terms = np.c_[np.ones(300), rng.normal(size=(300, 2))]
    design = (terms[:, 1:2] > 0) * 1.0
    other_fold = newton(terms, design, TWO, 1e-3)
    design[terms[:, 1].argmax()] = 0
    warm = newton(terms, design, TWO, 1e-3, other_fold)
    assert warm == pytest.approx(newton(terms, design, TWO, 1e-3), abs=0.01)


def test_boosting_matches_a_librarys_on_numbers_categories_and_gaps(rng):
    x = np.c_[rng.normal(size=(6000, 3)), rng.integers(12, size=6000)]
    x[rng.random(6000) < 0.2, 2] = np.nan
    odds = 2 * x[:, 0] * x[:, 1] + 2 * (x[:, 3] % 3 == 0) - 2 * np.isnan(x[:, 2])
    y = odds + rng.logistic(size=6000) > 0
    inputs = [boosting.Binned.of(column, i == 3) for i, column in enumerate(x[:3000].T)]
    design, fold = y[:3000, None] * 1.0, np.arange(3000) % 5
    raw, _, rounds = boosting.cross_validate(inputs, design, TWO, fold != np.c_[:5], fold, 0)
    ours = roc_auc_score(y[3000:], boosting.fit_trees(inputs, design, TWO, rounds, 0)(x[3000:]))
    library = HistGradientBoostingClassifier(categorical_features=[3]).fit(x[:3000], y[:3000])
    assert ours > roc_auc_score(y[3000:], library.decision_function(x[3000:])) - 0.005
    assert roc_auc_score(y[:3000], raw) == pytest.approx(ours, abs=0.02)


def test_a_folds_own_labels_do_not_reach_its_trees(rng, monkeypatch):
    monkeypatch.setattr(boosting, "MOST_ROUNDS", 3)
    x, fold = rng.normal(size=(400, 2)), np.arange(400) % 5
    inputs, y = [boosting.Binned.of(column, False) for column in x.T], x[:, :1] > 0
    before, after = (
        boosting.cross_validate(inputs, labels * 1.0, TWO, fold != np.c_[:5], fold, 0)[0]
        for labels in (y, y ^ (np.c_[:400] % 25 == 0))
    )
    assert np.array_equal(before[fold == 0], after[fold == 0])
    assert not np.array_equal(before[fold == 1], after[fold == 1])


def test_dependence_is_what_remains_within_the_classes(rng):
    y, (a, b, c) = rng.integers(2, size=2000), rng.normal(size=(3, 2000))
    x = np.c_[a + 5 * y, b + 5 * y, a + c, np.abs(b)]
    assert np.argwhere(np.triu(ties(x, np.zeros(4, bool), y, np.arange(2000)), 1)).tolist() == [
        [0, 2],
        [1, 3],
    ]
    assert correlations(x[y == 0], y[y == 0]) == pytest.approx(spearmanr(x[y == 0]).statistic)


def test_a_model_of_few_salaries_stores_no_cut_near_the_outlier_or_around_one_row(rng):
    pay = np.r_[rng.uniform(2e4, 9e4, 59), 480_000].round()
    cuts = boosting.Binned.of(pay, False).cuts
    assert np.bincount(cuts.searchsorted(pay)).min() >= 5
    assert not np.isin(cuts, pay).any()
    [shape, *_] = smooth.shapes(pay[:, None])
    assert shape.centre + shape.radius < 9e4
