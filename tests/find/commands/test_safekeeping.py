"""A model holds nothing personal, and no command loses an input or typed labels."""

import io
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rulesplit import RuleSplitClassifier, load_model
from rulesplit.tables import text as delimited
from rulesplit.tables.reading import open_table


def everything(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def written(folder):
    return b"".join(everything(folder).values()).decode(errors="replace")


@pytest.mark.parametrize(
    ("column", "form"),
    [("contact", "zq{}@mail.example"), ("tel", "zq +44 7700 9001{:02}"), ("patient", "Ann zq{}")],
)
def test_values_that_tell_people_apart_are_not_stored(tmp_path, column, form):
    rng = np.random.default_rng(100)
    who = rng.permutation(np.repeat(np.arange(9), 12))
    table = pd.DataFrame({column: list(map(form.format, who)), "age": rng.random(108)})
    RuleSplitClassifier(random_state=100).fit(table, who % 2).save(tmp_path / "m")
    assert "zq" not in (tmp_path / "m/model.json").read_text()


def test_long_numbers_and_lone_labels_of_texts_are_in_no_file(cli):
    texts = [f"{('awful', 'great')[i % 2]} order {i}" for i in range(120)]
    texts[:40:2] = [f"{text} card 4111111111111111" for text in texts[:40:2]]
    labels = [*["neg", "pos"] * 59, "neg", "call Ann Lee"]
    pd.DataFrame({"text": texts, "y": labels}).to_csv("t.csv", index=False)
    assert cli("find", "t.csv", "--target", "y", "--text", "text", "--out", "m")[0] == 0
    assert "41111" not in Path("m/model.json").read_text()
    assert "Ann Lee" not in written("m")


def test_names_of_files_are_not_stored(cli):
    rng = np.random.default_rng(100)
    for label, name in enumerate(["zqsmith", "zqjones"]):
        Path(f"f/{label}").mkdir(parents=True)
        for i in range(20):
            pixels = rng.integers(100, size=(8, 8), dtype=np.uint8) + np.uint8(100 * label)
            Image.fromarray(pixels).save(f"f/{label}/{name}_{i}.png")
    status, out, _ = cli("find", "f", "--rules", 1, "--out", "m")
    assert (status, "names" in out, "zq" in Path("m/model.json").read_text()) == (0, True, False)


def test_an_ignored_column_is_in_no_file(cli, example):
    for name in ("loans", "later_loans"):
        pd.read_csv(example / f"{name}.csv").assign(zqname="zqvalue").to_csv(name, index=False)
    cli("find", "loans", "--target", "outcome", "--ignore", "zqname", "--out", "m")
    assert cli("monitor", "m", "later_loans", "--out", "o")[0] == 3
    assert "label_next.csv" in everything("o")
    assert ("zqname" in written("m") + written("o"), "zqvalue" in written("o")) == (False, False)


@pytest.mark.skipif(os.name == "nt", reason="Windows names such a file, and deletes it itself")
def test_the_temporary_folder_holds_nothing_at_any_time(tmp_path, monkeypatch, example):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seen, rows = [], delimited._rows
    monkeypatch.setattr(delimited, "_rows", lambda q: seen.append([*tmp_path.iterdir()]) or rows(q))
    assert (len(open_table(example / "loans.csv").cells["debt"]), seen) == (600, [[]])


def test_typed_labels_outlive_every_command(cli, example, loans_model):
    loans_model.save("m")
    rows = pd.read_csv("m/label_next.csv")
    rows["outcome"] = np.where(rows.income - 2.5 * rows.debt > 12_000, "repaid", "defaulted")
    rows.to_csv("m/label_next.csv", index=False, sep=";")
    typed = Path("m/label_next.csv").read_bytes()
    load_model("m").save("m", overwrite=True)
    find = "find", example / "loans.csv", "--target", "outcome", "--out", "m", "--overwrite"
    assert "in label_next_2.csv" in cli(*find)[2]
    cli("monitor", "m", example / "later_loans.csv", "--out", "m", "--overwrite")
    command = "predict", "m", example / "loans.csv", "--overwrite", "--out"
    assert [cli(*command, f"m/{name}")[0] for name in ("label_next.csv", "model.json")] == [1, 1]
    assert cli("pick", "m", "m/label_next.csv", "--out", "m", "--overwrite")[0] == 0
    assert Path("m/label_next.csv").read_bytes() == typed
    assert (load_model("m").n_rules_, "label_next_2.csv" in everything("m")) == (1, False)


def test_no_command_writes_over_its_input(cli, example, loans_model):
    loans_model.save("m")
    shutil.copy(example / "loans.csv", "m/label_next.csv")
    for command in (
        ["find", "m/label_next.csv", "--target", "outcome"],
        ["monitor", "m", "m/label_next.csv"],
    ):
        assert "would be lost" in cli(*command, "--out", "m", "--overwrite")[2]


def test_a_kill_at_any_step_leaves_the_old_folder_or_the_new(cli, monkeypatch, loans_model):
    loans_model.save("old")
    for name in ("label_next.html", "audit.html", "mine.txt"):
        Path("old", name).write_text("earlier")
    one, moments = loans_model.select(1), []

    def copying(step):
        def copy_first(*arguments, **options):
            moments.append(shutil.copytree("m", f"killed_{len(moments)}"))
            return step(*arguments, **options)

        return copy_first

    shutil.copytree("old", "m")
    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, copying(getattr(os, name)))
        one.save("m", overwrite=True)
    assert sorted(everything("m")) == ["mine.txt", "model.json", "model.npz", "report.html"]
    counts = [load_model(folder).n_rules_ for folder in moments]
    assert (counts[0], counts[-1]) == (2, 1)
    for folder, count in zip(moments, counts, strict=True):
        assert everything(folder) == everything("m" if count == 1 else "old")
    one.save(moments[0], overwrite=True)
    assert len(list(Path(moments[0]).iterdir())) == 4


def test_escape_codes_in_a_class_stay_text_on_a_terminal(cli):
    x = np.arange(100) % 2
    pd.DataFrame({"x": x, "y": np.where(x, "\x1b[2Ja", "b\u00a0c")}).to_csv("t.csv", index=False)
    cli("find", "t.csv", "--target", "y", "--out", "m")
    shown = pd.read_csv(io.StringIO(cli("predict", "m", "t.csv")[1]))
    assert set(shown["rule_1"]) == {r"\x1b[2Ja", "b\u00a0c"}
