import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.errors import RuleSplitError
from rulesplit.training.beta_vae import BetaVAE
from rulesplit.training.checkpoint import load_ensemble, load_vae, save_ensemble, save_vae
from rulesplit.training.ensemble import Ensemble

X = np.random.default_rng(0).normal(1e9, 3, (20, 3))


@pytest.mark.parametrize("member", [None, lambda: nn.Linear(3, 1)])
def test_a_saved_ensemble_predicts_the_same(tmp_path, member):
    ensemble = Ensemble(3, seed=7, n_members=np.int64(3), lam=2, member=member)
    ensemble.box.fit(X)
    for weights in ensemble.parameters():
        weights.data += 0.1
    save_ensemble(ensemble, tmp_path / "last.ckpt")
    loaded = load_ensemble(tmp_path / "last.ckpt", member)
    assert (loaded.n_members, loaded.hparams["lam"]) == (3, 2)
    assert np.array_equal(loaded.log_odds(X), ensemble.log_odds(X))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"format": 4}, "format 4"),
        ({"weights": 1}, "not a rulesplit checkpoint"),
        ({"format": 1, "custom_member": True}, "pass member="),
        (nn.Linear(1, 1), "not a rulesplit checkpoint"),  # a pickled object is never built
    ],
)
def test_other_files_are_refused(tmp_path, content, cause):
    torch.save(content, tmp_path / "last.ckpt")
    with pytest.raises(RuleSplitError, match=cause):
        load_ensemble(tmp_path / "last.ckpt")


@pytest.mark.parametrize("kept", [0, 100, 20_000])
def test_a_truncated_checkpoint_is_refused(tmp_path, kept):
    path = tmp_path / "last.ckpt"
    save_ensemble(Ensemble(3), path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(RuleSplitError, match="damaged"):
        load_ensemble(path)


def test_the_wrong_kind_of_member_is_refused(tmp_path):
    save_ensemble(Ensemble(3), tmp_path / "last.ckpt")
    with pytest.raises(RuleSplitError, match="do not fit"):
        load_ensemble(tmp_path / "last.ckpt", lambda: nn.Linear(3, 1))


@pytest.mark.parametrize("network", ["broadcast", "paper"])
def test_a_saved_vae_encodes_the_same_and_is_frozen(tmp_path, network):
    vae = BetaVAE(network, latents=4, patches=None, seed=3)
    for weights in vae.parameters():
        weights.data *= 1.1
    save_vae(vae, tmp_path / "last.ckpt")
    loaded = load_vae(tmp_path / "last.ckpt")
    bits = np.random.default_rng(0).integers(256, size=(3, 512), dtype=np.uint8)
    assert np.array_equal(loaded.posterior(bits), vae.posterior(bits))
    assert not any(weights.requires_grad for weights in loaded.parameters())


def test_an_ensemble_and_a_vae_are_not_taken_for_each_other(tmp_path):
    save_ensemble(Ensemble(3), tmp_path / "ensemble")
    save_vae(BetaVAE(), tmp_path / "vae")
    with pytest.raises(RuleSplitError, match="holds an ensemble, not a VAE"):
        load_vae(tmp_path / "ensemble")
    with pytest.raises(RuleSplitError, match="holds a VAE, not an ensemble"):
        load_ensemble(tmp_path / "vae")


def test_a_flipped_bit_among_the_weights_is_noticed(tmp_path):
    path = tmp_path / "last.ckpt"
    save_vae(BetaVAE(), path)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(RuleSplitError, match="damaged"):
        load_vae(path)
