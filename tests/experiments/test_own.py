"""A researcher's own data, method and tools."""

import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sklearn.metrics import roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rulesplit.data.rows import RowsDataModule
from rulesplit.training.checkpoint import load_ensemble
from rulesplit.training.fit import Method, fit_ensemble

QUICK = "model.steps=20", "model.attempts=1", "+normal.steps=4", "trainer.progress_bar=false"
ARRAYS = "train", "experiment=arrays", "data.path=d.npz", *QUICK, "hydra.run.dir=r"
MODULE = "train", "experiment=datamodule", *QUICK, "hydra.run.dir=r"
MINE = """
import pytorch_lightning as pl, torch
from torch.utils.data import DataLoader, TensorDataset
from rulesplit import Ensemble

class Data(pl.LightningDataModule):
    rules = ["left", "right"]
    def __init__(self, rows=200):
        super().__init__()
        self.rows = rows
    def setup(self, stage):
        self.x = torch.rand(self.rows, 2, 1)
        self.y = (self.x[..., 0] > 0.5).long()
    def train_dataloader(self):
        return DataLoader(TensorDataset(self.x, self.y[:, 0]), 32, shuffle=True)
    def unlabelled_dataloader(self):
        return DataLoader(self.x, 50)
    def test_dataloader(self):
        return DataLoader(TensorDataset(self.x, self.y, self.y.sum(1)), 50)

class Nothing(pl.LightningDataModule): pass
class Dicts(Data):
    def train_dataloader(self): return [{"x": self.x}]
class Narrow(Data):
    def test_dataloader(self): return [(self.x[:, 0], self.y)]
class Failing(Data):
    def setup(self, stage): {}["absent"]

class Scaled(Ensemble):
    def __init__(self, gain=1.0, **settings):
        super().__init__(**settings)
        self.gain, self.extra = gain, torch.nn.Parameter(torch.zeros(()))
    def training_step(self, batch, batch_idx):
        self.log("mine", self.gain)
        return self.gain * self.label_loss(self(batch.x), batch.y) + (self.extra - 1) ** 2
class Detached(Ensemble):
    def training_step(self, batch, batch_idx): return {"loss": 1.0}

class Vector(Ensemble):
    def training_step(self, batch, batch_idx):
        return {"loss": self(batch.x).mean(), "z": self(batch.x)}

class Stopper(pl.Callback):
    def on_train_batch_end(self, trainer, *_):
        trainer.should_stop |= trainer.global_step == 3
"""


@pytest.fixture(autouse=True)
def _own_files(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MINE)
    save()


def save(**changes):
    x = np.random.default_rng(0).normal(size=(300, 3))
    arrays = {"x": x, "y": np.where(x[:, 0] > 0, "yes", "no")} | changes
    np.savez("d.npz", **{name: values for name, values in arrays.items() if values is not None})


def history(stage="ensemble"):
    return list(csv.DictReader(Path(f"r/history/{stage}/metrics.csv").read_text().splitlines()))


def test_the_page_runs_from_own_data_and_loss_to_a_sweep_and_a_report(cli, metrics):
    page = (Path(__file__).parents[2] / "docs/own.md").read_text("utf-8")
    for name, code in re.findall(r"```(?:python|yaml)\n# (.*?)\n(.*?)```", page, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(code)
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).replace("\\\n", "")
    for program, *words in map(shlex.split, lines.splitlines()):
        if program == "python":
            subprocess.run([sys.executable, *words], check=True)
        else:
            status, _, err = cli(*words)
            assert status == 0, err

    assert min(metrics("first")["recovery"].values()) >= 0.95
    assert max(metrics("first")["accuracy"]["normal"].values()) < 0.85
    assert "& model.floor=0.6 model.method=my\\_loss.Repulsion" in Path("summary.tex").read_text()
    job = Path("second/0_arrays_seed0")
    events = EventAccumulator(str(job / "tensorboard/version_0")).Reload()
    assert events.Scalars("recovery/f2")[-1].value == pytest.approx(metrics(job)["recovery"]["f2"])
    assert len(events.Scalars("train/agreement")) == 50
    assert load_ensemble(job / "last.ckpt").hparams["floor"] == 0.3
    best = yaml.safe_load(Path("fourth/optimization_results.yaml").read_text())["best_value"]
    assert best == min(metrics(run)["selection_score"] for run in Path("fourth").glob("*_seed0"))
    assert [json.loads(path.read_text())["error"] for path in Path("third/jobs").iterdir()] == [
        None
    ] * 6
    for loss in ("my_loss.Repulsion", "my_turns.Contrary"):
        captured = f"model._target_={loss}", "trainer.capture=true", f"hydra.run.dir={loss}"
        assert cli(*ARRAYS, *captured)[::2] == (0, "")


