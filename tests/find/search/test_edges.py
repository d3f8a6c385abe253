"""The quick test that decides whether to train rules on shared columns."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from rulesplit import RuleSplitClassifier
from rulesplit.find.search import run
from rulesplit.find.search.edges import contrastive_loss, rules_at_edges
from rulesplit.find.search.targets import Classes

TWO = Classes((0, 1), (1, 1), (True, True))
PAIRS = {
    "tilted": lambda u, v: np.c_[3 * u + v, 3 * v - u],
    "off centre": lambda u, v: np.c_[2 * u + v - 0.5, 2 * v - u + 0.3],
    "quadratic": lambda u, v: np.c_[u * v, u**2 - v**2],
    "ring": lambda u, v: np.c_[np.hypot(u, v) - 0.75, u + v / 2],
}


def agreeing(rules, rng):
    x = rng.uniform(-1, 1, (2400, 2))
    first, second = rules(*x.T).T > 0
    return x[first == second], first[first == second] * 1


def species(rng, rows, correlation):
    """Two classes that lie apart, in columns that rise and fall together within each."""
    y = rng.integers(2, size=rows)
    return rng.multivariate_normal([0, 0], np.eye(2) + correlation, rows) + y[:, None] * [2, -3], y


class TrainingError(Exception):
    pass


@pytest.fixture
def trains(monkeypatch):
    def stop(*_):
        raise TrainingError

    def fit(x, y, **options):
        try:
            RuleSplitClassifier(random_state=100).fit(x, y, **options)
        except TrainingError:
            return True
        return False

    monkeypatch.setattr(run, "train_together", stop)
    return fit


def test_the_gradient_is_that_of_the_loss(rng):
    problem = rng.normal(size=(30, 3)), rng.normal(size=(30, 4)), rng.integers(2, size=12)
    weights = rng.normal(size=10)
    numeric = approx_fprime(weights, lambda each: contrastive_loss(each, *problem)[0])
    assert contrastive_loss(weights, *problem)[1] == pytest.approx(numeric, abs=1e-4)


@pytest.mark.parametrize("name", PAIRS)
def test_the_edges_are_the_two_rules(rng, name):
    x, y = agreeing(PAIRS[name], rng)
    shuffled = rng.permuted(x, axis=0)
    truth = PAIRS[name](*shuffled.T) > 0
    found = [there > 0 for _, there in rules_at_edges(x, y, shuffled, TWO)]
    assert max((each == t).mean() for each in found for t in (truth, truth[:, ::-1])) > 0.98


def test_wrong_labels_hide_no_edges(rng, trains):
    x, y = agreeing(PAIRS["tilted"], rng)
    assert trains(x, y ^ (rng.random(len(y)) < 0.03))


@pytest.mark.parametrize("rows", [300, 2000])
@pytest.mark.parametrize("correlation", [0.3, 1])
def test_classes_that_merely_lie_apart_train_no_networks(rng, trains, rows, correlation):
    assert not trains(*species(rng, rows, correlation))


def test_a_region_that_no_row_can_reach_trains_no_networks(rng, trains):
    born, lifespan = rng.uniform(1850, 1990, 2000), rng.normal(65, 15, 2000)
    assert not trains(np.c_[born, np.minimum(lifespan, 2000 - born)], born + lifespan < 2000)


@pytest.mark.parametrize("conflict", [False, True])
def test_unlabelled_rows_prompt_training_only_if_they_lie_elsewhere(rng, trains, conflict):
    def draw(first, second):  # two causes, each of which shows in both columns
        causes = np.c_[first, second] * 2 - 1 + 0.3 * rng.normal(size=(len(first), 2))
        return causes @ [[1, 0.2], [-1, 0.6]]

    y, other = rng.integers(2, size=(2, 800))
    pool = draw(y, other if conflict else y)
    assert trains(draw(y, y), y, unlabelled=pool) == conflict
