import numpy as np
import pytest
import torch
from hydra.utils import get_class
from sklearn.metrics import mutual_info_score
from torch import nn

from rulesplit.data.rows import RowsDataModule
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.errors import RuleSplitError
from rulesplit.experiments.settings import METHODS
from rulesplit.nn.independence import mean_mutual_information
from rulesplit.nn.members import SharedTrunk
from rulesplit.training.checkpoint import load_ensemble, save_ensemble
from rulesplit.training.fit import Method, fit_ensemble
from rulesplit.training.runtime import Runtime

DATA = ProblemDataModule("toy2d_axes", grid_side=20, test_rows=1000)
X, Y, ROWS = BATCH = next(iter(DATA.train_dataloader()))


def method(name, **changes):
    settings = {
        "attempts": 1,
        "lam_ramp": (0, 0),
        "lam": 0.3 * (name not in ("restarts", "bagging", "dfr", "ceiling")),
    }
    return Method(get_class(METHODS[name]), **settings | changes)


def untrained(name, **changes):
    return method(name, n_members=3, **changes).build(DATA)


def loss(ensemble, step=0):
    return ensemble.training_step(ensemble.batch(BATCH, step), 0)["loss"]


def cross_entropy(p):
    return -(Y * p.log() + (1 - Y) * (1 - p).log())


