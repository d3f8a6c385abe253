"""Choosing among rules: which rows to label next, and what their labels say."""

from dataclasses import dataclass
from itertools import cycle, permutations

import numpy as np
import pandas as pd
from scipy.stats import binom

from rulesplit.data.problems import Floats
from rulesplit.discovery.sample import Classes

DOUBT = 0.05  # two-sided, so a rule needs six wins and no loss against each rival
MISFIT = 0.01
SUREST = 0.995  # no mistake on the held-out rows does not mean none ever
LEEWAY = 0.1  # by which a true rule may do worse on new kinds of rows than on held-out ones


def most_contested(probabilities: Floats, codes: Floats, count: int) -> list[int]:
    """Up to `count` rows on which rules give different labels: (rows, M, classes) -> positions.

    Pairs of rules take turns, each way round, so that labels for the rows can separate any two.
    Of rows with the same `codes`, only one is given.
    """
    labels = probabilities.argmax(2)
    rows = np.flatnonzero((labels != labels[:, :1]).any(1))
    rows = rows[~pd.DataFrame(codes[rows]).duplicated()]
    labels, probabilities = labels[rows], probabilities[rows]
    overall = probabilities.std(1).sum(1)
    queues = []
    for a, b in permutations(range(labels.shape[1]), 2):
        gap = np.abs(probabilities[:, a] - probabilities[:, b]).sum(1) + overall
        gap = gap.round(1)  # or the rows would all come from the same far corner
        differing = np.flatnonzero(labels[:, a] > labels[:, b])
        queues.append(rows[differing[np.argsort(-gap[differing], kind="stable")[:count]]].tolist())
    chosen: list[int] = []
    for queue in cycle(queues):
        if len(chosen) == min(count, len(rows)):
            break
        chosen += [row for row in queue if row not in chosen][:1]
    return chosen


@dataclass(frozen=True)
class Verdict:
    """`standing` are the rules that the rows have not ruled out, best first."""

    outcome: str  # "supported", "thin" or "none"
    standing: list[int]
    right: list[int]  # rows that each rule gets right
    right_contested: list[int]  # the same, where the rules disagree
    n_contested: int


def weigh(predicted: Classes, y: Classes, held_out_accuracy: list[float]) -> Verdict:
    """Judge rules' labels (rows, M) against true ones, by exact binomial tests.

    A rule is out if it does far worse than it did when held out, or clearly loses to the best on
    the rows where the two differ. It is supported if it alone is left, and has been put to a test.

    >>> weigh(np.array([[1, 0]] * 6), np.ones(6, int), [1.0, 1.0]).outcome
    'supported'
    """
    right = predicted == y[:, None]
    contested = (predicted != predicted[:, :1]).any(1)
    expected = np.clip(np.subtract(held_out_accuracy, LEEWAY), 0, 1)
    fits = np.logical_and(
        *(
            binom.cdf(part.sum(0), len(part), expected) >= MISFIT
            for part in (right, right[contested])
        )
    )
    order = np.argsort(-right.sum(0), kind="stable")
    wins, losses = (right[:, order[:1]] & ~right).sum(0), (~right[:, order[:1]] & right).sum(0)
    beaten = 2 * binom.sf(wins - 1, wins + losses, 0.5) < DOUBT
    # Among many ordinary rows, every rule makes its usual few mistakes, which show nothing new.
    usual = binom.cdf(right.sum(0), len(y), np.minimum(held_out_accuracy, SUREST)) >= DOUBT
    beaten &= ~usual
    standing = [int(i) for i in order if usual[i] or (fits[i] and not beaten[i])]

    tested = beaten[order[1:]].all()
    if len(order) == 1:  # its only rival is to guess the commonest label
        tested = binom.sf(right.sum() - 1, len(y), np.bincount(y).max() / len(y)) < DOUBT
    outcome = "none" if not standing else "supported" if tested else "thin"
    counts = right.sum(0).tolist(), right[contested].sum(0).tolist()
    return Verdict(outcome, standing, *counts, int(contested.sum()))
