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
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulesplit import RuleSplitClassifier
from rulesplit.data.modules import ProblemDataModule
from rulesplit.data.problems import PROBLEMS
from rulesplit.experiments.scoring import match_members, rule_accuracy

X, Y = PROBLEMS["toy2d_axes"].grid_rows(20)


def quick(**settings):
    return RuleSplitClassifier(**{"steps": 10, "attempts": 1, "device": "cpu", **settings})


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_defaults_recover_every_rule_whatever_the_units(name):
    size = {"rows_per_class": 25_000} if name == "toy8d" else {"grid_side": 50}
    data = ProblemDataModule(name, seed=100, **size)
    scale = np.logspace(-6, 6, data.x.shape[1])
    model = RuleSplitClassifier(len(data.problem.rules), random_state=100)
    model.fit((data.x + 1e8) * scale, data.y)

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
        RuleSplitClassifier(steps=10).fit(x, x[:, 0] > 9).predict_rules(x[::-1])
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
        ({}, np.where(X == 10, np.nan, X), Y, "NaN"),
        ({}, np.where(X == 10, np.inf, X), Y, "infinity"),
        ({}, X, np.ones(len(X)), "only one class"),
        ({}, X, np.arange(len(X)) % 3, "3 classes"),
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
        model.fit(pd.DataFrame({"dose": [1, np.nan]}), [0, 1])
    assert np.array_equal(model.predict_proba(X), before)