@pytest.mark.parametrize("own_member", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", METHODS)
def test_every_method_fits_the_labels_and_is_read_back(name, classes, own_member, tmp_path):
    x = np.random.default_rng(0).uniform(0, classes, 300)[:, None].repeat(2, 1)
    data = RowsDataModule(x, x[:, 0].astype(int))
    if name in ("dfr", "ceiling"):
        data.unlabelled, data.unlabelled_labels = x, x.astype(int)
    member = (lambda: nn.Linear(2, 3 if classes == 3 else 1)) if own_member else None
    chosen = method(name, steps=150, member=member, learning_rate=0.3 if own_member else 0.01)
    gentle = {"lam": chosen.settings["lam"] / 10} | (
        {"share_weight": 1} if name == "divdis" else {}
    )
    chosen = chosen.changed(**gentle)  # the two columns hold one rule
    ensemble = fit_ensemble(chosen, data, 100, Runtime("cpu")).ensemble
    assert (data.y == ensemble.predict(x).T).mean(1).min() > 0.9
    assert np.array_equal(ensemble.predict(x, member=1), ensemble.predict(x)[:, 1])
    save_ensemble(ensemble, tmp_path / "last.ckpt")
    ours = load_ensemble(tmp_path / "last.ckpt", member)
    lightnings = chosen.kind.load_from_checkpoint(
        tmp_path / "last.ckpt", member=member, weights_only=True
    )
    for loaded in (ours, lightnings):
        assert np.array_equal(loaded.log_odds(x), ensemble.log_odds(x))


def test_bagging_weights_each_row_by_its_members_own_bootstrap_sample():
    bagging = untrained("bagging")
    counts = bagging.counts
    assert counts.sum(1).tolist() == [len(DATA.x)] * 3
    assert (counts == 0).float().mean() == pytest.approx(1 / np.e, abs=0.05)
    assert not torch.equal(counts[0], counts[1])
    assert np.array_equal(DATA.x[ROWS], X)
    expected = (cross_entropy(bagging(X).sigmoid()) * counts[:, ROWS]).mean(1).sum()
    assert torch.allclose(loss(bagging), expected)


def test_negative_correlation_at_full_weight_is_the_error_of_the_mean():
    ncl = untrained("ncl", lam=1)
    expected = 3 * (ncl(X).sigmoid().mean(0) - Y).square().mean()
    assert torch.allclose(loss(ncl), expected)


def test_divdis_information_is_scikit_learns_on_hard_predictions():
    labels = np.random.default_rng(0).random((3, 500)) < 0.3
    labels[1] |= labels[0]
    expected = np.mean(
        [mutual_info_score(labels[a], labels[b]) for a, b in ((0, 1), (0, 2), (1, 2))]
    )
    found = mean_mutual_information(torch.eye(2).double()[labels.astype(int)])
    assert float(found) == pytest.approx(expected, abs=1e-5)


def test_divdis_adds_the_divergence_of_each_heads_shares_from_the_labels():
    divdis = untrained("divdis")
    p, share = divdis(divdis.probes(256, 0)).sigmoid().mean(1), DATA.y.mean()
    expected = (p * (p / share).log() + (1 - p) * ((1 - p) / (1 - share)).log()).sum()
    terms = divdis.training_step(divdis.batch(BATCH, 0), 0)
    assert terms["shares"].item() == pytest.approx(expected.item(), abs=1e-4)


def test_ace_trains_the_probes_that_disagree_most_in_each_direction():
    ace = method("ace", mix=0.25, steps=10).build(DATA)
    p = ace(ace.probes(256, 9)).sigmoid()
    tops = [(p[a] * (1 - p[1 - a])).log().topk(32).values.mean() for a in (0, 1)]
    terms = ace.training_step(ace.batch(BATCH, 9), 0)
    assert terms["diversity"].item() == pytest.approx(-sum(tops).item(), rel=1e-5)
    assert terms["loss"].item() / 2 == pytest.approx(  # the authors' loss
        (terms["cross_entropy"] / 2 + 0.3 * terms["diversity"]).item()
    )


def test_ace_counts_every_combination_of_classes_on_which_three_members_do_not_all_agree():
    ace = untrained("ace", mix=6 * 8 / 256, steps=10)
    log_p = ace.target.log_probabilities(ace(ace.probes(256, 9)))
    kinds = [kind for kind in np.ndindex(2, 2, 2) if np.ptp(kind)]
    tops = [sum(log_p[m, :, k] for m, k in enumerate(kind)).topk(8).values.mean() for kind in kinds]
    found = ace.training_step(ace.batch(BATCH, 9), 0)["diversity"]
    assert found.item() == pytest.approx(-sum(tops).item(), rel=1e-4)


def test_dfr_refits_only_the_last_layer_and_learns_each_rule_from_new_labels():
    data = ProblemDataModule("toy2d_axes", grid_side=20, test_rows=500, mix=0.5)
    dfr, plain = (
        fit_ensemble(
            method(name, steps=150, learning_rate=0.03), data, 100, Runtime("cpu")
        ).ensemble
        for name in ("dfr", "restarts")
    )
    assert torch.equal(dfr.members.w2, plain.members.w2)
    assert (dfr.predict(data.test_x) == data.test_labels).mean(0).min() > 0.9


def test_another_explanation_leaves_the_column_that_the_first_member_read():
    rng = np.random.default_rng(100)
    y = rng.integers(2, size=400)
    x = (2 * y[:, None] - 1) * np.array([1, 1]) + rng.normal(size=(400, 2)) * [0.05, 0.5]
    chosen = method(
        "another_explanation",
        steps=200,
        lam=10,
        cutoff=1,
        member=lambda: nn.Linear(2, 1),
        learning_rate=0.1,
    )
    first, second = fit_ensemble(
        chosen, RowsDataModule(x, y), 100, Runtime("cpu")
    ).ensemble.members.each
    read = first.weight.abs().argmax()
    assert second.weight[0, read].abs() < second.weight[0, 1 - read] / 10


def test_dbat_disagrees_on_the_earlier_members_likeliest_of_many_classes():
    x = np.random.default_rng(0).uniform(0, 3, (200, 2))
    data = RowsDataModule(x, x[:, 0].astype(int))
    dbat = method("dbat", steps=10).build(data)
    earlier, own = dbat(dbat.probes(256, 13)).softmax(2)
    q, likeliest = earlier.max(1)
    p = own[range(256), likeliest]
    found = dbat.training_step(dbat.batch(next(iter(data.train_dataloader())), 13), 0)["diversity"]
    assert found.item() == pytest.approx(-(p * (1 - q) + q * (1 - p)).log().mean().item(), rel=1e-4)


def test_the_ceiling_gives_each_member_its_own_rule():
    data = ProblemDataModule("toy2d_quadratic", grid_side=20, test_rows=500, mix=0.5)
    ceiling = fit_ensemble(method("ceiling", steps=150), data, 100, Runtime("cpu")).ensemble
    assert (ceiling.predict(data.test_x) == data.test_labels).mean(0).min() > 0.97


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
        q = dbat(dbat.probes(256, step)).sigmoid()
        expected -= 0.3 * (q[:turn] * (1 - q[turn]) + q[turn] * (1 - q[:turn])).log().mean()
    found = loss(dbat, step)
    assert torch.allclose(found, expected)
    found.backward()
    trained = [member[0].w1.grad is not None for member in dbat.members.each]
    assert (trained, dbat.total_steps) == ([m == turn for m in range(3)], 30)


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("bagging", {"lam": 1}, "Bagging has no use for lam"),
        ("ncl", {"probes": 1}, "no use for probes"),
        ("dbat", {"probes": 0}, "needs probes"),
    ],
)
def test_settings_that_a_method_would_ignore_are_refused(name, changes, cause):
    with pytest.raises(RuleSplitError, match=cause):
        untrained(name, **changes)


def test_the_ceiling_takes_true_labels_that_are_a_reversed_view():
    x = np.random.default_rng(0).uniform(0, 2, (50, 2))
    data = RowsDataModule(x, x[:, 0].astype(int), unlabelled=x)
    data.unlabelled_labels = x.astype(int)[:, ::-1]
    assert method("ceiling").build(data).pool_y.tolist() == x.astype(int).T[::-1].tolist()
