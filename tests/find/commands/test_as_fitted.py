"""A model reads new rows as it was fitted, through the command and through Python alike."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier, load_model
from rulesplit.errors import RuleSplitError
from rulesplit.tables.cells import Field
from rulesplit.tables.fields import Schema
from rulesplit.tables.reading import open_table


@pytest.fixture
def rng():
    return np.random.default_rng(100)


@pytest.fixture
def fit(cli):
    def run(columns, *options, **saving):
        pd.DataFrame(columns).to_csv("t.csv", index=False, **saving)
        status, out, err = cli("find", "t.csv", "--target", "y", "--out", "m", *options)
        assert status == 0, err
        return out

    return run


@pytest.fixture
def predict(cli):
    def run(text):
        Path("new.csv").write_text(text, "utf-8")
        status, out, err = cli("predict", "m", "new.csv")
        assert status == 0, err
        table = pd.read_csv(io.StringIO(out), dtype=str)
        assert table["row"].tolist() == [str(i + 1) for i in range(len(table))]
        return table["rule_1"].tolist()

    return run


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("id,grade,age\n1,Good,30\n2,Poor,40\n3,Average,35\n", 3),
        ("id,kind,age\n1,Part,30\n2,Part,40\n3,Total,50\n", 3),
        ("grade\nGood\nPoor\nMean\n", 3),
        ('text\n[deleted]\ntext\n""\n(none)\n', 4),
        ("text,site\n[deleted],(direct)\nfine,shop\n", 2),
        ("text,site,y\nok,shop,a\nok,shop,b\nwhat a long text this is,,\nme too!,,\n", 4),
        ("a,b,c\n1,2,3\n4,5,6\nn/a,,\n", 3),
    ],
)
def test_a_line_that_fits_the_columns_is_a_row(tmp_path, text, rows):
    (tmp_path / "t.csv").write_text(text)
    file = open_table(tmp_path / "t.csv", text.split("\n")[0].split(","))
    assert ({len(cells) for cells in file.cells.values()}, file.notes) == ({rows}, [])


def test_valid_utf8_is_utf8_however_messy(tmp_path):
    text = "Â£5 â€œwin\x93 Ã¼ \x91"
    (tmp_path / "t.csv").write_text("s,y\n" + f"{text},a\n" * 50, "utf-8")
    assert open_table(tmp_path / "t.csv", ["y"]).texts("s")[1] == text


def test_a_stray_cell_far_below_a_sheet_is_named(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"], book.active["C90000"] = "y", 1, "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(RuleSplitError, match="row 90,000 has a cell far below"):
        open_table(tmp_path / "t.xlsx", ["y"])


def test_the_decimal_mark_and_the_century_are_remembered(fit, predict, rng):
    dose, days = rng.uniform(0.5, 3, 200).round(3), rng.integers(8000, size=200)
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(days + 12_000 * (dose > 2), "D")
    fit({"dose": dose, "born": born, "y": np.where(dose > 2, "high", "low")}, sep="\t", decimal=",")
    assert predict("dose\tborn\n1,234\t01/25/55\n") == ["low"]
    new = pd.DataFrame({"dose": ["1,234", "2,900"], "born": ["01/25/55", "01/25/88"]})
    assert load_model("m").predict_rules(new).tolist() == [["low"] * 2, ["high"] * 2]


@pytest.mark.parametrize("one_hot", [False, True])
def test_a_slip_in_training_gives_unseen_values_no_class(rng, one_hot):
    site = np.r_[["sout"], rng.choice(["north", "south"], 299, p=[0.8, 0.2])]
    table, new = pd.DataFrame({"site": site}), pd.DataFrame({"site": ["Nord"]})
    if one_hot:
        table = pd.get_dummies(table, dtype=int).drop(columns="site_sout")
        new = table[:1] * 0
    model = RuleSplitClassifier(random_state=100).fit(table, site != "north")
    assert model.predict_proba(new)[0, 1] == pytest.approx(0.2, abs=0.08)


def test_python_reads_marks_padding_and_booleans_as_the_command_does(fit, predict, rng):
    lab = np.where(rng.random(300) < 0.2, -999, rng.integers(100, size=300))
    ill = (lab > 50) | (lab < 0)
    columns = {"lab": lab, "ward": np.where(ill, "east", "west"), "seen": ill}
    fit(columns | {"y": np.where(ill, "ill", "well")}, "--missing", "-999")
    new = pd.DataFrame({"lab": [-999.0, 3], "ward": [" East ", "west "], "seen": ["TRUE", "false"]})
    model, seen = load_model("m"), Schema((Field("seen", "flag"),))
    for table in (new, new.astype(str)):
        rules = map(model.select, model.rules_ + model.partial_rules_)
        assert {tuple(rule.predict(table)) for rule in rules} == {("ill", "well")}
        assert seen.read(table)["seen"].tolist() == [True, False]
    assert predict(new.to_csv(index=False)) == ["ill", "well"]


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (["250.00", "250.0", "401.9"], ["--categories", "y"]),
        (["01", "02", "10"], []),
        (["+1", "-1"], []),
        (["TRUE", "FALSE"], []),
    ],
)
def test_classes_keep_their_spelling(fit, predict, rng, classes, options):
    x = rng.integers(len(classes), size=150)
    fit({"x": x, "y": np.array(classes)[x]}, *options)
    assert predict("x\n" + "\n".join(map(str, range(len(classes))))) == classes


def test_predict_adds_probabilities_and_copies_an_id_as_it_is_written(cli, example, loans_model):
    loans_model.save("m")
    new = pd.read_csv(example / "new_loans.csv").assign(ref=[f"{i:03}" for i in range(20)])
    new.to_csv("new.csv", index=False)
    out = cli("predict", "m", "new.csv", "--probabilities", "--id", "ref")[1]
    found = pd.read_csv(io.StringIO(out), dtype={"ref": str})
    assert (list(found)[:5], found["ref"].tolist()) == (
        ["row", "ref", "rule_1", "rule_2", "disagree"],
        new["ref"].tolist(),
    )
    expected = loans_model.predict_rules_proba(new)
    assert found[["rule_1_p_repaid", "rule_2_p_repaid"]].to_numpy() == pytest.approx(
        expected, abs=1e-6
    )
    assert found["rule_2_p_defaulted"].to_numpy() == pytest.approx(1 - expected[:, 1], abs=1e-6)
