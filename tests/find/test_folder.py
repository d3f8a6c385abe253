"""Model folders. The stored ones were written by the version that made their format: never
write them again."""

import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rulesplit import RuleSplitClassifier, load_model
from rulesplit.training.checkpoint import load_ensemble

STORED = Path(__file__).parents[1] / "stored"


def numbers_in(folder):
    found = []
    json.loads((folder / "model.json").read_text(), parse_float=lambda v: found.append(float(v)))
    return np.concatenate([found, *(v.ravel() for v in np.load(folder / "model.npz").values())])


def test_save_writes_what_find_writes(cli, example, loans_model):
    cli("find", example / "loans.csv", "--target", "outcome", "--out", "found")
    loans_model.save("saved")
    for name in ("model.json", "model.npz"):
        assert Path("saved", name).read_bytes() == Path("found", name).read_bytes()
    assert Path("saved/report.html").read_text("utf-8").count("<img") == 4
    assert len(pd.read_csv("saved/label_next.csv")) == 20
    with pytest.raises(ValueError, match="exists"):
        loans_model.save("saved")


def test_a_loaded_model_is_the_same_and_can_be_saved_again(tmp_path, loans, loans_model):
    loans_model.save(tmp_path / "a")
    load_model(tmp_path / "a").save(tmp_path / "b")
    loaded = load_model(tmp_path / "b")
    for name in ("rules_", "partial_rules_", "suspects_", "evidence_", "mixture_", "set_aside_"):
        assert getattr(loaded, name) == getattr(loans_model, name)
    assert loaded.get_params() == loans_model.get_params()
    assert np.array_equal(loaded.predict_proba(loans[0]), loans_model.predict_proba(loans[0]))


@pytest.mark.parametrize("signal", [True, False])
def test_a_model_holds_no_value_of_a_row_and_nothing_of_unused_columns(tmp_path, signal):
    rng = np.random.default_rng(100)
    table = pd.DataFrame(rng.normal(size=(600, 3)), columns=["dose", "age", "luck"])
    table["phone"] = [f"tel 555-01{i}" for i in rng.integers(15, size=600)]
    table["badge"] = np.where(table.dose > 1, [f"555-01{i % 9}x" for i in range(600)], None)
    y = table.dose > 1 if signal else rng.random(600) < 0.5
    model = RuleSplitClassifier(random_state=100).fit(table, y)
    model.save(tmp_path / "m")
    assert "555-01" not in (tmp_path / "m/model.json").read_text()
    assert not np.isin(table[["dose", "age", "luck"]], numbers_in(tmp_path / "m")).any()
    assert not any(
        isinstance(v, pd.DataFrame) or hasattr(v, "table") for v in vars(copy.copy(model)).values()
    )


def test_predict_needs_neither_torch_nor_scikit_learn(tmp_path, example, loans_model):
    loans_model.save(tmp_path / "m")
    command = [
        "-X",
        "importtime",
        "-m",
        "rulesplit",
        "predict",
        tmp_path / "m",
        example / "new_loans.csv",
    ]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert imported & {"pandas", "torch", "sklearn", "scipy", "matplotlib"} == {"pandas"}


@pytest.mark.parametrize(("name", "version"), [("model1", 1), ("model2", 2), ("model2_number", 2)])
def test_stored_folders_still_open(cli, name, version):
    shutil.copytree(STORED / name, "old")
    assert json.loads(Path("old/model.json").read_text())["format"] == version
    assert cli("predict", "old", "old/rows.csv", "--out", "now.csv")[0] == 0
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("old/predicted.csv"))
    assert "support rule" in cli("pick", "old", "old/rows.csv")[1]
    assert (
        cli("explain", "old", "old/rows.csv", "--rows", 1)[1].count(" if ")
        == load_model("old").n_rules_
    )


def test_format_1_predicts_as_before_and_saving_it_again_cleans_it(tmp_path):
    old = STORED / "model1_classes"
    rows, expected = pd.read_csv(old / "rows.csv"), pd.read_csv(old / "probabilities.csv")
    load_model(old).save(tmp_path / "new")
    for folder, rare in ((old, "odd"), (tmp_path / "new", "(rare class 1)")):
        model = load_model(folder)
        assert model.rare_classes_.tolist() == [rare]
        assert model.predict_rules_proba(rows).reshape(20, -1) == pytest.approx(
            expected.to_numpy(), abs=1e-9
        )
    assert "555-01" in (old / "model.json").read_text()
    assert "555-01" not in (tmp_path / "new/model.json").read_text()
    assert max(len(values) for values in np.load(tmp_path / "new/model.npz").values()) < 100


def test_a_checkpoint_of_a_format_1_model_still_opens():
    old = STORED / "model1_classes"
    rows, expected = pd.read_csv(old / "rows.csv"), pd.read_csv(old / "probabilities.csv")
    codes = np.full((20, 4), np.nan)
    codes[:, 0], codes[:, 1] = rows.amount, pd.Index(list("abcdef")).get_indexer(rows.ward)
    found = 1 / (1 + np.exp(-load_ensemble(old / "ensemble.ckpt").log_odds(codes)))
    assert found == pytest.approx(expected.to_numpy().reshape(20, 2, 4)[..., :3], abs=1e-5)
