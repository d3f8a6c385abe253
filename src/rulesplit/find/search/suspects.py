"""The verdict on leaks: exact, partial and strong findings, until what is left has none."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import Input, read_inputs
from rulesplit.encoders.views import CONTENT
from rulesplit.find.search.dependence import ONE_FORMULA, ONE_SIGNAL, correlations, effect, support
from rulesplit.find.search.exact import LONGER, ExactSearch, Fit
from rulesplit.find.search.phrases import SHARE, surprising
from rulesplit.find.search.pieces import Piece, pure_pieces, score_pieces, tracking_piece
from rulesplit.find.search.proposals import NEAR_COPY, Survey, best_on
from rulesplit.find.search.scores import Score
from rulesplit.find.search.targets import Classes, Number
from rulesplit.find.search.validation import Candidate, Validator

# How far from chance to perfect a strong finding must surely be. Each finding leaves a weaker rest
# to be matched, so behind one the bar is higher, and the rest must be clearly beaten. Otherwise
# every table would be peeled to its core.
STRONG_FIRST, STRONG_BEHIND = 0.5, 0.7
TELLING, APART = 0.9, 0.8  # the AUC of a column, and the R² of a sum, with classes far apart
DOUBT = 0.15  # the share of exceptions that must be expected in the texts with a key phrase
MOST = 0.75  # of every class. Pieces that give so much away make an exact finding


@dataclass(frozen=True, eq=False)
class Finding:
    """Inputs that may be a leak, their score, and other columns that say the same.

    An exact finding has its `fit`, and a partial one its `pieces`. Their `copies` are findings too.
    A strong one may have `kin`, the rest of its family.
    """

    kind: str
    inputs: tuple[Input, ...]
    score: Score
    fit: Fit | None = None
    pieces: tuple[Piece, ...] = ()
    kin: tuple[int, ...] = ()
    copies: list["Finding"] = field(default_factory=list)

    @property
    def own(self) -> list[int]:
        return list(dict.fromkeys(i for each in self.inputs for i in each))

    @property
    def columns(self) -> list[int]:
        return [*self.own, *self.kin, *(i for each in self.copies for i in each.own)]


@dataclass(frozen=True)
class Verdict:
    """The findings, each column's score alone, and the score of the `others` that are `left`."""

    findings: list[Finding]
    alone: Floats
    others: Score | None
    left: list[int]


