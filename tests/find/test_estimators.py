import os
import random
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulesplit import RuleSplitClassifier, load_model
from rulesplit.data.problems import PROBLEMS
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.experiments.scoring import rule_scores
from rulesplit.training.checkpoint import load_ensemble, save_ensemble
from rulesplit.training.ensemble import Ensemble

X, Y = PROBLEMS["toy2d_axes"].grid_rows(20)


def quick(**settings):
    return RuleSplitClassifier(
        **{"steps": 10, "attempts": 1, "device": "cpu", "random_state": 0, **settings}
    )


@pytest.mark.parametrize("name", [name for name in PROBLEMS if name != "toy2d_oblique"])
def test_the_defaults_recover_every_rule_whatever_the_units(name):
    size = {"rows_per_class": 2500} if name == "toy8d" else {"grid_side": 50}
    data = ProblemDataModule(name, seed=100, **size)
    scale = np.logspace(-6, 6, data.x.shape[1])
    model = RuleSplitClassifier(random_state=100).fit((data.x + 1e8) * scale, data.y)
    assert model.n_rules_ == len(data.problem.rules)

    predicted = model.predict_rules((data.test_x + 1e8) * scale)
    answers = dict(enumerate(predicted.T, start=1))
    scores = rule_scores(answers, list(answers), data.test_labels, data.rules)
    assert scores["worst_rule"] >= 0.95
    if name == "toy8d":
        used = [sorted(model.rules_[m - 1].columns) for m in scores["matched"].values()]
        assert used == [[0, 1], [2, 3], [4, 5], [6, 7]]


def test_named_columns_and_labels_come_back_and_a_constant_column_is_unused():
    table = pd.DataFrame({"age": X[:, 0], "site": 3.0, "dose": X[:, 1]})
    model = quick(steps=800, attempts=3, random_state=100).fit(table, np.where(Y, "yes", "no"))
    assert sorted(rule.columns for rule in model.rules_) == [("age",), ("dose",)]
    assert [rule.importances["site"] for rule in model.rules_] == [0, 0]
    assert [rule.train_accuracy for rule in model.rules_] == [1, 1]
    assert model.disagreement_ == pytest.approx(np.array([[0, 0.5], [0.5, 0]]), abs=0.05)

    rows = pd.DataFrame({"age": [8, -8, 8], "site": 3.0, "dose": [8, -8, -8]})
    by_age = [rule.columns for rule in model.rules_].index(("age",))
    labels = model.predict_rules(rows)
    assert labels[:, by_age].tolist() == ["yes", "no", "yes"]
    assert labels[:, 1 - by_age].tolist() == ["yes", "no", "no"]
    assert model.predict_proba(rows)[:, 1] == pytest.approx([1, 0, 0.5], abs=0.01)


@parametrize_with_checks([quick(steps=60, width=16, random_state=0)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_seed_fixes_the_result_and_none_does_not():
    def fit(state):
        return quick(n_rules=2, random_state=state).fit(X, X.sum(1) > 0).rules_

    assert fit(0) == fit(0)
    assert fit(np.random.RandomState(1)) == fit(np.random.RandomState(1))
    assert fit(0) != fit(1)
    assert fit(None) != fit(None)


@pytest.mark.parametrize("state", [None, 0])
def test_global_state_is_left_alone(monkeypatch, state):
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")  # as after seed_everything: Lightning then reseeds

    def snapshot():
        numpy_state = np.random.get_state()  # noqa: NPY002
        generators = random.getstate(), numpy_state[1].tolist(), numpy_state[2:]
        return (
            *generators,
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
            dict(os.environ),
        )

    torch.set_num_threads(2)
    try:
        before = snapshot()
        quick(n_rules=2, random_state=state).fit(X, X.sum(1) > 0).predict(X)
        assert snapshot() == before
    finally:
        torch.set_num_threads(1)


def test_a_fresh_process_prints_and_writes_nothing_even_under_slurm(tmp_path):
    script = """
        import numpy as np
        from rulesplit import RuleSplitClassifier
        x = np.random.default_rng(0).normal(size=(200, 2))
        RuleSplitClassifier(2, steps=10).fit(x, x.sum(1) > 0).predict_rules(x[::-1])
    """
    slurm = {"SLURM_NTASKS": "4", "SLURM_JOB_NAME": "job", "SLURM_PROCID": "2"}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        cwd=tmp_path,
        env={**os.environ, **slurm},
        capture_output=True,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "x", "y", "cause"),
    [
        ({"n_rules": 0}, X, Y, "n_rules"),
        ({"lam": -1}, X, Y, "negative"),
        ({"random_state": -1}, X, Y, "random_state"),
        ({"learning_rate": 1e30}, *PROBLEMS["toy2d_quadratic"].grid_rows(30), "non-finite"),
        ({"class_weight": {5: 1}}, X, Y, "unknown class"),
        ({}, X, np.where(X[:, 0] == 10, np.nan, Y), "target is missing"),
        ({"n_rules": "all"}, X, Y, "n_rules"),
        ({"keep": ["age"]}, X, Y, "unknown column"),
        ({}, X, X[:, 0], "continuous"),
        ({}, X[[0, 1, -1]], [0, 0, 1], "too few rows"),
        ({}, pd.DataFrame(X, columns=["a", "a"]), Y, "two columns are named 'a'"),
        ({}, np.where(X == 10, np.inf, X), Y, "infinity"),
        ({}, X, np.ones(len(X)), "only one class"),
        ({}, np.tile(X, (9, 1)), np.arange(9 * len(X)) % 251, "limit is 250 classes"),
        ({}, np.ones_like(X), Y, "every column is constant"),
    ],
)
def test_bad_input_is_named_and_leaves_no_fitted_model(settings, x, y, cause):
    model = quick(**settings)
    with pytest.raises(ValueError, match=cause) as error:
        model.fit(x, y)
    assert len(str(error.value)) < 150
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_failed_refit_names_the_column_and_keeps_the_earlier_model():
    model = quick(random_state=0).fit(X, Y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="column 'dose'"):
        model.fit(pd.DataFrame({"dose": [1, 2, 3, 4, 5, np.inf]}), [0, 1] * 3)
    assert np.array_equal(model.predict_proba(X), before)


