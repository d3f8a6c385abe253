"""From a table to its findings: search, fit what was chosen, and measure it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from threadpoolctl import threadpool_limits

from rulesplit.arrays import Floats, Ints
from rulesplit.encoders.tables import read_inputs
from rulesplit.find.describe.findings import (
    Findings,
    Link,
    Mixture,
    Reliance,
    Rule,
    StandIn,
    Step,
)
from rulesplit.find.describe.imitation import agreement, imitate
from rulesplit.find.describe.links import fit_link
from rulesplit.find.describe.reliance import measure_reliance
from rulesplit.find.describe.sketch import Sketch, input_columns
from rulesplit.find.describe.verdict import ranking, suspects, telling
from rulesplit.find.search.dependence import ONE_SIGNAL
from rulesplit.find.search.fitting import class_weights, fit_rule_set
from rulesplit.find.search.rule_set import RuleSet
from rulesplit.find.search.run import Outcome, Settings, search
from rulesplit.find.search.sample import Sample, draw_sample
from rulesplit.find.search.scores import Score, critical
from rulesplit.find.search.targets import Classes, Number, Target
from rulesplit.find.search.validation import Candidate
from rulesplit.find.search.views import Items
from rulesplit.tables.schema import Name

NAMED_SHARE = 0.1  # of the top importance, from which a model without selection lists a column


def find_rules(
    table: pd.DataFrame,
    y: Floats,
    target: Target,
    name: str,
    groups: Ints | None,
    shares: Floats,
    items: Items,
    settings: Settings,
    progress: Callable[[str], None],
) -> Findings:
    """Search a table for rules, refit them and describe them.

    Rows whose `y` is NaN are not trained on. `shares` are the class priors to predict with.
    """
    with threadpool_limits(1):  # small products are slower on more threads
        progress("Looking for groups, repeats and time order")
        sample = draw_sample(
            table, y, target, groups, settings.time, items, settings.keep, settings.seed
        )
        outcome = search(sample, settings, progress)
        sample = outcome.validate.sample
        progress("Fitting and describing the rules")
        chosen, fallback = outcome.selection, [outcome.fallback] if outcome.fallback else []
        blend = [] if fallback else _blend(chosen.rules + chosen.partial, outcome)
        candidates = [*chosen.rules, *chosen.partial, *fallback, *blend, outcome.normal]
        rule_set = fit_rule_set(candidates, table, y, shares, sample)
        held_out = _held_out(candidates, rule_set.target, sample, shares)
        described = [
            _describe(member, candidate, held_out[member], rule_set, outcome, list(table.columns))
            for member, candidate in enumerate(candidates)
        ]

    count, total = len(chosen.rules), len(chosen.rules) + len(chosen.partial)
    rules, shuffled = [rule for rule, _ in described], sample.shuffled()
    answers = rule_set.answers(range(total), shuffled)
    differing = rule_set.target.differ(answers[:, :, None], answers[:, None]).mean(0)
    signal = "strong" if outcome.strong else "weak"
    deciding = [total] if fallback else range(count)
    predictions = np.array([rule_set.predict(member, sample.x) for member in deciding])
    findings = Findings(
        target=name,
        names=tuple(table.columns),
        rule_set=rule_set.only(range(len(candidates) - 1)),
        rules=tuple(rules[:count]),
        partial=tuple(rules[count:total]),
        normal=replace(rules[-1], sketch=""),  # which would quote columns that no rule needs
        sketches=tuple(sketch for _, sketch in described[:total]),
        suspects=tuple(suspects(outcome.verdict, sample, name)),
        views=tuple(each.view for each in sample.views.values()),
        telling=telling(outcome.verdict, sample),
        ranking=ranking(outcome.verdict, sample),
        structure=(*sample.structure.seen, *_dominance(y, target)),
        held_out=sample.structure.held_out,
        set_aside=sample.set_aside,
        signal=signal if outcome.signal else "none",
        steps=tuple(_steps(outcome, rules[:total], differing)),
        mixture=measure_mixture(rule_set, count, shuffled),
        disagreement=tuple(map(tuple, differing[:count, :count].tolist())),
        independent=_independent(outcome),
        objective=_mean_loss(predictions, sample.y, target),
        n_rows=int(np.count_nonzero(~np.isnan(y))),
        n_searched=len(sample.y),
        has_blend=bool(blend),
    )
    links = _links(findings.compared, candidates, rule_set, sample)
    return replace(
        findings, links=tuple(links), normal_reliance=_reliance(findings, rule_set, sample)
    )


def _blend(rules: list[Candidate], outcome: Outcome) -> list[Candidate]:
    """A normal model on all of the rules' inputs, so that storing it reveals no other column."""
    inputs = {each for rule in rules for each in rule.inputs}
    return [outcome.validate(inputs)] if rules[1:] else []


