import numpy as np

from rulesplit.training.conflict import CONVINCING, conflict_evidence


def test_conflict_is_seen_but_new_class_shares_are_not(features):
    x, y, unlabelled, *_ = features(0.2)
    assert conflict_evidence(x, y, unlabelled, 0) > 2 * CONVINCING
    uneven = x[300:][(y[300:] == 1) | (np.arange(300) % 4 == 0)]
    assert abs(conflict_evidence(x[:300], y[:300], uneven, 0)) < CONVINCING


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
