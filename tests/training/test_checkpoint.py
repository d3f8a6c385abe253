import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.errors import RuleSplitError
from rulesplit.training.checkpoint import load_ensemble, save_ensemble
from rulesplit.training.ensemble import Ensemble
from rulesplit.training.recipe import Recipe

X = np.random.default_rng(0).normal(1e9, 3, (20, 3))


@pytest.mark.parametrize("member", [None, lambda: nn.Linear(3, 1)])
def test_a_saved_ensemble_predicts_the_same(tmp_path, member):
    ensemble = Ensemble(Recipe(np.int64(3), lam=np.float32(2)), 3, 7, member)
    ensemble.box.fit(X)
    for weights in ensemble.parameters():
        weights.data += 0.1
    save_ensemble(ensemble, tmp_path / "last.ckpt")
    loaded = load_ensemble(tmp_path / "last.ckpt", member)
    assert loaded.recipe == ensemble.recipe
    assert np.array_equal(loaded.log_odds(X), ensemble.log_odds(X))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"format": 2}, "format 2"),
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
    save_ensemble(Ensemble(Recipe(), 3), path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(RuleSplitError, match="damaged"):
        load_ensemble(path)


def test_the_wrong_kind_of_member_is_refused(tmp_path):
    save_ensemble(Ensemble(Recipe(), 3), tmp_path / "last.ckpt")
    with pytest.raises(RuleSplitError, match="do not fit"):
        load_ensemble(tmp_path / "last.ckpt", lambda: nn.Linear(3, 1))
