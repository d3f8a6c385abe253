"""Searching an encoder's features for rules, and describing them as `Findings`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rulesplit.arrays import Floats, Ints
from rulesplit.errors import RuleSplitError
from rulesplit.find.describe.findings import Findings, Mixture, Rule, Step
from rulesplit.find.describe.links import fit_link
from rulesplit.find.describe.table_rules import accuracy_of
from rulesplit.find.search import hidden
from rulesplit.find.search.fitting import class_weights
from rulesplit.find.search.folds import assign_folds
from rulesplit.find.search.linear import Linear
from rulesplit.find.search.rule_set import Predictor, RuleSet
from rulesplit.find.search.run import STRONG, Settings
from rulesplit.find.search.sample import MOST_ROWS, draw_rows
from rulesplit.find.search.scores import Scorer, critical
from rulesplit.find.search.targets import Classes
from rulesplit.seeds import derive_seed
from rulesplit.tables.schema import Column, encode
from rulesplit.tables.sizes import FEWEST_UNLABELLED
from rulesplit.tables.summary import Summary

MORE_DATA = (
    "To see more, add unlabelled items from elsewhere: another site, camera, period or author, "
    "where a shortcut might not hold."
)


def find_hidden_rules(
    table: pd.DataFrame,
    y: Floats,
    unlabelled: Floats,
    target: Classes,
    name: str,
    groups: Ints | None,
    shares: Floats,
    settings: Settings,
    progress: Callable[[str], None],
) -> Findings:
    """Find and score linear rules that each use all columns. Rows whose `y` is NaN are left out."""
    rows = draw_rows(y, target, MOST_ROWS, settings.seed)
    x, known = table.iloc[rows].to_numpy(float), y[rows]
    copies = pd.util.hash_pandas_object(table.iloc[rows], index=False).to_numpy()
    classes, group = target.strata(known), copies if groups is None else groups[rows]
    group = np.unique(group, return_inverse=True)[1]
    rng = np.random.default_rng(derive_seed(settings.seed, "folds"))
    fold = assign_folds(group, classes, rng, hidden.FOLDS).fold
    if any(
        len(np.unique(classes[fold != each])) < sum(target.learned) for each in range(hidden.FOLDS)
    ):
        raise RuleSplitError("each class must be in several groups, so that one can be held out")
    scorer, weights = Scorer(target, known, fold, group), class_weights(target, known, shares)
    pool = np.random.default_rng(settings.seed).permutation(len(unlabelled))[: 2 * MOST_ROWS]
    device = "cuda" if settings.device == "cuda" else "cpu"  # such small fits are slower on a GPU
    features = hidden.FeatureSearch(
        x, classes, fold, unlabelled[pool].astype(float), settings.seed, device
    )

    def predicts(raw: Floats) -> bool:
        return scorer.evidence(raw) > critical()

    def answers(raw: Floats) -> Floats:
        return np.array([target.answer(target.predict(each, weights)) for each in raw])

    with threadpool_limits(1):
        trials = features.count_rules(settings.wanted, predicts, progress)
    chosen = [t for t in trials if settings.wanted or not t.objection][-1]
    order = np.argsort([-scorer.quality(raw) for raw in chosen.labelled])
    signal, names = predicts(trials[0].labelled[0]), tuple(table.columns)

    def described(function: Linear, raw: Floats, sharing: bool) -> Rule:
        effects = np.ptp(function.weights[:-1], axis=1) * x.std(0) / 4
        held_out, own = answers(np.array([raw, function(x)]))
        return Rule(
            columns=tuple(names[i] for i in np.argsort(-effects)),
            importances=dict(zip(names, effects.round(4).tolist(), strict=True)),
            train_accuracy=accuracy_of(own, known, target),
            held_out_accuracy=accuracy_of(held_out, known, target),
            balanced_accuracy=accuracy_of(held_out, known, target, balanced=True),
            shares_columns=sharing,
            sketch=f"a weighted sum of {len(names):,} features",
            fidelity=1.0,
            shuffled_fidelity=1.0,
            score=scorer.score(raw),
        )

    rules = tuple(described(chosen.rules[i], chosen.labelled[i], len(order) > 1) for i in order)
    normal = described(trials[0].rules[0], trials[0].labelled[0], False)
    has_blend = signal and len(order) > 1
    functions = [chosen.rules[i] for i in order] + (trials[0].rules[:1] if has_blend else [])
    inputs = tuple((i,) for i in range(len(names)))
    rule_set = RuleSet(
        tuple(map(Column, names)),
        tuple(Summary((float(np.median(column)),), (1.0,)) for column in x.T),
        target,
        tuple(Predictor(inputs, each, tuple(weights.tolist())) for each in functions),
    )
    predictions = [target.predict(chosen.labelled[i], weights) for i in order]
    links = [
        fit_link((a, b), predictions[a], predictions[b], known, group, target)
        for a, b in combinations(range(len(order)), 2)
    ]
    apart = [_apart(answers(raw[order])) for raw in (chosen.labelled, chosen.unlabelled)]
    steps = [
        Step(
            len(trial.rules),
            len(trial.rules) > 1,
            min(accuracy_of(each, known, target, True) for each in answers(trial.labelled)),
            _least(_apart(answers(trial.unlabelled))),
            trial.objection,
        )
        for trial in trials
    ]
    if len(rules) > 1:
        seen = (
            f"The rules disagree on {apart[1].max():.0%} of the unlabelled items, and on "
            f"{apart[0].max():.0%} of the labelled ones."
        )
    elif settings.wanted:
        seen = "One rule was asked for, so no second was looked for."
    elif len(pool) < FEWEST_UNLABELLED:
        seen = f"Only one rule can be seen, for lack of unlabelled items. {MORE_DATA}"
    else:
        cause = "the unlabelled items hold no clear case on which rules part"
        seen = f"Only one rule can be seen: {cause}. {MORE_DATA}"
    strong = normal.score and normal.score.low > target.chance + STRONG * (1 - target.chance)
    shown = rules if signal else ()
    return Findings(
        target=name,
        names=names,
        rule_set=rule_set,
        rules=shown,
        partial=(),
        normal=normal,
        sketches=(None,) * len(shown),
        suspects=(),
        structure=(seen,) if signal else (),
        held_out="held-out rows" if groups is None else "new groups",
        set_aside={},
        signal=("strong" if strong else "weak") if signal else "none",
        steps=tuple(steps),
        mixture=Mixture((), (), 0.0),
        disagreement=tuple(map(tuple, apart[1][: len(shown), : len(shown)].tolist())),
        independent=False,
        objective=float(-np.log([p[np.arange(len(x)), classes] for p in predictions]).mean()),
        n_rows=int(np.count_nonzero(~np.isnan(y))),
        n_searched=len(x),
        has_blend=has_blend,
        links=tuple(link for link in links if link.strength > 2 * critical() * link.error),
    )


def with_new_labels(findings: Findings, table: pd.DataFrame, y: Floats) -> Findings:
    """Update a single linear rule with newly labelled rows. Its scores are not recomputed."""
    rule_set, known = findings.rule_set, ~np.isnan(y)
    [predictor] = rule_set.predictors
    if not isinstance(predictor.function, Linear):
        raise RuleSplitError("only a rule on an encoder's features can learn from new labels")
    values = encode(rule_set.columns, table[known])
    if np.isnan(values).any():
        raise RuleSplitError("a newly labelled row has a missing feature")
    better = replace(predictor, function=predictor.function.updated(values, y[known].astype(int)))
    remark = f"This rule has learned from {known.sum():,} new labels since it was scored."
    return replace(findings, rule_set=replace(rule_set, predictors=(better,)), structure=(remark,))


def _apart(answers: Floats) -> Floats:
    """The disagreement rate of each pair of rules, (rules, rules)."""
    return np.asarray((answers[:, None] != answers).sum(2) / max(1, answers.shape[1]))


def _least(apart: Floats) -> float | None:
    return float(apart[np.triu_indices(len(apart), 1)].min()) if len(apart) > 1 else None
