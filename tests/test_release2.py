"""Commit 2c599c0 wrote tests/stored/release2, with its own outputs. Never write those files again.

commands.json has the overrides of each run. SIGTERM stopped the unfinished ones at step 30 of 60.
"""

import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from hydra.utils import get_object

from rulesplit import load_model
from rulesplit.data import render_sprites
from rulesplit.experiments.folder import read_run
from rulesplit.experiments.migration import continued, migrate_config
from rulesplit.experiments.settings import flatten
from rulesplit.nn.conv import ConvNet
from rulesplit.training.checkpoint import load_ensemble, load_vae
from rulesplit.training.local_independence import LocalIndependence

RELEASE = Path(__file__).parent / "stored/release2"
COMMANDS = json.loads((RELEASE / "commands.json").read_text())
CONFIGS = list(map(json.loads, (RELEASE / "configs.jsonl").read_text().splitlines()))
OUTPUTS = dict(np.load(RELEASE / "outputs.npz"))


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"vae"}))
def test_a_checkpoint_gives_its_released_outputs(name):
    member = (lambda: ConvNet(2, 4)) if name == "slack_pixels" else None
    ensemble = load_ensemble(RELEASE / "finished" / name / "last.ckpt", member)
    assert ensemble.log_odds(OUTPUTS[f"{name}_rows"]) == pytest.approx(OUTPUTS[name], abs=1e-4)


@pytest.mark.parametrize("name", ["networks", "linear", "paper"])
def test_lightning_opens_a_checkpoint_as_its_method(name):
    path = RELEASE / "finished" / name / "last.ckpt"
    ensemble = LocalIndependence.load_from_checkpoint(path, weights_only=True)
    assert ensemble.log_odds(OUTPUTS[f"{name}_rows"]) == pytest.approx(OUTPUTS[name], abs=1e-4)


def test_a_vae_gives_its_released_latents():
    images = torch.tensor(render_sprites([[0, 2, 5, 10, 16, 16], [0, 0, 1, 3, 2, 30]]))
    means, _ = load_vae(RELEASE / "finished/vae/last.ckpt").vae.encode(images[:, None].float())
    assert means.numpy() == pytest.approx(OUTPUTS["vae"], abs=1e-4)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_finished_run_is_reported_and_not_trained_again(cli, metrics, name):
    shutil.copytree(RELEASE / "finished" / name, "run")
    shutil.copy(RELEASE / "features.npz", ".")
    stored = metrics("run")
    status, out, err = cli("train", *COMMANDS[name].split(), "hydra.run.dir=run")
    assert (status, metrics("run")) == (0, stored), err
    table = stored.get("accuracy") or stored["measures"]
    assert all(f"{value:.3f}" in out for row in table.values() for value in row.values())


@pytest.mark.parametrize("name", sorted(path.name for path in (RELEASE / "unfinished").iterdir()))
def test_an_unfinished_run_goes_on_from_its_step(cli, metrics, name):
    shutil.copytree(RELEASE / "unfinished" / name, "run")
    shutil.copy(RELEASE / "features.npz", ".")
    before = pd.read_csv("run/history/ensemble/metrics.csv")
    status, out, err = cli("train", *COMMANDS[name].split(), "hydra.run.dir=run")
    assert (status, "Resuming" in out, metrics("run")["steps"]) == (0, True, 60), err
    assert "under today's loss" in out
    after = pd.read_csv("run/history/ensemble/metrics.csv")
    pd.testing.assert_frame_equal(after.loc[before.index, before.columns], before)
    assert after["step"].max() == 59


def test_an_unfinished_run_keeps_its_linear_members_whatever_today_would_choose(cli, metrics):
    shutil.copytree(RELEASE / "unfinished/linear", "run")
    shutil.copy(RELEASE / "features.npz", ".")
    for folder, members in {"run": "linear heads", "new": "networks"}.items():
        cli("train", *COMMANDS["linear"].split(), f"hydra.run.dir={folder}")
        assert metrics(folder)["members"] == members


def test_a_run_that_went_on_is_skipped_later_and_other_settings_are_refused(cli):
    shutil.copytree(RELEASE / "unfinished/networks", "run")
    command = (
        "train",
        *COMMANDS["networks"].replace("model.steps=60", "").split(),
        "hydra.run.dir=run",
    )
    for other in ("model.lam=3", "model=ncl", "data.label_noise=0.1", "+trainer.precision=64"):
        status, _, err = cli(*command, other)
        assert (status, "holds a run with other settings" in err) == (1, True)
    assert cli(*command)[0] == 0  # with its own 60 steps, whatever today's default is
    assert read_run(Path("run")).metrics["steps"] == 60
    assert "Skipped" in cli(*command)[1]


@pytest.mark.parametrize("released", CONFIGS, ids=lambda each: each["command"])
def test_every_released_command_goes_on_in_its_folder_and_names_todays_classes(cli, released):
    _, out, _ = cli("train", *released["command"].split(), "--cfg", "job", "--resolve")
    stored = migrate_config(released["config"])
    assert continued(stored, yaml.safe_load(out), ())[1] == ""
    targets = [value for key, value in flatten(stored) if key.endswith("_target_") and value]
    assert all(callable(get_object(target)) for target in targets)


def test_a_sweep_is_reported_and_goes_on(cli, metrics):
    shutil.copytree(RELEASE / "sweep", "s")
    assert re.findall(r"job \d .*: (.*)", cli("report", "s")[1]) == ["not finished", "not started"]
    first = metrics("s/0_toy2d_axes_seed100")
    overrides = COMMANDS["networks"].replace("seed=101", "seed=100,101,102").split()
    status, out, err = cli("train", "-m", *overrides, "hydra.sweep.dir=s")
    assert (status, out.count("Resuming")) == (0, 1), err
    assert metrics("s/0_toy2d_axes_seed100") == first
    assert len(list(Path("s").glob("*/metrics.json"))) == 3


@pytest.mark.parametrize("folder", sorted((RELEASE / "models").iterdir()), ids=lambda p: p.name)
def test_a_model_folder_answers_as_it_did(cli, folder):
    [rows] = folder.glob("rows*")
    predicted = pd.read_csv(io.StringIO(cli("predict", folder, rows)[1]))
    pd.testing.assert_frame_equal(predicted, pd.read_csv(folder / "predicted.csv"))

    model = load_model(folder)
    X = pd.read_csv(rows) if rows.is_file() else sorted(rows.rglob("*.png"))
    X = list(X["note"]) if folder.name == "texts" else X
    outputs = getattr(model, "predict_rules_proba", model.predict_rules)(X)
    expected = np.loadtxt(folder / "outputs.csv", delimiter=",")
    assert outputs.ravel() == pytest.approx(expected.ravel(), abs=1e-5)

    now = json.loads(cli("monitor", folder, rows, "--json")[1])
    then = json.loads((folder / "monitor.json").read_text())
    assert (now["alarm"], now["parted"]) == (then["alarm"], then["parted"])
    kept = [[pair["kept"] for pair in each["pairs"]] for each in (now, then)]
    assert kept[0] == pytest.approx(kept[1])
