"""Feature selection: proposing sets of inputs to cross-validate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.encoders.tables import MANY, Input, read_inputs
from rulesplit.find.search.dependence import (
    ONE_SIGNAL,
    effect,
    slices,
    support,
    ties,
    without_trend,
)
from rulesplit.find.search.scores import NEARLY_EXACT, critical
from rulesplit.find.search.targets import Classes
from rulesplit.find.search.validation import Candidate, Validator

MOST_CELLS, FEWEST_COLUMNS = 300_000, 40  # bound the columns that one model is offered
NEAR_COPY = 0.9  # the rank correlation of two columns within the classes
MOST_DIFFERENCES = 60  # pairs of columns that are tried


@dataclass(frozen=True, eq=False)
class Survey:
    """Univariate scores of the columns, and their pairwise dependence.

    Attributes:
        scores, quality: each column's AUC or R², and its quality, from a lookup in its slices.
        predictive: whether that follows the target by more than chance.
        effects: (rows, columns), each column's support for the row's label.
        trade_off: the correlations of those within the classes.
        likeness: the same for the columns' own values, without its sign.
        tied: which columns depend on each other within the classes.
        usable: the columns that a rule may read.
    """

    validate: Validator
    scores: Floats
    quality: Floats
    predictive: Flags
    effects: Floats
    trade_off: Floats
    likeness: Floats
    tied: Flags
    usable: list[int]

    @classmethod
    def of(cls, validate: Validator) -> "Survey":
        sample, strata = validate.sample, validate.strata
        named = np.array([column.named for column in sample.columns])
        each = [
            (*pair, validate.design, sample.target) for pair in zip(sample.x.T, named, strict=True)
        ]
        effects = np.array([support(effect(*column), strata) for column in each]).T
        survey = cls(
            validate,
            *_each_alone(validate),
            effects,
            validate.likeness(effects),
            np.abs(validate.likeness(np.where(named, effects, sample.x))),
            ties(
                np.where(named, sample.x, without_trend(sample.x, sample.y, sample.target)),
                named,
                strata,
                sample.folds.group,
            ),
            [i for i in range(len(named)) if i not in sample.identifiers],
        )
        if not isinstance(sample.target, Classes):
            return survey
        # Wrong labels tie every rule to every other, so a tie must also hold without those rows.
        raw = validate((i,) for i in survey.strongest(survey.usable)).raw
        wrong = sample.target.answer(sample.target.predict(raw)) != sample.y
        return replace(
            survey, tied=survey.tied & ties(sample.x, named, 2 * strata + wrong, sample.folds.group)
        )

    def rescored(self, validate: Validator) -> "Survey":
        """The same columns, scored against the target of another validator."""
        scores, quality, predictive = _each_alone(validate)
        return replace(
            self, validate=validate, scores=scores, quality=quality, predictive=predictive
        )

    @property
    def ranking(self) -> list[int]:
        return list(map(int, np.argsort(-self.quality, kind="stable")))

    def strongest(self, columns: Iterable[int]) -> list[int]:
        """The best columns that fit in one model, favouring dependent ones, which may interact."""
        worth = self.quality.clip(0.5) + 0.01 * (self.tied.sum(1) > 1)
        most = max(FEWEST_COLUMNS, MOST_CELLS // len(self.effects))
        return sorted(columns, key=lambda i: -worth[i])[:most]


def _each_alone(validate: Validator) -> tuple[Floats, Floats, Flags]:
    """Each column's score, its quality, and whether it beats chance."""
    sample, scorer, rows = validate.sample, validate.scorer, []
    for values, column in zip(sample.x.T, sample.columns, strict=True):
        raw = effect(values, column.named, validate.design, sample.target, sample.folds)
        rows.append((scorer.score(raw).value, scorer.quality(raw), scorer.evidence(raw)))
    scores, quality, evidence = np.array(rows).T
    return scores, quality, evidence > critical()


