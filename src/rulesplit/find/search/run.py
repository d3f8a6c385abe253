"""The search from start to end. docs/search.md explains each step."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, cycle, islice

import numpy as np
import pandas as pd

from rulesplit.encoders.tables import Input
from rulesplit.find.search.case import Finding
from rulesplit.find.search.clusters import by_clusters
from rulesplit.find.search.proposals import Survey, best_on, differences, fewest
from rulesplit.find.search.sample import Sample
from rulesplit.find.search.scores import NEARLY_EXACT
from rulesplit.find.search.selection import LESS_ACCURATE, MOST_RULES, SLACK, Selection, Selector
from rulesplit.find.search.sharing import (
    GOOD_ENOUGH,
    Sharing,
    Training,
    has_room,
    shared_columns,
    train_together,
)
from rulesplit.find.search.suspects import Verdict, find_suspects
from rulesplit.find.search.targets import Classes
from rulesplit.find.search.validation import Candidate, Validator
from rulesplit.tables.schema import Name

STRONG = 0.6  # of the way from chance to perfect, which is an AUC of .8


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters, checked. `wanted` is the number of rules, if it was given."""

    wanted: int | None = None
    tolerance: float = 0.025
    keep: Collection[Name] = ()
    training: Training = field(default_factory=Training)
    device: str = "auto"
    seed: int = 0
    time: pd.Series | None = None  # a date or a number for each row, to make the folds in time


@dataclass(frozen=True)
class Outcome:
    """What a search chose.

    Attributes:
        normal: a model on all columns, suspects too.
        fallback: what predicts in place of the rules, if there are none or they trail `normal`.
        trials: each set of rules that was trained together, with the rules that stood beside it.
    """

    validate: Validator
    survey: Survey
    selection: Selection
    verdict: Verdict
    signal: bool
    strong: bool
    normal: Candidate
    fallback: Candidate | None
    trials: list[tuple[list[Candidate], Sharing]]


def search(sample: Sample, settings: Settings, progress: Callable[[str], None]) -> Outcome:
    validate, tolerance = Validator(sample), settings.tolerance
    progress("Scoring each column alone")
    survey = Survey.of(validate)
    progress("Looking for leaks")
    pairs = differences(survey.usable, survey, tolerance)
    verdict = find_suspects(survey, pairs, tolerance)

    progress("Looking for rules")
    terms = {i for each in verdict.findings if each.own[1:] for i in each.own} - sample.kept
    alone = dict(_apart(verdict.findings, survey, tolerance))
    free = sorted({*verdict.left, *terms})
    pool = [(i,) for i in free] + [pair for pair in pairs if {*pair} <= {*free}]
    selector = Selector(validate, survey, tolerance)
    selection = selector.select(alone, pool, settings.wanted or MOST_RULES)

    for rule in [] if sample.structure.settled else selection.rules + selection.partial:
        if regrouped := by_clusters(rule, validate):
            progress("Starting again with clusters of rows held out")
            return search(regrouped, settings, progress)

    trials = []
    if isinstance(sample.target, Classes) and validate.design.shape[1] == 1:
        trials = _share_columns(selection, survey, settings, progress)
    shared = {i for rule in selection.rules if rule.sharing for i in rule.columns}
    selection.partial = [each for each in selection.partial if shared.isdisjoint(each.columns)]

    if terms:
        _add_clean_model(selection, [each for each in pool if terms.isdisjoint(each)], selector)

    everything = selector.offer([*pool, *(each for model in alone for each in model.inputs)])
    normal, fallback, signal = best_on(everything, survey), None, bool(selection.rules)
    if not selection.rules and not settings.wanted:
        fallback = validate([])
    elif alone and not validate.keeps_up(_mean(selection.rules, validate), normal, tolerance / 2):
        fallback = fewest(everything, survey, SLACK * tolerance)

    if settings.wanted and len(selection.rules) < settings.wanted:
        _fill_up(selection, settings.wanted, selector)
    strong = any(validate.surely_over(each, STRONG) for each in [*selection.rules[:1], normal])
    return Outcome(validate, survey, selection, verdict, signal, strong, normal, fallback, trials)


