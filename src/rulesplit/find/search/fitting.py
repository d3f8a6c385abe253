"""From the candidates that a search chose to a fitted rule set."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import read_inputs
from rulesplit.find.search.rule_set import Predictor, RuleSet
from rulesplit.find.search.sample import Sample, draw_rows
from rulesplit.find.search.targets import Classes, Number, Target
from rulesplit.find.search.validation import Candidate
from rulesplit.tables.schema import encode
from rulesplit.tables.summary import Summary

FITTED_ROWS = 100_000


def fit_rule_set(
    candidates: list[Candidate], table: pd.DataFrame, y: Floats, shares: Floats, sample: Sample
) -> RuleSet:
    """Refit each candidate on all of the rows, or on a larger sample of them.

    The last is the normal model, which is only measured, so the first fold is held out from it.
    """
    target, train = sample.target, sample.folds.train[0]
    rows, wanted = (
        draw_rows(y, target, FITTED_ROWS, sample.seed),
        {i for c in candidates[:-1] for i in c.columns},
    )
    # A view's values can be learned from only where they were computed without the row's label.
    x = sample.x if sample.views else encode(sample.columns, table.iloc[rows], wanted)
    sources = [(x, sample.y if sample.views else y[rows])] * (len(candidates) - 1) + [
        (sample.x[train], sample.y[train])
    ]
    predictors = [
        Predictor(
            each.inputs,
            each.fit(read_inputs(codes, each.inputs), target.design(labels)),
            tuple(class_weights(target, sample.y if each.sharing else labels, shares).tolist()),
        )
        for each, (codes, labels) in zip(candidates, sources, strict=True)
    ]
    if isinstance(target, Number):
        errors = [target.predict(each.raw)[:, 0] - sample.y for each in candidates]
        target = replace(target, margin=2 * float(np.sqrt(np.square(errors).mean(1).min())))
    summaries = [
        Summary.of((x if i in wanted else sample.x)[:, i], column.named)
        for i, column in enumerate(sample.columns)
    ]
    return RuleSet(tuple(sample.columns), tuple(summaries), target, tuple(predictors))


def class_weights(target: Target, y: Floats, shares: Floats) -> Floats:
    """The class weights that turn the frequencies in `y` into the priors `shares`."""
    if not isinstance(target, Classes):
        return np.ones(1)
    counts = np.bincount(target.strata(y), minlength=len(shares))
    return np.asarray(shares * len(y) / counts.clip(1))
