"""Files in tests/stored were written by released versions. Never regenerate them; add new ones."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from rulesplit.data.problems import PROBLEMS
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.experiments.folder import read_run
from rulesplit.experiments.migration import continued, migrate_config
from rulesplit.training.checkpoint import load_ensemble

FORMAT_1 = Path(__file__).parent / "stored/format1"


def test_a_format_1_checkpoint_still_predicts_its_rules():
    metrics = json.loads((FORMAT_1 / "metrics.json").read_text())
    problem = PROBLEMS["toy2d_axes"]
    x = problem.uniform(5000, np.random.default_rng(0))
    predicted = load_ensemble(FORMAT_1 / "last.ckpt").log_odds(x) > 0
    for labels, (rule, member) in zip(problem.labels(x).T, metrics["matched"].items(), strict=True):
        accuracy = np.mean(predicted[:, int(member[-1]) - 1] == labels)
        assert accuracy == pytest.approx(metrics["recovery"][rule], abs=0.01)


def test_a_format_1_run_still_makes_a_report(cli):
    shutil.copytree(FORMAT_1, "run")
    status, out, _ = cli("report", "run")
    recovery = json.loads((FORMAT_1 / "metrics.json").read_text())["recovery"]
    assert status == 0
    assert all(f"{accuracy:.3f}*" in out for accuracy in recovery.values())


# Commit 8f2eb29 wrote these, with the settings below. SIGTERM stopped the unfinished runs.
RELEASE = Path(__file__).parent / "stored/release1"
BEGAN_WITH = (
    *("train", "experiment=toy2d_axes", "model.width=4", "model.steps=60", "model.attempts=1"),
    *("data.test_rows=500", "explain.rows=0", "+normal.steps=20", "trainer.log_points=4"),
    *("trainer.validations=2", "trainer.checkpoint_seconds=0", "trainer.progress_bar=false"),
    "trainer.accelerator=cpu",  # as the stored weights are a CPU's
)
RELEASED_METHODS = [path.name for path in sorted((RELEASE / "finished").iterdir())]
CONFIGS = list(map(json.loads, (RELEASE / "configs.jsonl").read_text().splitlines()))


def ends_as_released(folder, method):
    x = PROBLEMS["toy2d_axes"].uniform(200, np.random.default_rng(0))
    return all(
        np.allclose(
            load_ensemble(Path(folder, name)).log_odds(x),
            load_ensemble(RELEASE / "finished" / method / name).log_odds(x),
            atol=1e-3,
        )
        for name in ("last.ckpt", "normal.ckpt")
    )


@pytest.mark.parametrize("method", RELEASED_METHODS)
def test_each_released_methods_checkpoint_gives_its_runs_scores(method):
    data = ProblemDataModule("toy2d_axes", grid_side=50, test_rows=500, seed=101)
    folder = RELEASE / "finished" / method
    correct = load_ensemble(folder / "last.ckpt").predict(data.test_x)[:, 1:] == data.test_labels
    assert correct.mean(0).tolist() == list(
        read_run(folder).metrics["accuracy"]["member_2"].values()
    )


@pytest.mark.parametrize("method", sorted({*RELEASED_METHODS} - {"local_independence"}))
def test_a_released_unfinished_run_goes_on_from_its_step_and_says_so(cli, metrics, method):
    shutil.copytree(RELEASE / "unfinished" / method, "run")
    before = pd.read_csv("run/history/ensemble/metrics.csv")
    same = ["model.lam=0.5"] if method == "ncl" else []  # the weight that the run began with
    status, out, err = cli(*BEGAN_WITH, f"model={method}", *same, "seed=101", "hydra.run.dir=run")
    assert (status, "Resuming" in out, "under today's loss" in out) == (0, True, True), err
    after = pd.read_csv("run/history/ensemble/metrics.csv")
    pd.testing.assert_frame_equal(after.loc[before.index, before.columns], before)
    assert metrics("run")["steps"] == 60
    if method in ("restarts", "bagging", "ncl"):  # whose losses have not changed
        assert ends_as_released("run", method)


def test_a_released_sweep_is_reported_and_goes_on(cli):
    shutil.copytree(RELEASE / "sweep", "s")
    assert re.findall(r"job \d .*: (.*)", cli("report", "s")[1]) == ["not finished", "not started"]
    status, out, err = cli(*BEGAN_WITH, "-m", "seed=100,101,102", "hydra.sweep.dir=s")
    assert (status, out.count("Resuming")) == (0, 1), err
    assert read_run(Path("s/0_toy2d_axes_seed100")).metrics["format"] == 1  # not trained again
    assert "(seeds 100)" in cli("report", "s")[1]  # and not averaged with runs of another loss


@pytest.mark.parametrize("released", CONFIGS, ids=lambda each: each["command"])
def test_every_released_command_goes_on_in_its_folder_at_its_own_length(cli, released):
    _, out, _ = cli("train", *released["command"].split(), "--cfg", "job", "--resolve")
    settings, changes = continued(migrate_config(released["config"]), yaml.safe_load(out), ())
    assert (changes, settings["model"]["steps"]) == ("", released["config"]["model"]["steps"])