def _apart(
    findings: list[Finding], survey: Survey, tolerance: float
) -> Iterator[tuple[Candidate, list[int]]]:
    """Yield a model for each suspect that no rule may blend with other columns, and its copies.

    The terms of a formula stay among the other columns, so that the formula can be a rule.
    """
    validate, kept = survey.validate, survey.validate.sample.kept
    for finding in findings:
        columns = [i for i in finding.columns if i in survey.usable and i not in kept]
        if not columns or finding.own[1:]:
            continue
        own = [each.inputs for each in (finding, *finding.copies) if each.own[0] in columns]
        model = max(map(validate, own or [((columns[0],),)]), key=lambda m: round(m.quality, 2))
        if finding.kin:
            family = [(i,) for i in survey.strongest(columns)]
            model = fewest(family, survey, SLACK * tolerance) or model
        yield model, [i for i in columns if i not in model.columns]


def _add_clean_model(selection: Selection, pool: list[Input], selector: Selector) -> None:
    """List the best model on a `pool` without suspects, unless one as good is listed."""
    validate, slack = selector.validate, SLACK * selector.tolerance
    clean = fewest(selector.offer(pool), selector.survey, slack) if pool else None
    listed = [each for each in selection.rules + selection.partial if {*each.inputs} <= {*pool}]
    if clean and not any(validate.keeps_up(each, clean, selector.tolerance) for each in listed):
        selection.partial = [each for each in selection.partial if each not in listed] + [clean]
        selection.partial.sort(key=lambda each: -each.quality)
        selection.objections[clean] = LESS_ACCURATE


def _fill_up(selection: Selection, wanted: int, selector: Selector) -> None:
    """Make up the number that was asked for, with partial rules and then with single columns."""
    survey, missing = selector.survey, wanted - len(selection.rules)
    used = {i for each in selection.rules + selection.partial for i in each.columns}
    singles = sorted((i for i in survey.ranking if i in survey.usable), key=lambda i: i in used)
    spare = chain(selection.partial, (selector.validate([(i,)]) for i in cycle(singles)))
    for filler in map(replace, islice(spare, missing)):  # copies, since one may come twice
        selection.objections[filler] = selector.objection(filler, selection.rules)
        selection.rules.append(filler)
    del selection.partial[:missing]


def _share_columns(
    selection: Selection, survey: Survey, settings: Settings, progress: Callable[[str], None]
) -> list[tuple[list[Candidate], Sharing]]:
    """Replace a rule by two, three and more on the same columns, for as long as they all hold."""
    validate, most, trials = survey.validate, settings.wanted or MOST_RULES, []
    for rule in list(selection.rules):
        beside = [each for each in selection.rules if each is not rule]
        columns = shared_columns(
            rule, {i for each in selection.rules for i in each.columns}, survey
        )
        likely = rule.quality > NEARLY_EXACT and not selection.stand_ins.get(rule)
        if not columns or not (settings.wanted or (likely and has_room(rule, columns, validate))):
            continue
        attempts = settings.training.attempts
        for count in range(2, min(len(columns), most - len(beside)) + 1):
            progress(f"Training {count} rules on {len(columns)} shared columns")
            trial = _trial(rule, columns, count, attempts, validate, settings)
            trials.append((beside, trial))
            if not trial.objection or (settings.wanted and trial.objection != LESS_ACCURATE):
                selection.rules = beside + trial.members
                selection.objections[trial.members[-1]] = trial.objection
            if trial.objection:
                break
            attempts = 1  # most larger sets fail, at ten seconds an attempt
    return trials


def _trial(
    rule: Candidate,
    columns: list[int],
    count: int,
    attempts: int,
    validate: Validator,
    settings: Settings,
) -> Sharing:
    """Train `count` rules on shared columns, first with half of the attempts.

    That shows whether such rules exist. If they seem to, but training got stuck, they may be wrong
    away from the rows. Only then are the other attempts worth their time.
    """
    tolerance = settings.tolerance * (2 if settings.wanted else 1)  # the user has counted the rules
    trials = []
    for name, share in (("ensemble", attempts - attempts // 2), ("again", attempts // 2)):
        training = replace(settings.training, attempts=share)
        trial = train_together(columns, count, validate, training, settings.device, name)
        # One fold of a small table says little, so the whole standard error is forgiven.
        gaps = (validate.gap(each, rule) for each in trial.members)
        if any(gap > tolerance + error for gap, error in gaps):
            trial = replace(trial, objection=LESS_ACCURATE)
        trials.append(trial)
        if attempts == 1 or trial.objection or trial.objective <= GOOD_ENOUGH:
            break
    return min(trials, key=lambda each: (bool(each.objection), each.objective))


def _mean(rules: list[Candidate], validate: Validator) -> Candidate:
    """The rules' mean prediction, as a candidate."""
    target = validate.target
    mean = np.mean([target.mean(each.raw) for each in rules or [validate([])]], axis=0)
    return replace(validate([]), raw=target.start(mean))
