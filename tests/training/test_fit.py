import csv
import os
import signal

import numpy as np
import pytest
import torch
from torch import nn

from rulesplit.data.rows import RowsDataModule
from rulesplit.data.synthetic import ProblemDataModule
from rulesplit.errors import DivergenceError, RuleSplitError
from rulesplit.training.fit import Method, fit_ensemble
from rulesplit.training.runtime import Runtime

CPU = Runtime("cpu")


@pytest.fixture
def data():
    return ProblemDataModule("toy2d_rotated", grid_side=30, test_rows=2000)


def weights(fitted):
    return torch.cat([p.flatten() for p in fitted.ensemble.parameters()])


def logging_to(folder):
    return Runtime("cpu", history=folder)


def test_the_lowest_objective_wins_and_a_good_attempt_ends_the_search(data):
    def fit(attempts, good_enough):
        method = Method(steps=30, attempts=attempts, good_enough=good_enough)
        return fit_ensemble(method, data, 100, CPU)

    every = fit(4, good_enough=0)
    assert len(set(every.objectives.values())) == 4
    best = min(every.objectives.values())
    assert every.objectives[every.chosen] == best
    stopped = fit(9, good_enough=every.residual)
    assert list(stopped.objectives)[-1] == every.chosen
    assert torch.equal(weights(stopped), weights(every))
    assert len(fit(4, good_enough=100).objectives) == 1


def test_true_rules_do_not_reach_training_or_the_choice_of_attempt(data, tmp_path):
    method = Method(steps=30, attempts=2)
    told = fit_ensemble(method, data, 0, logging_to(tmp_path))
    blind = fit_ensemble(method, RowsDataModule(data.x, data.y), 0, CPU)
    assert told.objectives == blind.objectives
    assert torch.equal(weights(told), weights(blind))


def test_the_history_holds_the_documented_measures(data, tmp_path):
    method = Method(steps=200, attempts=1)
    ensemble = fit_ensemble(method, data, 0, logging_to(tmp_path)).ensemble
    last = {}
    for row in csv.DictReader((tmp_path / "ensemble/metrics.csv").read_text().splitlines()):
        last.update({key: float(value) for key, value in row.items() if value})

    terms = last["train/penalty"] + last["train/probe_penalty"]
    total = last["train/cross_entropy"] + terms + 0.03 * last["train/log_penalty"]
    total += 3 * last["train/correlation"] + 0.1 * last["train/sparsity"]
    assert last["train/loss"] == pytest.approx(total, rel=1e-4)
    assert last["train/cos2"] == pytest.approx(last["train/penalty"], rel=1e-2)  # a single pair
    assert last["train/local_mi"] >= last["train/cos2"] / 2
    assert min(last["train/accuracy/member_1"], last["train/accuracy/member_2"]) > 0.9
    predicted = ensemble.log_odds(data.test_x) > 0
    for member, rule in np.ndindex(2, 2):
        expected = np.mean(predicted[:, member] == data.test_labels[:, rule])
        assert last[f"rule_accuracy/member_{member + 1}/f{rule + 1}"] == pytest.approx(expected)


def test_a_users_module_learns_both_rules_through_autograd(data):
    method = Method(steps=500, learning_rate=0.1, attempts=1, member=lambda: nn.LazyLinear(1))
    ensemble = fit_ensemble(method, data, 100, CPU).ensemble
    accuracy = ((ensemble.log_odds(data.test_x) > 0)[..., None] == data.test_labels[:, None]).mean(
        0
    )
    assert sorted(accuracy.argmax(0)) == [0, 1]
    assert accuracy.max(0).min() > 0.97


def test_a_module_with_dropout_is_seeded_and_is_scored_without_dropout(data):
    def member():
        return nn.Sequential(nn.Linear(2, 8), nn.Dropout(), nn.Tanh(), nn.Linear(8, 1))

    method = Method(steps=10, attempts=1, member=member)
    a, b, c = (fit_ensemble(method, data, seed, CPU) for seed in (0, 0, 1))
    assert np.array_equal(a.ensemble.log_odds(data.x), b.ensemble.log_odds(data.x))
    assert not torch.equal(weights(a), weights(c))


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        (lambda: nn.Linear(5, 1), "on rows of 2 columns"),
        (lambda: nn.AdaptiveAvgPool1d(1), "no weights"),
    ],
)
def test_an_unfit_module_is_refused(data, member, cause):
    with pytest.raises(RuleSplitError, match=cause):
        fit_ensemble(Method(steps=5, member=member), data, 0, CPU)


@pytest.mark.parametrize("steps", [1, 500])
def test_a_non_finite_loss_stops_training_even_on_the_last_step(data, steps):
    with pytest.raises(DivergenceError, match=r"non-finite.*by step (1|10);"):
        fit_ensemble(Method(steps=steps, learning_rate=1e30), data, 0, CPU)


class Signalling(nn.Linear):
    def __init__(self, number):
        super().__init__(2, 1)
        self.number, self.calls = number, 0

    def forward(self, x):
        self.calls += 1
        if self.calls == 4:
            os.kill(os.getpid(), self.number)
        return super().forward(x)


def test_ctrl_c_stays_an_interrupt_and_keeps_working(data):
    original = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit_ensemble(
                Method(n_members=1, steps=50, member=lambda: Signalling(signal.SIGINT)),
                data,
                0,
                CPU,
            )
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, original)


def test_sigterm_is_not_mistaken_for_success(data):
    with pytest.raises(SystemExit) as stop:
        fit_ensemble(
            Method(n_members=1, steps=50, member=lambda: Signalling(signal.SIGTERM)), data, 0, CPU
        )
    assert stop.value.code == 143
