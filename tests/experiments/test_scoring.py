from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesplit.experiments.paper.pretraining import factor_information, information_gap
from rulesplit.experiments.scoring import diversity, match_members, rule_scores


def test_accuracy_is_counted_against_each_rule():
    labels = np.array([[1, 1], [1, 0], [0, 0], [0, 1]], bool)
    predictions = {"m": np.array([1, 1, 0, 1], bool), "n": ~labels[:, 0]}
    assert rule_scores(predictions, ["m"], labels, ["f1", "f2"])["accuracy"] == {
        "m": {"f1": 0.75, "f2": 0.75},
        "n": {"f1": 0.0, "f2": 0.5},
    }


def test_a_member_may_be_named_by_its_place():
    scores = rule_scores({0: np.array([1, 0])}, [0], np.array([[1], [0]]), ["y"])
    assert scores["worst_rule"] == 1


def test_the_worst_group_is_that_of_the_member_matched_to_the_rule():
    labels, groups = np.array([[1], [1], [0], [0], [0]]), np.array(list("aabbb"))
    predictions = {"m": np.array([1, 0, 0, 0, 0]), "n": np.array([1, 1, 1, 1, 0])}
    scores = rule_scores(predictions, ["m", "n"], labels, ["y"], groups=groups)
    assert (scores["worst_rule"], scores["worst_group"]) == (0.8, {"y": 0.5})
    assert scores["worst_group_accuracy"]["n"] == {"y": pytest.approx(1 / 3)}


@given(wrong=st.integers(1, 50))
def test_giving_up_labels_to_look_different_never_lowers_the_selection_score(wrong):
    answers = np.repeat([[0, 0], [1, 1]], 100, axis=0)
    honest = diversity(answers, 2, weakest=1)["selection_score"]
    answers[:wrong, 0], answers[-wrong:, 1] = 1, 0
    assert diversity(answers, 2, weakest=1 - wrong / 200)["selection_score"] > honest


@given(rules=st.integers(1, 4), spare=st.integers(0, 2), seed=st.integers(0, 999))
def test_matching_is_the_best_one_to_one_assignment(rules, spare, seed):
    table = np.random.default_rng(seed).random((rules + spare, rules))
    matched = match_members({m: dict(enumerate(row)) for m, row in enumerate(table)})
    best = max(
        table[choice, range(rules)].sum() for choice in permutations(range(len(table)), rules)
    )
    assert len(set(matched.values())) == rules
    assert sum(table[m, rule] for rule, m in matched.items()) == pytest.approx(best)


def test_mig_is_one_for_a_latent_a_factor_and_zero_for_copies_or_mixtures():
    factors = np.indices((4, 5)).reshape(2, -1).T
    a, b = factors.T.astype(float)

    def mig(*latents):
        return information_gap(factor_information(np.stack(latents, axis=1), factors))

    assert mig(-b, 100 * a, np.zeros(20)) == pytest.approx(1)
    assert mig(a, a, b) == pytest.approx(0.5)
    assert mig(a + b, a - b) == pytest.approx(0)
