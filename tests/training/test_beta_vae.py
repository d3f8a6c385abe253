import csv

import pytest
import torch
from matplotlib.image import imread

from rulesplit.data.images import ImagesDataModule
from rulesplit.errors import DivergenceError, RuleSplitError
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.runtime import Runtime


def train(sprites, seed=0, history=None, **settings):
    vae, runtime = BetaVAE(seed=seed, **settings), Runtime("cpu", validations=2, history=history)
    with runtime.isolated(seed):
        runtime.fit(vae, ImagesDataModule(sprites.bits, 8, seed), "vae")
    return vae


def test_the_logged_loss_is_burgesss_on_both_sides_of_the_capacity(sprites, tmp_path):
    settings = {"steps": 40, "gamma": 3, "capacity": 400, "capacity_steps": 20}
    train(sprites, history=tmp_path, **settings)
    rows = csv.DictReader((tmp_path / "vae/metrics.csv").read_text().splitlines())
    rows = [{k.removeprefix("train/"): float(v) for k, v in row.items() if v} for row in rows]
    steps = [row for row in rows if "loss" in row]
    for row in steps:
        assert row["capacity"] == pytest.approx(min(400, 20 * row["step"]))
        assert row["kl"] == pytest.approx(sum(row[f"kl/z{i}"] for i in range(1, 11)), rel=1e-4)
        expected = row["reconstruction"] + 3 * abs(row["kl"] - row["capacity"])
        assert row["loss"] == pytest.approx(expected, rel=1e-4)
    assert {row["kl"] > row["capacity"] for row in steps} == {True, False}

    first, last = (row["watched/reconstruction"] for row in rows if "loss" not in row)
    assert last < first
    pictures = [imread(path).shape for path in tmp_path.glob("vae/*.png")]
    assert pictures == [(2 * 66 + 2, 12 * 66 + 2)] * 2


def test_the_seed_alone_decides_the_weights(sprites):
    state = torch.get_rng_state()
    a, b, c = (train(sprites, seed, steps=3).state_dict() for seed in (1, 1, 2))
    assert all(torch.equal(a[key], b[key]) and not torch.equal(a[key], c[key]) for key in a)
    assert torch.equal(state, torch.get_rng_state())


def test_divergence_is_an_error(sprites):
    with pytest.raises(DivergenceError, match="lower learning_rate"):
        train(sprites, steps=20, learning_rate=1e6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"network": "paper"}, "patches needs network=broadcast"),
        ({"gamma": -1}, "gamma must not be negative"),
        ({"steps": None}, "steps must be a whole number"),
        ({"clip": 0}, "clip must be greater than 0"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(RuleSplitError, match=cause):
        BetaVAE(**settings)
