import numpy as np
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier, load_model
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.find.search.hidden import SHIFT, _growth
from rulesplit.find.search.linear import Linear, with_slack


def fitted(x, y, unlabelled, **settings):
    return RuleSplitClassifier(random_state=100, **settings).fit(x, y, unlabelled=unlabelled)


def recovery(model, x, labels):
    return (model.predict_rules(x)[:, :, None] == labels[:, None]).mean(0).max(0)


@pytest.mark.parametrize(("rules", "classes", "hold"), [(2, 3, 0.95), (3, 2, 1)])
def test_rules_in_features_are_counted_and_saved(features, tmp_path, rules, classes, hold):
    x, y, unlabelled, test_x, test_y = features(1 - 1 / classes, hold, rules, classes)
    model = fitted(x, y, unlabelled)
    assert model.n_rules_ == rules
    assert recovery(model, test_x, test_y).min() > 0.88
    assert (model.monitor(test_x).alarm, model.monitor(x).alarm) == (True, False)
    model.save(tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    assert np.array_equal(loaded.predict_rules_proba(test_x), model.predict_rules_proba(test_x))
    assert len(pd.read_csv(tmp_path / "m/label_next.csv")) == 20


@pytest.mark.parametrize("case", ["mix 0", "no shortcut", "blurred"])
def test_one_rule_is_never_split_in_two(features, case):
    x, y, unlabelled, *_ = features(0.5, 0.5) if case == "no shortcut" else features(0)
    if case == "blurred":
        unlabelled = 0.6 * unlabelled + 0.6 * np.random.default_rng(0).normal(size=unlabelled.shape)
    model = fitted(x, y, unlabelled)
    assert (model.n_rules_, model.structure_[0].startswith("Only one rule can be seen")) == (
        1,
        True,
    )


def test_new_labels_move_a_blurred_rule_towards_the_wanted_one(features):
    x, y, unlabelled, test_x, test_y = features(0)
    model, rows = fitted(x, y, unlabelled), np.flatnonzero(np.ptp(test_y, axis=1))[:20]
    for rule in (0, 1):
        before, after = (
            (each.predict(test_x[100:]) == test_y[100:, rule]).mean()
            for each in (model.select(1), model.select(1, test_x[rows], test_y[rows, rule]))
        )
        assert after > before + 0.05


def test_a_blend_of_two_rules_adds_no_direction_in_which_rows_spread():
    rng = np.random.default_rng(0)
    y, other = rng.integers(2, size=(2, 20_000))
    x, pool = (
        np.c_[2 * y - 1, 2 * second - 1, 0 * y] + rng.normal(size=(len(y), 3))
        for second in (y, other)
    )
    slopes = [1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0]
    rules = [Linear(np.outer(each, [-1.0, 1.0]), np.zeros((4, 0))) for each in slopes]
    # Along (1, −1)/√2, half of the pool lies at ±√2, which adds 1 to the noise's variance.
    assert _growth(rules, x, y, pool) == pytest.approx([2, 1], abs=0.06)


def test_slack_is_the_inverse_of_the_curvature():
    x = np.random.default_rng(0).normal(size=(50, 3))
    x -= x.mean(0)
    slack = with_slack(np.zeros((4, 2)), x, np.eye(3), decay=2).slack
    rows = np.c_[x, np.ones(50)]
    assert slack @ slack.T == pytest.approx(
        np.linalg.inv(rows.T @ rows / 4 + 2 * np.eye(4)), abs=1e-6
    )


def test_unlabelled_rows_show_two_rules_of_a_table_that_are_not_orthogonal():
    data = ProblemDataModule(
        "toy2d_oblique", grid_side=40, test_rows=2000, mix=0.2, unlabelled_rows=600
    )
    model = fitted(data.x, data.y, data.unlabelled, steps=800, attempts=2)
    assert model.n_rules_ == 2
    assert recovery(model, data.test_x, data.test_labels).min() > 0.95


def test_a_table_takes_unlabelled_rows_by_name_from_python_and_from_a_file(cli, example, loans):
    later = pd.read_csv(example / "later_loans.csv")
    model = fitted(*loans, later[later.columns[::-1]])
    assert [rule.columns for rule in model.rules_] == [("branch",), ("income", "debt")]
    with pytest.raises(RuleSplitError, match="unlabelled lacks the column 'debt'"):
        fitted(*loans, later.drop(columns="debt"))
    options = "--target", "outcome", "--unlabelled", example / "later_loans.csv", "--out", "m"
    assert cli("find", example / "loans.csv", *options)[0] == 0
    assert pd.read_csv("m/label_next.csv")["row"].min() > len(loans[1])


def test_rows_from_another_domain_give_no_mirror_images(features):
    x, y, *_ = features(0)
    rng = np.random.default_rng(100)
    topics = rng.choice([-1, 1], (600, 1)) * rng.normal(size=150) * 0.5
    elsewhere = rng.normal(size=150) * 0.6 + topics + rng.normal(size=(600, 150))
    model = fitted(x, y, elsewhere)
    assert (model.n_rules_, model.evidence_[-1].objection) == (1, SHIFT)
