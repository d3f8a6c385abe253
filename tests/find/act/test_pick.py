import numpy as np
import pandas as pd
import pytest

from rulesplit.find.act.pick import weigh
from rulesplit.find.describe.next_rows import most_contested
from rulesplit.find.search.targets import Classes

TWO = Classes((0, 1), (9, 9), (True, True))


def verdict(*blocks, accuracy=0.99, main=9):
    """Each block is a number of rows, and which rules are right on them."""
    right = np.concatenate([[pattern] * rows for rows, pattern in blocks]).astype(bool)
    found = weigh(
        right,
        np.ptp(right * 1, axis=1) > 0,
        np.full(count := right.shape[1], accuracy),
        0.5,
        np.arange(count) < main,
    )
    return found.outcome, found.standing


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        ([(6, [0, 1])], ("supported", [1])),
        ([(2, [0, 1])], ("thin", [1, 0])),
        ([(500, [1, 1])], ("thin", [0, 1])),
        ([(19, [1, 0]), (1, [0, 1])], ("supported", [0])),
        ([(10, [1, 0]), (10, [0, 1]), (500, [1, 1])], ("none", [])),
        ([(20, [1, 0]), (40, [0, 0])], ("none", [])),
        ([(20, [1, 1, 0])], ("thin", [0, 1])),
        ([(990, [1, 1]), (10, [1, 0])], ("thin", [0, 1])),
        ([(3, [1])], ("thin", [0])),
        ([(20, [1])], ("supported", [0])),
        ([(10, [1]), (10, [0])], ("none", [])),
    ],
)
def test_verdicts(blocks, expected):
    assert verdict(*blocks) == expected


def test_a_weaker_partial_rule_need_not_be_beaten_but_can_win():
    assert verdict((8, [0, 1, 1]), main=2) == ("supported", [1])
    assert verdict((20, [0, 0, 1]), main=2) == ("supported", [2])


def test_random_labels_rarely_support_a_rule():
    rng = np.random.default_rng(0)
    for rows in (6, 10, 30):
        draws = rng.random((200, rows, 2)) < 0.5
        outcomes = [
            weigh(r, r[:, 0] != r[:, 1], np.ones(2), 0.5, np.ones(2, bool)).outcome for r in draws
        ]
        assert outcomes.count("supported") <= 10


def test_the_rows_to_label_separate_every_pair_both_ways():
    positive = np.random.default_rng(0).random((500, 4))
    rows = most_contested(np.stack([1 - positive, positive], axis=2), positive, 12, TWO)
    labels = positive[rows] > 0.5
    assert len(set(rows)) == 12
    assert (labels[:, :, None] > labels[:, None]).any(0).sum() == 12
    assert most_contested(np.tile([0.9, 0.1], (5, 3, 1)), positive[:5], 12, TWO) == []
    assert most_contested(np.tile(np.eye(2), (5, 1, 1)), np.ones((5, 1)), 12, TWO) == [0]


def test_a_rule_that_misses_a_rare_class_is_ruled_out_however_accurate():
    classes = np.repeat([0, 1], [950, 50])
    right = np.c_[classes == 0, np.arange(1000) % 5 > 0]
    found = weigh(
        right, np.ptp(right * 1, axis=1) > 0, np.array([1, 0.8]), 0.5, np.ones(2, bool), classes
    )
    assert (found.outcome, found.standing, found.ruled_out) == ("supported", [1], [0])
    assert (found.right, found.balanced) == ([950, 800], pytest.approx([0.5, 0.8]))


def test_a_perfect_rule_that_catches_no_positive_is_out_even_beside_a_weak_one():
    classes = np.repeat([0, 1], [950, 50])
    right, none = np.c_[classes == 0, classes == 0], np.zeros(1000, bool)
    assert weigh(right, none, np.array([1, 0.52]), 0.5, ~none[:2], classes).ruled_out == [0]


def test_the_normal_model_is_weighed_and_can_win(cli):
    rng = np.random.default_rng(100)

    def rows(count, noise):
        y = rng.integers(2, size=count)
        return pd.DataFrame({name: y + rng.normal(0, noise, count) for name in "abc"} | {"y": y})

    rows(1500, 0.25).to_csv("t.csv", index=False)
    rows(1500, 0.5).to_csv("new.csv", index=False)
    cli("find", "t.csv", "--target", "y", "--out", "m")
    out = cli("pick", "m", "new.csv")[1]
    assert out.endswith(
        "support the normal model. To use it alone:\n  rulesplit predict m TABLE --rule normal\n"
    )
    cli("predict", "m", "new.csv", "--rule", "normal", "--out", "p.csv")
    right = (pd.read_csv("p.csv")["ordinary"] == pd.read_csv("new.csv")["y"]).sum()
    assert f"Normal model: right on {right:,} of 1,500 rows" in out
