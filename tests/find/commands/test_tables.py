import base64
import csv
import html
import io
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from rulesplit import load_model


@pytest.fixture
def model(cli, loans_model):
    loans_model.save("model")
    return "model"


@pytest.fixture
def new(example):
    return pd.read_csv(example / "new_loans.csv")


def saved(table, name="t.csv", **options):
    table.to_csv(name, index=False, **options)
    return name


def words(path):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", Path(path).read_text("utf-8"))).split())


def test_find_writes_cards_and_rows_whose_labels_pick_the_true_rule(cli, example, loans_model):
    status, out, _ = cli("find", example / "loans.csv", "--target", "outcome", "--out", "a/b")
    assert (status, out.splitlines()[0]) == (0, "Two separate rules each predict “outcome”.")
    assert load_model("a/b").rules_ == loans_model.rules_
    page = words("a/b/report.html")
    for rule in loans_model.rules_:
        assert f"AUC {rule.score} It is right on {rule.held_out_accuracy:.1%}" in page
        assert f"{' '.join(rule.sketch.split())} Fidelity: this matches" in page
    verdict = "Exact: branch all but determines “outcome”"
    assert page.index(verdict) < page.index("Rule 1")
    assert "loan_id (an identifier), currency (constant)" in page
    assert f"{loans_model.mixture_.shares[0]:.1%} rule 1" in page
    assert "refused: a rule is less accurate" in page
    assert len(re.findall(r"For row \d+ it gives \w+, but would give \w+ if \w+ were", page)) == 3

    rows = pd.read_csv("a/b/label_next.csv")
    predicted = loans_model.predict_rules(rows)
    assert (predicted[:, 0] != predicted[:, 1]).sum() == 20
    rows["outcome"] = np.where(rows.income - 2.5 * rows.debt > 12_000, "repaid", "defaulted")
    assert cli("pick", "a/b", saved(rows))[1].endswith(
        "These rows support rule 2. To use it alone:\n  rulesplit predict a/b TABLE --rule 2\n"
    )


def test_unlabelled_rows_are_counted_and_offered_first(cli, example, new):
    table = pd.concat([pd.read_csv(example / "loans.csv"), new.assign(outcome=None)])
    _, out, _ = cli("find", saved(table), "--target", "outcome", "--ignore", "age", "--out", "o")
    assert "no label, in which to look for disagreement: 20." in out
    rows = pd.read_csv("o/label_next.csv")
    assert set(rows.loan_id[:10]) < set(new.loan_id)
    assert rows.row[:10].astype(int).between(601, 620).all()
    assert "age" not in rows


def test_a_weak_or_absent_signal_is_said_plainly(cli):
    x, luck = np.random.default_rng(0).random((2, 800))
    for agreement, headline in (
        (0.7, "One rule predicts “y”, though only weakly."),
        (0.5, "No rule"),
    ):
        table = saved(pd.DataFrame({"x": x, "y": ((x > 0.5) ^ (luck > agreement)) + 1}))
        status, out, err = cli("find", table, "--target", "y", "--out", "o", "--overwrite")
        assert (status, out.startswith(headline), "Looking for rules" in err) == (0, True, True)
        assert headline in words("o/report.html")
    status, out, err = cli("predict", "o", table)
    assert (status, out.splitlines()[0], "normal model" in err) == (
        0,
        "row,ordinary,disagree",
        True,
    )
    assert len(out.splitlines()) == 801
    assert "no rule to pick" in cli("pick", "o", table)[2]


def test_groups_can_be_named(cli):
    ward = np.arange(600) % 12
    table = saved(pd.DataFrame({"ward": ward, "paint": [f"tone {i}" for i in ward], "y": ward % 2}))
    _, out, _ = cli(
        "find", table, "--target", "y", "--groups", "ward", "--device", "cpu", "--out", "o"
    )
    assert out.startswith("No rule predicts “y”: no model beats chance on new groups.")
    assert "12 groups" in words("o/report.html")


def test_names_and_values_stay_text(cli):
    x = np.random.default_rng(0).random(200)
    name, value = "<script>$\\frac{$</script>", '=HYPERLINK("x")'
    columns = {
        name: x,
        "+東京": np.where(x > 0.5, value, "<b>\x1b[2J"),
        "=y": np.where(x > 0.5, "+a", "<i>"),
    }
    table = saved(pd.DataFrame(columns))
    status, out, _ = cli("find", table, "--target", "=y", "--out", "o")
    page = Path("o/report.html").read_text("utf-8")
    assert (status, "\x1b" in out) == (0, False)
    assert not re.search("<script|<i>|<b>\x1b", page)
    pictures = [base64.b64decode(data) for data in re.findall('base64,([^"]*)', page)]
    assert any(name in ElementTree.fromstring(svg).itertext() for svg in pictures)
    for text in (Path("o/label_next.csv").read_text("utf-8-sig"), cli("predict", "o", table)[1]):
        cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
        assert not any(cell.startswith(("=", "+", "@")) for cell in cells)
        assert any(cell.startswith("'") for cell in cells)
    assert "new category" not in cli("predict", "o", "o/label_next.csv")[2]


