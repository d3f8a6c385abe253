import numpy as np
import pytest
import torch
from sklearn.metrics import mutual_info_score
from torch import nn

from rulesplit.data.modules import ProblemDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.nn.independence import mean_mutual_information
from rulesplit.nn.members import SharedTrunk
from rulesplit.training.checkpoint import load_ensemble, save_ensemble
from rulesplit.training.fit import fit_ensemble
from rulesplit.training.peers import make_ensemble
from rulesplit.training.recipe import METHODS, Recipe
from rulesplit.training.runtime import Runtime

DATA = ProblemDataModule("toy2d_axes", grid_side=20, test_rows=1000)
X, Y, ROWS = BATCH = next(iter(DATA.train_dataloader()))


def recipe(method, **changes):
    settings = {"lam": 0.3, "probes": 64, "correlation_weight": 1}
    used = {name: value if name in METHODS[method] else 0 for name, value in settings.items()}
    return Recipe(**{"method": method, "attempts": 1, "lam_ramp": (0, 0)} | used | changes)


def untrained(method, **changes):
    ensemble = make_ensemble(recipe(method, n_members=3, **changes), 2)
    ensemble.adapt_to(DATA)
    return ensemble


def cross_entropy(p):
    return -(Y * p.log() + (1 - Y) * (1 - p).log())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_the_labels_and_is_read_back_as_itself(method, tmp_path):
    ensemble = fit_ensemble(recipe(method, steps=150), DATA, 100, Runtime("cpu")).ensemble
    assert ((ensemble.log_odds(DATA.x).T > 0) == DATA.y).mean(1).min() > 0.97
    save_ensemble(ensemble, tmp_path / "last.ckpt")
    loaded = load_ensemble(tmp_path / "last.ckpt")
    assert type(loaded) is type(ensemble)
    assert np.array_equal(loaded.log_odds(DATA.test_x), ensemble.log_odds(DATA.test_x))


def test_bagging_weights_each_row_by_its_members_own_bootstrap_sample():
    bagging = untrained("bagging")
    counts = bagging.counts
    assert counts.sum(1).tolist() == [len(DATA.x)] * 3
    assert (counts == 0).float().mean() == pytest.approx(1 / np.e, abs=0.05)
    assert not torch.equal(counts[0], counts[1])
    assert np.array_equal(DATA.x[ROWS], X)
    expected = (cross_entropy(bagging(X).sigmoid()) * counts[:, ROWS]).mean(1).sum()
    assert torch.allclose(bagging.step_loss(BATCH, 0).total, expected)


def test_negative_correlation_at_full_weight_is_the_error_of_the_mean():
    ncl = untrained("ncl", lam=1)
    expected = 3 * (ncl(X).sigmoid().mean(0) - Y).square().mean()
    assert torch.allclose(ncl.step_loss(BATCH, 0).total, expected)


def test_divdis_information_is_scikit_learns_on_hard_predictions():
    labels = np.random.default_rng(0).random((3, 500)) < 0.3
    labels[1] |= labels[0]
    expected = np.mean(
        [mutual_info_score(labels[a], labels[b]) for a, b in ((0, 1), (0, 2), (1, 2))]
    )
    found = mean_mutual_information(torch.from_numpy(labels).double())
    assert float(found) == pytest.approx(expected, abs=1e-5)


def test_a_shared_trunks_gradients_are_autograds():
    trunk, x = SharedTrunk(3, 2, 8).double(), X.clone().requires_grad_()
    z, gradients = trunk.with_gradients(X)
    assert torch.allclose(z, trunk(x))
    for head in range(3):
        assert torch.allclose(gradients[head], torch.autograd.grad(trunk(x)[head].sum(), x)[0])


@pytest.mark.parametrize("turn", [0, 1, 2])
def test_dbat_trains_one_member_at_a_time_against_the_earlier_ones(turn):
    dbat, step = untrained("dbat", steps=10), 10 * turn + 3
    expected = cross_entropy(dbat(X)[turn].sigmoid()).mean()
    if turn:
        q = dbat(dbat.probes(64, step)).sigmoid()
        expected -= 0.3 * (q[:turn] * (1 - q[turn]) + q[turn] * (1 - q[:turn])).log().mean()
    loss = dbat.step_loss(BATCH, step).total
    assert torch.allclose(loss, expected)
    loss.backward()
    trained = [member[0].w1.grad is not None for member in dbat.members.each]
    assert (trained, dbat.total_steps) == ([m == turn for m in range(3)], 30)


@pytest.mark.parametrize(
    ("method", "changes", "cause"),
    [
        ("bagging", {"lam": 1}, "bagging has no use for lam"),
        ("divdis", {"correlation_weight": 1}, "no use for correlation_weight"),
        ("dbat", {"probes": 0}, "needs probes"),
    ],
)
def test_settings_that_a_method_would_ignore_are_refused(method, changes, cause):
    with pytest.raises(RuleSplitError, match=cause):
        recipe(method, **changes)


def test_divdis_refuses_a_users_member():
    with pytest.raises(RuleSplitError, match="one trunk"):
        make_ensemble(recipe("divdis"), 2, member=lambda: nn.Linear(2, 1))
