"""Deciding which rule some newly labelled rows support."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import binom

from rulesplit.arrays import Flags, Floats
from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.next_rows import NOISY
from rulesplit.find.search.scores import LEVEL
from rulesplit.find.search.targets import Classes

MISFIT = 0.01
SUREST = 0.995  # caps the expected accuracy: no held-out mistake does not mean none ever
LEEWAY = 0.1  # the accuracy that a true rule may lose on new kinds of rows


@dataclass(frozen=True)
class Verdict:
    """The result of `pick`. `standing` lists the rules that are not ruled out, best first."""

    outcome: str  # "supported", "thin" or "none"
    standing: list[int]
    right: list[int]  # rows that each rule gets right
    right_contested: list[int]  # the same, where the main rules disagree
    n_contested: int


def pick(findings: Findings, table: pd.DataFrame, y: Floats, members: Sequence[int]) -> Verdict:
    """Compare these rules on labelled rows. The verdict refers to them by position in `members`."""
    target, predictions = findings.rule_set.target, findings.rule_set.predict_table(table, members)
    answers, main = target.answer(predictions), np.isin(members, findings.contenders)
    expected = np.array([findings.described[member].held_out_accuracy for member in members])
    if isinstance(target, Classes):  # rows that were chosen for being hard are not held against it
        expected = np.minimum(expected, predictions.max(2).mean(0))
    guesses = np.unique(np.quantile(y, np.linspace(0, 1, 41), method="nearest"))
    return weigh(
        ~target.differ(answers, y[:, None]),
        target.differ(answers[:, main].min(1), answers[:, main].max(1)),
        expected,
        (~target.differ(y[:, None], guesses)).mean(0).max(),
        main,
    )


def weigh(
    right: Flags, contested: Flags, expected: Floats, guessing: float, main: Flags
) -> Verdict:
    """Judge rules by the rows on which they are `right` (rows, M), with exact binomial tests.

    A rule is out if it does far worse than `expected`, or clearly loses to another on the rows
    where the two differ. The best that is left is supported once it has beaten each other `main`
    rule. It need not beat the rest, which the training table showed to be weaker.

    >>> right, yes = np.array([[True, False]] * 6), np.ones(6, bool)
    >>> weigh(right, yes, np.ones(2), guessing=0.5, main=yes[:2]).outcome
    'supported'
    """
    # Where two noisy rules disagree, one of them is wrong even if both still hold.
    least = np.clip(
        expected - LEEWAY, 0, 1 if expected[main].min() > NOISY or main.sum() < 2 else 0.5
    )
    fits = np.all(
        [binom.cdf(part.sum(0), len(part), least) >= MISFIT for part in (right, right[contested])],
        0,
    )
    wins = right.T.astype(int) @ ~right
    beats = 2 * binom.sf(wins - 1, wins + wins.T, 0.5) < LEVEL  # so it takes six wins and no loss
    # Among many ordinary rows, every rule makes its usual few mistakes, which show nothing new.
    usual = binom.cdf(right.sum(0), len(right), np.minimum(expected, SUREST)) >= LEVEL
    beats &= ~usual
    left = usual | (fits & ~beats.any(0))
    order = [int(i) for i in np.argsort(-right.sum(0), kind="stable") if left[i]]
    standing = [i for i in order if main[i]] or order

    outcome = "none"
    if standing:
        best = standing[0]
        rivals = main & (np.arange(len(main)) != best)
        beats_guessing = binom.sf(right[:, best].sum() - 1, len(right), guessing) < LEVEL
        tested = beats[best, rivals].all() and (beats_guessing or (main[best] and rivals.any()))
        outcome = "supported" if tested else "thin" if main[best] else "none"
    counts = right.sum(0).tolist(), right[contested].sum(0).tolist()
    standing = {"supported": standing[:1], "thin": standing, "none": []}[outcome]
    return Verdict(outcome, standing, *counts, int(contested.sum()))
