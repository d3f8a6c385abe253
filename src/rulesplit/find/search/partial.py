"""Partial findings: columns with a piece that gives away some rows, or one class."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from rulesplit.arrays import Flags, Ints
from rulesplit.encoders.views import CONTENT
from rulesplit.find.search.case import Case, Finding
from rulesplit.find.search.phrases import SHARE, surprising
from rulesplit.find.search.pieces import (
    Piece,
    excluding_piece,
    gaps_like,
    pure_pieces,
    score_pieces,
    tracking_piece,
)
from rulesplit.find.search.recodings import is_unexpected, recoding
from rulesplit.find.search.targets import Classes, Number
from rulesplit.find.search.validation import Validator

DOUBT = 0.15  # the share of exceptions that must be expected in the texts with a key phrase
MOST = 0.75  # of every class. Pieces that give so much away make an exact finding


def told(case: Case, leak: Finding) -> Ints:
    """The class to which a finding of one column points in each row."""
    validate, raw = case.validate, leak.fit.raw if leak.fit else case.validate(leak.inputs).raw
    return np.asarray(validate.target.predict(raw, validate.scorer.balance).argmax(1))


def is_noisy_copy(case: Case, finding: Finding) -> bool:
    """Whether it is one leaking column that is right on most rows of every class, but not all."""
    if not case.classes or finding.kind == "strong" or finding.own[1:]:
        return False
    if finding.own[0] in case.sample.kept:  # what was recorded with it is no leak either
        return False
    right = told(case, finding) == case.validate.strata
    return _most_of_each_class(right, case.validate.strata) and not right.all()


def _most_of_each_class(rows: Flags, classes: Ints) -> bool:
    return bool((np.bincount(classes, rows) >= MOST * np.bincount(classes)).all())


class PartialTest:
    """Tests the pieces of each column against a model without that column.

    With a `leak`, they are tested on the classes that it points to. Columns that were recorded
    with a leak share its mistakes, and so are pure for it although they are not for the target.
    """

    def __init__(self, case: Case, leak: Finding | None = None) -> None:
        self.case, self.via = case, leak.own[0] if leak else None
        self.classified = self._as_told_by(leak) if leak else self._as_classes()
        self._pieces = cache(lambda column: list(self._each_piece(column)))
        self._recoded = cache(self._recode)

    def __call__(self, rest: list[int]) -> list[Finding]:
        """Columns with a pure piece in which a model without them expects many exceptions."""
        sample, pieces = self.case.sample, [piece for i in rest for piece in self._pieces(i)]

        def unexpected(piece: Piece, without: Iterable[Piece]) -> bool:
            if not piece.labels or not self.classified:
                return True
            # The words of a text are read without its key phrases, but other views see them too.
            phrase = sample.view_kind(piece.column) == "phrase"
            seeing = sample.siblings(piece.column)
            seeing = {i for i in seeing if not (phrase and sample.view_kind(i) == "words")}
            columns = {*rest} - {each.column for each in without} - seeing & {
                *self.case.survey.usable
            }
            model = self.classified((i,) for i in self.case.survey.strongest(sorted(columns)))
            likely = self.classified.target.predict(model.raw[piece.rows])
            expected = 1 - likely[:, piece.labels].sum(1)
            seen = np.isin(self.classified.strata[piece.rows], piece.labels, invert=True).sum()
            # A word of a class's topic is pure too, but the other words then leave little doubt.
            topical = phrase and expected.mean() < DOUBT
            return bool(surprising(seen, expected.sum())) and not topical

        # One model without any of the columns clears most pieces. Copies must not clear each other.
        passed = [
            piece
            for piece in pieces
            if unexpected(piece, pieces)
            and unexpected(piece, (each for each in pieces if each.covers(piece)))
        ]
        passed += [copy for i in rest if (copy := gaps_like(passed, i, sample.x[:, i]))]
        passed = passed or self._recodings(rest)
        findings = [
            self._of_pieces(i, tuple(piece for piece in passed if piece.column == i))
            for i in dict.fromkeys(piece.column for piece in passed)
        ]
        return [each for each in findings if not self._repeats(each, findings)]

    def _repeats(self, finding: Finding, findings: list[Finding]) -> bool:
        """Whether it is a view of a text whose own gaps or phrases are among the findings."""
        [column], others = finding.own, [each for each in findings if each is not finding]
        return column in self.case.sample.views and column in self.case.taken(others)

    def _of_pieces(self, column: int, pieces: tuple[Piece, ...]) -> Finding:
        given, strata = np.any([piece.rows for piece in pieces], axis=0), self.case.validate.strata
        plain = self.case.classes and self.via is None and len(pieces[0].labels) == 1
        most = plain and _most_of_each_class(given, strata)
        model, kind = self.case.model_alone(column), "exact" if most else "partial"
        return Finding(kind, model.inputs, self.case.validate.score(model), pieces=pieces)

    def _as_told_by(self, leak: Finding) -> Validator:
        return Validator(replace(self.case.sample, y=told(self.case, leak).astype(float)))

    def _as_classes(self) -> Validator | None:
        """A validator for the classes. Those of a number are its common values, and all others."""
        if isinstance(self.case.sample.target, Classes):
            return self.case.validate
        values, counts = np.unique(self.case.y, return_counts=True)
        if not len(common := values[counts >= SHARE * len(self.case.y)]):
            return None
        y = np.where(np.isin(self.case.y, common), common.searchsorted(self.case.y), len(common))
        sizes = np.bincount(y).tolist()
        target = Classes((*common.tolist(), None)[: len(sizes)], tuple(sizes), (True,) * len(sizes))
        return Validator(replace(self.case.sample, target=target, y=y.astype(float)))

    def _recodings(self, rest: list[int]) -> list[Piece]:
        """Columns that are a coarser form of the target, unless the others tell as much of it."""
        case = self.case
        found = {i: each for i in rest if (each := self._recoded(i))}
        model = case.model({*rest} - {*found}) if found and case.classes else None
        shares = case.validate.target.predict(model.raw) if model else None
        return [
            Piece(i, how, np.ones(len(codes), bool))
            for i, (how, codes) in found.items()
            if shares is None or is_unexpected(codes, case.validate.strata, shares)
        ]

    def _recode(self, column: int) -> tuple[str, Ints] | None:
        sample = self.case.sample
        if self.via is not None or column in sample.identifiers or column in sample.views:
            return None
        return recoding(sample.x[:, column], self.case.y, not self.case.classes, sample.folds.group)

    def _each_piece(self, column: int) -> Iterator[Piece]:
        sample, values = self.case.sample, self.case.sample.x[:, column]
        if column in sample.identifiers - sample.marks or sample.view_kind(column) in CONTENT:
            return
        scored = column in sample.views and sample.views[column].view.head
        if scored and not self.case.classes:
            return
        if self.classified:
            target = self.classified.target
            assert isinstance(target, Classes)
            folds = sample.structure.firm_folds if column in sample.marks else sample.folds
            named = sample.columns[column].named or column in sample.marks
            classes = self.classified.strata
            y = classes.astype(float) if self.case.classes else self.case.y
            pure = (score_pieces if scored else pure_pieces)(column, values, named, classes, folds)
            for piece in [*pure] or excluding_piece(column, values, classes, y):
                if any(target.labels[k] is not None for k in piece.labels):
                    yield replace(piece, via=self.via)
        if isinstance(sample.target, Number) and not sample.columns[column].named:
            yield from filter(None, [tracking_piece(column, values, self.case.y)])
