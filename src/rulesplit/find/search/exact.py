"""Exact fits: models by which one to three columns all but determine the target."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations
from math import comb, log

import numpy as np

from rulesplit.arrays import Flags, Floats
from rulesplit.encoders.tables import Input, read_inputs
from rulesplit.find.search.closeness import LONGER, UNEXPLAINED, WRONG, Unexplained
from rulesplit.find.search.dependence import slices
from rulesplit.find.search.formulas import Formulas, Versions, WeightedSum, products
from rulesplit.find.search.neighbours import LocalFits
from rulesplit.find.search.targets import Classes
from rulesplit.find.search.validation import Validator

RANKS_SLACK = 5  # a formula that fits the values may leave this many times more of their ranks
LIKELIEST = 3  # formulas of each length that are cross-validated
GAP = -1000.0  # below the arcsinh of any float
ROUGH = 0.4  # the share of the variance that a set may leave in the screening


@dataclass(frozen=True, eq=False)
class Fit:
    """A model's held-out outputs, its `error` in the `rows` that judge it, and any `formula`."""

    inputs: tuple[Input, ...]
    raw: Floats
    rows: Flags
    error: float
    formula: WeightedSum | None = None


@dataclass(frozen=True, order=True)
class _Draft:
    """A formula before it is cross-validated. The `fitted` error is that of its own answers."""

    estimate: float
    intricacy: tuple[int, ...]
    formula: WeightedSum
    fitted: float


