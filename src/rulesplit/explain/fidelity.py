"""Local surrogates, and Local Fidelity (Laugel et al. 2018, arXiv 1806.07498)."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError, require_count, require_number
from rulesplit.explain.limits import Constraints, Limits
from rulesplit.explain.oracle import PredictFunction, labels_of
from rulesplit.explain.space import Space, Table
from rulesplit.explain.spheres import GrowingSpheres

RADII = (0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)  # as shares of the distance to the farthest row
FITTED_RADII = (0.02, 0.05, 0.1, 0.2, 0.4)
SAMPLES = 1000  # in each ball


class LocalSurrogate:
    """A logistic model of `predict`, fitted on balls around `centre`. Call it like `predict`."""

    def __init__(self, space: Space, centre: pd.DataFrame, points: Table, labels: Any) -> None:
        self.space, self.centre = space, centre
        self._origin = np.nan_to_num(space.encode(centre), posinf=0, neginf=0)
        self._only = labels[:1]
        self._model = None
        if len(set(labels.tolist())) > 1:
            self._model = LogisticRegression(C=10, max_iter=500).fit(self._features(points), labels)

    def __call__(self, rows: Table) -> Any:
        features = self._features(rows)
        return self._model.predict(features) if self._model else self._only.repeat(len(features))

    @property
    def weights(self) -> pd.DataFrame:
        """The coefficients, in log-odds per standard deviation or per level, by class.

        With two classes, only the second has a column. A constant surrogate has no columns.
        """
        names = [c.name for c in self.space.columns if c.levels is None]
        names += [
            c.column.show(v) if c.column.parts else f"{c.name}={v}"
            for c in self.space.columns
            if c.levels is not None
            for v in c.levels
        ]
        if self._model is None:
            return pd.DataFrame(index=names)
        weights = self._model.coef_
        return pd.DataFrame(weights.T, names, self._model.classes_[-len(weights) :])

    def _features(self, rows: Table) -> Floats:
        space = self.space
        x = space.encode(space.conform(rows))
        numbers = ((x - self._origin) / space.spread)[:, ~space.levelled]
        columns = zip(space.columns, x.T, strict=True)
        levels = [v[:, None] == range(len(c.levels)) for c, v in columns if c.levels is not None]
        return np.hstack([np.nan_to_num(numbers, posinf=0, neginf=0), *levels])


@dataclass(frozen=True)
class Fidelity:
    """The result of `local_fidelity`. `table` has a line for each row and radius.

    `fidelity` is the surrogate's accuracy against the model in that ball, `same_class` the share of
    the ball with the row's own label, and `constant` the accuracy of the best constant guess.
    """

    table: pd.DataFrame
    surrogates: list[PredictFunction]

    def plot(self) -> Figure:
        """Plot the three measures against the radius, as means over the rows."""
        figure = Figure(figsize=(5, 3.4), layout="constrained")
        ax, means = figure.subplots(), self.table.drop(columns="row").groupby("radius").mean()
        ax.plot(means["fidelity"], "o-", label="surrogate")
        ax.plot(means["constant"], "--", color="grey", label="best constant guess")
        ax.plot(means["same_class"], ":", color="grey", label="share with the row's label")
        ax.set(xlabel="radius, as a share of the data's", ylabel="Local Fidelity")
        ax.legend()
        return figure


def local_surrogates(
    predict: PredictFunction,
    reference: Table,
    rows: Table,
    *,
    categorical: Iterable[Hashable] = (),
    random_state: int | None = 0,
) -> list[LocalSurrogate]:
    """Fit a linear surrogate around each row's nearest boundary point, or else the row itself."""
    search = GrowingSpheres(
        predict, reference, categorical=categorical, gamma=0, random_state=random_state
    )
    centres, rng = search.explain(rows).after, np.random.default_rng(random_state)
    surrogates = []
    for row in range(len(centres)):
        centre = centres.iloc[[row]]
        points = _balls(search.space, centre, FITTED_RADII, SAMPLES, rng)
        surrogates.append(LocalSurrogate(search.space, centre, points, labels_of(predict, points)))
    return surrogates


def local_fidelity(
    predict: PredictFunction,
    reference: Table,
    rows: Table,
    surrogate: PredictFunction | Sequence[PredictFunction] | None = None,
    *,
    radii: Sequence[float] = RADII,
    samples: int = SAMPLES,
    categorical: Iterable[Hashable] = (),
    random_state: int | None = 0,
) -> Fidelity:
    """Score a surrogate against `predict` on balls of growing radius around each row.

    `surrogate` maps rows to labels. Give one, or one for each row; the default is
    `local_surrogates`. The same `random_state` gives every surrogate the same points.
    """
    categorical = [categorical] if isinstance(categorical, str | int) else list(categorical)
    space, samples = Space(reference, categorical), require_count("samples", samples)
    radii = [require_number("a radius", radius, positive=True) for radius in radii]
    frame = space.conform(rows)
    if not radii or not len(frame):
        raise RuleSplitError("local_fidelity needs at least one row and one radius")
    if surrogate is None:
        surrogate = local_surrogates(
            predict, reference, rows, categorical=categorical, random_state=random_state
        )
    surrogates = list(surrogate) if isinstance(surrogate, Sequence) else [surrogate] * len(frame)
    if len(surrogates) != len(frame) or not all(map(callable, surrogates)):
        raise RuleSplitError(f"give one surrogate function, or one for each of {len(frame)} rows")

    # Another stream than the fit's, so that no surrogate is scored on the points it was fitted on.
    rng, lines = np.random.default_rng(random_state).spawn(1)[0], []
    own_labels = labels_of(predict, space.for_model(frame.copy()))
    for row, (own, guess) in enumerate(zip(own_labels, surrogates, strict=True)):
        points = _balls(space, frame.iloc[[row]], radii, samples, rng)
        truth = labels_of(predict, points).reshape(len(radii), samples)
        guessed = labels_of(guess, points, "the surrogate").reshape(truth.shape)
        for radius, true, found in zip(radii, truth, guessed, strict=True):
            constant = pd.Series(true).value_counts().max() / samples
            lines.append((row, radius, (true == found).mean(), constant, (true == own).mean()))
    columns = ["row", "radius", "fidelity", "constant", "same_class"]
    return Fidelity(pd.DataFrame(lines, columns=columns), surrogates)


def _balls(
    space: Space, centre: pd.DataFrame, radii: Sequence[float], count: int, rng: np.random.Generator
) -> Table:
    """Sample uniformly from a ball of each radius, and clip to the reference data's ranges."""
    limits = Limits(Constraints(space), centre)
    gaps = np.nan_to_num(limits.gaps(space.reference[None]), posinf=0, neginf=0)
    farthest = max(np.linalg.norm(gaps, axis=2).max(), 1e-9)
    moves = np.hstack([limits.layer(0, 0, radius * farthest, count, rng) for radius in radii])
    values = limits.settle(moves)[1][0]
    return space.decode(centre, np.zeros(len(values), int), values, values != limits.x[0])
