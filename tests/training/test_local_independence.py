"""Our loss against its formula, and on the kinds of data that it must serve with one setting."""

import csv
from itertools import combinations

import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.data.problems import PROBLEMS
from rulesplit.data.rows import RowsDataModule
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.nn.independence import scarcity
from rulesplit.nn.members import ACTIVATIONS
from rulesplit.training.fit import Method, fit_ensemble
from rulesplit.training.local_independence import LocalIndependence, OrthogonalGradients
from rulesplit.training.runtime import Runtime

HEADS = Method(steps=300, learning_rate=0.03, attempts=1)
RNG = np.random.default_rng(0)
X, POOL = torch.tensor(RNG.normal(size=(2, 20, 4)))
Y = torch.tensor(RNG.integers(2, size=20))


def by_autograd(ensemble, rows):
    """Each member's outputs and input gradients, and cos² summed over the pairs at each row."""
    rows = ensemble.box(rows).clone().requires_grad_()
    z = ensemble.members(rows)
    gradients = [torch.autograd.grad(zm.sum(), rows, create_graph=True)[0] for zm in z]
    cos2 = sum(
        (a * b).sum(1) ** 2 / ((a * a).sum(1) * (b * b).sum(1) + 1e-6)
        for a, b in combinations(gradients, 2)
    )
    return z, gradients, cos2


def cross_entropy(z):
    return sum(-(Y * p.log() + (1 - Y) * (1 - p).log()).mean() for p in z.sigmoid())


