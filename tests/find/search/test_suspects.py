"""Columns that give the label away, and columns that only look as if they did."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from rulesplit import RuleSplitClassifier, RuleSplitRegressor
from rulesplit.find.report.digest import Digest
from rulesplit.find.search.folds import assign_folds
from rulesplit.find.search.ranges import pure_ranges


@pytest.fixture
def honest(rng, noise):
    """A noisy label that three columns share in."""
    table = noise(1500, "abcde")
    return table, (table.a + table.b + table.c + 1.5 * rng.normal(size=1500) > 1).to_numpy()


def kinds(model):
    return {each.column: each.kind for each in model.suspects_}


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


def test_a_rule_on_gaps_takes_a_rare_or_new_value_as_filled_in(find, honest, rng):
    table, y = honest
    table = table.assign(boat=np.where(y, rng.zipf(2, 1500).astype(str) + "b", None))
    model = find(table, y).select(1)
    assert model.predict(table).tolist() == y.tolist()
    assert model.predict_proba(table.assign(boat="raft"))[:, 1].min() > 0.95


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


@pytest.mark.parametrize("formula", ["a + b / 2 > 0", "(a > 0) | (b > 1)", "a + b * b / 3 > 0.3"])
def test_a_formula_is_exact_and_with_noise_its_strongest_term_is_no_suspect(
    find, noise, rng, formula
):
    table = noise(2000, "abcd")
    model = find(table, table.eval(formula))
    assert {(s.column, s.kind, s.partners) for s in model.suspects_} == {
        ("a", "exact", ("b",)),
        ("b", "exact", ("a",)),
    }
    model = find(table, table.eval(formula) ^ (rng.random(2000) < 0.05))
    assert (model.suspects_, [rule.columns for rule in model.rules_]) == ([], [("a", "b")])


def test_classes_that_lie_far_apart_are_no_formula(find, noise, rng):
    y = rng.random(1200) < 0.5
    model = find(noise(1200, "abcdef").add(3 * y, axis=0), y)
    assert [each.kind for each in model.suspects_ if each.kind != "strong"] == []


def test_columns_that_each_tell_one_class_are_no_formula(find, noise, rng):
    y = rng.integers(3, size=600)
    assert find(noise(600, "abcdef") + np.eye(6)[y] * 5, y).suspects_ == []


def test_a_rare_conjunction_is_a_formula(find, noise, rng):
    table = noise(3000).assign(p=rng.random(3000) < 0.12, q=rng.random(3000) < 0.25)
    y = table.p & table.q
    assert kinds(find(table, y)) == {"p": "exact", "q": "exact"}
    found = kinds(find(table.assign(hint=y ^ (rng.random(3000) < 0.04)), y))  # tempts regression
    assert [name for name, kind in found.items() if kind == "exact"] == ["p", "q"]


def test_columns_that_give_different_classes_away_do_not_stand_in_for_each_other(find, noise, rng):
    y = rng.integers(4, size=600)
    gaps = {name: np.where(y == k, rng.random(600), np.nan) for k, name in enumerate("pq")}
    model = find(noise(600).assign(**gaps), y)
    assert kinds(model) == {"p": "partial", "q": "partial"}
    assert [rule.stand_ins for rule in model.rules_] == [(), ()]


def test_other_spellings_of_a_label_with_many_classes_are_one_finding(find, noise, rng):
    y = rng.integers(4, size=600)
    spellings = {"code": y, "old": np.array([2, 0, 3, 1])[y]}
    spellings |= {name: np.array(list(name))[y] for name in ("nesw", "NEWS")}
    model = find(noise(600).assign(**spellings), y)
    assert kinds(model) == dict.fromkeys(spellings, "exact")
    assert (model.suspects_[0].copies, model.n_rules_) == (("old", "nesw", "NEWS"), 1)


def test_a_headline_does_not_deny_a_suspect_that_no_rule_may_read(find, noise):
    model = find(noise(400).assign(entry=range(400)), np.arange(400) < 200)
    assert named(model) == [("entry", "order")]
    assert "apart from the suspects, no model" in Digest(model.findings_, (), False).headline


@pytest.mark.parametrize("seed", range(100, 103))
def test_a_measure_that_orders_all_the_species_gives_none_away(seed):
    x, y = load_iris(return_X_y=True, as_frame=True)
    assert {*kinds(RuleSplitClassifier(random_state=seed).fit(x, y)).values()} <= {"strong"}


def test_columns_that_were_recorded_with_a_noisy_leak_are_named_too(find, honest, rng):
    table, y = honest
    arrested = y | (rng.random(1500) < 0.08)
    cases = {name: arrested & (rng.random(1500) < 0.6) for name in ("jailed", "charged", "tried")}
    days = {name: np.where(rows, rng.random(1500), np.nan) for name, rows in cases.items()}
    model = find(table.assign(arrested=arrested, **days), y)
    assert {*kinds(model)} == {"arrested", "jailed", "charged", "tried"}
    assert model.suspects_[-1].detail.endswith("in step with arrested")
    assert model.suspects_[0].others.value == pytest.approx(0.86, abs=0.03)
    vouched = find(table.assign(arrested=arrested, **days), y, keep=["arrested"])
    assert "partial" not in kinds(vouched).values()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_rare_class_in_either_tail_is_exact(find, noise, rng, sign):
    y = rng.random(2000) < 0.04
    model = find(noise(2000).assign(amount=sign * y * rng.uniform(10, 500, 2000)), y)
    assert kinds(model) == {"amount": "exact"}
    assert model.findings_.ranking[0][0] == "amount"


@pytest.mark.parametrize(
    ("formula", "equation"),
    [
        ("exp(6 * p)", "y = exp(6 × p)"),
        ("p * q", "y = p × q"),
        ("100 * p / q", "y = 100 × p / q"),
        ("p + q - 0.5 * r + 7", "y = p + q − 0.5 × r + 7"),
        ("1760 / p", "y = 1760 / p"),
        ("p * q - 2 * r", "y = p × q − 2 × r"),
        ("(p - q) * r", "y = p × r − q × r"),
        ("(p - q) / r", "y = p / r − q / r"),
        ("abs(p - 2) + abs(q - 2)", "y is a function of p, q"),
    ],
)
def test_a_computed_number_is_exact_on_any_scale(noise, rng, formula, equation):
    table = noise(500).join(pd.DataFrame(rng.uniform(1, 4, (500, 3)), columns=list("pqr")))
    model = RuleSplitRegressor(random_state=100).fit(table, table.eval(formula).to_numpy())
    assert kinds(model) == {name: "exact" for name in "pqr" if name in formula.replace("exp(", "")}
    assert model.suspects_[0].detail == equation


def test_a_price_that_depends_on_a_category_is_exact(noise, rng):
    plan, miles = rng.integers(6, size=400), rng.lognormal(3, 0.7, 400)
    table = noise(400, "abcdefgh").assign(plan=np.array(list("uvwxyz"))[plan], miles=miles)
    fare = miles * rng.uniform(0.5, 3, 6)[plan]
    model = RuleSplitRegressor(random_state=100).fit(table, fare)
    assert kinds(model) == {"plan": "exact", "miles": "exact"}


def test_two_codes_that_match_are_exact(find, noise, rng):
    sent, received = np.array(list("uvwxyz"))[rng.integers(6, size=(2, 600))]
    model = find(noise(600, "abcdefgh").assign(sent=sent, received=received), sent == received)
    assert kinds(model) == {"sent": "exact", "received": "exact"}


def test_typos_neither_hide_a_formula_nor_drag_in_a_column_whose_gaps_dodge_them(noise, rng):
    table, typo = noise(1000, "abcd"), np.arange(1000) < 15
    y = np.where(typo, 4 * rng.normal(size=1000), table.a + table.b)
    table["c"] = table.c.mask(typo | (rng.random(1000) < 0.3))
    model = RuleSplitRegressor(random_state=100).fit(table, y)
    assert kinds(model) == {"a": "exact", "b": "exact"}
    assert model.suspects_[0].detail == "y ≈ a + b"


@pytest.mark.parametrize("share", [0.005, 0.02, 0.05])
def test_a_rare_amount_is_not_taken_for_typos(noise, rng, share):
    claim = (rng.random(3000) < share) * rng.lognormal(size=3000)
    assert RuleSplitRegressor(random_state=100).fit(noise(3000), claim).suspects_ == []


def test_a_formula_with_gaps_is_scored_where_it_applies(find, noise, rng):
    table = noise(1000, "abcd")
    y = table.a > table.b
    table.loc[:299, "b"] = np.nan
    first = find(table, y).suspects_[0]
    assert first.alone.value > 0.99
    assert first.detail.endswith("in the 700 of 1,000 rows searched that have no gap")


@pytest.mark.parametrize("estimator", [RuleSplitClassifier, RuleSplitRegressor])
@pytest.mark.parametrize("strays", [0, 4])
def test_gaps_that_leave_one_answer_make_no_formula(noise, rng, estimator, strays):
    table, y = noise(1200, "abcd"), np.repeat([0.0, 1.0], [900, 300])
    if estimator is RuleSplitRegressor:
        y *= rng.uniform(50, 100, 1200)
    for name in "ab":  # both are known for most of the zeros, and for hardly any other row
        table.loc[np.r_[rng.choice(900, 150), 900 + strays : 1200], name] = np.nan
    order = rng.permutation(1200)
    model = estimator(random_state=100).fit(table.iloc[order], y[order])
    assert [each.detail for each in model.suspects_ if "have no gap" in each.detail] == []


def test_every_column_of_a_leaking_one_hot_set_is_named(find, noise, rng):
    stage = rng.integers(4, size=600)
    flags = pd.get_dummies(stage, prefix="stage", dtype=int)
    model = find(noise(600).join(flags), stage > 1)
    assert kinds(model) == dict.fromkeys(flags, "exact")
    assert model.findings_.ranking[0][0] == "stage_0 … stage_3"


def test_two_dates_that_tell_nothing_alone_are_exact_together(find, honest, rng):
    table, y = honest
    opened = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(9000, size=1500), "h")
    wait = pd.to_timedelta(np.where(y, 7, 0) + rng.integers(6, size=1500), "h")
    model = find(table.assign(opened=opened, closed=opened + wait), y)
    assert kinds(model) == {"opened": "exact", "closed": "exact"}
    assert re.search(r"closed − opened > [56][.\d]* hours → True", model.suspects_[0].detail)
    assert sorted(model.partial_rules_[0].columns) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("make", "where"),
    [
        (lambda some, y, r: np.where(some & y, r, np.nan), "leak is filled in"),
        (lambda some, y, r: np.where(some & y, r, 0), "leak is filled in and is not 0"),
        (lambda some, y, r: np.where(some & y, "won", "open"), "leak is won"),
    ],
)
def test_rows_that_are_given_away_are_named_and_counted(find, honest, rng, make, where):
    table, y = honest
    some = rng.random(1500) < 0.3
    leak = make(some, y, rng.random(1500))
    model = find(table.assign(leak=leak, copy=leak), y)
    assert kinds(model) == {"leak": "partial", "copy": "partial"}
    assert model.suspects_[0].copies == ("copy",)
    assert f"where {where}, all {(some & y).sum()} rows are “True”" in model.suspects_[0].detail
    assert len(Digest(model.findings_, (), False).suspects) == 1
    assert ["a", "b", "c"] in [sorted(rule.columns) for rule in model.findings_.described]


def test_one_class_of_many_can_be_given_away_by_a_range(find, noise, rng):
    y = rng.integers(5, size=1000)
    model = find(noise(1000).assign(code=rng.random(1000) + 2 * (y == 3)), y)
    assert kinds(model) == {"code": "partial"}
    assert "rows are “3”" in model.suspects_[0].detail


@pytest.mark.parametrize(
    ("make", "told"),
    [
        (lambda some, y, other: np.where(some, y, other), "leak equals “y” in"),
        (lambda some, y, other: np.where(some, 3 * y, np.nan), "rises or falls exactly"),
    ],
)
def test_a_number_can_be_given_away_in_some_rows(noise, rng, make, told):
    table = noise(800)
    y = (table.a + rng.normal(size=800)).to_numpy()
    table["leak"] = make(rng.random(800) < 0.3, y, rng.normal(size=800))
    model = RuleSplitRegressor(random_state=100).fit(table, y)
    assert (kinds(model), told in model.suspects_[0].detail) == ({"leak": "partial"}, True)


@pytest.mark.parametrize("shift", [-10, 10])
def test_a_range_that_only_one_class_reaches_is_partial(find, noise, rng, shift):
    table = noise(2000)
    y = rng.logistic(size=2000) < table.a - 1
    moved = y & (rng.random(2000) < 0.4)
    [suspect] = find(table.assign(amount=rng.random(2000) + shift * moved), y).suspects_
    assert (suspect.column, suspect.kind) == ("amount", "partial")
    told = re.search(r"about (\S+) and (\S+), .*?(\d+) rows are “True”", suspect.detail).groups()
    assert list(map(float, told[:2])) == pytest.approx([shift, shift + 1], abs=0.05)
    assert int(told[2]) == pytest.approx(moved.sum(), abs=4)


def test_a_range_of_a_few_people_is_no_leak(rng):
    person = np.repeat(np.arange(60), 15)
    y = ((person % 2 == 0) | ((person > 25) & (person < 35))) * 1  # nine neighbours have one label
    height = person + rng.random(900) / 10
    for group, labels in (np.arange(900), [1]), (person, []):
        ranges = pure_ranges(height, y, assign_folds(group, y, rng))
        assert [label for label, _ in ranges] == labels


def test_a_cause_that_fades_out_has_no_such_range(find, noise, rng):
    age = rng.uniform(0, 90, 4000)
    single = rng.random(4000) < 0.25 + 0.75 / (1 + np.exp((age - 16) / 2))
    model = find(noise(4000).assign(age=age), single)
    assert [each.kind for each in model.suspects_ if each.kind != "strong"] == []


@pytest.mark.parametrize(
    "band",
    [
        lambda y: y > 1,
        lambda y: pd.qcut(y, 4, labels=list("pqrs")).astype(str),
        lambda y: y.where(y > 0.8) * 0 + np.arange(len(y)) % 7,
    ],
)
def test_bands_of_a_number_are_partial(noise, rng, band):
    table = noise(800)
    y = table.a + table.b + rng.normal(size=800)
    model = RuleSplitRegressor(random_state=100).fit(table.assign(band=band(y)), y)
    assert [(s.column, s.kind, s.through) for s in model.suspects_] == [
        ("band", "partial", "recoding")
    ]
    blurred = table.assign(band=band(y + rng.normal(size=800) / 2))
    assert "partial" not in kinds(RuleSplitRegressor(random_state=100).fit(blurred, y)).values()


def test_groups_of_classes_are_partial_unless_the_other_columns_tell_them(find, noise, rng):
    grade = rng.integers(4, size=300)
    table = noise(300).assign(passed=grade > 1)
    assert kinds(find(table, grade)) == {"passed": "partial"}
    table["a"] += 8 * table.passed
    assert "partial" not in kinds(find(table, grade)).values()


def test_correlated_columns_that_point_different_ways_are_no_family(find, noise, rng):
    y, size = rng.random(1500) < 0.5, rng.normal(size=1500)
    table = noise(1500) / 2
    table["a"] += size + 1.5 * y
    table["b"] += size - 0.5 * y
    assert not any(each.copies for each in find(table, y).suspects_)


def test_a_question_that_one_class_is_never_asked_is_partial(find, noise, rng):
    children = rng.integers(5, size=2000)
    asked = (children > 0) & (rng.random(2000) < 0.5)
    table = noise(2000).assign(first_birth=np.where(asked, rng.uniform(18, 40, 2000), np.nan))
    [suspect] = find(table, children).suspects_
    assert (suspect.column, suspect.kind, suspect.through) == ("first_birth", "partial", "gaps")
    assert f"filled in, 0 of {asked.sum()} rows are “0”" in suspect.detail


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_columns_whose_squares_do_not_fit_in_a_float_hide_no_formula(find, noise, scale):
    table = noise(400, "abcd") * [1, 1, scale, scale]
    y = np.digitize(table.a + table.b, [-0.5, 0.5])
    assert kinds(find(table, y)) == {"a": "exact", "b": "exact"}


def test_a_family_of_readings_is_one_strong_suspect(find, noise, rng):
    cause = rng.normal(size=400)
    table = noise(400, "abcdef").div(2).add(cause, axis=0).join(noise(400, "uvwxyz"))
    [suspect] = find(table, cause + 0.8 * rng.normal(size=400) > 0).suspects_
    assert (suspect.kind, sorted([suspect.column, *suspect.copies])) == ("strong", list("abcdef"))


def test_a_code_that_is_taken_for_groups_is_named_but_not_stored(find, honest, rng, tmp_path):
    table, y = honest
    codes = rng.permutation(30)[rng.integers(15, size=1500) + 15 * y]
    model = find(table.assign(code=[f"secret{each}" for each in codes]), y)
    assert (kinds(model), sorted(model.rules_[0].columns)) == ({"code": "exact"}, ["a", "b", "c"])
    model.save(tmp_path)
    assert "secret" not in (tmp_path / "model.json").read_text()


def test_a_kept_leak_hides_no_other_and_drags_no_column_in(find, honest, rng):
    table, y = honest
    table = table.assign(test=y, refund=np.where(y & (rng.random(1500) < 0.4), 1.0, np.nan))
    assert kinds(find(table, y, keep=["test"])) == {"refund": "partial"}


def test_a_report_without_suspects_gives_no_all_clear(find, honest):
    text = Digest(find(*honest).findings_, (), False).text()
    assert "No table can show whether a column is known before the outcome" in text
    assert re.findall(r"^ +\.\d\d  (\w)$", text, re.MULTILINE)[3:] in (["d", "e"], ["e", "d"])


def test_two_hundred_classes_get_an_answer(find, rng):
    y = np.arange(1600) % 200
    assert kinds(find(pd.DataFrame({"shelf": y * 10 + rng.random(1600)}), y)) == {"shelf": "exact"}


@pytest.mark.parametrize(
    ("name", "target", "found"),
    [
        ("covid", "result", {"ct_result": "exact"}),
        ("bike", "count", dict.fromkeys(["casual", "registered"], "exact")),
        ("flights_late", "late", dict.fromkeys(["arr_time", "sched_arr_time"], "exact")),
        ("nhefs", "death", dict.fromkeys(["yrdth", "modth", "dadth"], "exact")),
        ("flchain", "death", {"chapter": "exact", "futime": "strong"}),
        ("default", "default", {"balance": "strong"}),
    ],
)
def test_real_tables_get_their_known_verdict(name, target, found):
    if not (path := Path(__file__).parents[4] / f"shared/data/{name}.csv").exists():
        pytest.skip(f"{path.name} is not beside the checkout")
    table = pd.read_csv(path)
    estimator = RuleSplitRegressor if target == "count" else RuleSplitClassifier
    assert (
        kinds(estimator(random_state=100).fit(table.drop(columns=target), table[target])) == found
    )
