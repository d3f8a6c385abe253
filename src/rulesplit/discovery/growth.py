"""Grow the set of rules while each stays accurate and different: the paper's *maximal set*.

Rules with columns of their own come first, since masks make their gradients exactly orthogonal.
Local independence training then tries to fit one more rule into the numeric columns of others.
"""

from dataclasses import dataclass

from rulesplit.discovery.candidates import Candidate, Workshop, gather
from rulesplit.discovery.independence import (
    between_pairs,
    disagreement,
    has_room,
    likeness_within_classes,
)
from rulesplit.discovery.packing import Packer
from rulesplit.discovery.relevance import measure_relevance
from rulesplit.discovery.scout import Group, Scout

MOST_RULES = 12
SEARCHED_COLUMNS = 40
SEARCH_TOLERANCE = 0.8  # of the tolerance, which leaves a margin for the held-out rows
LEAST_SKILL, STRONG_SKILL = 0.5, 0.6  # with two classes, accuracies of .75 and .80
MOST_SHARED, MOST_SPLITS = 12, 3  # columns in a pool, and rules that are tried
LEAST_DISAGREEMENT, MOST_DISAGREEMENT = 0.1, 0.02  # on shuffled rows, and on real ones
MOST_COS2, MOST_LIKENESS = 0.1, 0.6
PARTIAL_RULES = 3
REARRANGING_ROWS = 200  # held out; on fewer, luck could trade readable rules for tangled ones


@dataclass(frozen=True)
class Step:
    """A set of rules that was tried.

    Attributes:
        size: the number of rules.
        sharing: whether some of them share columns.
        accuracy: the worst rule's balanced accuracy on the held-out rows.
        disagreement: how often the two most alike differ on column-shuffled rows.
        objection: why the set was refused, or "".
    """

    size: int
    sharing: bool
    accuracy: float
    disagreement: float | None
    objection: str


