"""Cross-validating a set of inputs, which gives a candidate rule and a way to refit it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from math import comb, log

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import Input, read_inputs
from rulesplit.find.search import boosting, smooth
from rulesplit.find.search.dependence import correlations, effect, without_trend
from rulesplit.find.search.rule_set import Function, Lookup
from rulesplit.find.search.sample import Sample
from rulesplit.find.search.scores import NEARLY_EXACT, Margin, Score, Scorer, critical, is_positive
from rulesplit.find.search.targets import Target
from rulesplit.seeds import derive_seed

MOST_SMOOTH = 60  # inputs times outputs
DOUBT = 0.004  # the most quality that is forgiven as luck, or much would pass in a small table
FEW_GAPS = 0.05  # of a column. A smooth model takes them for middling values
MODELS = 5  # about so many are tried on a set of inputs, and the best is kept
MOST_DRAWS, DRAWN_ROWS = 16, 40_000  # bound the sets of folds that settle a close call
CLOSE = 0.03  # in quality. A smooth model that trails the trees by more will not be saved by curves


@dataclass(frozen=True, eq=False)
class Candidate:
    """A possible rule.

    Attributes:
        inputs: what it reads, strongest first.
        raw: its output for each row of the sample when held out, or NaN if that row never was.
        quality: see `Scorer.quality`.
        fit: makes the final model from the values of the inputs and the target's design.
        sharing: whether it comes from local independence training.
    """

    inputs: tuple[Input, ...]
    raw: Floats
    quality: float
    fit: Callable[[Floats, Floats], Function]
    sharing: bool = False

    @property
    def columns(self) -> list[int]:
        return list(dict.fromkeys(i for each in self.inputs for i in each))


class Validator:
    """Cross-validates sets of inputs on one sample, each only once."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.target = sample, sample.target
        self.design, self.strata = self.target.design(sample.y), self.target.strata(sample.y)
        self.scorer = Scorer(self.target, sample.y, sample.folds.fold, sample.folds.group)
        self._binned, self._validated = cache(self._bin), cache(self._validate)
        self._redrawn = cache(self._redraw)

    def __call__(self, inputs: Iterable[Input]) -> Candidate:
        """Boosted trees on these inputs, or a smooth model if that does better."""
        return self._validated(tuple(sorted(inputs)))

    def named(self, each: Input) -> bool:
        return self.sample.columns[each[0]].kind == "category"

    def likeness(self, values: Floats, by_fold: bool = False) -> Floats:
        """Rank correlations of these columns, given the target."""
        folds = self.sample.folds
        strata = self.strata * len(folds.train) + folds.fold if by_fold else self.strata
        return correlations(without_trend(values, self.sample.y, self.target), strata)

    def scoring(self, candidate: Candidate) -> tuple[Scorer, Floats]:
        """A scorer for the rows that were held out from it, and its outputs for them."""
        rows = ~np.isnan(candidate.raw[:, 0])
        return self.scorer if rows.all() else self.scorer.only(rows), candidate.raw[rows]

    def score(self, candidate: Candidate) -> Score:
        scorer, raw = self.scoring(candidate)
        return scorer.score(raw)

    def gap(self, candidate: Candidate, best: Candidate) -> tuple[float, float]:
        scorer, raw = self.scoring(candidate)
        return scorer.gap(raw, best.raw[~np.isnan(candidate.raw[:, 0])])

    def keeps_up(self, candidate: Candidate, best: Candidate, tolerance: float) -> bool:
        """Whether it trails by at most `tolerance`, plus one standard error, on these folds."""
        return self._margin(candidate, best, tolerance)[0] >= 0

    def holds_up(self, candidate: Candidate, best: Candidate, tolerance: float) -> bool:
        """Whether it keeps up on balance."""
        return self._on_balance(partial(Validator._margin, tolerance=tolerance), candidate, best)

    def is_as_good(self, candidate: Candidate, best: Candidate, tolerance: float) -> bool:
        """Whether it is known to keep up, as a further rule must.

        The allowance shrinks with the signal, or any two parts of a weak one would be rules. A
        standard error beyond the allowance counts against the candidate.
        """
        lead = max(2 * best.quality - 1, 0)

        def margin(validate: Validator, candidate: Candidate, best: Candidate) -> Margin:
            gap, error = validate.gap(candidate, best)
            allowance = _allowance(tolerance, error) * lead
            return allowance - gap - 2 * max(error - allowance, 0), error

        return self._on_balance(margin, candidate, best)

    def beats_chance(self, candidate: Candidate) -> bool:
        """Whether it is significant, corrected for choosing among all column sets of its size."""
        if candidate.quality <= 0.5:
            return False
        size = len(candidate.columns)
        least = critical(log(MODELS * comb(len(self.sample.columns), size) * size))

        def margin(validate: Validator, candidate: Candidate) -> Margin:
            scorer, raw = validate.scoring(candidate)
            return scorer.evidence(raw) - least, 1.0

        return self._on_balance(margin, candidate)

    def surely_over(self, candidate: Candidate, share: float) -> bool:
        """Whether its score's interval lies over this share of the way from chance to perfect."""
        floor = self.target.chance + share * (1 - self.target.chance)

        def margin(validate: Validator, candidate: Candidate) -> Margin:
            score = validate.score(candidate)
            return score.low - floor, (score.value - score.low) / critical()

        return self._on_balance(margin, candidate)

    def _margin(self, candidate: Candidate, best: Candidate, tolerance: float) -> Margin:
        gap, error = self.gap(candidate, best)
        return _allowance(tolerance, error) - gap, error

    def _on_balance(self, margin: Callable[..., Margin], *candidates: Candidate) -> bool:
        """Whether the candidates' margin is positive. A close call is tried on other folds too."""

        def margins() -> Iterator[Margin]:
            yield margin(self, *candidates)
            if all(self(each.inputs) is each for each in candidates):  # others cannot be refitted
                for draw in range(1, min(MOST_DRAWS, DRAWN_ROWS // len(self.design))):
                    other = self._redrawn(draw)
                    yield margin(other, *(other(each.inputs) for each in candidates))

        return is_positive(margins())

    def _redraw(self, draw: int) -> "Validator":
        seed = derive_seed(self.sample.seed, f"draw {draw}")
        folds = self.sample.folds.redrawn(self.strata, np.random.default_rng(seed))
        structure = replace(self.sample.structure, folds=folds)
        return Validator(replace(self.sample, structure=structure, seed=seed))

    def _bin(self, each: Input) -> boosting.Binned:
        return boosting.Binned.of(read_inputs(self.sample.x, [each])[:, 0], self.named(each))

    def _validate(self, inputs: tuple[Input, ...]) -> Candidate:
        folds, seed = self.sample.folds, derive_seed(self.sample.seed, "boosting")
        if not inputs:
            raw = effect(np.zeros(len(folds.fold)), True, self.design, self.target, folds)
            shape = next(smooth.shapes(self.sample.x[:, :0]))
            return Candidate(
                (), raw, 0.5, partial(smooth.fit_smooth, shape, target=self.target, ridge=1e-6)
            )
        if len(inputs) == 1 and self.named(inputs[0]) and self.design.shape[1] > 1:
            # Trees would need many rounds to give each of many levels a class of its own.
            codes = read_inputs(self.sample.x, inputs)[:, 0]
            raw = effect(codes, True, self.design, self.target, folds)
            return Candidate(
                inputs, raw, self.scorer.quality(raw), partial(Lookup.fit, self.target)
            )
        problem = self.design, self.target, folds.train, folds.fold
        raw, gains, rounds = boosting.cross_validate(
            list(map(self._binned, inputs)), *problem, seed
        )
        inputs = tuple(inputs[i] for i in np.argsort(-gains, kind="stable"))
        named = list(map(self.named, inputs))
        fit = partial(_fit_trees, named, self.target, rounds, len(raw), seed)
        best = Candidate(inputs, raw, self.scorer.quality(raw), fit)

        values = read_inputs(self.sample.x, inputs)
        if (
            any(named)
            or np.isnan(values).mean(0).max() > FEW_GAPS
            or len(inputs) * raw.shape[1] > MOST_SMOOTH
        ):
            return best
        for shape in smooth.shapes(values):
            # Bumps cost the most, and pay only where there is little noise.
            if shape.degree > 2 and not NEARLY_EXACT < best.quality < 0.998:
                break
            for raw, ridge in smooth.cross_validate(shape, values, *problem):
                quality = self.scorer.quality(raw)
                if quality > best.quality:
                    refit = partial(smooth.fit_smooth, shape, target=self.target, ridge=ridge)
                    best = Candidate(inputs, raw, quality, refit)
                if quality < max(0.85, best.quality - CLOSE):
                    break
        return best


def _allowance(tolerance: float, error: float) -> float:
    return tolerance + min(error, DOUBT)


def _fit_trees(
    named: list[bool],
    target: Target,
    rounds: int,
    searched: int,
    seed: int,
    values: Floats,
    design: Floats,
) -> boosting.Trees:
    """Fit the final trees, with more rounds if there are more rows than were `searched`."""
    inputs = [boosting.Binned.of(*pair) for pair in zip(values.T, named, strict=True)]
    return boosting.fit_trees(
        inputs, design, target, rounds * (len(values) / searched) ** 0.4, seed
    )