def test_what_happened_to_rows_and_columns_is_reported(cli, example):
    table = pd.read_csv(example / "loans.csv").sort_values("outcome").assign(loan_id=range(600))
    table.iloc[:4, -1], table.iloc[4:7, -1] = "withdrawn", "NA"
    table["branch"] = table.branch.factorize()[0] * 7 % 4
    table = saved(pd.concat([table, table[100:150].assign(loan_id=range(600, 650))]))
    _, out, _ = cli("find", table, "--target", "outcome", "--categories", "branch", "--out", "o")
    assert out.startswith("Two separate rules")
    for remark in (
        "too few rows to learn, left out: “withdrawn” (4).",
        "50 rows repeat an earlier one",
        "look for disagreement: 3.",
        "'NA' was read as a missing label",
        "loan_id (an identifier, though its order alone gives",
        "if branch is in {",
    ):
        assert remark in out
    assert "or a rare one, left out: 7." in cli("pick", "o", table)[2]


def test_explain_copes_with_an_outlier_and_with_a_rule_on_missing_cells(cli):
    b, lab = np.random.default_rng(0).uniform(0, 10, (2, 400)).round(2)
    table = pd.DataFrame({"b": b, "lab": np.where(b > 5, lab, np.nan), "y": b > 5})
    table.loc[table.b.nlargest(4).index, "b"] = 999_999
    cli("find", saved(table), "--target", "y", "--out", "o")
    _, out, _ = cli("explain", "o", "t.csv", "--rows", 1, 2)
    assert [float(v) for v in re.findall(r"if b were ([\d.]+),", out)] == pytest.approx(
        [5, 5], abs=0.2
    )
    assert re.search(
        r"False if lab were \(missing\), not .*True if lab were [\d.]+, not", out, re.S
    )


def test_predict_gives_each_rules_label_however_the_file_was_saved(cli, model, new, loans_model):
    status, out, _ = cli("predict", model, saved(new))
    found, expected = pd.read_csv(io.StringIO(out)), loans_model.predict_rules(new)
    assert (status, found.row.tolist()) == (0, list(range(1, 21)))
    assert np.array_equal(found[["rule_1", "rule_2"]], expected)
    assert np.array_equal(found.disagree, expected[:, 0] != expected[:, 1])

    other = new[["debt", "branch", "income"]].astype({"debt": float}).assign(note="01/02/2024 é")
    assert cli("predict", model, saved(other, sep=";", decimal=",", encoding="cp1252"))[1] == out
    assert cli("predict", model, "t.csv", "--out", "p.csv")[:2] == (0, "")
    assert Path("p.csv").read_text() == out


def test_a_new_category_is_predicted_and_reported(cli, model, new):
    status, out, err = cli("predict", model, saved(new.replace("Harbour", "Airport")))
    assert (status, len(out.splitlines())) == (0, 21)
    assert f"such as 'Airport': {(new.branch == 'Harbour').sum()}." in err


def test_pick_names_a_rule_or_says_why_not(cli, model, new):
    def conclusion(table):
        status, out, _ = cli("pick", model, saved(table))
        assert status == 0
        return next(line for line in out.splitlines() if line.startswith(("These", "The evid")))

    by_branch = np.where(new.branch.isin(["Hillside", "Old Town"]), "repaid", "defaulted")
    assert conclusion(new) == "These rows support rule 2. To use it alone:"
    assert (
        conclusion(new.assign(outcome=by_branch)) == "These rows support rule 1. To use it alone:"
    )
    assert "too thin" in conclusion(new[:3])
    assert "too thin" in conclusion(new.iloc[[1] * 6].assign(row=range(6)))
    assert "none of the rules" in conclusion(new.assign(outcome="repaid"))


