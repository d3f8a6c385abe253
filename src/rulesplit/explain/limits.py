"""Constraints on counterfactuals, and the projection of a proposed move onto an allowed row.

A move has one entry for each column: a step in standard deviations ("spreads") for a number, or
else a level's position plus one. Zero leaves the column alone. Arrays of proposals are shaped
(rows, proposals, columns).
"""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.errors import RuleSplitError, require_choice, require_count
from rulesplit.explain.space import Axis, Space

FARTHEST = 100_000  # days, which is about as far as pandas can count in nanoseconds


class Constraints:
    """The user's constraints, validated against the columns. See `GrowingSpheres` for each."""

    def __init__(
        self,
        space: Space,
        frozen: Iterable[Hashable] = (),
        ranges: Mapping[Hashable, Any] | None = None,
        directions: Mapping[Hashable, str] | None = None,
        max_changes: int | None = None,
    ) -> None:
        self.space, self.frozen = space, space.positions(frozen, "frozen")
        self.frozen += [first for first, places in space.sets.items() if {*places} & {*self.frozen}]
        self.max_changes = (
            None if max_changes is None else require_count("max_changes", max_changes)
        )
        ranges, directions = dict(ranges or {}), dict(directions or {})
        self.ranges = {
            i: _bounds(space.columns[i], ranges[name])
            for name, i in zip(ranges, space.positions(ranges, "ranges"), strict=True)
        }
        places = space.positions(directions, "directions")
        self.directions = dict(zip(places, directions.values(), strict=True))
        for i in {*self.ranges, *self.directions}:
            name = space.names[i]
            if not space.columns[i].ordered:
                raise RuleSplitError(f"{name!r} is not a number, so it has no range or direction")
            if i in self.directions:
                require_choice(f"the direction of {name!r}", self.directions[i], ("up", "down"))
                if i in self.frozen:
                    raise RuleSplitError(f"{name!r} is both frozen and given a direction")