def _dominance(y: Floats, target: Target) -> Iterator[str]:
    """Yield a warning if one outlier, such as a typo or a total, dominates the variance and R²."""
    if isinstance(target, Number):
        squares = target.design(y[~np.isnan(y)])[:, 0] ** 2
        if (share := squares.max() / squares.sum()) > 0.5:
            yield f"One value of the target makes up {share:.0%} of its variance."


def _links(
    members: list[int], candidates: list[Candidate], rule_set: RuleSet, sample: Sample
) -> Iterator[Link]:
    """Fit a `Link` for each pair of rules that clearly agree. Other pairs cannot be monitored."""
    target = rule_set.target

    def held_out(member: int) -> Floats:
        """Out-of-fold predictions, rescaled to the confidence of the final fit that is deployed."""
        predictor, raw = rule_set.predictors[member], candidates[member].raw
        final = predictor.function(read_inputs(sample.x, predictor.inputs))
        standard = (raw - np.nanmean(raw, 0)) / (np.nanstd(raw, 0) + 1e-12)
        return target.predict(final.mean(0) + final.std(0) * standard, np.array(predictor.weights))

    predictions = {member: held_out(member) for member in members}
    for first, second in combinations(members, 2):
        a, b = predictions[first], predictions[second]
        rows = ~np.isnan(a + b)[:, 0]
        link = fit_link(
            (first, second), a[rows], b[rows], sample.y[rows], sample.folds.group[rows], target
        )
        if link.strength > 2 * critical() * link.error:
            yield link


def _reliance(
    findings: Findings, rule_set: RuleSet, sample: Sample
) -> tuple[Score, tuple[Reliance, ...]] | None:
    """Measure the normal model's reliance on each rule, on the fold held out from its fit."""
    held = sample.folds.fold == 0
    if not findings.described or not np.ptp(sample.y[held]):
        return None
    sets = [
        [i for i, column in enumerate(sample.columns) if column.name in rule.with_stand_ins]
        for rule in findings.described
    ]
    score, reliance = measure_reliance(
        lambda rows: rule_set.answers([-1], rows.to_numpy())[:, 0],
        pd.DataFrame(sample.x[held]),
        sample.y[held],
        rule_set.target,
        sets,
        sample.seed,
    )
    return score, tuple(reliance)


def _held_out(
    candidates: list[Candidate], target: Target, sample: Sample, shares: Floats
) -> Floats:
    """Each candidate's out-of-fold answers, (candidates, rows). A row never held out is NaN."""
    weights = class_weights(target, sample.y, shares)
    answers = np.array([target.answer(target.predict(each.raw, weights)) for each in candidates])
    return np.where([np.isnan(each.raw[:, 0]) for each in candidates], np.nan, answers)


def accuracy_of(answers: Floats, y: Floats, target: Target, balanced: bool = False) -> float:
    """Accuracy under the full table's class frequencies, not the sample's; or balanced accuracy."""
    y, answers = y[~np.isnan(answers)], answers[~np.isnan(answers)]
    weights = None
    if isinstance(target, Classes):
        counts = np.array(target.counts)[list(target.learned)]
        weights = class_weights(target, y, counts**0 if balanced else counts)[target.strata(y)]
    return float(np.average(~target.differ(answers, y), weights=weights))


def _describe(
    member: int,
    candidate: Candidate,
    held_out: Floats,
    rule_set: RuleSet,
    outcome: Outcome,
    names: list[Name],
) -> tuple[Rule, Sketch]:
    sample, target = outcome.validate.sample, rule_set.target
    shuffled = sample.shuffled(1000)
    effects = _effects(member, candidate, rule_set, shuffled)
    named = sorted(effects, key=lambda i: (-effects[i], i))
    if candidate.sharing or member == len(rule_set.predictors) - 1:
        named = [i for i in named if effects[i] >= NAMED_SHARE * effects[named[0]]]

    def called(columns: Sequence[int]) -> tuple[Name, ...]:
        return tuple(name for i in columns for name in sample.columns[i].names)

    # Rules that share columns agree on the table's rows, so only shuffled ones tell them apart.
    real = sample.x[:3000]
    rows = np.vstack([real, sample.shuffled()]) if candidate.sharing else real
    sketched = member < len(outcome.selection.rules + outcome.selection.partial)
    columns = input_columns(rule_set.columns, candidate.inputs)[: None if sketched else 0]
    values, prediction = read_inputs(rows, candidate.inputs), rule_set.predict(member, rows)
    sketch, lines = imitate(values, prediction, columns, target)
    fidelity, shuffled_fidelity = (
        agreement(
            sketch(read_inputs(x, candidate.inputs)), rule_set.answers([member], x)[:, 0], target
        )
        for x in (real, shuffled)
    )
    swaps = outcome.selection.stand_ins.get(candidate, [])
    return Rule(
        columns=called(named),
        importances=dict.fromkeys(names, 0.0)
        | {n: effects[i] for i in effects for n in called([i])},
        train_accuracy=accuracy_of(rule_set.answers([member], sample.x)[:, 0], sample.y, target),
        held_out_accuracy=accuracy_of(held_out, sample.y, target),
        balanced_accuracy=accuracy_of(held_out, sample.y, target, balanced=True),
        shares_columns=candidate.sharing,
        sketch="\n".join(lines),
        fidelity=fidelity,
        shuffled_fidelity=shuffled_fidelity,
        score=outcome.validate.score(candidate),
        stand_ins=tuple(StandIn(called(new), called(old)) for old, new in swaps),
    ), sketch