def test_arrays_without_rules_get_a_report_and_a_changed_file_is_refused(cli, metrics):
    status, out, err = cli(*ARRAYS)
    assert (status, "disagree on" in out) == (0, True), err
    assert (metrics("r")["recovery"], metrics("r")["classes"]) == ({}, ["no", "yes"])
    assert "Training rows" in Path("r/summary.tex").read_text()
    assert "Skipped" in cli(*ARRAYS)[1]
    save(unlabelled=np.ones((5, 3)))
    assert "other input files" in cli(*ARRAYS)[2]


def test_one_column_of_labels_is_scored_by_the_members_mean_and_by_auc(cli, metrics):
    rng = np.random.default_rng(100)
    x = rng.normal(size=(600, 3))
    y = (x[:, 0] + x[:, 1] + rng.normal(size=600) > 0).astype(int)
    np.savez("one.npz", x=x[:300], y=y[:300], test_x=x[300:], test_y=y[300:])
    status, out, err = cli(*ARRAYS, "data.path=one.npz")
    result, p = metrics("r"), load_ensemble("r/last.ckpt").predict_proba(x[300:]).mean(1)
    assert (status, result["matched"]) == (0, {"f1": "ensemble"}), err
    assert result["worst_rule"] == result["recovery"]["f1"] == np.mean(p.argmax(1) == y[300:])
    assert result["auc"]["ensemble"] == pytest.approx(roc_auc_score(y[300:], p[:, 1]))
    assert f"AUC is {result['auc']['ensemble']:.3f}" in out
    assert "Matched members" not in Path("r/report.html").read_text("utf-8")


def test_members_that_miss_their_labels_are_named_on_the_terminal_and_in_the_report(cli):
    quadratic = "train", "experiment=toy2d_quadratic", "model.steps=300", "model.attempts=1"
    for wide, folder in (("true", "linear"), ("false", "networks")):
        out = cli(
            *quadratic,
            "model=restarts",
            "model.learning_rate=0.01",
            f"model.wide={wide}",
            "explain.rows=0",
            f"hydra.run.dir={folder}",
        )[1]
        for text in (out, Path(folder, "report.html").read_text("utf-8")):
            assert ("members do not fit their labels" in text) == (folder == "linear")
            assert f"The members are {folder}" in text
    assert cli("report", ".")[1].count("members do not fit their labels") == 1


def test_three_rules_get_three_members(configured):
    save(test_x=np.ones((4, 3)), test_y=np.full((4, 3), "yes"))
    assert configured(*ARRAYS[1:]).model.settings["n_members"] == 3


def test_the_papers_recipe_takes_own_data(cli):
    assert cli(*ARRAYS, "recipe=paper", "model.epochs=null")[0] == 0
    assert load_ensemble("r/last.ckpt").hparams["lam"] == 2.56
    assert "OrthogonalGradients" in Path("r/config.yaml").read_text()


