"""Rules must hold for new groups and for other times."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier
from rulesplit.find.search.folds import assign_folds, forward_in_time, in_time
from rulesplit.find.search.groups import Ordered
from rulesplit.find.search.interpolated import interpolated_rows


@pytest.fixture
def trips(rng, noise):
    """Nine trips each by 70 lorries, which differ far more than their trips do."""
    lorry = rng.permutation(np.repeat(np.arange(70), 9))
    table = noise(70, "abcd").iloc[lorry].reset_index(drop=True) + noise(630, "abcd") / 12
    return table, lorry, (rng.random(70) < 0.45)[lorry]


def test_a_column_that_has_one_label_for_each_value_marks_groups(find, trips, rng):
    table, lorry, y = trips
    for names in ([f"L-{i}" for i in lorry], rng.permutation(70)[lorry] + 500):
        model = find(table.assign(lorry=names), y)
        assert (model.n_rules_, model.partial_rules_, model.signal_) == (0, [], "none")
        assert "70 groups: rows with the same `lorry` have one label" in model.structure_[0]
        assert [(each.column, each.kind) for each in model.suspects_] == [("lorry", "exact")]
        assert "--groups lorry" in model.suspects_[0].detail
        assert find(table.assign(lorry=names), y, lorry).suspects_ == []


def test_groups_that_no_column_names_are_found_among_noise(find, trips, noise):
    table, _, y = trips
    model = find(table.join(noise(630, "xy")), y)
    assert (model.n_rules_, model.findings_.held_out) == (0, "new groups")
    assert "near-copies" in model.structure_[0]
    assert model.predict_proba(table.join(noise(630, "xy")))[:, 1] == pytest.approx(y.mean())


@pytest.mark.parametrize("named", [True, False])
def test_a_true_rule_survives_its_groups_and_gets_no_second(find, trips, named):
    table, lorry, _ = trips
    model = find(table, table.b > 0.1, lorry if named else None)
    assert [rule.columns for rule in model.rules_ + model.partial_rules_] == [("b",)]


@pytest.mark.parametrize("seed", range(3))
def test_a_curved_rule_on_rows_that_leave_gaps_is_no_memory_of_groups(seed):
    x = np.random.default_rng(100 + seed).uniform(-1, 1, (3000, 2))
    x = x[(x.prod(1) > 0) == (x[:, 0] ** 2 > x[:, 1] ** 2)]
    y, x[:5] = x.prod(1) > 0, np.nan
    model = RuleSplitClassifier(random_state=100 + seed).fit(x, y)
    assert (model.structure_, model.n_rules_) == ([], 1)


def test_given_groups_are_held_out_even_if_nothing_shows_them(find, rng, noise):
    ward = rng.integers(12, size=900)
    table, y = noise(900).assign(paint=[f"colour {i}" for i in ward]), ward % 2 == 0
    assert find(table, y, keep=["paint"]).n_rules_ == 1
    assert find(table, y, ward, keep=["paint"]).n_rules_ == 0
    assert find(table, table.a > 0, ward % 3).rules_[0].columns == ("a",)
    with pytest.raises(ValueError, match="one group"):
        find(table, y, ward * 0)


@pytest.mark.parametrize("dated", [True, False])
def test_drifting_columns_make_no_rule_and_a_true_one_still_holds(find, rng, noise, dated):
    table, y = noise(1500).cumsum(), np.repeat(rng.random(30) < 0.5, 50)
    table["d"] = np.sin(np.arange(1500) / 9) + rng.normal(0, 0.1, 1500)
    rows = np.arange(1500)
    if dated:
        table["when"], rows = pd.date_range("2001", periods=1500), rng.permutation(rows)
    table = table.iloc[rows]
    model = find(table, y[rows])
    assert (model.n_rules_, model.findings_.held_out) == (0, "earlier or later rows")
    assert [rule.columns for rule in find(table, table.d > 0).rules_] == [("d",)]


@pytest.mark.parametrize("key", ["a", "y"])
def test_a_table_that_is_merely_sorted_is_not_in_time_order(find, noise, key):
    table = noise(900).eval("b = a + b / 4").eval("y = a + c > 0").sort_values([key, "a"])
    model = find(table.drop(columns="y"), table.y)
    assert (model.structure_, model.rules_[0].score.value > 0.99) == ([], True)


@pytest.mark.parametrize("levels", [3, 1000])
def test_oversampled_noise_has_no_rule_even_with_new_row_numbers(find, rng, levels):
    table, rare = pd.DataFrame(rng.integers(levels, size=(500, 6))), np.arange(500) < 45
    rows = np.r_[45:500, rng.integers(45, size=455)]
    table = table.add_prefix("q").iloc[rows].assign(id=rng.permutation(910))
    model = find(table, rare[rows])
    assert (model.n_rules_, model.findings_.held_out) == (0, "new groups")
    assert model.findings_.n_searched == 910


@pytest.mark.parametrize(("made", "digits"), [(150, 6), (700, 3)])
def test_interpolated_noise_has_no_rule_and_a_true_one_still_holds(find, noise, rng, made, digits):
    def oversampled(table, rare):
        x = table[rare].to_numpy()
        near = ((x[:, None] - x) ** 2).sum(2).argsort()[:, 1:6]
        first = rng.integers(len(x), size=made)
        second = near[first, rng.integers(5, size=made)]
        new = x[first] + rng.random((made, 1)) * (x[second] - x[first])
        return np.vstack([table, new]).round(digits), np.r_[rare, [True] * made]

    table = noise(800, "abcdef")
    model = find(*oversampled(table, np.arange(800) < 60))
    assert (model.signal_, "SMOTE" in model.structure_[0]) == ("none", True)
    assert find(*oversampled(table, table.a > 1.4)).rules_[0].columns == (0,)


def test_a_day_number_gives_folds_in_time(find, noise, rng):
    day = rng.integers(200, size=2500)
    y = rng.logistic(size=2500) < np.repeat(rng.normal(size=20), 10)[day]
    model = find(noise(2500).assign(day=day), y)
    assert (model.signal_, model.findings_.held_out) == ("none", "earlier or later rows")


def test_named_times_are_predicted_from_earlier_ones(rng):
    times = rng.integers(40, size=500).astype(float)
    folds = forward_in_time(times, None)
    for i in range(1, 5):
        assert times[folds.train[i]].max() < times[folds.fold == i].min()


def test_repeated_products_keep_their_rule(find, rng):
    shelf = pd.DataFrame({"cold": rng.random(45) < 0.5, "weight": rng.random(45)})
    shelf["maker"] = rng.choice(list("abcdefghij"), 45)
    table = shelf.iloc[rng.integers(45, size=1400)]
    [rule] = find(table, table.cold ^ (rng.random(1400) < 0.1)).rules_
    assert (rule.columns, rule.held_out_accuracy) == (("cold",), pytest.approx(0.9, abs=0.03))


@pytest.mark.parametrize("seed", range(5))
def test_no_group_is_on_both_sides_of_a_fold_and_each_fold_has_each_class(seed):
    rng = np.random.default_rng(seed)
    group = np.unique(rng.integers(60, size=400), return_inverse=True)[1]
    label = (group < 7) * 1
    folds = assign_folds(group, label, rng)
    for i, train in enumerate(folds.train):
        assert set(group[train]).isdisjoint(group[folds.fold == i])
        assert set(label[folds.fold == i]) == {0, 1}


def test_training_keeps_its_distance_from_the_stretch_that_is_held_out(rng):
    design, times = np.repeat(rng.random((50, 1)) < 0.5, 20, axis=0) * 1.0, np.arange(1000)
    folds, _ = in_time({"day": (times, True)}, times, design, design)
    for i, train in enumerate(folds.train):
        assert np.abs(times[train, None] - times[folds.fold == i]).min() > 15


@pytest.mark.parametrize("seed", range(3))
def test_a_class_that_lies_in_a_plane_is_not_taken_for_interpolated(seed):
    rng = np.random.default_rng(seed)
    x, relapsed = rng.exponential(size=(2000, 3)), rng.random(2000) < 0.5
    x[~relapsed, 2] = x[~relapsed, 1]  # without a relapse, two durations are the same
    assert not interpolated_rows(x, relapsed * 1).any()


@pytest.mark.parametrize("seed", range(3))
def test_a_dense_class_is_not_taken_for_interpolated(seed):
    rng = np.random.default_rng(seed)
    x, common = rng.normal(size=(3000, 3)), np.arange(3000) >= 30
    x[common, 2] = np.exp(x[common, 0])  # as a wage is beside its logarithm
    x[common, 1] = rng.integers(18, 65, common.sum())
    assert not interpolated_rows(x, common * 1).any()


@pytest.mark.parametrize("lag", [1, 2])
def test_likeness_is_taken_over_every_order_of_tied_rows(rng, lag):
    values, keys = rng.normal(size=(8, 2)), np.array([0, 0, 0, 1, 2, 2, 2, 3])
    ties = [permutations(np.flatnonzero(keys == key)) for key in range(4)]
    series = np.array([values[np.concatenate(order)] for order in product(*ties)])
    first, second = series[:, :-lag], series[:, lag:]
    spread = 2 * np.hstack([first, second]).var((0, 1))
    expected = 1 - ((first - second) ** 2).mean((0, 1)) / spread
    assert Ordered(values, keys).likeness(np.arange(8 - lag), lag) == pytest.approx(expected)


def test_what_is_seen_of_groups_does_not_depend_on_the_seed(noise, rng):
    site = rng.integers(40, size=400)
    y = rng.logistic(size=400) < 0.9 * rng.normal(size=40)[site]  # on the border of marking groups
    table = noise(400).assign(site_id=site)
    seen = {
        tuple(RuleSplitClassifier(random_state=s).fit(table, y).structure_) for s in range(100, 108)
    }
    assert len(seen) == 1
