"""How many rules are found, and which, on tables whose answer is known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier
from rulesplit.data.problems import PROBLEMS, Problem

SHARED = Path(__file__).parents[4] / "shared/data"


def uniform(rows=600, columns="abcd"):
    values = np.random.default_rng(100).uniform(-1, 1, (rows, len(columns)))
    return pd.DataFrame(values, columns=list(columns))


def find(table, y, **settings):
    return RuleSplitClassifier(random_state=100, **settings).fit(table, y)


def columns(rules):
    return sorted(sorted(rule.columns) for rule in rules)


def real(name, target):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not beside the checkout")
    table = pd.read_csv(SHARED / name, na_values="?")
    return table.drop(columns=target), table[target]


def test_one_rule_is_one_and_shuffled_labels_have_none():
    table = uniform()
    y = table.a + table.b > 0
    model = find(table, y)
    assert (columns(model.rules_), model.partial_rules_, model.signal_) == (
        [["a", "b"]],
        [],
        "strong",
    )
    assert [(step.size, step.objection) for step in model.evidence_] == [(1, "")]

    model = find(table, np.random.default_rng(0).permutation(y))
    assert (model.n_rules_, model.partial_rules_, model.signal_) == (0, [], "none")
    assert model.predict_rules(table).shape == (600, 0)
    assert model.predict(table).shape == (600,)


def test_a_shortcut_a_numeric_rule_and_a_partial_one_are_told_apart(loans, loans_model):
    model = loans_model
    assert [sorted(rule.columns) for rule in model.rules_] == [["branch"], ["debt", "income"]]
    assert columns(model.partial_rules_) == [["owns_home"]]
    assert model.set_aside_ == {"loan_id": "an identifier", "currency": "constant"}
    assert model.disagreement_[0, 1] == pytest.approx(0.5, abs=0.05)
    assert model.rules_[1].importances["branch"] == 0
    assert [each.column for each in model.suspects_] == ["branch"]
    assert model.mixture_.shares[0] > 0.5  # a normal model leans on the shortcut


def test_noise_and_constant_columns_are_named_by_no_rule():
    problem = Problem(20, 20, PROBLEMS["toy8d"].rules)
    x, y = problem.sampled_rows(2000, np.random.default_rng(100))
    model = find(np.column_stack([x, np.ones(len(x))]), y, n_rules=4)
    assert columns(model.rules_) == [[0, 1], [2, 3], [4, 5], [6, 7]]
    assert (model.set_aside_, model.partial_rules_) == ({20: "constant"}, [])


def test_copies_in_other_units_and_under_other_names_are_no_further_rules():
    table = uniform()
    table["fahrenheit"] = (32 + 18 * table.a).round()
    table["site"] = np.where(table.a > 0, "north", "south")
    table["site_code"] = np.where(table.a > 0, 7, 3)
    model = find(table, table.a > 0)
    assert columns(model.rules_) == [["a"], ["site"]]
    assert [each.columns for rule in model.rules_ for each in rule.stand_ins] in (
        [("fahrenheit",), ("site_code",)],
        [("site_code",), ("fahrenheit",)],
    )
    assert find(table, table.a > 0, keep=["site_code"]).n_rules_ == 3


@pytest.mark.parametrize("dtype", [bool, int])
def test_one_hot_columns_make_one_rule(dtype):
    colour = pd.Series(np.random.default_rng(0).choice(list("wxyz"), 600))
    table = uniform().join(pd.get_dummies(colour, dtype=dtype))
    model = find(table, colour < "y")
    assert columns(model.rules_) == [list("wxyz")]
    assert model.score(table, colour < "y") == 1


def test_a_one_hot_set_without_its_first_column_is_still_one():
    site = pd.Series(np.random.default_rng(0).choice(list("wxyz"), 600))
    table = pd.get_dummies(site, "site", drop_first=True)
    assert columns(find(table, site < "y").rules_) == [list(table.columns)]


def test_readings_of_one_cause_are_one_rule_with_stand_ins(noise, rng):
    cause = rng.normal(size=900)
    model = find(noise(900, "abcd").div(7).add(cause, axis=0), cause > 0.2)
    [rule] = model.rules_
    assert sorted([*rule.columns, *(each.columns[0] for each in rule.stand_ins)]) == list("abcd")


def test_the_difference_of_two_like_columns_can_be_the_rule(noise, rng):
    y, due = rng.random(900) < 0.35, rng.uniform(50, 9000, 900)
    table = noise(900).assign(due=due, given=due * np.where(y, 0.97, 1.02))
    assert find(table, y).rules_[0].sketch.startswith("if given ≤ due → True")
    sent = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(700, size=900), "D")
    wait = pd.to_timedelta(np.where(y, 8, 0) + rng.integers(5, size=900), "D")
    model = find(noise(900).assign(sent=sent, answered=sent + wait), y)
    assert model.rules_[0].sketch.startswith("if answered − sent > 6 days → True")


def test_a_pair_that_tells_only_together_is_found_in_a_wide_table(rng):
    x = rng.normal(size=(3000, 150))
    assert columns(find(x, x[:, 70] * x[:, 120] > 0).rules_) == [[70, 120]]


def test_weaker_signals_are_listed_in_order(noise, rng):
    y = rng.random(3000) < 0.5
    model = find(noise(3000).assign(z=rng.random(3000) + y, a=lambda t: t.a + y), y)
    assert [rule.columns for rule in model.rules_ + model.partial_rules_] == [("z",), ("a",)]


def test_thousands_of_categories_do_not_stop_the_search(noise, rng):
    table = noise(6000).assign(street=[f"{i} Road" for i in rng.integers(3000, size=6000)])
    assert columns(find(table, table.a > 0).rules_) == [["a"]]


def test_a_tiny_class_does_not_hide_the_rules_of_the_others(loans):
    table, y = loans[0], loans[1].mask(loans[1].index < 6, "cancelled")
    model = find(table, y)
    assert columns(model.rules_) == [["branch"], ["debt", "income"]]
    assert model.score(table, y) > 0.98


def test_a_correlated_column_does_not_buy_a_second_rule():
    table = uniform(1500, "ab")
    table["b"] = table.a + 0.4 * table.b
    model = find(table, table.a > 0, attempts=1)
    assert (columns(model.rules_), columns(model.partial_rules_)) == ([["a"]], [["b"]])


def test_three_unequal_classes_with_missing_cells_and_dates():
    table = uniform(1200, "ab")
    y = np.array(["low", "middle", "high"])[np.digitize(table.a, [0.6, 0.85])]
    table["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        (pd.factorize(y)[0] * 100 + 40 * table.b).round(), "D"
    )
    table["test"] = pd.Categorical(pd.Series(y).map({"low": "-", "middle": "+"}))  # else missing
    model = find(table.drop(columns="b"), y)
    assert columns(model.rules_) == [["a"], ["seen"], ["test"]]
    assert min(rule.balanced_accuracy for rule in model.rules_) > 0.95
    assert model.predict_rules_proba(table).shape == (1200, 3, 3)
    assert model.classes_.tolist() == ["high", "low", "middle"]


def test_a_skewed_column_and_integer_codes_are_resolved():
    rng = np.random.default_rng(100)
    amount = np.exp(rng.uniform(0, 14, 1000))
    sites = rng.permutation(20).reshape(2, 10)
    table = pd.DataFrame(
        {"amount": amount, "site": sites[(amount > 50) * 1, rng.integers(10, size=1000)]}
    )
    model = find(table, amount > 50, attempts=1, steps=1500)
    assert columns(model.rules_) == [["amount"], ["site"]]
    assert min(rule.held_out_accuracy for rule in model.rules_) > 0.98


def test_a_given_number_keeps_true_rules_whole(loans):
    assert columns(find(*loans, n_rules=1).partial_rules_) == [["debt", "income"], ["owns_home"]]
    three = find(*loans, n_rules=3, attempts=1, steps=1500)
    assert columns(three.rules_) == [["branch"], ["debt", "income"], ["owns_home"]]


def test_a_given_number_is_met_and_the_evidence_says_if_it_is_too_high():
    table = uniform().assign(c=list("xy") * 300)
    model = find(table, table.a > 0, n_rules=2)
    assert (model.n_rules_, model.rules_[0].columns) == (2, ("a",))
    assert "chance" in model.evidence_[-1].objection


@pytest.mark.parametrize("classes", [2, 3])
def test_more_rules_than_columns_can_be_asked_for(classes):
    table = pd.DataFrame({"c": list("xyz") * 20})
    model = find(table, np.arange(60) % 3 % classes, n_rules=2, steps=20, attempts=1)
    assert model.predict_rules(table).shape == (60, 2)


def test_mushrooms_have_four_rules_with_no_column_in_two():
    model = find(*real("mushrooms.csv", "type"))
    named = [name for rule in model.rules_ for name in rule.columns]
    assert model.n_rules_ >= 4
    assert min(rule.held_out_accuracy for rule in model.rules_) >= 0.97
    assert len(named) == len(set(named))


def test_two_penguin_species_have_three_rules():
    table, y = real("penguins.csv", "species")
    model = find(table[y != "Chinstrap"], y[y != "Chinstrap"], attempts=1)
    assert model.n_rules_ >= 3
    assert min(rule.held_out_accuracy for rule in model.rules_) >= 0.93


def test_german_credit_has_one_weak_rule():
    model = find(*real("german_credit.csv", "default"))
    assert (model.signal_, model.n_rules_, model.suspects_) == ("weak", 1, [])
    assert model.rules_[0].columns[0] == "checking_balance"


@pytest.mark.parametrize(
    ("name", "target", "suspects"),
    [
        ("bank", "y", {"duration"}),
        ("creditcard", "card", {"share", "expenditure"}),
        ("titanic", "survived", {"boat", "body"}),
    ],
)
def test_the_known_leaks_of_real_tables_are_named(name, target, suspects):
    model = find(*real(f"{name}.csv", target))
    assert ({each.column for each in model.suspects_}, model.n_rules_) == (suspects, 1)


def test_a_randomised_treatment_has_no_rule():
    assert find(*real("colon.csv", "rx")).signal_ == "none"
