import csv

import numpy as np
import pytest
from torch import nn

from rulesplit.data.rows import RowsDataModule
from rulesplit.encoders.conflict import CONVINCING, conflict_evidence
from rulesplit.training.fit import Method, fit_ensemble
from rulesplit.training.runtime import Runtime

METHOD = Method(steps=300, learning_rate=0.03, attempts=1)


def recovery(ensemble, x, labels):
    return (ensemble.predict(x)[:, :, None] == labels[:, None]).mean(0).max(0)


@pytest.mark.parametrize("mix", [0.1, 0.3])
def test_rules_and_their_rate_are_found_untold(features, mix):
    x, y, unlabelled, test_x, test_y = features(mix)
    fitted = fit_ensemble(METHOD, RowsDataModule(x, y, unlabelled=unlabelled))
    assert recovery(fitted.ensemble, test_x, test_y).min() > 0.93
    assert fitted.seen["mix_rate"] == pytest.approx(mix, abs=0.05)


def test_without_conflict_members_keep_their_labels(features):
    x, y, unlabelled, test_x, test_y = features(0)
    fitted = fit_ensemble(METHOD, RowsDataModule(x, y, unlabelled=unlabelled))
    usual = np.ptp(test_y, axis=1) == 0
    assert fitted.seen["conflict"] < CONVINCING
    assert (fitted.ensemble.predict(test_x[usual]) == test_y[usual]).mean(0).min() > 0.98


def test_own_members_part_although_they_cannot_be_unmixed(features):
    x, y, unlabelled, test_x, test_y = features(0.3)
    method = METHOD.changed(member=lambda: nn.Linear(150, 1))
    fitted = fit_ensemble(method, RowsDataModule(x, y, unlabelled=unlabelled))
    assert recovery(fitted.ensemble, test_x, test_y).min() > 0.88


def test_logged_scores_end_at_the_results_and_logging_changes_nothing(features, tmp_path):
    x, y, unlabelled, test_x, test_y = features(0.1)
    data = RowsDataModule(x, y, unlabelled=unlabelled, test_x=test_x, test_y=test_y)
    logged, quiet = (
        fit_ensemble(METHOD, data, 0, Runtime(history=folder)).ensemble
        for folder in (tmp_path, None)
    )
    assert np.array_equal(logged.log_odds(test_x), quiet.log_odds(test_x))
    rows = csv.DictReader((tmp_path / "ensemble/metrics.csv").read_text().splitlines())
    scores = [row["rule_accuracy/member_1/f1"] for row in rows]
    assert float([*filter(None, scores)][-1]) == (logged.predict(test_x, 0) == test_y[:, 0]).mean()


def test_rows_that_share_sources_are_no_sign_of_conflict():
    def evidence(seed):
        rng = np.random.default_rng(seed)

        def rows():  # half of a row's features come from one of 100 sources
            source = np.arange(600) % 100
            x = np.c_[rng.normal(size=(100, 40))[source], rng.normal(size=(600, 80))]
            return x + 0.2 * (source % 2 * 2 - 1)[:, None], source % 2

        return conflict_evidence(*rows(), rows()[0], seed)

    found = [evidence(seed) for seed in range(100, 120)]
    assert np.mean(found) < CONVINCING * 0.6  # permutations alone give about 8


def test_a_change_of_domain_neither_hides_a_conflict_nor_makes_one(features):
    shift = np.random.default_rng(0).normal(size=150) * 0.3
    for mix in (0, 0.5):
        x, y, unlabelled, *_ = features(mix)
        assert (conflict_evidence(x, y, unlabelled + shift, 0) > CONVINCING) == (mix > 0)