class Limits:
    """The bounds and allowed levels of each cell of some rows, which `Space.conform` prepared."""

    def __init__(self, constraints: Constraints, rows: pd.DataFrame) -> None:
        space = self.space = constraints.space
        self.rows, self.max_changes = rows, constraints.max_changes
        x = space.encode(rows)
        missing = ~np.isfinite(x)  # such a number stays as it is
        self.x = np.where(missing, 0, x)[:, None]
        self.low, self.high, self.start = self.x.copy(), self.x.copy(), self.x.copy()
        self.allowed: dict[int, Flags] = {}  # column -> (rows, levels)
        self.free = np.zeros(self.x.shape, bool)
        for i in range(len(space.names)):
            self._limit(constraints, i, missing[:, i])
        self.forced = self.start != self.x
        if self.max_changes and (self.forced.sum(2) > self.max_changes).any():
            raise RuleSplitError("the ranges force more changes than max_changes allows")
        decimals = np.array([column.decimals for column in space.columns])
        self._up, self._down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)

    def _limit(self, constraints: Constraints, i: int, missing: Flags) -> None:
        column, dtype = self.space.columns[i], self.space.dtypes.iloc[i]
        x, frozen = self.x[:, 0, i], i in constraints.frozen
        low, high = np.minimum(column.low, x), np.maximum(column.high, x)
        if column.levels is not None:
            low, high = np.full_like(x, -np.inf), np.full_like(x, np.inf)
            if column.ordered:
                x = column.values(self.rows[column.name])
                missing = np.isnan(x)
        if i in constraints.ranges:
            low, high = (np.full_like(x, bound) for bound in constraints.ranges[i])
        if column.column.kind in ("date", "duration") and column.levels is None:
            low, high = (
                np.maximum(low, np.fmin(x, -FARTHEST)),
                np.minimum(high, np.fmax(x, FARTHEST)),
            )
        if column.whole:
            low, high = np.ceil(low), np.floor(high)
        if dtype.kind in "iu":
            info = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
            low, high = np.maximum(low, info.min), np.minimum(high, info.max)
        if frozen or constraints.directions.get(i) == "up":
            low = np.fmax(low, x)
        if frozen or constraints.directions.get(i) == "down":
            high = np.fmin(high, x)
        # Without a range of the user's, the row's own value is always allowed.
        stays = missing | (i not in constraints.ranges) | ((low <= x) & (x <= high))

        if column.levels is None:
            possible = (low <= high) & ~missing
            self.low[:, 0, i], self.high[:, 0, i] = (np.where(possible, b, x) for b in (low, high))
            self.start[:, 0, i] = np.where(stays, x, np.clip(x, low, high))
            self.free[:, 0, i] = possible & (low < high)
        else:
            allowed = np.full((len(x), len(column.levels)), not frozen)
            if column.ordered:
                values = column.values(column.levels.to_series())
                allowed &= (low[:, None] <= values) & (values <= high[:, None]) & ~missing[:, None]
            allowed &= np.arange(len(column.levels)) != self.x[:, :, i]
            self.allowed[i], possible = allowed, np.asarray(allowed.any(1))
            if not stays.all():
                self.start[~stays, 0, i] = allowed.argmax(1)[~stays]
            self.free[:, 0, i] = possible
        if not (stays | possible).all():
            row = self.rows.index[np.argmin(stays | possible)]
            raise RuleSplitError(
                f"the constraints on {column.name!r} contradict each other for row {row}: "
                "no value that it may take lies in its range"
            )

    def settle(self, moves: Floats, rows: Any = slice(None)) -> tuple[Floats, Floats]:
        """Project moves onto the constraints, rounded for display. Return (moves, new values)."""
        space, start = self.space, self.start[rows]
        moves = moves * self.free[rows]
        if self.max_changes:
            size = np.where(space.levelled, space.jump * (moves != 0), np.abs(moves))
            order = np.where(self.forced[rows], -np.inf, -size).argsort(2).argsort(2)
            moves *= order < self.max_changes
        rounded = np.rint((start + moves * space.spread) * self._up / self._down)
        rounded = np.clip(rounded * self._down / self._up, self.low[rows], self.high[rows])
        values = np.where(moves != 0, rounded, start)
        settled = (values - start) / space.spread
        for i, allowed in self.allowed.items():
            level = moves[..., i].astype(int) - 1
            valid = level >= 0
            if valid.any():
                valid &= np.take_along_axis(allowed[rows], level.clip(0), axis=1)
            values[..., i] = np.where(valid, level, start[..., i])
            settled[..., i] = np.where(valid, level + 1, 0)
        return settled, values

    def gaps(self, values: Floats, rows: Any = slice(None)) -> Floats:
        """The signed distance of `values` from the row in each column, in standard deviations."""
        gaps: Floats = (values - self.x[rows]) / self.space.spread
        levelled = self.space.levelled
        gaps[..., levelled] = (gaps[..., levelled] != 0) * self.space.jump[levelled]
        return gaps

    def with_levels(self, moves: Floats, change: Flags, rng: np.random.Generator) -> Floats:
        """In columns with levels, set `moves` to a random level where `change`, or else zero."""
        for i, allowed in self.allowed.items():
            drawn = rng.integers(max(1, allowed.shape[1]), size=moves.shape[:2]) + 1
            moves[..., i] = np.where(change[..., i], drawn, 0)
        return moves

    def layer(
        self, row: int, inner: float, outer: float, count: int, rng: np.random.Generator
    ) -> Floats:
        """Sample moves (1, count, D) uniformly in a spherical shell, over a row's free columns.

        A column with levels changes where its coordinate is over half of its `Axis.jump`.
        """
        free = self.free[row]
        moves = rng.standard_normal((1, count, free.size)) * free
        dimension = max(1, free.sum())
        hollow = (inner / outer) ** dimension  # a ratio cannot overflow, and may underflow to 0
        radius = outer * rng.uniform(hollow, 1, (1, count, 1)) ** (1 / dimension)
        moves *= radius / np.maximum(np.linalg.norm(moves, axis=2, keepdims=True), 1e-12)
        return self.with_levels(moves, np.abs(moves) > self.space.jump / 2, rng)

    def choices(self) -> Floats:
        """The number of distinct points that the constraints and rounding allow for each row."""
        steps = (self.high - self.low)[:, 0] * self._up / self._down + 1
        for i, allowed in self.allowed.items():
            steps[:, i] = allowed.sum(1) + 1
        return np.asarray(np.exp(np.log(np.where(self.free[:, 0], steps, 1)).sum(1).clip(max=99)))

    def reach(self) -> Floats:
        """The length of each row's longest allowed move, up to a billion spreads."""
        far = np.maximum(self.high - self.start, self.start - self.low) / self.space.spread
        far = np.where(self.space.levelled, self.space.jump, far.clip(max=1e9)) * self.free
        return np.asarray(np.linalg.norm(far[:, 0], axis=1))


def _bounds(axis: Axis, pair: Any) -> tuple[float, float]:
    name = axis.name
    if np.shape(pair) == (2,):
        if axis.column.kind in ("date", "duration"):
            pair = [
                None if end is None else axis.values(pd.Series([end], name=name))[0] for end in pair
            ]
        low, high = -np.inf if pair[0] is None else pair[0], np.inf if pair[1] is None else pair[1]
        if isinstance(low, Real) and isinstance(high, Real) and float(low) <= float(high):
            return float(low), float(high)
    raise RuleSplitError(f"the range of {name!r} must be (low, high) with low ≤ high, got {pair!r}")