class SuspectSearch:
    """Takes findings out of the columns one after another, so that none can hide the next."""

    def __init__(self, survey: Survey, pairs: list[Input], tolerance: float) -> None:
        """`pairs` are columns whose difference tells far more than either."""
        sample = survey.validate.sample
        self.y, self.pairs, self.tolerance = sample.y, pairs, tolerance
        if isinstance(sample.target, Number):  # ranks make the verdict independent of its scale
            ranks = rankdata(sample.y)
            sample = replace(sample, y=ranks, target=Number(ranks.mean(), ranks.std()))
            survey = survey.rescored(Validator(sample))
        self.sample, self.survey, self.validate = sample, survey, survey.validate
        self.exact = ExactSearch(self.validate, self.y)
        self.classified = self._as_classes()
        self._exact_alone, self._pieces = cache(self._fit_alone), cache(self._pieces_of)

        # A column that was taken for groups cannot be judged on folds that hold its values out.
        structure = replace(sample.structure, folds=sample.structure.firm_folds)
        self.ungrouped = ExactSearch(Validator(replace(sample, structure=structure)), self.y)
        self.alone = survey.scores.copy()
        for i in sample.marks:
            self.alone[i] = self.validate.score(self._model_alone(i)).value

    def run(self) -> Verdict:
        rest = np.argsort(-self.alone, kind="stable").tolist()
        found: list[Finding] = []
        while new := (
            self._exact(rest)
            or self._partial(rest)
            or self._strong_views(rest)
            or self._strong(rest, behind=bool(found))
        ):
            found += new
            rest = [i for i in rest if not any(i in each.columns for each in new)]

        findings: list[Finding] = []
        for each in found:
            if len(each.own) == 1 and not each.kin:
                self.alone[each.own] = each.score.value
            if not self.sample.kept.issuperset(each.own):
                original = next((first for first in findings if self._same(first, each)), None)
                (original.copies if original else findings).append(each)
        suspected = {i for each in findings for i in each.columns} - self.sample.kept
        for i in [i for i in suspected if self.sample.view_kind(i) == "phrase"]:
            # A leaking phrase shows in the text's other views too. They stay only if all are such.
            if not {*self.survey.usable} <= {i, *self.sample.siblings(i)}:
                suspected |= self.sample.siblings(i)
        rest = [i for i in self.survey.usable if i not in suspected]
        others = self.validate.score(model) if (model := self._model(rest)) else None
        return Verdict(findings, self.alone, others, rest)

    def _exact(self, rest: list[int]) -> list[Finding]:
        """The best single column or formula, or else the core of a model on all the rest."""
        fits = [*filter(None, map(self._exact_alone, rest))]
        usable = [i for i in rest if i in self.survey.usable and i not in self.sample.views]
        if not any(map(self.exact.unbeatable, fits)):
            fits += filter(self._one_formula, self.exact.formula_fits(usable, self.pairs))
        if not fits and (whole := self._model(usable)):
            fits += filter(self._one_formula, self.exact.core_fits(whole))
        best = sorted(fits, key=self.exact.cost)[:1]
        return [Finding("exact", fit.inputs, self._score(fit), fit) for fit in best]

    def _one_formula(self, fit: Fit) -> bool:
        """Whether its columns are terms of a formula, and not just good evidence that adds up.

        They must do far better together than the best alone. And two species lie far apart in
        columns that each tell much, whereas a computed label has rows right up to its boundary.
        """
        columns, design = [each[0] for each in fit.inputs], self.validate.design
        least = (1 - self.survey.quality[columns].max()) * (1 if self.exact.classes else 2)
        if columns[1:] and fit.error > least / LONGER:
            return False
        if not self.exact.classes or (self.alone[columns] > TELLING).sum() < 2:
            return True
        if not fit.formula:
            return False
        sums = pd.Series(fit.formula(self.sample.x))
        return bool(design.shape[1] > 1 or sums.corr(pd.Series(design[:, 0])) ** 2 < APART)

    def _partial(self, rest: list[int]) -> list[Finding]:
        """Columns with a pure piece in which a model without them expects many exceptions."""
        sample, pieces = self.sample, [piece for i in rest for piece in self._pieces(i)]

        def unexpected(piece: Piece, without: Iterable[Piece]) -> bool:
            if piece.label is None or not self.classified:
                return True
            # The words of a text are read without its key phrases, but other views see them too.
            seeing = {i for i in sample.siblings(piece.column) if sample.view_kind(i) != "words"}
            columns = {*rest} - {each.column for each in without} - seeing & {*self.survey.usable}
            model = self.classified((i,) for i in self.survey.strongest(sorted(columns)))
            expected = 1 - self.classified.target.predict(model.raw[piece.rows])[:, piece.label]
            seen = (self.classified.strata[piece.rows] != piece.label).sum()
            # A word of a class's topic is pure too, but the other words then leave little doubt.
            topical = sample.view_kind(piece.column) == "phrase" and expected.mean() < DOUBT
            return bool(surprising(seen, expected.sum())) and not topical

        # One model without any of the columns clears most pieces. Copies must not clear each other.
        passed = [
            piece
            for piece in pieces
            if unexpected(piece, pieces)
            and unexpected(piece, (each for each in pieces if each.covers(piece)))
        ]
        return [
            self._of_pieces(i, tuple(piece for piece in passed if piece.column == i))
            for i in dict.fromkeys(piece.column for piece in passed)
        ]

    def _of_pieces(self, column: int, pieces: tuple[Piece, ...]) -> Finding:
        given, strata = np.any([piece.rows for piece in pieces], axis=0), self.validate.strata
        most = (
            self.exact.classes and (np.bincount(strata, given) >= MOST * np.bincount(strata)).all()
        )
        score = self.validate.score(self._model_alone(column))
        return Finding("exact" if most else "partial", ((column,),), score, pieces=pieces)

    def _strong_views(self, rest: list[int]) -> list[Finding]:
        """Views that keep up with the table's other columns. An item's own views are no rivals."""
        chance, found = self.sample.target.chance, []
        floor = chance + (1 - chance) * STRONG_FIRST
        for i in (i for i in rest if i in self.sample.views and self.alone[i] > floor):
            model = self._model_alone(i)
            score = self.validate.score(model)
            if (
                score.low > floor
                and self.validate.beats_chance(model)
                and not self._is_subject(i, "phrase")
            ):
                others = self._model({*rest} - {i} - self.sample.siblings(i))
                if not others or self.validate.keeps_up(model, others, self.tolerance):
                    found.append(Finding("strong", model.inputs, score))
        return found

    def _is_subject(self, column: int, *also: str) -> bool:
        """Whether it is the content of the only thing to learn from, and so should predict."""
        alone = {*self.survey.usable} <= {column, *self.sample.siblings(column)}
        return alone and self.sample.view_kind(column) in (*CONTENT, *also)

    def _strong(self, rest: list[int], behind: bool) -> list[Finding]:
        """The best column, with its family, if it keeps up with all the others."""
        validate, chance = self.validate, self.sample.target.chance
        floor = chance + (1 - chance) * (STRONG_BEHIND if behind else STRONG_FIRST)
        usable = {*self.survey.usable}
        margin = -self.tolerance if behind else self.tolerance
        own = [i for i in rest if i not in self.sample.views]
        for lead in (i for i in own if self.alone[i] > floor - 0.05):
            related = (self.survey.likeness[lead] > ONE_SIGNAL) & self.survey.predictive
            kin = [i for i in own if related[i] and i != lead and {i, lead} <= usable]
            model = self._model_alone(lead)
            if kin:
                model = max(model, self._model([lead, *kin]) or model, key=lambda m: m.quality)
            score = validate.score(model)
            if score.low > floor and validate.beats_chance(model):
                others = self._model({*rest} - {lead, *kin})
                leading = others and validate.keeps_up(model, others, margin)
                if leading and not self._is_a_term(model, {*rest} & usable - {lead, *kin}):
                    inputs = model.inputs if model.columns == [lead] else ((lead,),)
                    return [Finding("strong", inputs, score, kin=tuple(kin))]
            if lead in usable:  # an identifier that fails says nothing of the next
                break
        return []

    def _is_a_term(self, model: Candidate, others: set[int]) -> bool:
        """Whether it trades off against other columns, and is clearly better with them.

        That marks a term of a noisy formula. A leak is independent of the others, given the label.
        """
        validate = self.validate
        tied = [i for i in others if self.survey.tied[model.columns[0], i]]
        if not (partners := self._model(tied)):
            return False
        both = np.c_[support(model.raw, validate.strata), support(partners.raw, validate.strata)]
        # Among many ties, a slight trade-off is sure to turn up.
        if validate.likeness(both)[0, 1] > (ONE_FORMULA if tied[2:] else 0):
            return False
        together = validate([*model.inputs, *partners.inputs])
        return not validate.keeps_up(model, together, self.tolerance)

    def _model(self, columns: Iterable[int]) -> Candidate | None:
        usable = self.survey.strongest(sorted({*columns} & {*self.survey.usable}))
        inputs = [*((i,) for i in usable), *(pair for pair in self.pairs if {*pair} <= {*usable})]
        return best_on(inputs, self.survey) if usable else None

    def _model_alone(self, column: int) -> Candidate:
        """A model on this column, or only on its gaps if they do as well."""
        validate = self.validate
        whole = validate([(column,)])
        if column in self.sample.marks:  # its values are looked up, whatever their order
            firm = self.sample.structure.firm_folds
            raw = effect(self.sample.x[:, column], True, validate.design, validate.target, firm)
            return replace(whole, raw=raw, quality=validate.scorer.quality(raw))
        if not np.isnan(self.sample.x[:, column]).any():
            return whole
        gaps = validate([(column, column)])
        return gaps if validate.keeps_up(gaps, whole, self.tolerance) else whole

    def _fit_alone(self, column: int) -> Fit | None:
        if self._is_subject(column):
            return None
        return (self.ungrouped if column in self.sample.marks else self.exact).alone(column)

    def _score(self, fit: Fit) -> Score:
        return self.validate.scorer.score(fit.raw)

    def _as_classes(self) -> Validator | None:
        """A validator for the classes. Those of a number are its common values, and all others."""
        if isinstance(self.sample.target, Classes):
            return self.validate
        values, counts = np.unique(self.y, return_counts=True)
        if not len(common := values[counts >= SHARE * len(self.y)]):
            return None
        y = np.where(np.isin(self.y, common), common.searchsorted(self.y), len(common))
        sizes = np.bincount(y).tolist()
        target = Classes((*common.tolist(), None)[: len(sizes)], tuple(sizes), (True,) * len(sizes))
        return Validator(replace(self.sample, target=target, y=y.astype(float)))

    def _pieces_of(self, column: int) -> list[Piece]:
        return list(self._each_piece(column))

    def _each_piece(self, column: int) -> Iterator[Piece]:
        sample, values = self.sample, self.sample.x[:, column]
        if column in sample.identifiers - sample.marks or sample.view_kind(column) in CONTENT:
            return
        if self.classified:
            target = self.classified.target
            assert isinstance(target, Classes)
            folds = sample.structure.firm_folds if column in sample.marks else sample.folds
            named = sample.columns[column].named or column in sample.marks
            scored = column in sample.views and sample.views[column].view.head
            if scored and not self.exact.classes:
                return
            pieces = (score_pieces if scored else pure_pieces)(
                column, values, named, self.classified.strata, folds
            )
            yield from (each for each in pieces if target.labels[each.label or 0] is not None)
        if isinstance(sample.target, Number) and not sample.columns[column].named:
            yield from filter(None, [tracking_piece(column, values, self.y)])

    def _same(self, first: Finding, second: Finding) -> bool:
        """Whether two findings of one column each say the same."""
        if (
            first.kind != second.kind
            or first.kind == "strong"
            or (first.inputs + second.inputs)[2:]
        ):
            return False
        if first.pieces and second.pieces:
            one, other = first.pieces[0], second.pieces[0]
            return one.covers(other) and other.covers(one)
        both = np.c_[self._reading(first.inputs[0]), self._reading(second.inputs[0])]
        within, overall = (
            abs(correlations(both, strata)[0, 1])
            for strata in (self.validate.strata, np.zeros(len(both), int))
        )
        return bool(within > ONE_SIGNAL or overall > NEAR_COPY)

    def _reading(self, each: Input) -> Floats:
        """An input's values, or for a category, the target's mean in each level."""
        validate, values = self.validate, read_inputs(self.sample.x, [each])[:, 0]
        if len(each) > 1 or not validate.named(each):
            return values
        means = validate.target.mean(effect(values, True, validate.design, validate.target))
        return support(means, validate.strata).round(0 if self.exact.classes else 2)
