"""What the three tests for suspects share: the columns under test, and the form of a finding."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import rankdata

from rulesplit.encoders.tables import Input
from rulesplit.encoders.views import CONTENT
from rulesplit.find.search.dependence import effect
from rulesplit.find.search.exact import Fit
from rulesplit.find.search.pieces import Piece
from rulesplit.find.search.proposals import Survey, best_on
from rulesplit.find.search.scores import Score
from rulesplit.find.search.targets import Classes, Number
from rulesplit.find.search.validation import Candidate, Validator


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


class Case:
    """The columns, each one's score `alone`, and models on any of them.

    A numeric target comes as ranks, so that its scale does not matter. `y` has its own values.
    `pairs` are columns whose difference tells far more than either.
    """

    def __init__(self, survey: Survey, pairs: list[Input], tolerance: float) -> None:
        sample = survey.validate.sample
        self.y, self.pairs, self.tolerance = sample.y, pairs, tolerance
        self.classes = isinstance(sample.target, Classes)
        if not self.classes:
            ranks = rankdata(sample.y)
            sample = replace(sample, y=ranks, target=Number(ranks.mean(), ranks.std()))
            survey = survey.rescored(Validator(sample))
        self.sample, self.survey, self.validate = sample, survey, survey.validate
        self.alone = survey.scores.copy()
        for i in sample.marks:
            self.alone[i] = self.validate.score(self.model_alone(i)).value

    def model(self, columns: Iterable[int]) -> Candidate | None:
        """A model on those of these columns that a rule may read, if there are any."""
        usable = self.survey.strongest(sorted({*columns} & {*self.survey.usable}))
        inputs = [*((i,) for i in usable), *(pair for pair in self.pairs if {*pair} <= {*usable})]
        return best_on(inputs, self.survey) if usable else None

    def model_alone(self, column: int) -> Candidate:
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

    def taken(self, findings: list[Finding]) -> set[int]:
        """Their columns, and the other views of a text that leaks, unless nothing else is left."""
        taken = {i for each in findings for i in each.columns}
        for i in [i for i in taken if self.sample.view_kind(i) in ("", "phrase")]:
            if not {*self.survey.usable} <= {i, *(siblings := self.sample.siblings(i))}:
                taken |= siblings
        return taken

    def is_subject(self, column: int, *also: str) -> bool:
        """Whether it is the content of the only thing to learn from, and so should predict."""
        alone = {*self.survey.usable} <= {column, *self.sample.siblings(column)}
        return alone and self.sample.view_kind(column) in (*CONTENT, *also)
