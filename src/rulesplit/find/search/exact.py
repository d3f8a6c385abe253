"""Exact fits: models by which one to three columns all but determine the target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import comb, log

import numpy as np

from rulesplit.arrays import Flags, Floats
from rulesplit.encoders.tables import Input, read_inputs
from rulesplit.find.search.dependence import slices
from rulesplit.find.search.formulas import Formulas, WeightedSum
from rulesplit.find.search.targets import Classes
from rulesplit.find.search.validation import Candidate, Validator

WRONG = 0.02  # the balanced error rate up to which a class is "determined"
UNEXPLAINED = 0.01  # the same for a number, as a share of its variance
RANKS_SLACK = 5  # a formula that fits the values may leave this many times more of their ranks
LONGER = 4  # further columns must divide the error by this


@dataclass(frozen=True, eq=False)
class Fit:
    """A model's held-out outputs on some inputs, with its `error` and any `formula` behind it."""

    inputs: tuple[Input, ...]
    raw: Floats
    error: float
    formula: WeightedSum | None = None


class ExactSearch:
    """Looks for columns that determine the target of `validate`.

    A numeric target comes as ranks, so that its scale does not matter. `y` has its own values.
    """

    def __init__(self, validate: Validator, y: Floats) -> None:
        self.validate, self.x, self.y = validate, validate.sample.x, y
        self.classes = isinstance(validate.target, Classes)
        self.bound = WRONG if self.classes else UNEXPLAINED
        self.floor = self.bound / (2 if self.classes else 100)  # errors below it are all alike

    @cached_property
    def formulas(self) -> Formulas:
        return Formulas(self.validate.sample, self.y)

    def cost(self, fit: Fit) -> tuple[float, bool, int]:
        """The shortest fit is best, unless a longer is far closer. Ties go to a plain equation."""
        factors = sum(abs(weight) != 1 for weight in fit.formula.weights) if fit.formula else 0
        linear = fit.formula and fit.formula.linear
        return max(fit.error, self.floor) * LONGER ** len(fit.inputs), not linear, factors

    def unbeatable(self, fit: Fit) -> bool:
        """Whether no formula could be chosen over this single column."""
        return self.classes and fit.error < LONGER * self.floor

    def alone(self, column: int) -> Fit | None:
        """The fit of this column's gaps, or else of its values, if it is exact."""
        gaps = [(column, column)] if np.isnan(self.x[:, column]).any() else []
        for each in [*gaps, (column,)]:
            values = read_inputs(self.x, [each])[:, 0]
            if self._promising(values) and self._holds(fit := self.stepwise((each,), values)):
                return fit
        return None

    def formula_fits(self, columns: Sequence[int], pairs: Sequence[Input]) -> list[Fit]:
        """Exact sums and products of these columns, and exact differences of `pairs`.

        Regression misses a difference that has outliers, as clock times do at midnight.
        """
        plain = [[WeightedSum(pair, (1.0, -1.0))] for pair in pairs if {*pair} <= {*columns}]
        proposals = [*self.formulas.propose(columns), *plain]
        fits = list(filter(self._holds, map(self._formula_fit, proposals)))
        # Regression may prefer a set with a needless term, so each is tried without one.
        longest = {fit.formula.columns for fit in fits if fit.formula and fit.inputs[2:]}
        shorter = {pair for each in longest for pair in combinations(each, 2)}
        proposals = [each for pair in sorted(shorter) for each in self.formulas.propose(pair)]
        return fits + list(filter(self._holds, map(self._formula_fit, proposals)))

    def core_fits(self, whole: Candidate) -> Iterator[Fit]:
        """Yield the fit of a model's two or three strongest inputs, if it is exact.

        This finds what no formula can say, such as a lookup in two categories.
        """
        if self.error(whole.raw) < 2 * self.bound:
            for size in range(2, min(3, len(whole.inputs)) + 1):
                model = self.validate(whole.inputs[:size])
                if self._holds(fit := Fit(model.inputs, model.raw, self.error(model.raw))):
                    yield fit
                    return

    def stepwise(self, inputs: tuple[Input, ...], values: Floats) -> Fit:
        """Cross-validate a deep tree on one variable. It can learn a threshold or a lookup."""
        from sklearn.tree import DecisionTreeRegressor  # slow to import, and seldom needed

        validate, folds = self.validate, self.validate.sample.folds
        distance = values - np.nanmedian(values)
        unit = np.nanmedian(np.abs(distance[distance != 0])) if np.nanmax(abs(distance)) else 1
        variable = np.arcsinh(distance / unit)[:, None]  # trees work in single precision
        # Where values repeat, one row is enough to look a value up. Elsewhere it may be a stray.
        leaf = 1 if len(np.unique(values)) < len(values) / 3 else 3
        weights, mean = validate.scorer.weight, np.empty_like(validate.design)
        for fold, train in enumerate(folds.train):
            tree = DecisionTreeRegressor(min_samples_leaf=leaf, random_state=0)
            tree.fit(variable[train], validate.design[train], weights[train])
            held = folds.fold == fold
            mean[held] = tree.predict(variable[held]).reshape(held.sum(), -1)
        raw = validate.target.start(mean)
        return Fit(inputs, raw, self.error(raw, balanced=True))

    def _formula_fit(self, versions: list[WeightedSum]) -> Fit:
        """Fit the roundest version that loses nothing to speak of, on the rows with no gap."""
        errors = [self._fitted_error(each) for each in versions]
        limit = 1.1 * min(errors) + (self.bound / 20 if self.classes else 1e-6)
        formula, error = next(p for p in zip(versions, errors, strict=True) if p[1] <= limit)
        values, rows = formula(self.x), formula.complete(self.x)
        inputs = tuple((i,) for i in formula.columns)
        if not self._promising(values[rows], rows):
            return Fit(inputs, values, np.inf)
        fit = self.stepwise(inputs, values)
        held_out = self.error(fit.raw, True, rows)
        if not self.classes:  # noise of a fixed size scrambles the ranks of small values
            held_out = min(held_out, max(error, held_out / RANKS_SLACK))
        formula = replace(formula, linear=not self.classes and error <= self.bound)
        if formula.linear:  # which scores better than the tree's steps in a small table
            ranks = np.sort(self.validate.design[:, 0])
            own = np.interp(formula.answer(values), np.sort(self.y), ranks)[:, None]
            fit = replace(fit, raw=np.where(np.isnan(own), fit.raw, own))
        return replace(fit, error=held_out, formula=formula)

    def _fitted_error(self, formula: WeightedSum) -> float:
        values = formula(self.x)
        if self.classes:
            return self._binned_error(values, slice(None), 20)
        rows = ~np.isnan(values)
        return float(np.mean((formula.answer(values) - self.y)[rows] ** 2) / self.y.var())

    def _promising(self, values: Floats, rows: Flags | slice = slice(None)) -> bool:
        """A quick test that lets through whatever the tree could find exact."""
        straddling = 2 * self.validate.design.shape[1] / len(values)  # a bin at each class's edge
        bound = self.bound * (2 if self.classes else RANKS_SLACK)
        return bool(self._binned_error(values, rows) <= bound + straddling)

    def _binned_error(self, values: Floats, rows: Flags | slice, size: int = 4) -> float:
        """The error of a lookup in bins of `size` rows, on the rows that it was made from."""
        bins, weights = (
            slices(values, False, max(len(values) // size, 10)),
            self.validate.scorer.weight[rows],
        )
        if not self.classes:
            y = self.validate.design[rows, 0]
            return float(np.mean((y - (np.bincount(bins, y) / np.bincount(bins))[bins]) ** 2))
        count = self.validate.strata.max() + 1
        cells = np.bincount(
            bins * count + self.validate.strata[rows], weights, (bins.max() + 1) * count
        )
        return float(1 - cells.reshape(-1, count).max(1).sum() / weights.sum())

    def error(
        self, raw: Floats, balanced: bool = False, rows: Flags | slice = slice(None)
    ) -> float:
        """The balanced error rate, or the unexplained share of the variance."""
        validate, scorer = self.validate, self.validate.scorer
        if not self.classes:
            return float(np.mean((raw - validate.design)[rows] ** 2))
        answers = validate.target.predict(raw, 1 if balanced else scorer.balance).argmax(1)
        return float(np.average((answers != validate.strata)[rows], weights=scorer.weight[rows]))

    def _holds(self, fit: Fit) -> bool:
        """Whether it is close enough, and tells more than it takes to describe it.

        Among many sets of columns, one may separate a handful of rows by chance.
        """
        if fit.error > self.bound or not self.classes:
            return fit.error <= self.bound
        from sklearn.metrics import mutual_info_score

        rows, size = len(fit.raw), len(fit.inputs)
        answers = self.validate.target.predict(fit.raw).argmax(1)
        description = log(comb(self.x.shape[1], size)) + size * log(rows)
        return bool(rows * mutual_info_score(self.validate.strata, answers) > description)