def differences(columns: list[int], survey: Survey, tolerance: float) -> list[Input]:
    """Two dates, or two amounts that nearly match, whose difference tells far more than either.

    Trees cannot see that a price is just under a cost.
    """
    validate, sample, x = survey.validate, survey.validate.sample, survey.validate.sample.x
    measured = [
        i
        for i in columns
        if not (sample.columns[i].named or i in sample.views) and len(np.unique(x[:, i])) > MANY
    ]
    values = pd.DataFrame(x[:2000, measured]).clip(-1e150, 1e150)  # whose squares are finite
    spread = values.cov(min_periods=MANY).to_numpy()
    pairs = []
    for (a, i), (b, j) in combinations(enumerate(measured), 2):
        left = 1 - 2 * spread[a, b] / (spread[a, a] + spread[b, b] + 1e-300)  # of their variance
        if sample.columns[i].kind == sample.columns[j].kind and left < 1 - ONE_SIGNAL:
            pairs.append((left, (j, i)))
    found: list[Input] = []
    for _, pair in sorted(pairs)[:MOST_DIFFERENCES]:
        raw = effect(
            read_inputs(x, [pair])[:, 0], False, validate.design, sample.target, sample.folds
        )
        if (
            validate.scorer.quality(raw)
            > survey.quality[list(pair)].clip(0.5).max() + 4 * tolerance
        ):
            found.append(pair)
    return found


def fewest(inputs: Sequence[Input], survey: Survey, slack: float) -> Candidate | None:
    """Select inputs by forward selection in order of importance, then backward elimination.

    Return the smallest model within `slack` of the best, or None if none beats chance. Under noisy
    labels, selection inflates a small set's score, so a column that is predictive alone is dropped
    only if the loss is known to be small.
    """
    validate = survey.validate
    whole = validate(inputs)
    # A model that noise or a drifting column has spoiled says nothing of which inputs are strong.
    alone = sorted(inputs, key=lambda each: (-len(each), -survey.quality[each[0]]))
    order, tried, size = whole.inputs if validate.beats_chance(whole) else alone, [whole], 1

    def will_do(shorter: Candidate, longer: Candidate) -> bool:
        lost = {*longer.columns} - {*shorter.columns}
        if longer.quality < NEARLY_EXACT and survey.predictive[list(lost)].any():
            gap, error = validate.gap(shorter, longer)
            return gap <= max(3 * slack - 1.5 * error, 0)
        return validate.keeps_up(shorter, longer, slack)

    while size < len(inputs):
        tried.append(validate(order[:size]))
        if len(tried) > 2 and all(will_do(tried[-2], each) for each in (whole, tried[-1])):
            break
        size += 1 + size // 3
    if not (tried := [each for each in [*tried[1:], whole] if validate.beats_chance(each)]):
        return None
    best = max(tried, key=lambda each: each.quality)
    chosen, refusals = next(each for each in tried if will_do(each, best)), 0
    for spare in reversed(chosen.inputs):
        if len(chosen.inputs) == 1 or refusals == 3:
            break
        shorter = validate(each for each in chosen.inputs if each != spare)
        if will_do(shorter, best) and validate.beats_chance(shorter):
            chosen = shorter
        else:
            refusals += 1
    return chosen


def shared_out(
    inputs: Sequence[Input], count: int, validate: Validator, best: Candidate, tolerance: float
) -> list[Candidate]:
    """Deal the inputs out to `count` disjoint models that all keep up with `best`, or return [].

    The worst model always picks next. Building the best one first would spend on one rule the
    columns that could carry two.
    """
    x, target, design = validate.sample.x, validate.target, validate.design
    free = {each: slices(read_inputs(x, [each])[:, 0], validate.named(each), 8) for each in inputs}
    hands: list[Candidate | None] = [None] * count
    while free and not all(hand and hand.quality > best.quality - tolerance / 2 for hand in hands):
        worst = min(range(count), key=lambda i: hand.quality if (hand := hands[i]) else 0)
        hand = hands[worst]
        known = (
            slices(support(hand.raw, validate.strata), False, 16) if hand else np.zeros(len(x), int)
        )
        promise = {
            each: validate.scorer.quality(effect(known + 20.0 * bins, True, design, target))
            for each, bins in free.items()
        }
        options = sorted(free, key=lambda each: -promise[each])[:3]
        options = [each for each in options if promise[each] >= promise[options[0]] - tolerance / 3]
        grown = [validate([*(hand.inputs if hand else ()), each]) for each in options]
        chosen = max(grown, key=lambda each: each.quality)
        if hand and chosen.quality <= hand.quality:
            break
        hands[worst] = chosen
        free = {each: bins for each, bins in free.items() if not set(each) & set(chosen.columns)}
    rules = [hand for hand in hands if hand and validate.is_as_good(hand, best, tolerance)]
    return rules if len(rules) == count else []


def best_on(inputs: Sequence[Input], survey: Survey) -> Candidate:
    """A model on all of these inputs, or on a few if all together do no better than chance."""
    whole = survey.validate(inputs)
    return whole if survey.validate.beats_chance(whole) else fewest(inputs, survey, 0) or whole
