from pathlib import Path

import numpy as np
import pytest
import torch

from rulesplit.experiments.paper.dsprites import SHIPPED, frozen_vae
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.checkpoint import load_ensemble, load_vae, save_ensemble, save_vae
from rulesplit.training.ensemble import Ensemble

FEW = "data.rows_per_class=200", "data.test_rows=300", "data.unlabelled_rows=200", "explain.rows=0"
SMALL = "experiment=dsprites", *FEW, "model.steps=10", "model.attempts=1", "model.width=16"


def figures(folder):
    return {path.stem for path in Path(folder).glob("figures/*.png")}


def same_weights(a, b):
    return all(map(torch.equal, a.state_dict().values(), b.state_dict().values()))


def test_the_shipped_encoder_separates_scale_x_and_y(cli, metrics):
    size = "data.rows_per_class=10000", "data.unlabelled_rows=20000", "data.test_rows=3000"
    short = "model.steps=1000", "+normal.steps=300"
    assert cli("train", "experiment=dsprites", "seed=100", *size, *short, "hydra.run.dir=r")[0] == 0
    result = metrics("r")
    assert list(result["recovery"]) == ["scale", "x", "y"]
    assert min(result["recovery"].values()) >= 0.97
    for rule, member in result["matched"].items():
        assert max(v for other, v in result["accuracy"][member].items() if other != rule) < 0.6
    assert max(result["accuracy"]["normal"].values()) < 0.85

    assert result["source"]["kind"] == "rendered"
    assert figures("r") == {"traversals", "accuracy", "walks", "decoded", "fidelity", "curves"}
    for rule, member in result["matched"].items():
        assert result["explanations"][member]["share"][rule] > 0.8
    page = Path("r/report.html").read_text("utf-8")
    assert all(text in page for text in ("Figure 6.", "Figure 8.", "Figure 9.", "(0.815)"))


def test_the_shipped_encoder_is_small_and_is_seed_0_of_the_fast_recipe(configured):
    assert SHIPPED.stat().st_size < 3e6
    assert frozen_vae().hparams == configured("experiment=dsprites_vae").model.hparams
    assert frozen_vae().hparams == BetaVAE(seed=0).hparams


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_training_leaves_the_encoder_unchanged_and_the_folder_reproduces_its_scores(
    configured, sprites, tmp_path, recipe
):
    experiment = configured(*SMALL, f"recipe={recipe}")
    result = experiment.run(tmp_path)
    stored = load_vae(tmp_path / "vae.ckpt")
    assert same_weights(experiment.data.vae, frozen_vae())
    assert same_weights(stored, frozen_vae())

    data, ensemble = experiment.data, load_ensemble(tmp_path / "last.ckpt")
    means, variances = stored.posterior(sprites.bits[data.rows["test"]])
    correct = (ensemble.log_odds(means)[:, :1] > 0) == data.test_labels
    assert list(result["accuracy"]["member_1"].values()) == correct.mean(0).tolist()
    assert np.array_equal(ensemble.box.varies, variances.mean(0) <= 0.7)
    assert not ensemble.box.varies.all()


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_pretraining_run_is_reported_and_can_be_the_encoder(cli, metrics, monkeypatch, recipe):
    monkeypatch.setattr("rulesplit.experiments.paper.pretraining.SCORED", 512)
    short = "model.steps=2", "model.latents=4", "trainer.validations=1", "trainer.threads=1"
    command = "train", "experiment=dsprites_vae", f"recipe={recipe}", "seed=7", *short
    status, out, err = cli(*command, "hydra.run.dir=runs/vae")
    assert status == 0, err
    result = metrics("runs/vae")
    assert result["measures"]["vae"]["kl"] == pytest.approx(sum(result["latents"]["kl"]))
    assert (result["source"]["kind"], "mig" in out) == ("rendered", True)
    assert figures("runs/vae") >= {"reconstructions", "factors", "vae_curves"}

    # Two steps leave every latent slack, until the posterior is narrowed by hand.
    status, _, err = cli("train", *SMALL, "data.vae=runs/vae")
    assert (status, "0 active latents" in err, "3 members" in err) == (1, True, True)
    vae = load_vae("runs/vae/last.ckpt")
    vae.vae.encoder[-1].bias[4:7] = -3
    save_vae(vae, Path("mine.ckpt"))
    assert cli("train", *SMALL, "data.vae=mine.ckpt", "hydra.run.dir=runs/mine")[0] == 0
    assert metrics("runs/mine")["vae"].items() >= {"seed": 7, "active_latents": 3}.items()
    status, out, _ = cli("report", "runs")
    assert (status, "dsprites, recipe=fast" in out, "dsprites_vae," in out) == (0, True, True)


