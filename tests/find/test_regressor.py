import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from rulesplit import RuleSplitRegressor, load_model


@pytest.fixture
def flats():
    rng = np.random.default_rng(100)
    table = pd.DataFrame({"area": rng.uniform(30, 120, 800), "floor": rng.integers(20, size=800)})
    rent = 200 + 8 * table.area + 25 * table.floor + rng.normal(0, 40, 800)
    return table.assign(luck=rng.random(800), deposit=3 * rent + rng.normal(0, 90, 800)), rent


@parametrize_with_checks([RuleSplitRegressor(random_state=0)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_leak_and_a_formula_are_told_apart(flats):
    table, rent = flats
    model = RuleSplitRegressor(random_state=100).fit(table, rent)
    assert [each.column for each in model.suspects_] == ["deposit"]
    assert [rule.columns for rule in model.rules_] == [("deposit",), ("area", "floor")]
    assert model.rules_[1].sketch.endswith(" × area + 25 × floor")
    score = model.rules_[1].score
    assert score.low < 1 - 40**2 / rent.var() < score.high
    row = pd.DataFrame({"area": [50], "floor": [4], "deposit": [3000]})
    assert model.predict_rules(row)[0] == pytest.approx([1000, 700], abs=15)


def test_two_exact_rules_are_not_one_signal_just_because_both_follow_the_target(flats):
    table = flats[0].drop(columns="deposit")
    rent = 8 * table.area + 25 * table.floor
    table["deposit"] = 3 * rent + 9 * np.sin(np.arange(800))
    model = RuleSplitRegressor(random_state=100).fit(table, rent + np.cos(7 * np.arange(800)))
    assert sorted(rule.columns for rule in model.rules_) == [("area", "floor"), ("deposit",)]


def test_one_wild_value_of_the_target_is_pointed_out(flats):
    table, rent = flats
    model = RuleSplitRegressor(random_state=100).fit(table, rent.mask(rent.index == 5, 999_999))
    assert model.structure_[-1] == "One value of the target makes up 100% of its variance."


def test_noise_has_no_rule_and_gives_the_mean(flats):
    table, rent = flats
    model = RuleSplitRegressor(random_state=100).fit(table, rent.to_numpy()[::-1])
    assert (model.n_rules_, model.predict(table)) == (0, pytest.approx(rent.mean()))


def test_every_command_takes_a_numeric_target(cli, flats):
    table, rent = flats
    table.assign(rent=rent).to_csv("t.csv", index=False)
    _, out, _ = cli("find", "t.csv", "--target", "rent", "--out", "o")
    assert out.startswith("Two separate rules each predict “rent”.")
    assert isinstance(load_model("o"), RuleSplitRegressor)
    rows = pd.read_csv("o/label_next.csv").eval("rent = 200 + 8 * area + 25 * floor")
    rows.to_csv("new.csv", index=False)
    assert cli("pick", "o", "new.csv")[1].endswith("--rule 2\n")
    assert cli("predict", "o", "new.csv")[1].count("True") == len(rows)
    assert "if deposit were" in cli("explain", "o", "t.csv", "--rows", 1)[1]

    table.assign(rent=(rent / 100).round()).to_csv("t.csv", index=False)
    assert "R² " in cli("find", "t.csv", "--target", "rent", "--numeric", "--out", "n")[1]
