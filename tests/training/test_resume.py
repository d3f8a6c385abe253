import itertools
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.data.images import ImagesDataModule
from rulesplit.data.modules import ProblemDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.training import resume
from rulesplit.training.beta_vae import BetaVAE, VAERecipe
from rulesplit.training.fit import fit_ensemble
from rulesplit.training.history import History
from rulesplit.training.recipe import Recipe
from rulesplit.training.runtime import Runtime

STEPS = 12


class Cut(BaseException):
    """Stands for a kill: nothing gets to save."""


def dropout():
    return nn.Sequential(nn.LazyLinear(8), nn.Dropout(), nn.Tanh(), nn.Linear(8, 1))


def ensemble(member=None, **settings):
    def train(runtime):
        data = ProblemDataModule("toy2d_axes", grid_side=10, test_rows=50, batch_size=16)
        data.noise = np.full_like(data.x, 0.1)
        fitted = fit_ensemble(Recipe(steps=STEPS, attempts=2, **settings), data, 0, runtime, member)
        return fitted.ensemble.state_dict()

    return train


def vae(**settings):
    def train(runtime):
        bits = np.random.default_rng(0).integers(2, size=(10, 512), dtype=np.uint8)
        model = BetaVAE(VAERecipe(steps=2 * STEPS, **settings))
        with runtime.isolated(0):
            runtime.fit(model, ImagesDataModule(bits, 2), 2 * STEPS, "vae")
        return model.state_dict()

    return train


TRAININGS = {
    "ours": ensemble(),
    "dropout": ensemble(dropout),
    "dbat": ensemble(method="dbat", correlation_weight=0),
    "bagging": ensemble(method="bagging", correlation_weight=0, lam=0, probes=0),
    "vae": vae(),
    "paper_vae": vae(network="paper", patches=None, optimizer="adam"),
}


def runtime(folder, seconds=0):
    logging = {"log_points": 4, "validations": 2, "logger": lambda stage: History(folder, stage)}
    return Runtime("cpu", checkpoint_seconds=seconds, progress=folder / "progress", **logging)


def histories(folder):
    return {path.parent.name: path.read_text() for path in folder.glob("*/metrics.csv")}


@pytest.fixture(autouse=True)
def _few_watched_images(monkeypatch):
    monkeypatch.setattr("rulesplit.data.images.WATCHED", 2)


@pytest.mark.parametrize("name", TRAININGS)
def test_a_run_cut_again_and_again_ends_with_the_same_weights_and_history(
    name, tmp_path, monkeypatch
):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    whole.mkdir(), cut.mkdir()
    expected = TRAININGS[name](runtime(whole, seconds=1000))

    write, writes, cuts = resume.write_checkpoint, itertools.count(1), 0

    def write_or_die(*arguments):
        if next(writes) % 6 == 0:
            raise Cut
        write(*arguments)

    monkeypatch.setattr(resume, "write_checkpoint", write_or_die)
    while cuts < 20:
        try:
            found = TRAININGS[name](runtime(cut))
            break
        except Cut:
            cuts += 1
    assert 4 <= cuts < 20
    assert all(torch.equal(found[key], expected[key]) for key in expected)
    assert histories(cut) == histories(whole) != {}
    for path in cut.glob("progress/*"):
        assert torch.load(path, weights_only=True)["global_step"] >= STEPS


class Terminating(nn.Linear):
    calls = 0

    def forward(self, x):
        Terminating.calls += 1
        if Terminating.calls == 6:  # the first call is a check before training
            os.kill(os.getpid(), signal.SIGTERM)
        return super().forward(x)


def test_sigterm_saves_the_step_that_it_arrived_in_and_time_adds_up(tmp_path):
    data = ProblemDataModule("toy2d_axes", grid_side=10, test_rows=50)
    quiet = Runtime("cpu", checkpoint_seconds=1000, progress=tmp_path)
    arguments = Recipe(1, steps=STEPS, attempts=1), data, 0, quiet, lambda: Terminating(2, 1)
    with pytest.raises(SystemExit, match="143"):
        fit_ensemble(*arguments)
    saved = torch.load(tmp_path / "ensemble.ckpt", weights_only=True)
    assert saved["global_step"] == 5

    saved["callbacks"]["Checkpoints"]["cpu_seconds"] = 1000
    torch.save(saved, tmp_path / "ensemble.ckpt")
    assert fit_ensemble(*arguments).cpu_seconds > 1000
    assert Terminating.calls == STEPS + 3  # no step twice; two checks, and the judging


@pytest.mark.parametrize(("logged", "saved"), [(2, 4), (5, 7), (STEPS - 1, STEPS)])
def test_sigterm_between_steps_saves_after_the_next(tmp_path, logged, saved):
    class Signalling(History):
        def log_metrics(self, metrics, step):
            super().log_metrics(metrics, step)
            if step == logged:
                os.kill(os.getpid(), signal.SIGTERM)

    noisy = replace(runtime(tmp_path, 1000), logger=lambda stage: Signalling(tmp_path, stage))
    with pytest.raises(SystemExit, match="143"):
        TRAININGS["ours"](noisy)
    checkpoint = torch.load(tmp_path / "progress/ensemble.ckpt", weights_only=True)
    assert checkpoint["global_step"] == saved


def test_a_damaged_checkpoint_is_named_and_kept(tmp_path):
    (tmp_path / "progress").mkdir()
    (tmp_path / "progress/ensemble.ckpt").write_bytes(b"PK")
    with pytest.raises(RuleSplitError, match=r"ensemble\.ckpt is damaged.*delete it"):
        TRAININGS["ours"](runtime(tmp_path))
    assert (tmp_path / "progress/ensemble.ckpt").read_bytes() == b"PK"
