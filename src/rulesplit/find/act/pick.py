"""Deciding which rule some newly labelled rows support. Each class counts equally."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.next_rows import NOISY
from rulesplit.find.search.scores import LEVEL
from rulesplit.find.search.targets import Classes

MISFIT = 0.01
SUREST = 0.995  # caps the expected accuracy: no held-out mistake does not mean none ever
LEEWAY = 0.1  # the accuracy that a true rule may lose on new kinds of rows
DRAWS = 10_000  # of each Monte Carlo test


@dataclass(frozen=True)
class Verdict:
    """The result of `pick`, which refers to the models by their positions.

    Attributes:
        outcome: "supported", "thin" or "none".
        standing: the supported model, or else the rules that are still in question, best first.
        ruled_out: the models that do far worse than in training, or lose to another.
        beats: whether the model of each row does clearly better than that of each column.
        balanced: each model's balanced accuracy.
        right, right_contested: the rows that each gets right: of all, and where main rules differ.
    """

    outcome: str
    standing: list[int]
    ruled_out: list[int]
    beats: Flags
    balanced: list[float]
    right: list[int]
    right_contested: list[int]
    n_contested: int


def pick(findings: Findings, table: pd.DataFrame, y: Floats, members: Sequence[int]) -> Verdict:
    """Compare these rules, and perhaps the normal model, on labelled rows."""
    target, predictions = findings.rule_set.target, findings.rule_set.predict_table(table, members)
    answers, main = target.answer(predictions), np.isin(members, findings.contenders)
    described = dict(enumerate(findings.described))
    expected = np.array([described.get(i, findings.normal).balanced_accuracy for i in members])
    if isinstance(target, Classes):  # rows that were chosen for being hard are not held against it
        classes = np.unique(y, return_inverse=True)[1]
        confidence = np.average(predictions.max(2), 0, 1 / np.bincount(classes)[classes])
        expected = np.minimum(expected, confidence)
        guessing = 1 / (classes.max() + 1)
    else:
        guesses = np.unique(np.quantile(y, np.linspace(0, 1, 41), method="nearest"))
        classes, guessing = None, (~target.differ(y[:, None], guesses)).mean(0).max()
    contested = target.differ(answers[:, main].min(1), answers[:, main].max(1))
    return weigh(~target.differ(answers, y[:, None]), contested, expected, guessing, main, classes)


def weigh(
    right: Flags,
    contested: Flags,
    expected: Floats,
    guessing: float,
    main: Flags,
    classes: Ints | None = None,
) -> Verdict:
    """Judge models by the rows on which they are `right` (rows, M), by balanced accuracy.

    A model is out if it does far worse than `expected`, or clearly loses to another on the rows
    where the two differ. The best that is left is supported once it has beaten each other `main`
    rule. It need not beat the rest, which the training table showed to be weaker.

    >>> right, yes = np.array([[True, False]] * 6), np.ones(6, bool)
    >>> weigh(right, yes, np.ones(2), guessing=0.5, main=yes[:2]).outcome
    'supported'
    """
    classes = np.zeros(len(right), int) if classes is None else classes
    weights, rng = 1 / np.bincount(classes), np.random.default_rng(0)
    models, everywhere = range(right.shape[1]), np.ones(len(right), bool)

    def chance(hits: Flags, among: Flags, rate: float, if_contested: float | None = None) -> float:
        """How often rows that are each a hit at this rate would score as little as these do."""
        cells, counts = np.unique(2 * classes[among] + contested[among], return_counts=True)
        rates = np.where(cells % 2, rate if if_contested is None else if_contested, rate)
        scores = rng.binomial(counts, rates, (DRAWS, len(cells))) @ weights[cells // 2]
        return float((scores <= weights[classes[hits & among]].sum() + 1e-9).mean())

    def fit(i: int) -> bool:
        # Where two noisy rules disagree, one of them is wrong even if both still hold.
        least = max(expected[i] - LEEWAY, 0)
        there = least if expected[main].min() > NOISY or main.sum() < 2 else min(least, 0.5)
        return all(chance(right[:, i], r, least, there) >= MISFIT for r in (everywhere, contested))

    def as_usual(i: int) -> bool:
        # Among many ordinary rows, every rule makes its usual few mistakes, which show nothing new.
        return chance(right[:, i], everywhere, min(expected[i], SUREST)) >= LEVEL

    fits, usual = (np.array(list(map(test, models))) for test in (fit, as_usual))
    balanced = weights[classes] @ right / len(weights)
    better = np.zeros((len(models),) * 2, bool)
    for a, b in combinations(order := np.argsort(-balanced.round(9), kind="stable").tolist(), 2):
        # A two-sided sign test, so it takes six wins and no loss.
        better[a, b] = 2 * chance(right[:, b], right[:, a] != right[:, b], 0.5) < LEVEL
    beats = better & ~usual
    left = usual | (fits & ~beats.any(0))
    standing = [i for i in order if left[i] and main[i]] or [i for i in order if left[i]]

    outcome = "none"
    if standing:
        best = standing[0]
        rivals = main & (np.arange(len(main)) != best)
        beats_guessing = chance(~right[:, best], everywhere, 1 - guessing) < LEVEL
        tested = beats[best, rivals].all() and (beats_guessing or (main[best] and rivals.any()))
        outcome = "supported" if tested else "thin" if main[best] else "none"
    return Verdict(
        outcome,
        {"supported": standing[:1], "thin": standing, "none": []}[outcome],
        np.flatnonzero(~left).tolist(),
        better,
        balanced.tolist(),
        right.sum(0).tolist(),
        right[contested].sum(0).tolist(),
        int(contested.sum()),
    )
