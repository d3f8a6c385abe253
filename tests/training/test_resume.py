import itertools
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.data.images import ImagesDataModule
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.training import resume
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.fit import Method, fit_ensemble
from rulesplit.training.peers import Bagging, DBat
from rulesplit.training.runtime import Runtime

STEPS = 12


class Cut(BaseException):
    """Stands for a kill: nothing gets to save."""


def dropout():
    return nn.Sequential(nn.LazyLinear(8), nn.Dropout(), nn.Tanh(), nn.Linear(8, 1))


def ensemble(*kind, **settings):
    def train(runtime):
        data = ProblemDataModule("toy2d_axes", grid_side=10, test_rows=50, batch_size=16)
        data.noise = np.full_like(data.x, 0.1)
        fitted = fit_ensemble(Method(*kind, steps=STEPS, attempts=2, **settings), data, 0, runtime)
        return fitted.ensemble.state_dict()

    return train


def vae(**settings):
    def train(runtime):
        bits = np.random.default_rng(0).integers(2, size=(10, 512), dtype=np.uint8)
        model = BetaVAE(steps=2 * STEPS, **settings)
        with runtime.isolated(0):
            runtime.fit(model, ImagesDataModule(bits, 2), "vae")
        return model.state_dict()

    return train


TRAININGS = {
    "ours": ensemble(),
    "dropout": ensemble(member=dropout),
    "dbat": ensemble(DBat),
    "bagging": ensemble(Bagging),
    "vae": vae(),
    "paper_vae": vae(network="paper", patches=None, optimizer="adam"),
}


def runtime(folder, seconds=0):
    logging = {"log_points": 4, "validations": 2, "history": folder}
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
        Terminating.calls += len(x) > 256  # with probes, so not a check or a logged measure
        if Terminating.calls == 5 and len(x) > 256:
            os.kill(os.getpid(), signal.SIGTERM)
        return super().forward(x)


def test_sigterm_saves_the_step_that_it_arrived_in_and_time_adds_up(tmp_path):
    data = ProblemDataModule("toy2d_axes", grid_side=10, test_rows=50)
    quiet = Runtime("cpu", checkpoint_seconds=1000, progress=tmp_path)
    arguments = (
        Method(n_members=1, steps=STEPS, attempts=1, member=lambda: Terminating(2, 1)),
        data,
        0,
        quiet,
    )
    with pytest.raises(SystemExit, match="143"):
        fit_ensemble(*arguments)
    saved = torch.load(tmp_path / "ensemble.ckpt", weights_only=True)
    assert saved["global_step"] == 5

    saved["callbacks"]["Checkpoints"]["cpu_seconds"] = 1000
    torch.save(saved, tmp_path / "ensemble.ckpt")
    assert fit_ensemble(*arguments).cpu_seconds > 1000
    assert Terminating.calls == STEPS + 1  # no step twice, and the judging


@pytest.mark.parametrize(("logged", "saved"), [(2, 3), (5, 6), (STEPS - 1, STEPS)])
def test_sigterm_during_logging_saves_the_step_that_was_logged(tmp_path, logged, saved):
    class Signalling:
        def row(self, stage, row):
            if row["step"] == logged:
                os.kill(os.getpid(), signal.SIGTERM)

    noisy = replace(runtime(tmp_path, 1000), mirror=Signalling())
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
