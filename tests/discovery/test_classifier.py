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

from rulesplit import RuleSplitClassifier
from rulesplit.data.modules import ProblemDataModule
from rulesplit.data.problems import PROBLEMS
from rulesplit.experiments.scoring import match_members, rule_accuracy
from rulesplit.training.checkpoint import load_ensemble, save_ensemble

X, Y = PROBLEMS["toy2d_axes"].grid_rows(20)


def quick(**settings):
    return RuleSplitClassifier(**{"steps": 10, "attempts": 1, "device": "cpu", **settings})


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_defaults_recover_every_rule_whatever_the_units(name):
    size = {"rows_per_class": 2500} if name == "toy8d" else {"grid_side": 50}
    data = ProblemDataModule(name, seed=100, **size)
    scale = np.logspace(-6, 6, data.x.shape[1])
    model = RuleSplitClassifier(random_state=100).fit((data.x + 1e8) * scale, data.y)
    assert model.n_rules_ == len(data.problem.rules)

    predicted = model.predict_rules((data.test_x + 1e8) * scale)
    accuracy = rule_accuracy(dict(enumerate(predicted.T)), data.test_labels)
    matched = match_members(accuracy)
    assert min(accuracy[member][rule] for rule, member in matched.items()) >= 0.95
    if name == "toy8d":
        used = [sorted(model.rules_[member].columns) for member in matched.values()]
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
        return quick(random_state=state).fit(X, Y).predict_proba(X)

    assert np.array_equal(fit(0), fit(0))
    assert np.array_equal(fit(np.random.RandomState(1)), fit(np.random.RandomState(1)))
    assert not np.array_equal(fit(0), fit(1))
    assert not np.array_equal(fit(None), fit(None))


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
        quick(random_state=state).fit(X, Y).predict(X)
        assert snapshot() == before
    finally:
        torch.set_num_threads(1)


def test_a_fresh_process_prints_and_writes_nothing_even_under_slurm(tmp_path):
    script = """
        import numpy as np
        from rulesplit import RuleSplitClassifier
        x = np.arange(40.0).reshape(20, 2)
        RuleSplitClassifier(2, steps=10).fit(x, x[:, 0] > 9).predict_rules(x[::-1])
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
        ({"learning_rate": 1e30}, X, Y, "non-finite"),
        ({}, X, np.where(X[:, 0] == 10, np.nan, Y), "target is missing"),
        ({"n_rules": "all"}, X, Y, "n_rules"),
        ({"keep": ["age"]}, X, Y, "unknown column"),
        ({}, X, X[:, 0], "continuous"),
        ({}, X[[0, 1, -1]], [0, 0, 1], "too few rows"),
        ({}, pd.DataFrame(X, columns=["a", "a"]), Y, "two columns are named 'a'"),
        ({}, np.where(X == 10, np.inf, X), Y, "infinity"),
        ({}, X, np.ones(len(X)), "only one class"),
        ({}, X, np.arange(len(X)) % 31, "limit is 30 classes"),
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
    assert pipeline.score(table[["branch"]], y) == 1
    assert [rule.columns for rule in pipeline[-1].rules_] == [(0, 1, 2, 3)]


def test_columns_may_be_reordered_added_or_hold_new_categories(loans, loans_model):
    table, _ = loans
    expected = loans_model.predict_rules(table)
    other = table[["debt", "branch", "income"]].assign(extra="x")
    assert np.array_equal(loans_model.predict_rules(other), expected)
    assert np.array_equal(loans_model.predict_rules(table.to_numpy()), expected)
    new = loans_model.predict_rules(table.assign(branch="Airport"))
    assert np.array_equal(new[:, 1], expected[:, 1])
    assert len(set(new[:, 0])) == 1
    with pytest.raises(ValueError, match="lacks the column 'debt'"):
        loans_model.predict(table.drop(columns="debt"))
    with pytest.raises(ValueError, match="'debt' takes numbers, but row 0 has 'much'"):
        loans_model.predict(table.assign(debt="much"))


def test_the_fitted_ensemble_takes_raw_numbers_and_can_be_saved(tmp_path):
    model = quick(n_rules=2, steps=600, random_state=0).fit(X, Y)
    save_ensemble(model.ensemble_, tmp_path / "e.ckpt")
    log_odds = load_ensemble(tmp_path / "e.ckpt").log_odds(X)
    assert model.predict_rules_proba(X) == pytest.approx(1 / (1 + np.exp(-log_odds)), abs=1e-6)