def test_each_counterfactual_holds_as_it_is_printed(cli, model, new, loans_model):
    new.loc[1, ["branch", "debt"]] = None
    status, out, _ = cli("explain", model, saved(new), "--rows", 1, 2, 20)
    answers = re.findall(r"Rule (\d) gives (\w+), but would give (\w+) if (.*)", out)
    assert (status, len(answers)) == (0, 6)
    for row, (rule, before, after, changes) in zip([0, 0, 1, 1, 19, 19], answers, strict=True):
        changed = dict(re.findall(r"(\w+) were ([^,]+), not", changes))
        assert set(changed) <= set(loans_model.rules_[int(rule) - 1].columns)
        rows = pd.concat([new.loc[[row]], new.loc[[row]].assign(**changed)])
        assert loans_model.predict_rules(rows)[:, int(rule) - 1].tolist() == [before, after]


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda t: t, ["--target", "Outcom"], "did you mean 'outcome'?"),
        (lambda t: t, ["--ignore", "dept"], "did you mean 'debt'?"),
        (lambda t: t, ["--ignore", "outcome"], "is the target"),
        (lambda t: t, ["--numeric"], "must be numbers"),
        (lambda t: t, ["--groups", "outcome"], "is the target"),
        (lambda t: t, ["--tolerance", "-1"], "tolerance must not be negative"),
        (lambda t: t, ["--out", "t.csv/o"], "not a folder"),
        (lambda t: t[:0], [], "is empty"),
        (lambda t: t[:12], [], "too few rows"),
        (lambda t: t.assign(outcome="repaid"), [], "only one class"),
        (lambda t: t.assign(outcome=["late"] + ["repaid"] * 599), [], "'late' has 1"),
        (lambda t: t.assign(debt=[*t.debt[1:], "12k"]), [], "row 600 has '12k'"),
        (lambda t: t[["loan_id", "currency", "outcome"]], [], "nothing to learn"),
        (lambda t: t.rename(columns={"age": "debt"}), [], "two columns are named 'debt'"),
    ],
)
def test_find_refuses_bad_input_and_writes_nothing(cli, example, change, options, cause):
    table = saved(change(pd.read_csv(example / "loans.csv")))
    status, out, err = cli("find", table, "--target", "outcome", "--out", "o", *options)
    assert (status, out, os.listdir()) == (1, "", ["t.csv"])  # noqa: PTH208
    assert cause in err.splitlines()[-1]


def test_the_other_commands_refuse_bad_input(cli, model, new):
    cases = {
        "did you mean t.csv?": ("predict", model, saved(new) + "v"),
        "no column 'debt'": ("predict", model, saved(new.drop(columns="debt"), "a.csv")),
        "row 1 has 'much'": ("predict", model, saved(new.assign(debt="much"), "b.csv")),
        "would be lost": ("predict", model, "t.csv", "--out", "t.csv", "--overwrite"),
        "label 'late'": ("pick", model, saved(new.assign(outcome="late"), "c.csv")),
        "no row of": ("pick", model, saved(new.assign(outcome=""), "d.csv")),
        "no rule 4: the rules and partial rules count from 1 to 3": (
            "predict",
            model,
            "t.csv",
            "--rule",
            4,
        ),
        "count from 1 to 20": ("explain", model, "t.csv", "--rows", 21),
        "not a folder from": ("predict", "nowhere", "t.csv"),
    }
    for cause, command in cases.items():
        status, out, err = cli(*command)
        assert (status, out, cause in err, len(err.splitlines())) == (1, "", True, 1), err


def test_results_are_replaced_only_on_request_and_never_in_part(cli, model, example, monkeypatch):
    Path("model/notes.txt").write_text("mine")
    before = {path.name: path.read_bytes() for path in Path("model").iterdir()}
    command = "find", example / "loans.csv", "--target", "outcome", "--rules", 1, "--out", model
    assert "add --overwrite" in cli(*command)[2]
    assert (
        "add --overwrite"
        in cli("predict", model, example / "loans.csv", "--out", "model/notes.txt")[2]
    )

    def fill_the_disk(descriptor):
        if len(list(Path("model").glob(".*/*"))) == 3:
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_the_disk)
        assert "No space left" in cli(*command, "--overwrite")[2]
    assert {path.name: path.read_bytes() for path in Path("model").iterdir()} == before
    assert cli(*command, "--overwrite")[0] == 0
    assert (load_model(model).n_rules_, Path("model/notes.txt").read_text()) == (1, "mine")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model.json", lambda data: data[:100], "model.json is damaged"),
        ("model.json", lambda data: b"[]", "model.json is damaged"),
        ("model.json", lambda data: data.replace(b"Harbour", b"Harbor"), "has been changed"),
        ("model.json", lambda data: data.replace(b'"format": 4', b'"format": 5'), "newer"),
        ("model.npz", lambda data: data[:-1], "has been changed"),
    ],
)
def test_a_damaged_or_newer_model_is_named(cli, model, new, name, change, cause):
    Path(model, name).write_bytes(change(Path(model, name).read_bytes()))
    status, _, err = cli("predict", model, saved(new))
    assert (status, cause in err) == (1, True)
