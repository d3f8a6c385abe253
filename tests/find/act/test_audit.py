import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from rulesplit import RuleSplitClassifier, RuleSplitRegressor, audit


def on_ward(rows):
    return np.where(rows["ward"] == "east", "ill", "well")


def test_a_model_that_is_one_rule_relies_on_that_rule_alone(ward_model, draw):
    table = audit(on_ward, ward_model, *draw(2000, 1)).table
    assert table["columns"].tolist() == [("ward",), ("a", "b", "c")]
    assert table.reliance.tolist() == pytest.approx([1, 0], abs=0.03)
    assert table.score_if_broken.tolist() == pytest.approx([0.5, 0.95], abs=0.015)
    assert (table.low < table.score_if_broken).all()


def test_the_forecast_comes_true_whatever_form_the_answers_take(ward_model, draw):
    def numbers(rows):
        return np.c_[rows["a"], rows["b"], rows["ward"] == "east"]

    (train, y), (table, truth), (later, later_y) = (draw(3000, seed) for seed in (1, 2, 3))
    theirs = LogisticRegression().fit(numbers(train), y)
    real = balanced_accuracy_score(later_y, theirs.predict(numbers(later.assign(ward=train.ward))))
    forms = [
        theirs.predict,
        theirs.predict_proba,
        theirs.decision_function,
        lambda x: theirs.predict_proba(x)[:, 1:],
        lambda x: (theirs.predict(x) == "well") * 1,
        lambda x: torch.tensor(theirs.decision_function(x), requires_grad=True),
    ]
    found = [audit(lambda rows, f=f: f(numbers(rows)), ward_model, table, truth) for f in forms]
    found.append(
        audit(lambda rows: theirs.predict(numbers(rows)), ward_model, pl.from_pandas(table), truth)
    )
    assert all(each.reliance == found[0].reliance for each in found)
    assert found[0].table.score_if_broken[1] == pytest.approx(real, abs=0.025)


@pytest.mark.filterwarnings("ignore:Many of these rows are training rows")
def test_a_stand_in_breaks_with_its_rule_and_a_numeric_target_is_scored_by_r2():
    x = np.random.default_rng(100).normal(size=(900, 3))
    x[:, 1], y = x[:, 0] * 2, x[:, 0] + 0.1 * x[:, 2]
    model = RuleSplitRegressor(random_state=100).fit(x[:, :2], y)
    for guess in (lambda rows: rows[:, 0], lambda rows: rows[:, 1] / 2):
        found = audit(guess, model, x[:, :2], y)
        assert (found.score.value, found.table.score_if_broken[1]) == pytest.approx(
            (0.99, -1), abs=0.08
        )


def test_a_model_with_its_classes_swapped_gets_no_reassuring_figure(ward_model, draw):
    found = audit(lambda rows: rows.ward == "east", ward_model, *draw(500, 1))  # True is "well"
    assert (0 <= found.score.low < 0.1, found.table.reliance.isna().all()) == (True, True)


def test_our_own_ordinary_model_is_audited_in_the_same_way(draw):
    shares = []
    for seed in range(100, 104):  # one held-out fold gives the share to within about .05
        model = RuleSplitClassifier(random_state=seed).fit(*draw(3000, seed))
        intact, (ward, true) = model.findings_.normal_reliance
        assert (intact.value > 0.93, ward.share > 0.6) == (True, True)
        shares.append(true.share)
    # With a, b and c shuffled, the Bayes classifier falls from .955 to .818.
    assert np.mean(shares) == pytest.approx((0.955 - 0.818) / 0.455, abs=0.06)


@pytest.mark.parametrize(
    ("predict", "change", "cause"),
    [
        (lambda rows: rows["nothing"], None, "the model raised KeyError: 'nothing'"),
        (lambda rows: on_ward(rows)[1:], None, r"shape \(99,\) for 100 rows"),
        (lambda rows: ["maybe"] * len(rows), None, "returned 'maybe', but the classes are"),
        (lambda rows: [7] * len(rows), None, "returned '7', but the classes are"),
        (lambda rows: rows.a * np.nan, None, "missing values"),
        (on_ward, lambda t, y: (t.drop(columns="a"), y), "lacks the column 'a'"),
        (on_ward, lambda t, y: (t[:0], y[:0]), "empty"),
        (on_ward, lambda t, y: (t, y[1:]), "but y has 99"),
        (on_ward, lambda t, y: (t, ["ill"] * 100), "two different labels"),
    ],
)
def test_bad_input_is_named(ward_model, draw, predict, change, cause):
    rows = draw(100, 1)
    with pytest.raises(ValueError, match=cause):
        audit(predict, ward_model, *(change(*rows) if change else rows))


def test_the_command_writes_a_page_and_hands_over_rows_as_pandas_reads_them(
    cli, ward_model, draw, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    ward_model.save("m")
    table, y = draw(400, 1)
    table.assign(y=y, day="2024-01-02", beds=3, note="?", land=["NA", "EU"] * 200).to_csv(
        "<b>.csv", index=False
    )
    Path("ward_guess.py").write_text(
        "import pandas as pd\n"
        "def predict(rows):\n"
        "    assert rows.dtypes.equals(pd.read_csv('<b>.csv').drop(columns='y').dtypes)\n"
        "    assert rows.land.isna().sum() == 200\n"
        "    return rows.ward.map({'east': 'ill', 'west': 'well'})\n"
    )
    status, out, err = cli("audit", "m", "<b>.csv", "--model", "ward_guess:predict")
    assert (status, "Partial rule 2 (a, b, c): reliance 0%" in out) == (0, True), err
    page = Path("m/audit.html").read_text("utf-8")
    assert ("<img" in page, "<b>" in page) == (True, False)
    for name, cause in (
        ("ward_guess:predict", "exists"),
        ("m.pkl", "MODULE:FUNCTION"),
        ("ward_guess:nope", "cannot load"),
    ):
        status, _, err = cli(
            "audit", "m", "<b>.csv", "--model", name, *["--overwrite"] * (cause != "exists")
        )
        assert (status, cause in err) == (1, True)


def test_training_rows_are_recognised_and_new_ones_are_not(ward_model, draw, recwarn):
    def seen(table, y):
        return audit(lambda rows: rows["ward"] == "west", ward_model, table, y).seen_in_training

    assert not any(seen(*draw(500, seed)) for seed in range(5))
    assert not recwarn.list
    table, y = draw(3000, 100)
    with pytest.warns(UserWarning, match="training rows"):
        assert seen(table[::-3], y[::-3])
