import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier

from rulesplit import GrowingSpheres
from rulesplit.errors import RuleSplitError

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 1, (300, 3))
MIXED = pd.DataFrame(
    {
        "small": RNG.integers(-120, 120, 300).astype(np.int8),
        "large": RNG.integers(0, 1000, 300) + 2**60,
        "income": RNG.lognormal(10, 0.5, 300),
        "single": RNG.normal(size=300).astype(np.float32),
        "colour": pd.Categorical(RNG.choice(["red", "blue"], 300), ["red", "blue", "unused"]),
        "town": RNG.choice(["Ayr", "Ely", "Rye"], 300),
        "owner": RNG.random(300) < 0.5,
        "visits": pd.array(RNG.integers(0, 9, 300), "Int64"),
    }
)
both_methods = pytest.mark.parametrize("method", ["sparse", "slides"])


def heavy(x):
    return x.sum(1) > 1.5


def approved(rows):
    assert rows.dtypes.equals(MIXED.dtypes)
    score = rows["small"] / 100 + rows["income"] / 2e4 + rows["single"] + (rows["town"] == "Rye")
    return np.where(score + rows["owner"] + (rows["colour"] == "red") > 2.5, "yes", "no")


class Counted:
    def __init__(self, predict):
        self.predict, self.sizes = predict, []

    def __call__(self, rows):
        self.sizes.append(len(rows))
        return self.predict(rows)


def test_a_linear_models_answers_are_near_the_closed_form_optimum():
    x, w = np.random.default_rng(1).normal(0, 3, (1000, 12)), np.arange(1.0, 13) * 10
    answers = GrowingSpheres(lambda rows: rows @ w > 0, x).explain(x[:20])
    norms = np.sqrt(np.cumsum(np.sort(np.square(w * x.std(0)))[::-1]))
    ratios = answers.l2 / (np.abs(x[:20] @ w) / norms[answers.l0.astype(int) - 1])
    assert ratios.min() >= 1
    assert ratios.mean() < 1.05