def _effects(member: int, candidate: Candidate, rule_set: RuleSet, x: Floats) -> dict[int, float]:
    """For each of its columns, the mean change in the prediction when that alone is redrawn."""
    rows, values, effects = x.copy(), read_inputs(x, candidate.inputs), {}
    before, target = rule_set.from_inputs(member, values), rule_set.target
    for i in candidate.columns:
        places = [place for place, each in enumerate(candidate.inputs) if i in each]
        original = values[:, places]
        # Changed in place and put back, as a copy for each column is slow in a wide table.
        rows[:, i] = np.roll(x[:, i], 1)
        values[:, places] = read_inputs(rows, [candidate.inputs[place] for place in places])
        change = np.abs(rule_set.from_inputs(member, values) - before).sum(1).mean()
        rows[:, i], values[:, places] = x[:, i], original
        effects[i] = float(change / (target.spread if isinstance(target, Number) else 2))
    return effects


def _steps(outcome: Outcome, rules: list[Rule], differing: Floats) -> Iterator[Step]:
    """Yield a `Step` for each rule added, the best one refused, and each shared-column trial."""
    count, chosen = len(outcome.selection.rules), outcome.selection
    for size, candidate in enumerate((chosen.rules + chosen.partial)[: count + 1], 1):
        least = float(differing[np.triu_indices(size, 1)].min()) if size > 1 else None
        worst = min(rule.balanced_accuracy for rule in rules[:size])
        sharing = any(rule.shares_columns for rule in rules[:size])
        yield Step(size, sharing, worst, least, chosen.objections.get(candidate, ""))
    sample = outcome.validate.sample
    for beside, trial in outcome.trials:
        if trial.members[0] not in chosen.rules:
            answers = _held_out(trial.members, sample.target, sample, np.ones(2))
            worst = min(
                accuracy_of(each, sample.y, sample.target, balanced=True) for each in answers
            )
            yield Step(
                len(beside + trial.members), True, worst, trial.disagreement, trial.objection
            )


def _independent(outcome: Outcome) -> bool:
    """Whether the columns of different rules are independent of each other, given the label."""
    rules, tied = (
        outcome.selection.rules,
        outcome.survey.tied | (outcome.survey.likeness > ONE_SIGNAL / 2),
    )
    return not any(
        tied[np.ix_(a.columns, b.columns)].any()
        for i, a in enumerate(rules)
        for b in rules[:i]
        if not (a.sharing and a.columns == b.columns)
    )


def _mean_loss(predictions: Floats, y: Floats, target: Target) -> float:
    if isinstance(target, Number):
        return float(((predictions[..., 0] - y) ** 2).mean())
    return float(-np.log(predictions[:, np.arange(len(y)), target.strata(y)]).mean())


def measure_mixture(rule_set: RuleSet, count: int, rows: Floats) -> Mixture:
    """Regress the last predictor on the first `count`, by non-negative least squares."""
    if not count:
        return Mixture((), (), 0.0)
    predictions = np.array([rule_set.predict(member, rows) for member in [*range(count), -1]])
    *rules, wanted = (predictions - predictions.mean(1, keepdims=True)).reshape(count + 1, -1)
    weights, residual = nnls(np.array(rules).T, wanted)
    *answers, normal = rule_set.target.answer(predictions)
    same = 1 - rule_set.target.differ(np.array(answers), normal).mean(1)
    explained = float(1 - residual**2 / (wanted @ wanted)) if wanted.any() else 0.0
    return Mixture(
        tuple((weights / (weights.sum() or 1)).tolist()), tuple(same.tolist()), explained
    )
