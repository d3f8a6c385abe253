"""`rulesplit evaluate`."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from rulesplit.training.checkpoint import load_ensemble

QUICK = "model.steps=30", "model.attempts=1", "trainer.progress_bar=false", "hydra.run.dir=r"
X = np.random.default_rng(0).normal(size=(200, 2))
LABELS = np.where(X > 0, "=yes", "no")


def scores(folder="e"):
    return json.loads(Path(folder, "evaluation.json").read_text())


@pytest.fixture
def trained(cli):
    np.savez("d.npz", x=X[:100], y=LABELS[:100, 0], test_x=X[100:], test_y=LABELS[100:])

    def train(*overrides):
        status, _, err = cli("train", "experiment=arrays", "data.path=d.npz", *QUICK, *overrides)
        assert status == 0, err

    return train


def test_the_same_data_gives_the_runs_scores_and_the_run_is_left_alone(cli, metrics):
    assert cli("train", "experiment=coloured_digits", "seed=3", "data.images=300", *QUICK)[0] == 0
    assert Path("r/figures/reading.png").exists()
    before = sorted(Path("r").rglob("*"))
    status, out, err = cli("evaluate", "r", "hydra.run.dir=e")
    assert (status, "Worst group on shape" in out, sorted(Path("r").rglob("*"))) == (
        0,
        True,
        before,
    ), err
    for key in ("accuracy", "matched", "worst_group"):
        assert scores()[key] == metrics("r")[key]
    assert "evaluation.json exists" in cli("evaluate", "r", "hydra.run.dir=e")[2]


@pytest.mark.parametrize("prefix", ["", "test_"])
def test_new_rows_of_one_class_are_scored_and_predictions_keep_the_classes(cli, trained, prefix):
    trained()
    x = np.abs(X[:30]) * [-1, 1]
    np.savez("new.npz", **{f"{prefix}x": x, f"{prefix}y": np.full(30, "no")})
    status, _, err = cli("evaluate", "r", "data.path=new.npz", "hydra.run.dir=e")
    assert status == 0, err
    answers, table = load_ensemble("r/last.ckpt").predict(x, 1), pd.read_csv("e/predictions.csv")
    assert table["member_2"].tolist() == np.array(["'=yes", "no"])[answers].tolist()
    assert scores()["accuracy"]["member_2"]["f1"] == np.mean(answers == 1)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": X[:, :1], "y": LABELS[:, 0]}, "rows of 2 columns"),
        ({"x": X, "y": ["so"] * 200}, "'so'"),
    ],
)
def test_data_that_does_not_fit_is_refused(cli, trained, arrays, cause):
    trained()
    np.savez("new.npz", **arrays)
    status, _, err = cli("evaluate", "r", "data.path=new.npz", "hydra.run.dir=e")
    assert (status, cause in err, Path("e").exists()) == (1, True, False)
    assert "is no run folder" in cli("evaluate", ".")[2]


def test_nothing_that_the_folder_names_is_imported(cli, trained, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    member = "model.member={_target_: torch.nn.Linear, in_features: 2, out_features: 1}"
    trained(member)
    Path("trap.py").write_text("open('sprung', 'w')")
    config, trap = yaml.safe_load(Path("r/config.yaml").read_text()), {"_target_": "trap.Thing"}
    config["data"] |= {"more": [trap], "numeric": "${oc.env:ABSENT}"}
    config["model"] |= trap | {"member": trap}
    Path("r/config.yaml").write_text(yaml.safe_dump(config | {"encoder": trap}))
    assert "give model.member again" in cli("evaluate", "r")[2]
    status, _, err = cli("evaluate", "r", member)
    assert (status, Path("sprung").exists()) == (0, False), err


@pytest.mark.parametrize("run", ["release1/finished/dbat", "release2/finished/networks"])
def test_a_released_run_gets_its_stored_scores(cli, metrics, run):
    shutil.copytree(Path(__file__).parents[1] / "stored" / run, "r")
    status, _, err = cli("evaluate", "r", "hydra.run.dir=e")
    assert (status, scores()["recovery"]) == (0, metrics("r")["recovery"]), err


def test_a_new_table_is_read_as_the_runs_was_and_scored_whole(cli, metrics):
    ward = np.where(X[:, 1] > 0, "east", "west")
    table = pd.DataFrame({"dose": X[:, 0], "ward": ward, "ill": np.where(X[:, 1] > 0, "yes", "no")})
    table["site"] = np.where(X[:, 1] > 0, "north", "south")
    table.loc[::9, "dose"] = None
    table.rename(columns={"site": "si\x1b[2Jte"}).to_csv("t.csv", index=False)
    roles = "data.target=ill", 'data.rules=[ill,"si\x1b[2Jte"]', "model.steps=200"
    status, out, err = cli("train", "experiment=table", "data.path=t.csv", *QUICK, *roles)
    assert (status, "\x1b" in out.partition("\n")[2]) == (0, False), err
    assert cli("evaluate", "r", "hydra.run.dir=same")[0] == 0
    assert scores("same")["accuracy"] == metrics("r")["accuracy"]

    # One ward, no gaps and another order of columns would give other inputs, if learned afresh.
    new = pd.read_csv("t.csv").query("ward == 'west'").dropna()
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    status, _, err = cli("evaluate", "r", "data.path=new.csv", "hydra.run.dir=e")
    assert (status, scores()["rows"]) == (0, len(new)), err
    assert list(scores()["accuracy"]["normal"].values()) == [1, 1]
