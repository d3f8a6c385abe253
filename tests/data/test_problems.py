import math

import numpy as np
import pytest

from rulesplit.data.problems import PROBLEMS


@pytest.mark.parametrize(
    ("name", "point", "values"),
    [
        ("toy2d_axes", [3, -2], [3, -2]),
        ("toy2d_rotated", [2, 0], [1, -math.sqrt(3)]),
        ("toy2d_rotated", [0, 2], [math.sqrt(3), 1]),
        ("toy2d_quadratic", [3, -2], [-12, 5]),
        ("toy8d", [0] * 8, [-6, -20, 2, 0.75 * math.sin(1.5) + 1]),
        ("toy8d", [-2, 3, 1, 10, 7, 10, 10, 10], [7, 0, -2, 0.75 * math.sin(4.35) + math.cos(1.9)]),
    ],
)
def test_rules_have_the_papers_values(name, point, values):
    assert [rule(np.array(point, float)) for rule in PROBLEMS[name].rules] == pytest.approx(values)


@pytest.mark.parametrize("name", [name for name in PROBLEMS if name != "toy2d_oblique"])
def test_true_rules_are_locally_independent(name):
    problem = PROBLEMS[name]
    x, steps = problem.uniform(50, np.random.default_rng(0)), 1e-5 * np.eye(problem.n_features)
    g = np.stack([r(x[:, None] + steps) - r(x[:, None] - steps) for r in problem.rules], axis=1)
    g /= np.linalg.norm(g, axis=2, keepdims=True)
    assert np.abs(g @ g.transpose(0, 2, 1) - np.eye(len(problem.rules))).max() < 1e-6


@pytest.mark.parametrize("name", ["toy2d_axes", "toy2d_rotated", "toy2d_quadratic"])
def test_half_of_the_grid_is_kept_and_every_rule_explains_it(name):
    x, y = PROBLEMS[name].grid_rows(50)
    assert len(x) == pytest.approx(1250, abs=30)
    assert (PROBLEMS[name].labels(x) == y[:, None]).all()


def test_sampled_rows_are_balanced_distinct_shuffled_and_explained_by_every_rule():
    x, y = PROBLEMS["toy8d"].sampled_rows(5000, np.random.default_rng(0))
    assert (len(np.unique(x, axis=0)), y.sum()) == (10_000, 5000)
    assert y[:1000].mean() == pytest.approx(0.5, abs=0.06)
    assert (PROBLEMS["toy8d"].labels(x) == y[:, None]).all()
    assert 19.9 < np.abs(x).max() <= 20
