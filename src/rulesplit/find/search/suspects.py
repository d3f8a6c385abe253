"""The verdict on leaks: exact, partial and strong findings, until what is left has none."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import Input, read_inputs
from rulesplit.find.search.case import Case, Finding
from rulesplit.find.search.closeness import LONGER
from rulesplit.find.search.dependence import ONE_SIGNAL, correlations, effect, families
from rulesplit.find.search.exact import ExactSearch, Fit
from rulesplit.find.search.groups import shuffled_within
from rulesplit.find.search.partial import PartialTest, is_noisy_copy
from rulesplit.find.search.proposals import NEAR_COPY, Survey
from rulesplit.find.search.scores import Score
from rulesplit.find.search.strong import strong_column, strong_views
from rulesplit.find.search.validation import Validator

CORE = 5  # inputs, of which every two and three are screened for an exact fit


@dataclass(frozen=True)
class Verdict:
    """The findings, each column's score alone, and the score of the `others` that are `left`."""

    findings: list[Finding]
    alone: Floats
    others: Score | None
    left: list[int]


def find_suspects(survey: Survey, pairs: list[Input], tolerance: float) -> Verdict:
    """Take findings out of the columns one after another, so that none can hide the next.

    Columns that the user vouches for are taken out in the same way, but are not reported.
    """
    case = Case(survey, pairs, tolerance)
    exact, partial = ExactTest(case), PartialTest(case)
    in_step: PartialTest | None = None  # against the first noisy copy of the target
    rest = np.argsort(-case.alone, kind="stable").tolist()
    found: list[Finding] = []
    while new := (
        exact(rest)
        or partial(rest)
        or (in_step(rest) if in_step else [])
        or strong_column(case, rest, behind=bool(found))
        or strong_views(case, rest, behind=bool(found))
    ):
        found += new
        leaks = (each for each in new if is_noisy_copy(case, each))
        if not in_step and (leak := next(leaks, None)):
            in_step = PartialTest(case, leak)
        taken = case.taken(new)
        rest = [i for i in rest if i not in taken]

    findings: list[Finding] = []
    for each in found:
        if len(each.own) == 1 and not each.kin:
            case.alone[each.own] = each.score.value
        if not case.sample.kept.issuperset(each.own):
            original = next((first for first in findings if _same(case, first, each)), None)
            (original.copies if original else findings).append(each)
    suspected = case.taken(findings) - case.sample.kept
    rest = [i for i in survey.usable if i not in suspected]
    others = case.validate.score(model) if (model := case.model(rest)) else None
    return Verdict(findings, case.alone, others, rest)


class ExactTest:
    """Chooses among the exact fits of single columns, of formulas and of small models."""

    def __init__(self, case: Case) -> None:
        self.case, self.exact = case, ExactSearch(case.validate, case.y)
        # A column that was taken for groups cannot be judged on folds that hold its values out.
        structure = replace(case.sample.structure, folds=case.sample.structure.firm_folds)
        self.ungrouped = ExactSearch(Validator(replace(case.sample, structure=structure)), case.y)
        self._exact_alone = cache(self._fit_alone)

    def __call__(self, rest: list[int]) -> list[Finding]:
        """The best single column or formula, or else the core of a model on all the rest."""
        # A text's own gaps or key phrases say more than what follows from them in its other views.
        first = sorted(rest, key=lambda i: self.case.sample.view_kind(i) not in ("", "phrase"))
        fits = [*filter(None, map(self._exact_alone, first))]
        usable = [
            i for i in rest if i in self.case.survey.usable and i not in self.case.sample.views
        ]
        # A number's own formula is sought even for one column, so that it can be shown.
        if not (self.case.classes and fits):
            fits += filter(self._one_formula, self.exact.formula_fits(usable, self.case.pairs))
        if not any(map(self.exact.unbeatable, fits)):
            fits += filter(self._one_formula, self._cores(usable))
        best = sorted(fits, key=self.exact.cost)[:1]
        return [Finding("exact", fit.inputs, self._score(fit), fit) for fit in best]

    def _cores(self, columns: list[int]) -> list[Fit]:
        """Exact fits among a model's strongest inputs, or within a small family of columns.

        Columns that tell only together may escape the model, but are tied given the label.
        """
        if not (whole := self.case.model(columns)):
            return []
        small = (each for each in families(self.case.survey.tied, columns) if len(each) <= CORE)
        pools = [whole.inputs[:CORE], *([(i,) for i in each] for each in small)]
        # Among many good columns a few come close, but the rest then mend most of their mistakes.
        most = max(self.exact.floor, LONGER * self.exact.error(whole.raw))
        return [fit for fit in self.exact.core_fits(pools) if fit.formula or fit.error <= most]

    def _score(self, fit: Fit) -> Score:
        return self.case.validate.scorer.only(fit.rows).score(fit.raw[fit.rows])

    def _one_formula(self, fit: Fit) -> bool:
        """Whether its columns are terms of a formula, and not just good evidence that adds up.

        Two species lie far apart in columns that each tell much, and still do if each column is
        shuffled within the classes. That breaks a formula. For a number, the columns must do far
        better together than the best of them alone.
        """
        columns = [each[0] for each in fit.inputs]
        if not columns[1:]:
            return True
        if not self.case.classes:
            return bool(LONGER * fit.error <= 2 * (1 - self.case.survey.quality[columns].max()))
        apart = self._independent(fit.inputs).raw
        return self.exact.error(apart) > LONGER * (fit.error + 2 / len(apart))  # two for luck

    @cached_property
    def _independent(self) -> Validator:
        """A validator on columns that are independent given the class."""
        sample, strata = self.case.sample, self.case.validate.strata
        x = shuffled_within(sample.x, strata, np.random.default_rng(sample.seed))
        return Validator(replace(sample, x=x))

    def _fit_alone(self, column: int) -> Fit | None:
        if self.case.is_subject(column):
            return None
        return (self.ungrouped if column in self.case.sample.marks else self.exact).alone(column)


def _same(case: Case, first: Finding, second: Finding) -> bool:
    """Whether two findings of one column each say the same."""
    single = len(first.inputs) == len(second.inputs) == 1
    if not single or first.kind != second.kind or first.kind == "strong":
        return False
    if first.pieces and second.pieces:
        one, other = first.pieces[0], second.pieces[0]
        return one.covers(other) and other.covers(one)
    both = np.c_[_reading(case, first.inputs[0]), _reading(case, second.inputs[0])]
    within, overall = (
        abs(correlations(both, strata)[0, 1])
        for strata in (case.validate.strata, np.zeros(len(both), int))
    )
    return bool(within > ONE_SIGNAL or overall > NEAR_COPY)


def _reading(case: Case, each: Input) -> Floats:
    """An input's values, or for a category, the class or the mean of each level."""
    validate, values = case.validate, read_inputs(case.sample.x, [each])[:, 0]
    if len(each) > 1 or not validate.named(each):
        return values
    means = validate.target.mean(effect(values, True, validate.design, validate.target))
    if means.shape[1] > 1:
        return np.asarray(means.argmax(1), float)
    return means[:, 0].round(0 if case.classes else 2)