def test_the_paper_recipes_are_what_the_authors_ran(configured):
    vae = configured("experiment=dsprites_vae", "recipe=paper")
    assert (
        vae.model.hparams
        == BetaVAE(
            "paper", 10, 1, 20, 100_000, None, 7_800_000, "adam", 5e-4, "constant", None
        ).hparams
    )
    members = configured("experiment=dsprites", "recipe=paper", *FEW[:2])
    expected = {"width": 256, "activation": "softplus", "steps": 5000, "learning_rate": 1e-3}
    assert members.model.settings.items() >= (expected | {"lam": 25.6, "probes": 0}).items()
    assert members.normal.build(members.data).hparams.items() >= expected.items()
    assert (vae.data.batch_size, members.data.batch_size) == (64, 256)
    assert members.data.unlabelled is None
    assert members.data.noise.shape == members.data.x.shape


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_the_plain_penalty_hides_in_slack_pixels_and_the_remedy_does_not(cli, metrics, recipe):
    short = "model.steps=300", "data.batch_size=64", "model.learning_rate=5e-3"
    command = "train", "experiment=slack_pixels", f"recipe={recipe}", "seed=100", *short
    assert cli(*command, "hydra.run.dir=r")[0] == 0
    none, plain, remedy = metrics("r")["measures"].values()
    assert plain["slack_share"] > 1.5 * max(none["slack_share"], remedy["slack_share"])
    assert max(plain["cos2"], remedy["cos2_by_spread"]) < 0.03
    assert min(plain["cos2_by_spread"], none["cos2"]) > 0.1
    assert min(each["accuracy"] for each in (none, plain, remedy)) > 0.9
    assert "Figure 7." in Path("r/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("dsprites data.vae=nowhere", "no VAE checkpoint at nowhere"),
        ("dsprites data.vae=ensemble.ckpt", "holds an ensemble, not a VAE"),
        ("dsprites data.vae=other.ckpt", "not a rulesplit checkpoint of a VAE"),
        ("dsprites data.vae=nan.ckpt", "NaN"),
        ("dsprites data.source=nowhere.npz", "no file at nowhere.npz"),
        ("dsprites data.source=other.ckpt", "no array named imgs"),
        ("dsprites +data.rows=5", "unknown setting data.rows"),
        ("dsprites_vae +model.lam=1", "unknown setting model.lam"),
        ("dsprites_vae model.latents=0", "latents must be a whole number"),
        ("toy8d model=beta_vae", "cannot use model=beta_vae"),
        ("slack_pixels model=restarts", "which RandomRestarts lacks"),
        ("slack_pixels model.n_members=1", "at least 2"),
        ("slack_pixels data.download=true", "download needs mnist=FOLDER"),
    ],
)
def test_bad_input_gives_a_short_error_and_writes_nothing(cli, tmp_path, overrides, cause):
    save_ensemble(Ensemble(3), tmp_path / "ensemble.ckpt")
    torch.save({"state_dict": {}}, tmp_path / "other.ckpt")
    diverged = BetaVAE()
    diverged.vae.basis.data[0, 0] = torch.nan
    save_vae(diverged, tmp_path / "nan.ckpt")
    status, _, err = cli("train", *f"experiment={overrides}".split())
    assert (status, cause in err, len(err.splitlines()) < 5) == (1, True, True)
    assert not list(Path().glob("outputs/*"))
