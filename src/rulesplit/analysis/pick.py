"""Which rule some newly labelled rows support."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from rulesplit.arrays import Flags

DOUBT = 0.05  # two-sided, so a rule needs six wins and no loss against each rival
MISFIT = 0.01
SUREST = 0.995  # no mistake on the held-out rows does not mean none ever
LEEWAY = 0.1  # by which a true rule may do worse on new kinds of rows than on held-out ones


@dataclass(frozen=True)
class Verdict:
    """`standing` are the rules that the rows have not ruled out, best first."""

    outcome: str  # "supported", "thin" or "none"
    standing: list[int]
    right: list[int]  # rows that each rule gets right
    right_contested: list[int]  # the same, where the rules disagree
    n_contested: int


def weigh(
    right: Flags, contested: Flags, held_out_accuracy: list[float], guessing: float
) -> Verdict:
    """Judge rules by the rows on which they are `right` (rows, M), with exact binomial tests.

    A rule is out if it does far worse than it did when held out, or clearly loses to the best on
    the rows where the two differ. It is supported if it alone is left, and has been put to a test.

    >>> weigh(np.array([[True, False]] * 6), np.ones(6, bool), [1.0, 1.0], guessing=0.5).outcome
    'supported'
    """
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
    usual = binom.cdf(right.sum(0), len(right), np.minimum(held_out_accuracy, SUREST)) >= DOUBT
    beaten &= ~usual
    standing = [int(i) for i in order if usual[i] or (fits[i] and not beaten[i])]

    tested = beaten[order[1:]].all()
    if len(order) == 1:  # its only rival is to guess the commonest label
        tested = binom.sf(right.sum() - 1, len(right), guessing) < DOUBT
    outcome = "none" if not standing else "supported" if tested else "thin"
    counts = right.sum(0).tolist(), right[contested].sum(0).tolist()
    return Verdict(outcome, standing, *counts, int(contested.sum()))