class ExactSearch:
    """Looks for columns that determine the target of `validate`.

    A numeric target comes as ranks, so that its scale does not matter. `y` has its own values.
    """

    def __init__(self, validate: Validator, y: Floats) -> None:
        self.validate, self.x, self.y = validate, validate.sample.x, y
        self.classes = isinstance(validate.target, Classes)
        self.bound = WRONG if self.classes else UNEXPLAINED
        self.floor = self.bound / (2 if self.classes else 100)  # errors below it are all alike
        self.of_ranks, self.of_values = Unexplained(validate.design[:, 0]), Unexplained(y)
        self.local, self.every_row = LocalFits(validate), np.ones(len(y), bool)
        # After each finding the search starts again, and most proposals come back.
        self._core, self._drafted = cache(self._exact_core), cache(self._draft)
        self._validated = cache(self._formula_fit)

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.validate.sample, self.y, [((i, 1),) for i in range(self.x.shape[1])])

    def cost(self, fit: Fit) -> tuple[float, tuple[int, ...]]:
        """The shortest fit is best, unless a longer is far closer. Ties go to a plain equation."""
        intricacy = fit.formula.intricacy if fit.formula else (True, 0, 0)
        return max(fit.error, self.floor) * LONGER ** len(fit.inputs), intricacy

    def unbeatable(self, fit: Fit) -> bool:
        """Whether no longer fit could be chosen over it."""
        return fit.error < LONGER * self.floor

    def alone(self, column: int) -> Fit | None:
        """The fit of this column's gaps, or else of its values, if it is exact."""
        gaps = [(column, column)] if np.isnan(self.x[:, column]).any() else []
        for each in [*gaps, (column,)]:
            values = read_inputs(self.x, [each])[:, 0]
            promising = self._promising(self._binned_error(values, self.every_row), len(values))
            if promising and self._holds(fit := self.stepwise((each,), values, self.every_row)):
                return fit
        return None

    def formula_fits(self, columns: Sequence[int], pairs: Iterable[Input]) -> list[Fit]:
        """Exact sums and products of these columns, and exact differences of `pairs`."""
        return self._exact_formulas(self.formulas, {*columns}, pairs)

    def core_fits(self, pools: Sequence[Sequence[Input]]) -> Iterator[Fit]:
        """Yield the exact fits of the best one, two and three inputs from any one pool.

        This finds any function of them, such as a lookup in two categories, or a product in a sum.
        """
        for size in 1, 2, 3:
            sets = (tuple(sorted(each)) for pool in pools for each in combinations(pool, size))
            short = [inputs for inputs in sets if len(set().union(*inputs)) <= 3]
            best = min(short, key=self.local.unexplained, default=None)
            if best and self.local.unexplained(best) < ROUGH:
                yield from self._core(best)

    def _exact_core(self, inputs: tuple[Input, ...]) -> list[Fit]:
        """These inputs' formulas, their boosted or smooth model and their local fit, if exact."""
        model, columns = self.validate(inputs), sorted(set().union(*inputs))
        outputs = model.raw, self.local(inputs)
        fits = [Fit(model.inputs, raw, self.every_row, self.error(raw)) for raw in outputs]
        formulas = Formulas(self.validate.sample, self.y, products(columns))
        pairs = combinations((i for i in columns if not self.validate.named((i,))), 2)
        return [*self._exact_formulas(formulas, {*columns}, pairs), *filter(self._holds, fits)]

    def _exact_formulas(
        self, formulas: Formulas, columns: set[int], pairs: Iterable[Input]
    ) -> list[Fit]:
        """Cross-validate the likeliest proposals of each length, and return those that hold."""
        # Regression misses a difference that has outliers, as clock times do at midnight.
        plain = [(WeightedSum.difference(*pair),) for pair in pairs if {*pair} <= columns]
        drafts = self._drafts([*formulas.propose(columns), *plain])
        # Regression may prefer a set with a needless column, so it is tried without each.
        longest = [each.formula.columns for each in drafts if each.formula.columns[2:]][:LIKELIEST]
        shorter = sorted({pair for each in longest for pair in combinations(sorted(each), 2)})
        drafts += self._drafts(each for pair in shorter for each in formulas.propose(pair))
        drafts = sorted(set(drafts))
        lengths = ([each for each in drafts if len(each.formula.columns) == n] for n in (1, 2, 3))
        fits = (self._validated(each) for length in lengths for each in length[:LIKELIEST])
        return list(filter(self._holds, fits))

    def stepwise(self, inputs: tuple[Input, ...], values: Floats, rows: Flags) -> Fit:
        """Cross-validate a deep tree on one variable. It can learn a threshold or a lookup."""
        from sklearn.tree import DecisionTreeRegressor  # slow to import, and seldom needed

        validate, folds = self.validate, self.validate.sample.folds
        distance = values - np.nanmedian(values)
        unit = np.nanmedian(np.abs(distance[distance != 0])) if np.nanmax(abs(distance)) else 1
        # Trees work in single precision. Checking their input would take longer than the fit.
        variable = np.nan_to_num(np.arcsinh(distance / unit), nan=GAP).astype(np.float32)[:, None]
        # Where values repeat, one row is enough to look a value up. Elsewhere it may be a stray.
        leaf = 1 if len(np.unique(values)) < len(values) / 3 else 3
        weights, mean = validate.scorer.weight, np.empty_like(validate.design)
        for fold, train in enumerate(folds.train):
            tree = DecisionTreeRegressor(min_samples_leaf=leaf, random_state=0)
            tree.fit(variable[train], validate.design[train], weights[train], check_input=False)
            held = folds.fold == fold
            mean[held] = tree.predict(variable[held], check_input=False).reshape(held.sum(), -1)
        raw = validate.target.start(mean)
        return Fit(inputs, raw, rows, self.error(raw, True, rows))

    def _drafts(self, proposals: Iterable[Versions]) -> list[_Draft]:
        """The promising proposals, best first."""
        return sorted(filter(None, map(self._drafted, proposals)))

    def _draft(self, versions: Versions) -> _Draft | None:
        """The roundest version that loses little, if it is promising."""
        rows = versions[0].complete(self.x)
        if np.isnan(versions[0](self.x)).mean() > 0.5 or not np.ptp(self.y[rows]):
            return None
        errors = [self._fitted_error(each) for each in versions]
        limit = 1.1 * min(errors) + (self.bound / 20 if self.classes else 1e-6)
        formula, error = next(p for p in zip(versions, errors, strict=True) if p[1] <= limit)
        formula = replace(formula, linear=not self.classes and error <= self.bound)
        binned = self._binned_error(formula(self.x)[rows], rows)
        estimate = max(self._on_either_scale(binned, error), UNEXPLAINED / 100)
        draft = _Draft(estimate, formula.intricacy, formula, error)
        return draft if self._promising(binned, rows.sum()) else None

    def _formula_fit(self, draft: _Draft) -> Fit:
        """Cross-validate any function of the formula, on the rows with no gap."""
        formula, values = draft.formula, draft.formula(self.x)
        fit = self.stepwise(tuple((i,) for i in formula.columns), values, formula.complete(self.x))
        if formula.linear:  # which scores better than the tree's steps in a small table
            ranks = np.sort(self.validate.design[:, 0])
            own = np.interp(formula.answer(values), np.sort(self.y), ranks)[:, None]
            fit = replace(fit, raw=np.where(np.isnan(own), fit.raw, own))
        return replace(fit, error=self._on_either_scale(fit.error, draft.fitted), formula=formula)

    def _on_either_scale(self, in_ranks: float, in_values: float) -> float:
        """A formula's error. Noise of a fixed size scrambles the ranks of small values."""
        return in_ranks if self.classes else min(in_ranks, max(in_values, in_ranks / RANKS_SLACK))

    def _fitted_error(self, formula: WeightedSum) -> float:
        values = formula(self.x)
        if self.classes:
            return self._binned_error(values, self.every_row, 20)
        rows = ~np.isnan(values)
        return self.of_values((formula.answer(values) - self.y)[rows] ** 2)

    def _promising(self, binned: float, rows: int) -> bool:
        """A quick test of the binned error that lets through whatever the tree could find exact."""
        straddling = 2 * self.validate.design.shape[1] / rows  # a bin at each class's edge
        return bool(binned <= self.bound * (2 if self.classes else RANKS_SLACK) + straddling)

    def _binned_error(self, values: Floats, rows: Flags, size: int = 4) -> float:
        """The error of a lookup in bins of `size` rows, on the rows that it was made from."""
        bins, weights = (
            slices(values, False, max(len(values) // size, 10)),
            self.validate.scorer.weight[rows],
        )
        if not self.classes:
            y = self.validate.design[rows, 0]
            return self.of_ranks((y - (np.bincount(bins, y) / np.bincount(bins))[bins]) ** 2)
        count = self.validate.strata.max() + 1
        cells = np.bincount(
            bins * count + self.validate.strata[rows], weights, (bins.max() + 1) * count
        )
        return float(1 - cells.reshape(-1, count).max(1).sum() / weights.sum())

    def error(self, raw: Floats, balanced: bool = False, rows: Flags | None = None) -> float:
        """The balanced error rate, or the unexplained share of the variance.

        If `rows` are given, the balance and the variance are those of these rows alone. Gaps that
        leave only easy rows would otherwise make any formula exact.
        """
        rows = self.every_row if rows is None else rows
        validate = self.validate
        if not self.classes:
            truth = validate.design[rows, 0]
            return Unexplained(truth)((raw[rows, 0] - truth) ** 2)
        scorer = validate.scorer.only(rows)
        answers = validate.target.predict(raw[rows], 1 if balanced else scorer.balance).argmax(1)
        return float(scorer.weight @ (answers != validate.strata[rows]))

    def _holds(self, fit: Fit) -> bool:
        """Whether it is close enough, and tells more than it takes to describe it.

        Among many sets of columns, one may separate a handful of rows by chance.
        """
        if fit.error > self.bound or not self.classes:
            return fit.error <= self.bound
        from sklearn.metrics import mutual_info_score

        rows, size = fit.rows.sum(), len(fit.inputs)
        answers = self.validate.target.predict(fit.raw[fit.rows]).argmax(1)
        description = log(comb(self.x.shape[1], size)) + size * log(rows)
        return bool(rows * mutual_info_score(self.y[fit.rows], answers) > description)