def assert_same_value_and_gradients(ensemble, ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=1e-7, atol=0)
    weights = list(ensemble.parameters())
    gradients = (torch.autograd.grad(loss, weights) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("logits", [1, 2])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_the_papers_step_is_equation_2(activation, logits):
    shape = {"n_members": 3, "width": 12, "activation": activation, "logits": logits}
    ensemble = OrthogonalGradients(n_features=4, **shape).double()
    ensemble.box.fit(X.numpy())
    z, _, cos2 = by_autograd(ensemble, X)
    ours = ensemble.training_step(ensemble.batch((X, Y, None), 0)._replace(lam=2.56), 0)["loss"]
    theirs = cross_entropy(z) + 2.56 * cos2.mean()
    torch.testing.assert_close(ours, theirs, rtol=1e-10, atol=0)
    weights = list(ensemble.parameters())
    gradients = (torch.autograd.grad(loss, weights) for loss in (ours, theirs))
    torch.testing.assert_close(*gradients, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("step", [2, 9])
@pytest.mark.parametrize("b", [0, 0.4, 1])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_our_step_is_the_formula_in_the_docs(activation, b, step):
    settings = {"n_members": 3, "width": 12, "activation": activation, "steps": 10, "guard": 0.3}
    ensemble = LocalIndependence(box_weight=b, n_features=4, seed=step, **settings).double()
    ensemble.adapt_to(RowsDataModule(X, Y, unlabelled=3 * POOL))
    ours = ensemble.training_step(
        ensemble.batch((X, Y, None, 3 * POOL, None), step)._replace(lam=0.7), 0
    )

    box = ensemble.box.sample(20, torch.Generator().manual_seed(0))
    z, gradients, cos2 = by_autograd(ensemble, torch.cat([X, box]))
    z, z_box, z_pool = z[:, :20], z[:, 20:], ensemble(3 * POOL)
    c = torch.cov(z_box.sigmoid(), correction=0)
    pairs = list(combinations(range(3), 2))
    correlation = sum(c[i, j] ** 2 / (c[i, i] * c[j, j] + 1e-6) for i, j in pairs)
    units = [g / (g.square().sum(1, True) + 1e-6).sqrt() for g in gradients]
    sparsity = sum((u.square().mean(0) + 1e-8).sqrt().sum() for u in units)
    here, there = (
        np.mean([((a[i] > 0) != (a[j] > 0)).numpy() for i, j in pairs]) for a in (z, z_pool)
    )
    e = np.clip(2 * (there - here), 0, 1)
    p = z_box.sigmoid()
    apart = sum((p[i] * (1 - p[j]) + p[j] * (1 - p[i])).mean() for i, j in pairs).item() / 3
    unevenness = p.mean(1).var(correction=0) / 2 / (apart + 0.02) ** 2
    in_box = 0.7 * (cos2[:20].mean() + cos2[20:].mean())
    residual = cross_entropy(z) + b * (in_box + (step == 9) * 3 * correlation)
    torch.testing.assert_close(ours["residual"], residual)
    in_box = in_box + min(1, (step - 1) / 3) * 0.03 * (1 + cos2 / 1e-5).log().mean()
    if step == 2:
        guard, in_box = 1, in_box + unevenness
    else:
        guard = 1 + (np.ptp((z > 0).int().numpy(), axis=0).mean() / 0.3) ** 2
        in_box = in_box + (1 - e) * 3 * correlation + 0.1 * sparsity
    push = (1 - b + b * e**2 * (1 - 0.75 / guard)) * 0.2
    theirs = cross_entropy(z) + b * in_box / guard
    theirs = theirs + push * scarcity(ensemble.target.probabilities(z_pool))
    theirs = theirs + (1 - b) * 0.005 * torch.cat([z, z_pool], 1).square().mean(1).sum()
    assert_same_value_and_gradients(ensemble, ours["loss"], theirs)


@pytest.mark.parametrize(("step", "wide", "share"), [(0, False, 1), (9, False, 0), (9, True, 1)])
def test_the_labels_stop_pulling_a_network_that_gets_the_whole_batch_right(step, wide, share):
    settings = {"lam": 0, "correlation_weight": 0, "sparsity_weight": 0, "steps": 10, "wide": wide}
    ensemble = LocalIndependence(n_features=4, **settings).double()
    ensemble.adapt_to(RowsDataModule(X, Y))
    answers = torch.from_numpy(ensemble.predict(X))
    y, weights = answers[:, 0], next(ensemble.parameters())
    assert not torch.equal(answers[:, 1], y)
    losses = (
        ensemble.training_step(ensemble.batch((X, y, None), step), 0)["loss"],
        ensemble.label_loss(ensemble(X), y),
    )
    torch.testing.assert_close(*losses)
    ours, plain = (torch.autograd.grad(loss, weights)[0] for loss in losses)
    torch.testing.assert_close(ours, torch.stack([share * plain[0], plain[1]]))


def test_the_quadratic_pair_is_placed_along_the_edge_of_its_grid():
    data = ProblemDataModule("toy2d_quadratic", grid_side=50, seed=100)
    ensemble = fit_ensemble(Method(steps=1200), data, 100).ensemble
    assert worst_rule(ensemble, data.test_x, data.test_labels) > 0.985


@pytest.mark.parametrize(
    ("rules", "doubted"),
    [
        (lambda x, y: (x, x + y), False),
        (lambda x, y: (x - 5, y + 3), False),
        (lambda x, y: (x.minimum(x + y), x.maximum(x + y)), True),
    ],
)
def test_only_members_that_are_both_correlated_and_uneven_are_doubted(rules, doubted):
    data = ProblemDataModule("toy2d_oblique", grid_side=20, test_rows=10)
    ensemble = Method(probes=4000).build(data)
    ensemble.forward = lambda points: 100 * torch.stack(rules(*points.T)).float()
    # The AND and OR hold 3/8 and 5/8 of the box, and differ on a quarter of it.
    expected = 12 * (3 / 5) ** 2 * (2 / 8**2) / (2 / 4 + 0.04) ** 2 if doubted else 0
    assert ensemble.doubt(ensemble.batch((X[:, :2], Y, None), 0)) == pytest.approx(
        expected, abs=0.03
    )


def test_without_unlabelled_rows_the_box_parts_the_members_whatever_its_weight():
    assert Method(box_weight=0).build(RowsDataModule(X, Y)).box_weight == 1


def worst_rule(ensemble, x, labels):
    return (ensemble.predict(x)[:, :, None] == labels[:, None]).mean(0).max(0).min()


@pytest.mark.parametrize(("useless", "mix"), [(30, None), (31, None), (31, 0), (60, 0.5)])
def test_useless_columns_do_not_hide_a_curved_pair(useless, mix):
    rng, problem = np.random.default_rng(100), PROBLEMS["toy2d_quadratic"]
    (x, y), test = problem.sampled_rows(2500, rng), problem.uniform(2000, rng)
    pool = problem.mixed_rows(4000, mix or 0, rng)
    x, test_x, pool = (np.c_[a, rng.uniform(-10, 10, (len(a), useless))] for a in (x, test, pool))
    data = RowsDataModule(x, y, unlabelled=None if mix is None else pool)
    fitted = fit_ensemble(Method(steps=1500), data, 100)
    assert (fitted.ensemble.wide, fitted.seen["box_weight"]) == (False, 1)
    assert worst_rule(fitted.ensemble, test_x, problem.labels(test)) > 0.97


@pytest.mark.parametrize("seed", [100, 101, 102])
def test_members_do_not_trade_rules_between_three_classes(seed):
    points, test = np.random.default_rng(seed).uniform(0, 3, (2, 6000, 2))
    x = points[np.ptp(points.astype(int), axis=1) == 0]
    ensemble = fit_ensemble(
        Method(steps=600), RowsDataModule(x, x[:, 0].astype(int)), seed
    ).ensemble
    assert worst_rule(ensemble, test, test.astype(int)) > 0.95


@pytest.mark.parametrize("problem", ["toy2d_rotated", "toy2d_quadratic"])
def test_unlabelled_rows_without_conflict_cost_a_table_nothing(problem):
    def worst(mix):
        data = ProblemDataModule(problem, grid_side=50, test_rows=5000, mix=mix)
        ensemble = fit_ensemble(Method(steps=600), data, 100).ensemble
        return worst_rule(ensemble, data.test_x, data.test_labels)

    assert worst(0) > worst(None) - 0.01 > {"toy2d_rotated": 0.97, "toy2d_quadratic": 0.96}[problem]


@pytest.mark.parametrize("seed", [100, 106])
def test_members_that_start_apart_do_not_trade_rules_between_classes(seed):
    points = np.random.default_rng(100).uniform(0, 3, (6000, 2))
    labels = points.astype(int)
    agree = labels[:, 0] == labels[:, 1]
    data = RowsDataModule(points[agree], labels[agree, 0], seed=seed)
    assert [Method().build(data, attempt=n).start for n in (2, 3)] == ["columns", "apart"]
    method = Method(steps=600, attempts=1, lam_ramp=(0, 0), start="apart")
    assert worst_rule(fit_ensemble(method, data, seed).ensemble, points, labels) > 0.95


def test_a_cnn_finds_the_shape_beside_the_colour():
    from sklearn.datasets import load_digits

    digits, rng = load_digits(), np.random.default_rng(100)
    order = rng.permutation(len(digits.target))
    high = (digits.target[order] >= 5).astype(int)
    colour = high ^ ((np.arange(len(high)) >= 700) & (rng.random(len(high)) < 0.5))
    x = digits.images[order, None] / 16 * np.eye(2)[colour, :, None, None]

    def cnn():
        layers = nn.Conv2d(2, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 32), nn.ReLU()
        return nn.Sequential(*layers, nn.Linear(32, 1))

    data = RowsDataModule(x[:700], high[:700], unlabelled=x[700:1400])
    ensemble = fit_ensemble(Method(steps=300, attempts=1, member=cnn), data, 100).ensemble
    assert worst_rule(ensemble, x[1400:].reshape(-1, 128), np.c_[high, colour][1400:]) > 0.85


@pytest.mark.parametrize("mix", [0.1, 0.3])
def test_features_get_linear_heads_which_find_the_rules_untold(features, mix):
    x, y, unlabelled, test_x, test_y = features(mix)
    fitted = fit_ensemble(HEADS, RowsDataModule(x, y, unlabelled=unlabelled))
    assert (fitted.ensemble.wide, fitted.seen["box_weight"]) == (True, 0)
    assert worst_rule(fitted.ensemble, test_x, test_y) > 0.93
    assert np.ptp(fitted.ensemble.predict(unlabelled), axis=1).mean() == pytest.approx(
        mix, abs=0.06
    )


def test_a_spread_signal_gets_networks_if_it_is_not_linear_or_is_an_image(features):
    x, y, *_ = features(0)
    rings = np.random.default_rng(100).normal(size=(2000, 60)) * np.tile([[1], [2]], (1000, 1))
    for data in (RowsDataModule(rings, [0, 1] * 1000), RowsDataModule(x.reshape(-1, 10, 15), y)):
        assert Method().for_data(data).settings["wide"] is False


def test_without_conflict_heads_are_hardly_unmixed_and_keep_the_labels(features):
    x, y, unlabelled, test_x, test_y = features(0)
    data, usual = RowsDataModule(x, y, unlabelled=unlabelled), np.ptp(test_y, axis=1) == 0
    ours, forced = (fit_ensemble(HEADS.changed(unmixing=u), data).ensemble for u in (None, 1))
    assert (ours.answers(test_x[usual]).mean == test_y[usual, 0]).mean() > 0.98
    weakest = [(e.predict(test_x[usual]) == test_y[usual]).mean(0).min() for e in (ours, forced)]
    assert weakest[0] > weakest[1] + 0.02


def test_own_members_part_although_they_cannot_be_unmixed(features):
    x, y, unlabelled, test_x, test_y = features(0.3)
    method = HEADS.changed(member=lambda: nn.Linear(150, 1))
    fitted = fit_ensemble(method, RowsDataModule(x, y, unlabelled=unlabelled))
    assert worst_rule(fitted.ensemble, test_x, test_y) > 0.88


def test_logged_scores_end_at_the_results_and_logging_changes_nothing(features, tmp_path):
    x, y, unlabelled, test_x, test_y = features(0.1)
    data = RowsDataModule(x, y, unlabelled=unlabelled, test_x=test_x, test_y=test_y)
    logged, quiet = (
        fit_ensemble(HEADS, data, 0, Runtime(history=folder)).ensemble
        for folder in (tmp_path, None)
    )
    assert np.array_equal(logged.log_odds(test_x), quiet.log_odds(test_x))
    rows = csv.DictReader((tmp_path / "ensemble/metrics.csv").read_text().splitlines())
    scores = [row["rule_accuracy/member_1/f1"] for row in rows]
    assert float([*filter(None, scores)][-1]) == (logged.predict(test_x, 0) == test_y[:, 0]).mean()
