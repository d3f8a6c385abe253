"""Local linear regression, which can follow any smooth function of a few columns closely."""

from functools import cache

import numpy as np
from scipy.spatial import KDTree

from rulesplit.arrays import Flags, Floats
from rulesplit.encoders.tables import Input, read_inputs
from rulesplit.find.search.scores import ranks_within
from rulesplit.find.search.validation import Validator

NEIGHBOURS = 12
APART = 10.0  # the distance between categories, or to a gap, where a number's ranks span 1
SCREENED, SCREENING = 250, 2000  # the held-out rows of a quick test, and those that predict them


class LocalFits:
    """Local fits of the target of `validate`, on its folds."""

    def __init__(self, validate: Validator) -> None:
        self.validate, self.folds = validate, validate.sample.folds
        self._coordinate, self.unexplained = cache(self._place), cache(self._screen)

    def __call__(self, inputs: tuple[Input, ...]) -> Floats:
        """The held-out raw outputs for every row."""
        mean = np.empty_like(self.validate.design)
        for fold, train in enumerate(self.folds.train):
            mean[self.folds.fold == fold] = self._fit(inputs, train, self.folds.fold == fold)
        return self.validate.target.start(mean)

    def _screen(self, inputs: tuple[Input, ...]) -> float:
        """The share of the variance that is left in some rows of one fold."""
        design, held, train = self.validate.design, self.folds.fold == 0, self.folds.train[0]
        held, train = held & (held.cumsum() <= SCREENED), train & (train.cumsum() <= SCREENING)
        misses = self._fit(inputs, train, held) - design[held]
        return float((misses**2).mean(0).sum() / design.var(0).sum())

    def _fit(self, inputs: tuple[Input, ...], train: Flags, held: Flags) -> Floats:
        points = np.array([self._coordinate(each) for each in inputs]).T
        return local_fit(points[train], self.validate.design[train], points[held])

    def _place(self, each: Input) -> Floats:
        values = read_inputs(self.validate.sample.x, [each])
        ranks = ranks_within(values, np.zeros(len(values), int))
        places = APART * (values + 2) if self.validate.named(each) else ranks
        return np.where(np.isnan(values), -APART, places)[:, 0]


def local_fit(known: Floats, design: Floats, asked: Floats) -> Floats:
    """The design at each `asked` point, from a plane through the nearest `known` points."""
    ranks = np.arange(min(NEIGHBOURS, len(known))) + 1
    distances, nearest = KDTree(known).query(asked, ranks)
    weights = (distances + 1e-3) ** -2
    weights /= weights.sum(1, keepdims=True)
    terms = np.dstack([np.ones(nearest.shape), known[nearest] - asked[:, None]])
    weighted = (terms * weights[..., None]).swapaxes(1, 2)
    ridge = np.diag([0, *[1e-6] * known.shape[1]])
    shares = np.linalg.solve(weighted @ terms + ridge, weighted)[:, 0]
    fitted = np.einsum("an,ank->ak", shares, design[nearest])
    return np.asarray(fitted.clip(design.min(0), design.max(0)))
