"""Fitting the views of a column of texts or images, and cross-fitting their values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse
from scipy.stats import rankdata, zscore

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders.copies import copy_groups
from rulesplit.encoders.measures import FEATURES, written
from rulesplit.encoders.views import (
    CONTENT,
    VIEWS,
    Head,
    ItemReader,
    View,
    count_words,
    items_of,
    lead,
)
from rulesplit.find.search.folds import Folds
from rulesplit.find.search.phrases import key_phrases
from rulesplit.find.search.targets import Classes, Target
from rulesplit.tables.privacy import CROWD, is_personal
from rulesplit.tables.schema import Name

MOST_WORDS = 20_000
PENALTY = 1.0  # of the ridge regression on TF-IDF
GRADES, GRADED_FROM = ("perhaps", "probably", "surely"), 60  # rows in the average class
CLEAR = 2.5  # the z-score from which a word is listed
TELLING_WORDS, TELLING_MEASURES = 8, 3


@dataclass(frozen=True, eq=False)
class Viewed:
    """A fitted view, and its value for each row as computed without that row's label.

    `telling` has, for each class or end of a number, the words or measures that point to it.
    """

    view: View
    values: pd.Series
    telling: dict[str, str]


@dataclass(frozen=True, eq=False)
class Items:
    """The `columns` to search, the `kinds` of those that hold texts or images, and their reader."""

    columns: Sequence[Name]
    kinds: dict[Name, str]
    reader: ItemReader

    def copies(self, cells: pd.Series) -> Ints:
        """A number for each item, which it shares with its copies. An empty cell has no copy."""
        filled, codes = cells.notna().to_numpy(), -1 - np.arange(len(cells))
        if self.kinds[cells.name] == "text":
            codes[filled] = pd.factorize(pd.Series(self.reader.tokens(cells[filled])))[0]
        elif filled.any():
            codes[filled] = copy_groups(list(cells[filled]), self.reader.tone(cells))
        return np.unique(codes, return_inverse=True)[1]

    def fit(
        self, cells: pd.Series, y: Floats, target: Target, folds: Folds, people: Ints
    ) -> Iterator[Viewed]:
        """Yield the views of one column. Only what a crowd of `people` has written is stored."""
        source, kind, reader = cells.name, self.kinds[cells.name], self.reader
        design = target.design(y) if isinstance(target, Classes) else zscore(rankdata(y))[:, None]
        tone = reader.tone(cells) if kind == "image" else None
        alone = tone and list(self.kinds.values()).count("image") == 1
        views = {
            what: View((what if alone else f"{source}: {what}",), source, what, tone)
            for what in (*VIEWS[kind], "features")
        }
        telling = {}
        if kind == "text":
            tokens = reader.tokens(cells)
            counts, words = _common_words(tokens, people)
            telling = _telling_words(counts, words, design, target)
            if isinstance(target, Classes):
                phrases, hidden = key_phrases(tokens, counts, words, target.strata(y))
                whole = tuple(map(written, phrases.values()))
                views["phrase"] = replace(views["phrase"], phrases=(*phrases,), vocabulary=whole)
                views["words"] = replace(views["words"], phrases=hidden)
                if hidden:
                    counts, words = _common_words(reader.tokens(cells, hidden), people)
            idf = 1 + np.log(len(cells) / np.asarray(counts.sum(0)).ravel())
            views["words"] = replace(views["words"], vocabulary=tuple(words), idf=idf.round(1))
        if encoder := reader.encoders.get(source):
            settings = encoder.settle(items_of(cells.dropna()))
            views["features"] = replace(views["features"], encoder=settings)

        for what, view in views.items():
            if what in ("thumbnail", *FEATURES) or (
                what in CONTENT and (view.vocabulary or view.encoder)
            ):
                viewed = _with_head(view, reader.numbers(view, cells), design, target, folds)
                yield replace(viewed, telling=telling) if view.vocabulary else viewed
            elif what not in CONTENT:
                values = reader.with_views(cells.to_frame(), [view])[view.names[0]]
                yield Viewed(view, values, _usual(values, y, target))


def _common_words(tokens: list[str], people: Ints) -> tuple[Any, Any]:
    """The counts and the names of the words and word pairs that a crowd of people has used."""
    counts, words = count_words([*tokens, "."])  # a vectoriser needs at least one word
    members = csr_array((np.ones(len(people)), (people, np.arange(len(people)))))
    users = np.asarray((members @ counts[:-1] > 0).sum(0)).ravel()
    common = users >= CROWD
    kept = np.flatnonzero(common)[np.argsort(-users[common], kind="stable")[:MOST_WORDS]]
    kept = np.array([i for i in np.sort(kept) if not is_personal(words[i])], int)
    return counts[:-1, kept], words[kept]


def _with_head(view: View, numbers: Any, design: Floats, target: Target, folds: Folds) -> Viewed:
    known = np.ones(len(design), bool) if issparse(numbers) else ~np.isnan(numbers[:, 0])
    scores = np.full(design.shape, np.nan)
    for fold, train in enumerate(folds.train):
        if (train & known).any():
            weights, bias = _linear(numbers[train & known], design[train & known], target)
            scores[folds.fold == fold] = numbers[folds.fold == fold] @ weights + bias
    weights, bias = _linear(numbers[known], design[known], target)
    head = Head(weights.astype(np.float32), bias)
    if isinstance(target, Classes) and design.shape[1] > 1:
        grades = GRADES if len(design) >= GRADED_FROM * design.shape[1] else ("like",)
        leads = np.nanquantile(lead(scores), np.arange(1, len(grades)) / len(grades))
        levels = tuple(f"{grade} “{name}”" for name in target.names for grade in grades)
        head = replace(head, levels=levels, leads=tuple(leads.tolist()))
    values = pd.Series(head.column(scores), name=view.names[0])
    named = view.kind in FEATURES
    telling = _telling_measures(view.kind, numbers[known], design[known], target) if named else {}
    return Viewed(replace(view, head=head), values, telling)


def _linear(numbers: Any, design: Floats, target: Target) -> tuple[Floats, Floats]:
    """Weights and bias: ridge regression for words, or else shrinkage discriminant analysis.

    The latter can tell apart classes that lie along one line, such as shades of a background.
    """
    from sklearn.covariance import ledoit_wolf  # slow to import, and most tables have no views
    from sklearn.linear_model import Ridge

    if issparse(numbers):
        wanted = design - design.mean(0)  # so that a score of 0 favours no class
        ridge = Ridge(PENALTY, solver="sparse_cg", tol=1e-2).fit(numbers, wanted)
        return ridge.coef_.reshape(design.shape[1], -1).T, np.atleast_1d(ridge.intercept_)
    centre, spread = numbers.mean(0, dtype=float), numbers.std(0, dtype=float)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
    z = (numbers - centre) * scale
    if isinstance(target, Classes):
        members = np.c_[1 - design, design] if design.shape[1] == 1 else design
        means = members.T @ z / members.sum(0).clip(1)[:, None]
        z = z - members @ means
    else:
        means = design.T @ z / len(z)
    covariance = ledoit_wolf(z, assume_centered=True)[0] + 0.02 * np.eye(len(scale))
    weights = np.linalg.solve(covariance, means.T)
    bias = -(means.T * weights).sum(0) / 2 * isinstance(target, Classes)
    if design.shape[1] < len(bias):
        weights, bias = np.diff(weights), np.diff(bias)
    if design.shape[1] == 1:  # the same scale in every fold
        unit = ((numbers - centre) * scale @ weights).std() or 1
        weights, bias = weights / unit, bias / unit
    return weights * scale[:, None], bias - (centre * scale) @ weights


def _telling_words(counts: Any, words: Any, design: Floats, target: Target) -> dict[str, str]:
    """For each class, the words whose presence is most clearly correlated with it."""
    shares = np.asarray(counts.mean(0)).reshape(-1, 1)
    standard = (design - design.mean(0)) / (design.std(0) + 1e-12)
    z = counts.T @ standard / np.sqrt(len(design) * shares * (1 - shares) + 1e-9)
    listed = {
        name: [written(words[i]) for i in np.argsort(-own)[:TELLING_WORDS] if own[i] > CLEAR]
        for name, own in _by_class(z, target).items()
    }
    return {name: ", ".join(each) for name, each in listed.items() if each}


def _telling_measures(kind: str, numbers: Floats, design: Floats, target: Target) -> dict[str, str]:
    """The measures that differ most from their mean, in the classes where they differ most."""
    z = (numbers - numbers.mean(0)) / (numbers.std(0) + 1e-6)
    pulls = z.T @ (design - design.mean(0)) / (design.std(0) + 1e-12)
    less, telling = "fewer" if kind == "style" else "less", {}
    for name, pull in _by_class(pulls, target).items():
        largest = np.argsort(-abs(pull))[:TELLING_MEASURES]
        if best := [i for i in largest if abs(pull[i]) > abs(pulls).max() / 2]:
            telling[name] = ", ".join(
                f"{'more' if pull[i] > 0 else less} {FEATURES[kind][i]}" for i in best
            )
    return telling


def _by_class(outputs: Floats, target: Target) -> dict[str, Floats]:
    """Name the columns of an array that has one for each output."""
    names = target.names if isinstance(target, Classes) else ["low values", "high values"]
    both = np.c_[-outputs, outputs] if outputs.shape[1] == 1 else outputs
    return dict(zip(map(str, names), both.T, strict=True))


def _usual(values: pd.Series, y: Floats, target: Target) -> dict[str, str]:
    """The middle four fifths of a measure in each class.

    >>> sizes = pd.Series([1024] * 9 + [*range(300, 309)])
    >>> _usual(sizes, np.repeat([0.0, 1], 9), Classes(("ill", "well"), (9, 9), (True, True)))
    {'ill': 'always 1,024', 'well': 'mostly 301 to 307'}
    """
    usual = {}
    for label, own in values.groupby(y) if isinstance(target, Classes) else ():
        if values.dtype.kind in "iuf" and own.count() >= CROWD:
            low, high = (f"{end:,g}" for end in own.quantile([0.1, 0.9], "nearest"))
            span = low if low == high else f"{low} to {high}"
            usual[target.show(label)] = f"{'always' if own.nunique() == 1 else 'mostly'} {span}"
    return usual