def test_the_slides_algorithm_finds_the_boundary_and_resets_the_idle_columns():
    answers = GrowingSpheres(lambda x: x[:, 1] > 0.7, X, method="slides").explain([0.5, 0.2, 0.5])
    assert answers.counterfactuals == pytest.approx([0.5, 0.71, 0.5], abs=0.01)
    assert (answers.l0[0], answers.queries[0] // 2000) == (1, 3)  # a ball, and two layers


def test_gamma_trades_distance_for_fewer_changes_and_rows_share_their_calls():
    counted = Counted(heavy)
    near, few = (GrowingSpheres(counted, X, gamma=gamma).explain(X[:40]) for gamma in (0, 2))
    assert (near.l2.mean() < few.l2.mean(), near.l0.mean() > 2.5, few.l0.mean() < 1.3) == (
        True,
    ) * 3
    assert len(counted.sizes) < 80
    assert sum(counted.sizes) == near.queries.sum() + few.queries.sum()


@settings(max_examples=25)
@given(
    method=st.sampled_from(["sparse", "slides"]),
    frozen=st.sets(st.sampled_from(["small", "town", "owner", "colour"])),
    direction=st.sampled_from(["up", "down"]),
    most=st.integers(1, 4),
    budget=st.integers(3, 5000),
    first=st.integers(0, 290),
)
def test_answers_are_valid_as_shown_and_keep_every_constraint(
    method, frozen, direction, most, budget, first
):
    rows, counted = MIXED.iloc[first : first + 3], Counted(approved)
    limits = {
        "frozen": frozen,
        "directions": {"single": direction},
        "ranges": {"income": (3e4, 4e4)},
    }
    search = GrowingSpheres(
        counted, MIXED, **limits, max_changes=most, max_queries=budget, method=method
    )
    answers = search.explain(rows)
    new, found = answers.counterfactuals, answers.found
    assert new.dtypes.equals(rows.dtypes)
    assert np.array_equal(approved(new) != approved(rows), found)
    assert [reason == "" for reason in answers.reasons] == found.tolist()
    assert sum(counted.sizes) == answers.queries.sum()
    assert answers.queries.max() <= budget

    changed = new != rows
    assert not changed[list(frozen)].any(axis=None)
    assert np.array_equal(changed.sum(axis=1), np.nan_to_num(answers.l0))
    assert changed.sum(axis=1).max() <= most
    assert new["income"][found].between(3e4, 4e4).all()
    assert ((new["single"] - rows["single"]) * (1 if direction == "up" else -1) >= 0).all()
    assert "unused" not in set(new["colour"])
    for row in np.flatnonzero(found):
        for feature, old, value, move in answers.table(row).to_numpy():
            assert new[feature].dtype.type(str(value)) == new[feature].iloc[row] if move else True
            assert not move or Decimal(str(old)) + Decimal(move) == Decimal(str(value))


def test_the_model_gets_the_reference_order_and_the_user_their_own_with_its_extras():
    rows = MIXED.iloc[:5, ::-1].assign(note="kept", small=lambda t: t["small"].astype(int))
    answers = GrowingSpheres(approved, MIXED).explain(rows)
    assert answers.found.all()
    assert answers.counterfactuals.dtypes.equals(rows.dtypes)
    assert answers.counterfactuals.index.equals(rows.index)
    one = GrowingSpheres(approved, MIXED).explain(MIXED.iloc[7])
    assert (one.found[0], one.counterfactuals.name) == (True, 7)


def test_values_are_rounded_to_the_scale_of_their_column():
    table = pd.DataFrame({"income": X[:, 0] * 1e5, "rate": X[:, 1] / 100})
    search = GrowingSpheres(lambda t: (t["income"] > 61_234.5) & (t["rate"] > 0.0071234), table)
    shown = search.explain(pd.DataFrame({"income": [1e4], "rate": [0.007]})).table().to_numpy()
    assert shown.tolist() == [
        ["income", 1e4, 61_300, "+51300"],
        ["rate", 0.007, 0.00713, "+0.00013"],
    ]


@both_methods
@pytest.mark.parametrize(
    ("predict", "options", "target", "cause"),
    [
        (lambda x: np.zeros(len(x)), {}, None, "gave no other label"),
        (heavy, {}, "heavy", "never gave the label 'heavy'.*it gave False, True"),
        (lambda x: x[:, 0] > 0.5, {"frozen": [0]}, None, "within the constraints"),
        (heavy, {"frozen": [0, 1, 2]}, None, "no column free"),
        (heavy, {}, False, "already has the target"),
        (
            lambda x: x[:, 0] > 1e99,
            {"ranges": {0: (None, None)}, "max_queries": 99},
            None,
            "budget",
        ),
    ],
)
def test_not_found_comes_with_its_cause_inside_the_budget(method, predict, options, target, cause):
    counted, row = Counted(predict), np.full((1, 3), 0.1)
    answers = GrowingSpheres(counted, X, method=method, **options).explain(row, target)
    assert pd.Series(answers.reasons).str.contains(cause).all()
    assert (answers.found[0], "not found" in str(answers)) == (False, True)
    assert np.array_equal(answers.counterfactuals, row)
    assert sum(counted.sizes) <= options.get("max_queries", 200_000)


def test_an_answer_that_the_model_does_not_repeat_is_withheld():
    answers = GrowingSpheres(lambda x: heavy(x) & (len(x) > 1), X).explain([0.1, 0.1, 0.1])
    assert answers.reasons == ["the model gave two labels for the same row"]


def test_a_row_deep_inside_its_class_under_knn_is_explained():
    x = np.random.default_rng(0).normal(size=(200, 20))
    x[:8] += 6
    model = KNeighborsClassifier().fit(x, np.arange(200) < 8)
    assert model.predict(GrowingSpheres(model.predict, x).explain(x[50:53]).counterfactuals).all()


@pytest.mark.parametrize(("reference", "ranges"), [(X * 1e4, None), (X, {0: (None, None)})])
def test_a_boundary_5000_units_away_is_found(reference, ranges):
    answers = GrowingSpheres(lambda x: x[:, 0] > 5000, reference, ranges=ranges).explain(
        [0.0, 1, 1]
    )
    assert answers.counterfactuals == pytest.approx([5000, 1, 1], rel=0.01)


@both_methods
@pytest.mark.parametrize("threshold", [0.5, 0.85])
def test_a_row_outside_its_range_is_moved_into_it(method, threshold):
    search = GrowingSpheres(lambda x: x[:, 0] > threshold, X, ranges={0: (0.8, 0.9)}, method=method)
    first, *others = search.explain([0.1, 0.5, 0.5]).counterfactuals
    assert (max(0.8, threshold) <= first <= 0.9, others) == (True, [0.5, 0.5])


@both_methods
@pytest.mark.parametrize("frozen", [[], [0, 2]])
def test_frozen_columns_are_exactly_unchanged(method, frozen):
    row = np.array([0.4123456789, 0.2, 1 / 3])
    new = GrowingSpheres(heavy, X, frozen=frozen, method=method).explain(row).counterfactuals
    assert (new.shape, new.sum() > 1.5, new[frozen].tolist()) == ((3,), True, row[frozen].tolist())


@both_methods
@pytest.mark.parametrize("dtype", [float, int, object])
def test_only_seen_codes_are_ever_tried(method, dtype):
    levels = [(0, 1, 2), (0, 1), (-1, 1), (0, 5, 7)]
    codes = np.stack([RNG.choice(each, 60) for each in levels], axis=1).astype(dtype)

    def predict(x):
        assert x.dtype == codes.dtype
        assert all(set(column) <= set(each) for column, each in zip(x.T, levels, strict=True))
        return x.sum(1) > 10

    search = GrowingSpheres(predict, codes, categorical=[3], method=method)
    new = search.explain(np.array([0, 0, -1, 0], dtype)).counterfactuals
    assert (new.tolist(), new.dtype) == ([2, 1, 1, 7], codes.dtype)


@both_methods
def test_text_columns_alone_work_and_an_unseen_or_missing_value_can_stay(method):
    table = pd.DataFrame({name: RNG.choice(list("abcd"), 50) for name in "uvw"})
    search = GrowingSpheres(lambda t: (t["u"] == "c") & (t["v"] != "a"), table, method=method)
    rows = pd.DataFrame({"u": ["a", None], "v": ["new", "b"], "w": [None, "a"]})
    assert search.explain(rows).counterfactuals.equals(rows.assign(u="c"))


@both_methods
@pytest.mark.filterwarnings("error")
def test_constant_mostly_zero_and_missing_values_work(method):
    x = np.column_stack(
        [X[:, 0], np.full(300, 7.0), np.where(X[:, 1] > 0.97, X[:, 2], 0), X[:, 2] * np.nan]
    )
    x[0, 0] = np.nan
    search = GrowingSpheres(lambda x: x[:, 2] > 0.3, x, method=method)
    new = search.explain([np.nan, 7, 0, 1]).counterfactuals
    assert new == pytest.approx([np.nan, 7, 0.32, 1], abs=0.02, nan_ok=True)


@both_methods
def test_784_columns_work(method):
    x = np.random.default_rng(0).random((50, 784))
    search = GrowingSpheres(lambda x: np.where(x[:, 400] > 0.5, "ink", "blank"), x, method=method)
    x[0, 400] = 0.4
    answers = search.explain(x[0].copy())
    assert (answers.new_labels[0], answers.table()["feature"].tolist()) == ("ink", [400])


def test_a_target_among_many_classes_is_reached_past_a_nearer_class():
    search = GrowingSpheres(lambda x: np.array(list("abcd"))[(x[:, 0] * 3.99).astype(int)], X)
    assert [search.explain([0.1, 0, 0], target).new_labels[0] for target in (None, "d")] == [
        "b",
        "d",
    ]


@both_methods
def test_the_same_seed_gives_the_same_answer(method):
    a, b, c = (
        GrowingSpheres(heavy, X, method=method, random_state=s).explain(X[:3]) for s in (1, 1, 2)
    )
    assert np.array_equal(a.counterfactuals, b.counterfactuals)
    assert not np.array_equal(a.counterfactuals, c.counterfactuals)


@both_methods
def test_several_answers_change_different_columns_until_there_are_no_more(method):
    first = GrowingSpheres(heavy, X, max_changes=1, method=method).explain([0.4] * 3, n_answers=5)
    answers = [first, *first.alternatives]
    assert [each.found[0] for each in answers] == [True] * 3 + [False] * 2
    assert sorted(each.table()["feature"].item() for each in answers[:3]) == [0, 1, 2]


def test_a_users_cost_decides_which_column_moves():
    def cost(before, after):
        return np.abs(after - before) @ [5, 1, 5]

    new = GrowingSpheres(heavy, X, cost=cost).explain([0.4, 0.3, 0.4]).counterfactuals
    assert new == pytest.approx([0.4, 0.7, 0.4], abs=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"frozen": ["incme"]}, "frozen names an unknown column: 'incme'"),
        ({"ranges": {"income": (5, 1)}}, "low ≤ high"),
        ({"ranges": {"town": (0, 1)}}, "not a number"),
        ({"ranges": {"small": (0.2, 0.8)}}, "'small' contradict"),
        ({"ranges": {"income": (0, 1)}, "frozen": "income"}, "'income' contradict"),
        ({"ranges": {"income": (0, 1)}, "directions": {"income": "up"}}, "'income' contradict"),
        ({"ranges": {"income": (0, 1), "visits": (20, 30)}, "max_changes": 1}, "max_changes"),
        ({"directions": {"income": "up"}, "frozen": ["income"]}, "both frozen"),
        ({"directions": {"income": "more"}}, "up, down"),
        ({"cost": lambda before, after: 1}, "one number for each row"),
        ({"predict": lambda t: np.full((len(t), 2), 0.5)}, "probabilities"),
        ({"predict": lambda t: np.full(len(t), 0.3)}, "probabilities"),
        ({"predict": lambda t: [0, 1]}, r"shape \(2,\) for 1 rows"),
        ({"rows": MIXED.iloc[:1, 1:]}, "lack the column 'small'"),
        ({"rows": MIXED.iloc[:1].assign(small=300)}, "'small' holds a value"),
        ({"rows": MIXED.iloc[:1].assign(colour="green")}, "'colour' holds a value"),
        ({"rows": MIXED.iloc[:0]}, "no rows"),
    ],
)
def test_bad_input_names_its_cause(options, cause):
    options = {"predict": approved, "rows": MIXED.iloc[:1], **options}
    predict, rows = options.pop("predict"), options.pop("rows")
    with pytest.raises(RuleSplitError, match=cause):
        GrowingSpheres(predict, MIXED, **options).explain(rows)


def test_explaining_does_not_import_torch():
    code = """
import sys, numpy as np
from rulesplit import GrowingSpheres, local_fidelity
x = np.random.default_rng(0).normal(size=(50, 2))
assert GrowingSpheres(lambda x: x[:, 0] > 0, x).explain(x[0]).found
local_fidelity(lambda x: x[:, 0] > 0, x, x[0]).plot()
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