def test_a_number_is_learned_and_scored_by_r2(cli, metrics):
    x = np.random.default_rng(0).uniform(size=(500, 1)).repeat(2, 1)
    test_x = np.random.default_rng(1).uniform(size=(500, 2))
    save(x=x, y=1000 + 50 * x[:, 0], test_x=test_x, test_y=1000 + 50 * test_x)
    linear = "model.member={_target_: torch.nn.Linear, in_features: 2, out_features: 1}"
    assert cli(*ARRAYS, linear, "model.steps=200", "model.learning_rate=0.1")[0] == 0
    assert min(metrics("r")["train_accuracy"][f"member_{m}"] for m in (1, 2)) > 0.99
    assert load_ensemble("r/last.ckpt", lambda: torch.nn.Linear(2, 1)).predict(
        [[0.5, 0.5]]
    ) == pytest.approx(1025, abs=1)
    assert "needs classes" in cli(*ARRAYS, "model=divdis", "hydra.run.dir=other")[2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y": None}, "no array named y"),
        ({"X": np.ones(3)}, "named 'X'"),
        ({"y": np.array([{}] * 300)}, "Python objects"),
        ({"unlabelled": np.ones((4, 2))}, "unlabelled has 2 columns, but x has 3"),
        ({"test_x": np.ones((1, 3))}, "both test_x and test_y"),
        ({"test_x": np.ones((1, 3)), "test_y": ["maybe"]}, "class 'maybe'"),
    ],
)
def test_bad_arrays_are_refused_before_training(cli, changes, cause):
    save(**changes)
    status, _, err = cli(*ARRAYS)
    assert (status, cause in err, Path("r").exists()) == (1, True, False)


def test_a_table_has_splits_rules_groups_and_unlabelled_rows(configured):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(90), "dose": rng.normal(size=90), "ward": ["a", "b"] * 45})
    table["ill"], table["site"] = ["yes", "no"] * 45, ["north", "south"] * 45
    table["part"] = np.repeat(["train", "val", "test"], 30)
    table.loc[0, ["dose", "ill"]], table.loc[1, "dose"], table.loc[89, "site"] = None, None, "north"
    table.to_csv("t.csv", sep=";", decimal=",", index=False)
    roles = "data.target=ill", "data.split=part", "data.rules=[ill,site]", "data.groups=site"
    data = configured("experiment=table", "data.path=t.csv", *roles).data
    assert data.features == ["dose", "dose is missing", "ward=a", "ward=b"]
    assert (len(data.x), len(data.unlabelled), data.rules) == (29, 31, ["ill", "site"])
    assert data.x[0, :2].tolist() == pytest.approx([table["dose"][2:30].median(), 1])
    assert data.test_labels[-2:].tolist() == [[1, 1], [0, 1]]
    assert data.test_groups[-1] == "site=north"


def test_a_datamodule_is_scored_by_group(cli, metrics):
    status, out, err = cli(*MODULE, "data._target_=mine.Data", "+data.rows=300")
    assert (status, "Worst group on left" in out) == (0, True), err
    result = metrics("r")
    member, groups = result["matched"]["left"], result["group_accuracy"]
    assert result["worst_group"]["left"] == min(groups[g][member]["left"] for g in "012")


