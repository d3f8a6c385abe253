"""Suspected leaks: columns that alone do about as well as all the others together."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from rulesplit.encoders.tables import Input
from rulesplit.find.search.dependence import ONE_FORMULA, ONE_SIGNAL, support
from rulesplit.find.search.proposals import Survey, best_on
from rulesplit.find.search.validation import Candidate, Validator


@dataclass(frozen=True)
class Suspects:
    """A model on each suspect `alone`, and one on the `n_others` columns, if there are any."""

    alone: list[Candidate]
    others: Candidate | None = None
    n_others: int = 0


def find_suspects(survey: Survey, tolerance: float, enough: float = np.inf) -> Suspects:
    """The k best columns, for the largest k at which the k-th keeps up with all the others.

    Leaks come in sets, and any one of them would hide the rest. A suspect must be half way from
    chance to perfect, and no mere term of a formula. One that scores `enough` always is one.
    """
    validate, sample = survey.validate, survey.validate.sample
    floor = (1 + sample.target.chance) / 2
    near = [i for i in survey.ranking if i not in sample.kept and survey.quality[i] > 0.55]
    near = [i for i in near if validate.scorer.score(survey.held_out[i]).value > floor - 0.05]
    models = {i: _alone(i, validate, tolerance) for i in near}
    alone = {i: validate.score(model).value for i, model in models.items()}
    ranked = [i for i in near if alone[i] > floor and validate.beats_chance(models[i])]
    ranked.sort(key=lambda i: -alone[i])
    counters = [i for i in ranked if i in sample.identifiers]
    ranked = [i for i in ranked if i not in counters]
    strong = [i for i in ranked if alone[i] >= enough]
    # Past half of the columns, too few others are left to measure a column by.
    half = len(survey.usable) // 2
    ranked[half:] = [i for i in ranked[half:] if alone[i] >= alone[ranked[0]] - tolerance]

    def without(columns: Collection[int]) -> tuple[Candidate | None, float]:
        rest = survey.strongest(i for i in survey.usable if i not in columns)
        model = best_on([(i,) for i in rest], survey) if rest else None
        return model, validate.score(model).value if model else sample.target.chance

    others: Candidate | None = None
    together = -np.inf  # their score, which can only rise as k falls

    def keeps_up(column: int) -> bool:
        """In quality, and in score. Behind stronger suspects, the others are easier to match."""
        leading = column in counters or alone[column] >= alone[ranked[0]] - tolerance
        close = alone[column] >= together - tolerance * (2 if leading else 0.5)
        return close and (not others or validate.keeps_up(models[column], others, tolerance))

    while ranked:
        if keeps_up(ranked[-1]):
            others, together = without(ranked)
        if not keeps_up(ranked[-1]):
            ranked.pop()
        elif terms := [i for i in ranked if _is_a_term(i, others, survey, tolerance)]:
            ranked = [i for i in ranked if i not in terms]
        else:
            break
    # Several fair columns beat a few poor ones too. So the best must also stand up to them.
    if len(ranked) > 1:
        kin = np.maximum(survey.likeness, survey.trade_off)[ranked[0]] > ONE_SIGNAL
        if alone[ranked[0]] < without({*np.flatnonzero(kin)} & {*ranked})[1] - 2 * tolerance:
            ranked = []
    if counters and not ranked:
        others, together = without([])
    ranked += [i for i in counters if keeps_up(i)] + [i for i in strong if i not in ranked]
    return Suspects([models[i] for i in ranked], others, len({*survey.usable} - {*ranked}))


def _alone(column: int, validate: Validator, tolerance: float) -> Candidate:
    """A model on this column, or only on its gaps if they do as well."""
    whole = validate([(column,)])
    if not np.isnan(validate.sample.x[:, column]).any():
        return whole
    gaps = validate([(column, column)])
    return gaps if validate.keeps_up(gaps, whole, tolerance) else whole


def _is_a_term(column: int, others: Candidate | None, survey: Survey, tolerance: float) -> bool:
    """Whether it trades off against other columns, and is clearly better with them.

    That marks a term of a formula. A leak is independent of the other columns, given the label.
    """
    validate, trade_offs = survey.validate, survey.trade_off[column]
    tied = [i for i in survey.usable if survey.tied[column, i] and i != column]
    # Among many ties, a slight trade-off with some column is sure to turn up.
    bar = 0 if len(tied) <= 2 else ONE_FORMULA
    partners = [
        ((i,),) for i in sorted(tied, key=lambda i: trade_offs[i])[:2] if trade_offs[i] < bar
    ]
    completions: list[tuple[Input, ...]] = list(partners)
    if others:
        both = np.c_[survey.effects[:, column], support(others.raw, validate.strata)]
        if validate.likeness(both)[0, 1] < ONE_FORMULA:
            completions.append(others.inputs)
    alone = validate([(column,)])
    return any(
        not validate.keeps_up(alone, validate([(column,), *more]), tolerance)
        for more in completions
    )
