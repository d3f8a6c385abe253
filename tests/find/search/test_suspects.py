"""Columns that give the label away, and columns that only look as if they did."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def honest(rng, noise):
    """A noisy label that three columns share in."""
    table = noise(1500, "abcde")
    return table, (table.a + table.b + table.c + 1.5 * rng.normal(size=1500) > 1).to_numpy()


def named(model):
    return [(each.column, each.through) for each in model.suspects_]


def test_an_honest_table_has_none(find, honest):
    model = find(*honest)
    assert (model.suspects_, sorted(model.rules_[0].columns)) == ([], ["a", "b", "c"])


@pytest.mark.parametrize(
    ("make", "through", "sketch"),
    [
        (lambda y, r: np.where(y, "closed", "open"), "value", "if leak is closed → True"),
        (lambda y, r: np.where(y, np.nan, r), "gaps", "if leak is missing → True"),
        (
            lambda y, r: np.where(y, r.astype(str) + "#", None),
            "gaps",
            "if leak is not missing → True",
        ),
        (
            lambda y, r: np.where(y, "bad/", "fine/") + r.argsort().astype(str),
            "prefix",
            "if leak starts with bad/ → True",
        ),
    ],
)
def test_a_leak_is_named_and_kept_apart(find, honest, rng, make, through, sketch):
    table, y = honest
    model = find(table.assign(leak=make(y, rng.random(1500))), y)
    assert named(model) == [("leak", through)]
    assert [(rule.columns, rule.sketch.splitlines()[0]) for rule in model.rules_] == [
        (("leak",), sketch)
    ]
    assert sorted(model.partial_rules_[0].columns) == ["a", "b", "c"]
    [suspect] = model.suspects_
    assert (suspect.alone.value, suspect.n_others) == (1, 5)
    assert suspect.others.value == pytest.approx(0.86, abs=0.03)


def test_a_row_number_that_gives_the_label_away_is_a_suspect_but_no_rule(find, honest):
    table, y = honest
    model = find(table.assign(entry=np.argsort(y).argsort()), y)
    assert named(model) == [("entry", "order")]
    assert sorted(model.rules_[0].columns) == ["a", "b", "c"]


def test_leaks_do_not_hide_each_other(find, honest, rng):
    table, y = honest
    told = y ^ (rng.random(1500) < 0.04)
    table = table.assign(flag=told, sum=np.where(told, rng.random(1500), np.nan))
    model = find(table.assign(other=y ^ (rng.random(1500) < 0.1)), y)
    assert {column for column, _ in named(model)} == {"flag", "sum", "other"}
    [rule] = model.rules_
    assert {*rule.columns, *rule.stand_ins[0].columns} == {"flag", "sum"}
    assert ["a", "b", "c"] in [sorted(each.columns) for each in model.partial_rules_]


def test_a_modest_suspect_is_not_blended_into_a_rule_but_predictions_lose_nothing(
    find, honest, rng
):
    table, y = honest
    table = table.assign(length=1.6 * y + rng.normal(size=1500))
    model = find(table, y)
    assert named(model) == [("length", "value")]
    assert all("length" not in r.columns or len(r.columns) == 1 for r in model.rules_)
    assert model.score(table, y) > max(rule.train_accuracy for rule in model.rules_) + 0.02
    kept = find(table, y, keep=["length"])
    assert (kept.suspects_, sorted(kept.rules_[0].columns)) == ([], ["a", "b", "c", "length"])


@pytest.mark.parametrize("flipped", [0, 0.05])
@pytest.mark.parametrize("formula", ["a + b / 2 > 0", "(a > 0) | (b > 1)", "a + b * b / 3 > 0.3"])
def test_the_strongest_term_of_a_formula_is_no_suspect(find, noise, rng, formula, flipped):
    table = noise(2000, "abcd")
    model = find(table, table.eval(formula) ^ (rng.random(2000) < flipped))
    assert (model.suspects_, [rule.columns for rule in model.rules_]) == ([], [("a", "b")])


def test_fair_columns_that_beat_poor_ones_are_no_suspects(find, noise, rng):
    y = rng.integers(3, size=600)
    table = noise(600, "abcdef") + pd.DataFrame(np.eye(6)[y] * 5, columns=list("abcdef"))
    assert find(table, y).suspects_ == []