class Growth:
    """Runs the search. `rules`, `partial`, `ordinary`, `signal` and `steps` are its results."""

    def __init__(self, workshop: Workshop, tolerance: float, wanted: int | None) -> None:
        self.workshop, self.tolerance = workshop, tolerance
        self.sample, self.scoring = workshop.sample, workshop.scoring
        self.most = wanted or MOST_RULES
        self.relevance = measure_relevance(self.sample)
        searched = self.relevance.ranking()[: max(SEARCHED_COLUMNS, self.most)]
        self.packer = Packer(Scout(self.sample, workshop.inputs, searched), searched)
        self.rules: list[Candidate] = []
        self.steps: list[Step] = []

        self.ordinary, *candidates = workshop.apart([Group(self.sample.used), *self._proposals()])
        self.best = max([*candidates, self.ordinary], key=lambda each: each.accuracy)
        skill = self.scoring.skill(self.best.accuracy)
        self.signal = "strong" if skill >= STRONG_SKILL else "weak"
        if not self.scoring.beats_chance(self.best.accuracy):
            self.signal = "none"

        self._take_apart(candidates)
        if self.rules and self.sample.n_classes == 2:
            self._share_columns()
        if wanted and len(self.rules) < wanted:
            self._force(wanted, self.rules + self._partial(candidates))
        self.rules.sort(key=lambda rule: (-round(rule.accuracy, 3), len(rule.group)))
        self.partial = self._partial(candidates)

    def _proposals(self) -> list[Group]:
        """Disjoint groups, then single columns that may show part of the label."""
        groups = self.packer.pack(SEARCH_TOLERANCE * self.tolerance, self.most)
        taken = Group().union(*groups)
        singles = [Group({i}) for i in self.relevance.telling() if i not in taken]
        more = self.packer.leftovers(groups, 2) + singles[:PARTIAL_RULES]
        return list(dict.fromkeys(groups + more))

    def _take_apart(self, candidates: list[Candidate]) -> None:
        """Add candidates with columns of their own. If none will do, one rule needs them all."""
        accurate = [each for each in candidates if not self._inaccuracy(each)]
        if not accurate and not self._inaccuracy(self.ordinary):
            accurate = [self.ordinary]
        chosen = sorted(_disjoint(accurate, []), key=lambda each: -each.accuracy)
        for candidate in chosen[: self.most]:
            self._consider([*self.rules, candidate])
        others = _disjoint(sorted(candidates, key=lambda each: -each.accuracy), self.rules)
        if others and len(self.rules) < self.most:
            self._consider([*self.rules, others[0]])

    def _share_columns(self) -> None:
        """Try to split single rules, and failing that to rearrange the columns of several."""
        numeric = [rule for rule in self.rules if rule.group <= self.workshop.measured]
        tried, size = 0, len(self.rules)
        for rule in sorted(numeric, key=lambda rule: len(rule.group)):
            if tried < MOST_SPLITS:
                # Most splits fail, at ten seconds an attempt, so several rules share three or four.
                attempts = 3 if len(numeric) == 1 else 1 if tried else 2
                tried += self._split([rule], attempts)
        if (
            len(numeric) > 1
            and len(self.rules) == size
            and len(self.sample.held_y) >= REARRANGING_ROWS
        ):
            self._split(numeric, attempts=1)

    def _split(self, old: list[Candidate], attempts: int) -> bool:
        """Replace `old` by ever more rules on its columns and related spare ones.

        Return whether there was room to try.
        """
        kept = [rule for rule in self.rules if rule not in old]
        own, taken = (Group().union(*(rule.group for rule in rules)) for rules in (old, kept))
        free = self.workshop.measured - taken - own
        tied, telling = self.relevance.tied_to(own), self.relevance.telling()
        # A small table may be too small to show the ties.
        spare = [i for i in tied if i in free] or [i for i in telling if i in free]
        pool = own.union(spare[: max(0, MOST_SHARED - len(own))])
        counts = range(len(old) + 1, min(len(pool), self.most - len(kept)) + 1)
        if not counts or len(pool) > MOST_SHARED or not has_room(self.sample, pool):
            return False
        for count in counts:
            new = self.workshop.sharing(pool, count, attempts)
            if not self._consider(kept + new, self._likeness(new)):
                break
            attempts = min(attempts, 2)
        return True

    def _force(self, count: int, at_hand: list[Candidate]) -> None:
        """Give the number of rules that was asked for, though they are not all good."""
        options = []
        if len(at_hand) >= count:
            options.append(at_hand[:count])
        elif len(self.packer.columns) >= count:
            options.append(self.workshop.apart(self.packer.exactly(count, self.tolerance)))
        related = Group(self.relevance.telling())
        pool = related.union(self.relevance.tied_to(related)) & self.workshop.measured
        if len(pool) >= count > 1 or not options:
            pool = pool if len(pool) >= count else Group(self.sample.used)
            options.append(self.workshop.sharing(pool, count, self.workshop.recipe.attempts))
        first, last = (min(options[i], key=lambda each: each.accuracy) for i in (0, -1))
        readable = self.scoring.keeps_up(first.right, last.right, self.tolerance)
        self.rules = options[0 if readable else -1]
        sharing = [rule for rule in self.rules if rule.sharing]
        self._consider(self.rules, self._likeness(sharing))

    def _partial(self, candidates: list[Candidate]) -> list[Candidate]:
        """Candidates that beat chance on columns that no rule uses. Short ones are preferred."""
        telling = [
            each
            for each in candidates
            if each.group.intersection(self.relevance.telling())  # in the training rows too
            and self.scoring.beats_chance(each.accuracy)
            and self.scoring.skill(each.accuracy) > 0.1
        ]
        telling.sort(key=lambda each: -each.accuracy + 0.02 * len(each.group))
        full = self.rules + [each for each in candidates if not self._inaccuracy(each)]
        return sorted(_disjoint(telling, full)[:PARTIAL_RULES], key=lambda c: -c.accuracy)

    def _consider(self, rules: list[Candidate], likeness: str = "") -> bool:
        """Record this set, and adopt it unless there is an objection."""
        worst = min(rules, key=lambda rule: rule.accuracy)
        objection = next(filter(None, map(self._inaccuracy, [worst, *rules])), likeness)
        labels = gather(rules).probabilities(self.sample.shuffled()).argmax(2)
        least = float(between_pairs(disagreement(labels)).min()) if len(rules) > 1 else None
        sharing = any(rule.sharing for rule in rules)
        self.steps.append(Step(len(rules), sharing, worst.accuracy, least, objection))
        if not objection:
            self.rules = rules
        return not objection

    def _inaccuracy(self, rule: Candidate) -> str:
        if not self.scoring.beats_chance(rule.accuracy):
            return "a rule does no better than chance"
        if not self.scoring.keeps_up(rule.right, self.best.right, self.tolerance):
            return "a rule is less accurate than the best model"
        if self.scoring.skill(self.best.accuracy) < LEAST_SKILL:
            return "no model predicts the label well"
        return ""

    def _likeness(self, sharing: list[Candidate]) -> str:
        """What is wrong with members that were trained together, apart from their accuracy."""
        if len(sharing) < 2:
            return ""
        ensemble, sample = gather(sharing), self.sample
        shuffled, real = (
            between_pairs(disagreement(ensemble.probabilities(rows).argmax(2)))
            for rows in (sample.shuffled(), sample.held_x)
        )
        if shuffled.min() < LEAST_DISAGREEMENT:
            return "two rules agree even on shuffled rows"
        if real.max() > MOST_DISAGREEMENT + 1 - self.best.accuracy:
            return "the rules differ by making mistakes on real rows"
        if ensemble.pairwise_cos2(sample.held_x).mean() > MOST_COS2:
            return "the rules' gradients are not orthogonal"
        if likeness_within_classes(ensemble.log_odds(sample.x), sample.y) > MOST_LIKENESS:
            return "two rules read one signal through correlated columns"
        return ""


def _disjoint(candidates: list[Candidate], others: list[Candidate]) -> list[Candidate]:
    """Those that share no column with `others`, or with one that was kept before them."""
    kept: list[Candidate] = []
    for candidate in candidates:
        if not any(candidate.group & other.group for other in others + kept):
            kept.append(candidate)
    return kept
