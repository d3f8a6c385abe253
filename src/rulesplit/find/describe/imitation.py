"""Fitting a sketch: a small surrogate of a rule that trades fidelity against length."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.find.describe.sketch import (
    Condition,
    Formula,
    Leaf,
    Sketch,
    Term,
    Tree,
    inside,
    term_values,
)
from rulesplit.find.search.smooth import newton
from rulesplit.find.search.targets import Classes, Target
from rulesplit.tables.schema import Column

MOST_INPUTS, MOST_LEAVES, MOST_TERMS = 12, 10, 6
DEFAULTS = 4  # answers that are tried for "otherwise"
PRICE = 0.005  # the fidelity that a further condition or term must bring


def imitate(
    values: Floats, prediction: Floats, columns: Sequence[Column], target: Target
) -> tuple[Sketch, list[str]]:
    """Fit a sketch to a rule's predictions on these inputs. Return it and its lines of text."""
    answers = target.answer(prediction)
    sketch = _best(values, answers, columns, target)
    lines = sketch.lines(columns, target.show)
    if isinstance(target, Classes) and not np.ptp(answers):
        # A rare class may never be the likeliest. Then say where it is less rare.
        likelier = _best(values, target.answer(prediction / prediction.mean(0)), columns, target)
        if likelier.size:
            lines += likelier.lines(
                columns, lambda label: f"{target.show(label)} more often than usual"
            )
    return sketch, lines


def agreement(
    answers: Floats, wanted: Floats, target: Target, weights: Floats | None = None
) -> float:
    """Fidelity to `wanted`: the share of equal labels, or for a numeric target R², at least 0."""
    if isinstance(target, Classes):
        return float(np.average(answers == wanted, weights=weights))
    return float(max(0, 1 - np.mean((answers - wanted) ** 2) / (wanted.var() + 1e-300)))


def _best(values: Floats, answers: Floats, columns: Sequence[Column], target: Target) -> Sketch:
    weights: Floats = np.ones(len(answers))
    columns = columns[:MOST_INPUTS]
    if isinstance(target, Classes):
        # Weight by 1/√frequency, so that a rare class gets a leaf but a few stray rows do not.
        weights = weights / np.sqrt(np.bincount(target.strata(answers)))[target.strata(answers)]
    options: list[Sketch] = list(_trees(values, answers, weights, columns, target))
    sizes = np.abs(values).max(0, initial=0)  # NaN where there are gaps. Squares must stay finite.
    numbers = [i for i, c in enumerate(columns) if c.kind == "number" and 1e-50 < sizes[i] < 1e50]
    if numbers and np.ptp(answers) and target.design(answers).shape[1] == 1:
        options += _formulas(values, answers, weights, numbers, target)
    return max(
        options,
        key=lambda each: agreement(each(values), answers, target, weights) - PRICE * each.size,
    )


def _trees(
    values: Floats, answers: Floats, weights: Floats, columns: Sequence[Column], target: Target
) -> Iterator[Tree]:
    """Grow a decision tree best-first, and yield it at each size with each default answer."""
    sums = np.c_[np.ones(len(answers)), target.design(answers)] * weights[:, None]

    def grown(leaf: Leaf) -> tuple[Leaf, float, tuple[float, list[Condition]]]:
        rows = inside(leaf, values)
        if isinstance(target, Classes):
            answer = float(np.bincount(target.strata(answers[rows]), weights[rows]).argmax())
        else:
            answer = float(target.show(answers[rows].mean()))
        splits = [
            _best_split(values[rows, i], sums[rows], i, c.named) for i, c in enumerate(columns)
        ]
        return leaf, answer, max(splits, key=lambda split: split[0], default=(0.0, []))

    leaves = [grown(())]
    for _ in range(np.clip(2 * sums.shape[1], MOST_LEAVES, 3 * MOST_LEAVES)):
        for otherwise, _ in Counter(sorted(answer for _, answer, _ in leaves)).most_common(
            DEFAULTS
        ):
            yield Tree(
                tuple((leaf, answer) for leaf, answer, _ in leaves if answer != otherwise),
                otherwise,
            )
        leaf, _, (gain, sides) = leaves.pop(int(np.argmax([split[0] for *_, split in leaves])))
        if gain < 1e-9:
            return
        for side in sides:
            conditions = {each.input: each for each in leaf}
            conditions[side.input] = conditions.get(side.input, side) & side
            leaves.append(grown(tuple(conditions.values())))


