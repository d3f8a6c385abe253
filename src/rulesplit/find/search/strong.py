"""Strong findings: a column, or one family of columns, that does as well as all the rest."""

import numpy as np

from rulesplit.find.search.case import Case, Finding
from rulesplit.find.search.dependence import ONE_FORMULA, ONE_SIGNAL, support
from rulesplit.find.search.validation import Candidate

# How far from chance to perfect a strong finding must surely be. Each finding leaves a weaker rest
# to be matched, so behind one the bar is higher, and the rest must be clearly beaten. Otherwise
# every table would be peeled to its core.
STRONG_FIRST, STRONG_BEHIND = 0.5, 0.7


def strong_column(case: Case, rest: list[int], behind: bool) -> list[Finding]:
    """The best column, with its family, if it keeps up with all the others."""
    validate, chance = case.validate, case.sample.target.chance
    bar = STRONG_BEHIND if behind else STRONG_FIRST
    floor = chance + (1 - chance) * bar
    usable = {*case.survey.usable}
    margin = -case.tolerance if behind else case.tolerance
    own = [i for i in rest if i not in case.sample.views]
    for lead in (i for i in own if case.alone[i] > floor - 0.05):
        related = (case.survey.likeness[lead] > ONE_SIGNAL) & case.survey.predictive
        # Columns that point to different classes complement each other, and are no family.
        related &= case.survey.trade_off[lead] > ONE_SIGNAL / 2
        kin = [i for i in own if related[i] and i != lead and {i, lead} <= usable]
        model = case.model_alone(lead)
        if kin:
            model = max(model, case.model([lead, *kin]) or model, key=lambda m: m.quality)
        if validate.surely_over(model, bar) and validate.beats_chance(model):
            others = case.model({*rest} - {lead, *kin} - case.sample.siblings(lead))
            leading = others and validate.holds_up(model, others, margin)
            if leading and not _is_a_term(case, model, {*rest} & usable - {lead, *kin}):
                inputs = model.inputs if model.columns == [lead] else ((lead,),)
                return [Finding("strong", inputs, validate.score(model), kin=tuple(kin))]
        if lead in usable:  # an identifier that fails says nothing of the next
            break
    return []


def strong_views(case: Case, rest: list[int], behind: bool) -> list[Finding]:
    """Views that keep up with the table's other columns. An item's own views are no rivals."""
    chance, found = case.sample.target.chance, []
    floor = chance + (1 - chance) * STRONG_FIRST
    margin = -case.tolerance if behind else case.tolerance
    for i in (i for i in rest if i in case.sample.views and case.alone[i] > floor):
        model = case.model_alone(i)
        if (
            case.validate.surely_over(model, STRONG_FIRST)
            and case.validate.beats_chance(model)
            and not case.is_subject(i, "phrase")
        ):
            others = case.model({*rest} - {i} - case.sample.siblings(i))
            if not others or case.validate.holds_up(model, others, margin):
                found.append(Finding("strong", model.inputs, case.validate.score(model)))
    return found


def _is_a_term(case: Case, model: Candidate, others: set[int]) -> bool:
    """Whether it trades off against other columns, and is clearly better with them.

    That marks a term of a noisy formula. A leak is independent of the others, given the label.
    """
    validate = case.validate
    tied = [i for i in others if case.survey.tied[model.columns[0], i]]
    if not (partners := case.model(tied)):
        return False
    both = np.c_[support(model.raw, validate.strata), support(partners.raw, validate.strata)]
    # Among many ties, a slight trade-off is sure to turn up.
    if validate.likeness(both)[0, 1] > (ONE_FORMULA if tied[2:] else 0):
        return False
    together = validate([*model.inputs, *partners.inputs])
    return not validate.holds_up(model, together, case.tolerance)