def test_it_works_in_cross_validation_and_after_an_encoder(loans):
    table, y = loans
    assert min(cross_val_score(quick(steps=900, random_state=0), table, y, cv=2)) > 0.95
    steps = OneHotEncoder(sparse_output=False), quick(steps=600, random_state=0)
    pipeline = make_pipeline(*steps).fit(table[["branch"]], y)
    assert pipeline.score(table[["branch"]], y) == 597 / 600  # the branch is wrong in three rows
    assert [rule.columns for rule in pipeline[-1].rules_] == [(0, 1, 2, 3)]


def test_columns_may_be_reordered_added_or_hold_new_categories(loans, loans_model):
    table, _ = loans
    expected = loans_model.predict_rules(table)
    other = table[["debt", "branch", "income"]].assign(extra="x")
    assert np.array_equal(loans_model.predict_rules(other), expected)
    assert np.array_equal(loans_model.predict_rules(table.to_numpy()), expected)
    new = loans_model.predict_rules(table.assign(branch="Airport"))
    assert np.array_equal(new[:, 1], expected[:, 1])
    unsure = loans_model.predict_rules_proba(table.assign(branch="Airport"))[:, 0]
    assert unsure == pytest.approx(0.5, abs=0.1)
    with pytest.raises(ValueError, match="lacks the column 'debt'"):
        loans_model.predict(table.drop(columns="debt"))
    with pytest.raises(ValueError, match="'debt' takes numbers, but row 0 has 'much'"):
        loans_model.predict(table.assign(debt="much"))


def test_rules_that_share_columns_come_from_the_lightning_module_and_can_be_saved(tmp_path):
    x, y = PROBLEMS["toy2d_rotated"].grid_rows(30)
    model = quick(n_rules=2, steps=1500, random_state=100).fit(x, y)
    assert type(model.ensemble_) is Ensemble
    assert [rule.shares_columns for rule in model.rules_] == [True, True]
    save_ensemble(model.ensemble_, tmp_path / "e.ckpt")
    log_odds = load_ensemble(tmp_path / "e.ckpt").log_odds(x)
    assert model.predict_rules_proba(x) == pytest.approx(1 / (1 + np.exp(-log_odds)), abs=1e-4)
    model.save(tmp_path / "m")
    assert np.array_equal(load_model(tmp_path / "m").predict_proba(x), model.predict_proba(x))


@pytest.mark.parametrize("rows", [2500, 30_000])  # the larger is thinned for the search
def test_probabilities_follow_the_real_frequencies_unless_weighted(rows):
    rng = np.random.default_rng(100)
    x = rng.normal(size=(rows, 3))
    y = 1.4 * x[:, 0] + rng.logistic(size=rows) > 3.8
    model = quick(random_state=0).fit(x, y)
    assert [rule.columns for rule in model.rules_] == [(0,)]
    assert model.predict_proba(x)[:, 1].mean() == pytest.approx(y.mean(), rel=0.05)
    assert model.score(x, y) >= 1 - y.mean() - 0.001
    assert model.rules_[0].held_out_accuracy == pytest.approx(model.score(x, y), abs=0.01)
    for weights in ("balanced", {True: 1 / y.mean() - 1}):
        said = quick(class_weight=weights, random_state=0).fit(x, y).predict(x)
        assert said[y].mean() == pytest.approx(1 - said[~y].mean(), abs=0.08)


def test_a_small_class_is_predicted_and_a_tiny_one_is_warned_of():
    y = np.repeat([0, 1, 2, 3], [240, 240, 12, 2])
    x = np.random.default_rng(100).normal(size=(494, 3)) + 8 * np.eye(4, 3, -1)[y]
    with pytest.warns(UserWarning, match="never predicted: '3'"):
        model = quick(random_state=0).fit(x, y)
    assert (model.predict(x) == y)[:492].all()
    assert model.rare_classes_.tolist() == [3]