def _best_split(codes: Floats, sums: Floats, i: int, named: bool) -> tuple[float, list[Condition]]:
    values, places = np.unique(codes, return_inverse=True)  # NaN comes last, and once
    if len(values) < 2:
        return 0.0, []
    totals = np.array([np.bincount(places, column) for column in sums.T]).T
    orders = [np.arange(len(values))]
    if named:
        commonest = 1 + np.argsort(-np.abs(totals[:, 1:]).sum(0), kind="stable")[:MOST_LEAVES]
        orders = list(np.argsort(totals[:, commonest] / totals[:, :1], axis=0, kind="stable").T)
    elif np.isnan(values[-1]):
        orders.append(np.roll(orders[0], 1))

    def purity(part: Floats) -> Floats:
        return np.asarray((part[..., 1:] ** 2).sum(-1) / part[..., 0])

    below = totals[orders].cumsum(1)[:, :-1]
    gains = purity(below) + purity(totals.sum(0) - below) - purity(totals.sum(0))
    order, last = np.unravel_index(gains.argmax(), gains.shape)
    sides = np.split(values[orders[order]], [last + 1])
    (left, right), missing = (
        (side[~np.isnan(side)] for side in sides),
        [bool(np.isnan(s).any()) for s in sides],
    )
    if not len(left) or not len(right):
        conditions = [Condition(i, levels=()), Condition(i, missing=False)]
    elif named:
        conditions = [
            Condition(i, levels=tuple(sorted(side.tolist())), missing=gap)
            for side, gap in zip((left, right), missing, strict=True)
        ]
    else:
        cut = round_between(left[-1], right[0])
        conditions = [
            Condition(i, high=cut, missing=missing[0]),
            Condition(i, low=cut, missing=missing[1]),
        ]
    return float(gains.max()), conditions


def _formulas(
    values: Floats, answers: Floats, weights: Floats, numbers: list[int], target: Target
) -> Iterator[Formula]:
    """Yield linear formulas of growing length, then quadratic ones by backward elimination."""

    def fit(terms: list[Term]) -> Formula:
        return _formula(terms, term_values(values, terms), answers, weights, target)

    linear: list[Term] = [(i,) for i in numbers]
    yield from (fit(linear[:count]) for count in range(1, len(linear) + 1))
    terms = linear[:3] + list(combinations_with_replacement(numbers[:3], 2))
    while len(terms) > 1:
        shorter = [fit([term for term in terms if term != gone]) for gone in terms]
        best = max(shorter, key=lambda each: agreement(each(values), answers, target, weights))
        terms = list(best.terms)
        if len(terms) <= MOST_TERMS:
            yield best


def _formula(
    terms: list[Term], values: Floats, answers: Floats, weights: Floats, target: Target
) -> Formula:
    """Fit a regression and round its weights. For classes, the leading term gets weight 1."""
    spread = np.where(np.ptp(values, axis=0) > 0, values.std(0), 1)
    scaled = np.c_[np.ones(len(values)), (values - values.mean(0)) / spread]
    slopes = newton(scaled, target.design(answers), target, 0.03)[1:, 0]
    # Positive slopes count double, so that the formula tends to start with a positive term.
    order = np.argsort(-np.abs(slopes) * (1 + (slopes > 0)), kind="stable")
    unit = (
        (slopes[order[0]] / spread[order[0]] or 1.0)
        if isinstance(target, Classes)
        else 1 / target.spread
    )
    factors = np.array([float(f"{factor:.2g}") for factor in slopes / spread / unit])
    # The threshold is chosen last, so that it makes up for the rounding.
    sums, label = values @ factors, None
    if isinstance(target, Classes):
        label = int(unit > 0)
        levels, places = np.unique(sums, return_inverse=True)
        low = int(
            np.bincount(places, np.where(answers == label, -weights, weights)).cumsum().argmax()
        )
        spare = len(levels) // 1000  # rows that may be given up for a rounder number
        threshold = round_between(*levels.take([low - spare, low + 1 + spare], mode="clip"))
    else:
        threshold = float(target.show((sums - answers).mean()))
    return Formula(tuple(terms[i] for i in order), tuple(factors[order].tolist()), threshold, label)


def round_between(low: float, high: float) -> float:
    """A number with few digits in [low, high), near the middle.

    >>> round_between(0.4871, 0.5213), round_between(3.0, 4.0), round_between(-1.0, 90.0)
    (0.5, 3.0, 0.0)
    """
    if low < 0 < high:
        return 0.0
    middle = float(low + (high - low) * 0.499)
    for decimals in range(-int(np.log10(abs(middle) + 1)) - 1, 300):
        cut = round(middle, decimals) + 0.0
        if low <= cut < high and (cut == low or abs(cut - middle) < (high - low) * 0.3):
            return cut
    return float(low)
