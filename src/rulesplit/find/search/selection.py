"""Choosing the rules: all that are about as good as the best model, and are not redundant."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice, takewhile

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import Input, read_inputs
from rulesplit.find.search.dependence import ONE_SIGNAL, families, support
from rulesplit.find.search.proposals import NEAR_COPY, Survey, best_on, fewest, shared_out
from rulesplit.find.search.scores import NEARLY_EXACT
from rulesplit.find.search.validation import Candidate, Validator

MOST_RULES, MOST_PARTIAL = 12, 3
WEAKER_RUNGS = 2  # that are sought below the rules
LESS_ACCURATE = "a rule is less accurate than the best model"
SLACK = 0.1  # of the tolerance: what a rule gives up in order to be shorter


@dataclass
class Selection:
    """The rules and partial rules, best first.

    `stand_ins` has, for each, pairs of some of its columns and others that can take their place.
    `objections` says why a candidate is no good as a rule.
    """

    rules: list[Candidate] = field(default_factory=list)
    partial: list[Candidate] = field(default_factory=list)
    stand_ins: dict[Candidate, list[tuple[list[int], list[int]]]] = field(default_factory=dict)
    objections: dict[Candidate, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Selector:
    """Draws candidates from a pool of inputs, and sorts them into rules and the rest."""

    validate: Validator
    survey: Survey
    tolerance: float

    def select(
        self, alone: Mapping[Candidate, list[int]], pool: list[Input], most: int
    ) -> Selection:
        """`alone` has a model for each suspect, with its copies. The `pool` holds none of them."""
        offered = [self.validate(inputs) for inputs in self._families(pool)]
        whole = [best_on(self.offer(pool), self.survey)] if pool else []
        best = max([*alone, *offered, *whole] or [self.validate([])], key=lambda each: each.quality)

        found = Selection()
        for model, copies in alone.items():
            found.stand_ins[model] = [(model.columns[:1], [i]) for i in copies]
        offered = [each for each in offered if self._as_good(each, best)]
        # A lone family has no other to be blurred with. So if other columns add to it, let them.
        for family in offered if offered[1:] or offered == [best] else []:
            rungs = self._rungs(list(family.inputs), best, 1, most, found)
            for rule in takewhile(lambda each: self._as_good(each, best), rungs):
                found.rules.append(rule)
                pool = self._without(pool, rule, found)
        rungs = self._rungs(pool, best, WEAKER_RUNGS, most, found)
        # The best model without suspects is listed, even if it reads the same signal as one.
        unsuspected = max([*found.rules, *rungs], key=lambda each: each.quality, default=None)
        return self._sorted([*alone, *found.rules, *rungs], unsuspected, found, most)

    def one_signal(self, first: Candidate, second: Candidate) -> bool:
        """Whether two candidates are redundant: correlated given the label, or on near-copies."""
        sample = self.validate.sample
        outputs = np.array([self._reading(first), self._reading(second)]).T
        together = self.validate.likeness(outputs, by_fold=True)[0, 1]
        copies = self.survey.likeness[first.columns[0], second.columns[0]] > NEAR_COPY
        vouched = sample.kept.intersection(first.columns + second.columns)
        return bool(abs(together) > ONE_SIGNAL or copies) and not vouched

    def objection(self, candidate: Candidate, rules: list[Candidate]) -> str:
        """Why it cannot join these rules, of which the first is the best; or ""."""
        if not self.validate.beats_chance(candidate):
            return "a rule does no better than chance"
        if rules and not self._as_good(candidate, rules[0]):
            return LESS_ACCURATE
        if any(self.one_signal(rule, candidate) for rule in rules):
            return "two rules read one signal"
        return ""

    def _sorted(
        self,
        candidates: list[Candidate],
        unsuspected: Candidate | None,
        found: Selection,
        most: int,
    ) -> Selection:
        candidates.sort(
            key=lambda each: (
                -round(each.quality, 2),
                len(each.inputs),
                -round(each.quality, 3),
                each.inputs,
            )
        )
        chosen = Selection(stand_ins=found.stand_ins)
        for candidate in candidates:
            objection = chosen.objections[candidate] = self.objection(candidate, chosen.rules)
            twins = [
                each
                for each in chosen.rules + chosen.partial
                if self.one_signal(each, candidate)
                and self.validate.keeps_up(candidate, each, self.tolerance)
            ]
            if not objection and len(chosen.rules) < most:
                chosen.rules.append(candidate)
            elif twins and candidate is not unsuspected:
                chosen.stand_ins.setdefault(twins[0], []).append(
                    (twins[0].columns, candidate.columns)
                )
            elif candidate is unsuspected or (
                len(chosen.partial) < MOST_PARTIAL and self._worth_reading(candidate)
            ):
                chosen.partial.append(candidate)
        return chosen

    def _as_good(self, candidate: Candidate, best: Candidate) -> bool:
        return self.validate.is_as_good(candidate, best, self.tolerance)

    def _reading(self, candidate: Candidate) -> Floats:
        """The values to correlate: its outputs, or its one numeric input, as outputs saturate."""
        if len(candidate.inputs) == 1 and not self.validate.named(candidate.inputs[0]):
            return read_inputs(self.validate.sample.x, candidate.inputs)[:, 0]
        return support(candidate.raw, self.validate.strata)

    def _worth_reading(self, candidate: Candidate) -> bool:
        """Whether it gets a tenth of the way from chance to perfect. Significance is too lax."""
        chance = self.validate.target.chance
        return self.validate.score(candidate).value > chance + (1 - chance) / 10

    def offer(self, pool: Sequence[Input]) -> list[Input]:
        """As much of the pool as one model can take."""
        columns = self.survey.strongest(each[0] for each in pool if len(each) == 1)
        return [each for each in pool if len(each) > 1 or each[0] in columns]

    def _families(self, pool: list[Input]) -> Iterator[list[Input]]:
        """Sets of columns with no tie between them. One model on all would blur their rules."""
        sets = (
            families(self.survey.tied, [each[0] for each in pool if len(each) == 1]) if pool else []
        )
        sets.sort(key=lambda columns: (len(columns) == 1, -self.survey.quality[columns].max()))
        for columns in sets[:MOST_RULES] if len(sets) > 1 else []:
            # A column that trails far behind on its own needs no second look.
            if (
                len(columns) > 1
                or self.survey.quality[columns[0]] > self.survey.quality.max() - 0.1
            ):
                yield self.offer([each for each in pool if set(each) <= set(columns)])

    def _rungs(
        self, pool: list[Input], best: Candidate, weaker: int, most: int, found: Selection
    ) -> list[Candidate]:
        """Select candidates in turn, until `weaker` of them have failed to keep up with `best`."""
        rungs, failed = [], 0
        for candidate in islice(self._ladder(pool, found), max(most, MOST_RULES)):
            rungs.append(candidate)
            if not self._as_good(candidate, best):
                failed += 1
            if failed == weaker:
                break
        best = max([best, *rungs], key=lambda each: each.quality)
        return self._repacked(rungs, best, most - len(found.rules), found) or rungs

    def _ladder(self, pool: list[Input], found: Selection) -> Iterator[Candidate]:
        """The best short model, then the best on the columns that are left, and so on."""
        while pool and (rung := fewest(self.offer(pool), self.survey, SLACK * self.tolerance)):
            found.stand_ins[rung] = list(self._swaps(rung, pool))
            yield rung
            pool = self._without(pool, rung, found)

    def _swaps(self, rule: Candidate, pool: list[Input]) -> Iterator[tuple[list[int], list[int]]]:
        """Spare columns that are like one of the rule's, and tell as much alone."""
        likeness, taken = self.survey.likeness, {*rule.columns, *self.validate.sample.kept}
        own = [each[0] for each in rule.inputs if len(each) == 1]
        spare = [each[0] for each in pool if len(each) == 1 and each[0] not in taken]
        pairs = [(max(own, key=lambda i: likeness[i, j]), j) for j in spare] if own else []
        for i, j in sorted(pairs, key=lambda pair: -likeness[pair]):
            # In a longer rule, only a near-copy is sure to fit in with the other columns.
            alike = likeness[i, j] > (ONE_SIGNAL if len(rule.inputs) == 1 else NEAR_COPY)
            if alike and self.survey.quality[j] > self.survey.quality[i] - self.tolerance:
                yield [i], [j]

    @staticmethod
    def _without(pool: list[Input], rule: Candidate, found: Selection) -> list[Input]:
        gone = set(rule.columns).union(*(new for _, new in found.stand_ins.get(rule, [])))
        return [each for each in pool if gone.isdisjoint(each)]

    def _repacked(
        self, rungs: list[Candidate], best: Candidate, most: int, found: Selection
    ) -> list[Candidate]:
        """If a candidate just missed, redistribute the columns among more rules; or return [].

        This is skipped for a noisy target, where it would trade one good rule for poorer blends.
        """
        if best.quality < 1 - self.tolerance:
            return []
        count = sum(self._as_good(each, best) for each in rungs)
        if not 0 < count < len(rungs) or rungs[count].quality < NEARLY_EXACT - 2 * self.tolerance:
            return []
        inputs, rules = [each for rung in rungs for each in rung.inputs], []
        for size in range(count + 1, min(most, len(inputs)) + 1):
            more = shared_out(inputs, size, self.validate, best, self.tolerance)
            if not more or any(self.one_signal(*pair) for pair in combinations(more, 2)):
                break
            rules = more
            if sum(len(each.inputs) for each in rules) * (size + 1) / size > len(inputs):
                break  # too few columns are left for another
        for rule in rules:
            inputs = self._without(inputs, rule, Selection())
        return rules and [*rules, *islice(self._ladder(inputs, found), WEAKER_RUNGS - 1)]