def test_a_finished_run_is_refused_once_the_users_code_has_changed(cli):
    Path("helpers").mkdir()
    Path("helpers/__init__.py").write_text("from . import weights")
    Path("helpers/weights.py").write_text("GAIN = 1")
    Path("edited.py").write_text("import helpers\nfrom mine import Scaled")
    command = *ARRAYS, "model._target_=edited.Scaled"
    assert cli(*command)[0] == 0
    Path("helpers/weights.py").write_text("GAIN   = 1  # a comment changes nothing")
    assert "Skipped" in cli(*command)[1]
    Path("helpers/weights.py").write_text("GAIN = 2")
    status, _, err = cli(*command)
    assert (status, "other code (helpers.weights changed)" in err) == (1, True)
    Path("r/metrics.json").unlink()
    assert "goes on under the new code" in cli(*command)[1]


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("data._target_=mine.Nothing", "needs a train_dataloader"),
        ("data._target_=mine.Dicts", "must be (x, y), but it is a dict"),
        ("data._target_=mine.Narrow", "test_x has 1 columns, but x has 2"),
        ("data._target_=mine.Failing", "KeyError: 'absent' (mine.py, line"),
        ("data._target_=mine.Absent", "Absent"),
        ("+data.rws=1", "unknown setting data.rws"),
        ("model._target_=mine.Vector", "the term 'z' of training_step must be one number"),
        ("model._target_=mine.Detached", "one differentiable number"),
        ("model._target_=mine.Scaled +model.gian=1", "unknown setting model.gian"),
        ("model._target_=mine.Scaled model.correlation_weight=1", "model.correlation_weight"),
    ],
)
def test_a_broken_contract_is_refused_before_training(cli, override, cause):
    status, _, err = cli(*MODULE, "data._target_=mine.Data", *override.split())
    assert (status, cause in err, len(err.splitlines()), Path("r").exists()) == (1, True, 2, False)


def test_a_method_may_log_have_weights_and_return_a_bare_loss(cli):
    status, _, err = cli(*ARRAYS, "+model._target_=mine.Scaled", "+model.gain=2")
    assert (status, history()[-1]["mine"]) == (0, "2.0"), err
    assert load_ensemble("r/last.ckpt").predict([[9, 0, 0]]).tolist() == [[1, 1]]


@pytest.mark.parametrize("precision", ["bf16-mixed", "64"])
def test_callbacks_a_logger_an_optimiser_and_flags_come_from_the_config(cli, precision):
    lightning = "pytorch_lightning"
    status, _, err = cli(
        *ARRAYS,
        f"+callbacks.rate._target_={lightning}.callbacks.LearningRateMonitor",
        f"+trainer.callbacks=[{{_target_: {lightning}.callbacks.ModelCheckpoint}}]",
        f"+logger._target_={lightning}.loggers.CSVLogger",
        "+model.optimizer._target_=torch.optim.RMSprop",
        f"+trainer.precision={precision}",
        "++trainer.gradient_clip_val=1",
    )
    assert status == 0, err
    assert "lr-RMSprop" in pd.read_csv("r/lightning_logs/version_0/metrics.csv")
    assert len(list(Path("r/history/ensemble").glob("**/*.ckpt"))) == 1
    saved = torch.load("r/last.ckpt", weights_only=True)["state_dict"]["members.w1"]
    assert saved.dtype == (torch.float64 if precision == "64" else torch.float32)


def test_a_stage_that_a_callback_stopped_is_not_trained_further_on_a_resume(cli, monkeypatch):
    command = *ARRAYS, "+callbacks.stop._target_=mine.Stopper"
    with monkeypatch.context() as patch:
        patch.setattr("rulesplit.experiments.job.save_figures", lambda run: sys.exit(143))
        assert cli(*command)[0] == 143
    assert cli(*command)[0] == 0
    assert history()[-1]["step"] == "2"


def test_another_projects_hpc_checkpoint_is_left_alone(cli, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "1")
    Path("hpc_ckpt_1.ckpt").write_text("theirs")
    assert cli(*ARRAYS)[0] == 0
    fit_ensemble(Method(steps=2, attempts=1), RowsDataModule([[0], [1]], [0, 1]))  # the estimator's
    assert Path("hpc_ckpt_1.ckpt").read_text() == "theirs"


def test_a_run_records_the_commit_of_the_working_folder(cli):
    git = "git", "-c", "user.name=t", "-c", "user.email=t@example.org"
    for words in ("init -q", "add mine.py", "commit -qm first"):
        subprocess.run([*git, *words.split()], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    Path("mine.py").write_text("")
    assert cli(*ARRAYS)[0] == 0
    recorded = json.loads(Path("r/versions.json").read_text())["git"]
    assert recorded["working_folder"] == f"{commit}-dirty"
