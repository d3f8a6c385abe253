"""The reference data's columns, and the conversion between a user's rows and plain numbers.

What a column holds is decided in `tables`, as it is for the search. Inside, a row is float64: the
codes of numbers, dates and durations, and for any other column a position in its `levels`.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.arrays import Flags, Floats
from rulesplit.errors import RuleSplitError
from rulesplit.tables import schema
from rulesplit.tables.frames import as_pandas, in_form_of
from rulesplit.tables.kinds import describe_columns, merge_one_hots

Table = Any  # an array or a DataFrame
ENOUGH_ROWS = 10  # to conclude that a float column is really integer or binary


@dataclass(frozen=True)
class Axis:
    """The range, scale and rounding with which a counterfactual may move along a column.

    `spread` is the standard deviation. A change of level counts as `jump` spreads. Of a one-hot
    set, the first column has the set's levels, and the others have none.
    """

    name: Hashable
    column: schema.Column
    low: float = 0.0
    high: float = 0.0
    spread: float = 1.0
    decimals: int = 0
    whole: bool = False
    levels: pd.Index | None = None
    jump: float = 1.0
    ordered: bool = True  # whether it may have a range or a direction

    def values(self, cells: pd.Series) -> Floats:
        """Encode an ordered column as numbers. A date is taken in local time, without its zone."""
        if self.column.kind == "number":
            return np.asarray(cells.astype("Float64").to_numpy(np.float64, na_value=np.nan))
        return self.column.encode(
            cells.dt.tz_localize(None) if hasattr(cells.dtype, "tz") else cells
        )


class Space:
    """The feature space of the reference data, with an `Axis` for each column.

    Text, boolean, `category` and two-valued columns have levels, like those in `categorical`.
    The columns in `alone` are never taken for part of a one-hot set.
    """

    def __init__(
        self, reference: Table, categorical: Iterable[Hashable] = (), alone: Iterable[Hashable] = ()
    ) -> None:
        self.template = reference[:0] if hasattr(reference, "to_pandas") else None
        named = isinstance(reference := as_pandas(reference), pd.DataFrame)
        self.array_dtype = None if named else _array(reference).dtype
        if np.ndim(reference) != 2 or not np.size(reference):
            raise RuleSplitError(
                f"the reference data needs rows and columns: {np.shape(reference)}"
            )
        frame = reference if named else pd.DataFrame(_array(reference)).infer_objects()
        if frame.columns.has_duplicates:
            raise RuleSplitError(
                f"two columns are named {frame.columns[frame.columns.duplicated()][0]!r}"
            )
        self.names, self.dtypes = frame.columns, frame.dtypes
        chosen = self.positions(categorical, "categorical")
        self.columns = [
            _axis(frame[name], column, i in chosen)
            for i, (name, column) in enumerate(
                zip(self.names, describe_columns(frame), strict=True)
            )
        ]
        self.sets: dict[int, list[int]] = {}  # the places of each one-hot set, under its first
        self._find_sets(frame, list(alone))
        self.levelled = np.array([column.levels is not None for column in self.columns])
        self.spread, self.jump = (
            np.array([getattr(column, key) for column in self.columns])
            for key in ("spread", "jump")
        )
        self.reference = self.encode(frame)

    def _find_sets(self, frame: pd.DataFrame, alone: list[Hashable]) -> None:
        pairs = [
            axis.column
            for axis in self.columns
            if axis.column.kind in ("number", "flag")
            and axis.levels is not None
            and len(axis.levels) == 2
            and axis.name not in alone
        ]
        for column in merge_one_hots(schema.encode(pairs, frame), pairs):
            if places := self.positions(column.parts, "a set"):
                self.sets[places[0]] = places
                for i in places:
                    self.columns[i] = replace(self.columns[i], levels=pd.Index([]), ordered=False)
                levels = pd.Index(np.unique(column.read(frame)))
                self.columns[places[0]] = Axis(column.name, column, levels=levels, ordered=False)

    def positions(self, names: Iterable[Hashable], setting: str) -> list[int]:
        """Look up the positions of these columns. An array's columns are named by their numbers."""
        listed = [names] if isinstance(names, str | int) else list(names)
        if unknown := [name for name in listed if name not in self.names]:
            raise RuleSplitError(f"{setting} names an unknown column: {unknown[0]!r}")
        return [self.names.get_loc(name) for name in listed]

    def conform(self, rows: Table) -> pd.DataFrame:
        """Convert one row or many to a frame with the reference data's columns and dtypes."""
        if isinstance(rows := as_pandas(rows), pd.Series):
            rows = rows.to_frame().T.infer_objects()
        if not isinstance(rows, pd.DataFrame) or self.array_dtype is not None:
            array = np.atleast_2d(_array(rows))
            if array.shape[1:] != (len(self.names),):
                raise RuleSplitError(f"expected rows of {len(self.names)} columns: {array.shape}")
            rows = pd.DataFrame(array, columns=self.names).infer_objects()
        if absent := [name for name in self.names if name not in rows.columns]:
            raise RuleSplitError(f"the rows lack the column {absent[0]!r}")
        if rows.columns.has_duplicates:
            raise RuleSplitError("the rows have two columns of the same name")
        cast = {name: _cast(rows[name], dtype) for name, dtype in self.dtypes.items()}
        return pd.DataFrame(cast, columns=self.names)

    def encode(self, frame: pd.DataFrame) -> Floats:
        """Conformed rows as numbers. An unseen or missing level is −1; a missing number is NaN."""
        parts = [
            c.values(frame[c.name])
            if c.levels is None
            else c.levels.get_indexer(
                c.column.read(frame) if c.column.parts else _hashable(frame[c.name])
            )
            for c in self.columns
        ]
        return np.stack(parts, axis=1).astype(np.float64)

    def decode(
        self, rows: pd.DataFrame, owner: NDArray[np.intp], values: Floats, changed: Flags
    ) -> Table:
        """Copies of `rows[owner]` with the changed cells replaced, as the model expects them."""
        if self.array_dtype is not None and self.array_dtype.kind == "f" and not self.sets:
            # A fast path for float arrays, with the same result.
            array = np.where(changed, values, rows.to_numpy()[owner])
            for i in np.flatnonzero(self.levelled):
                levels = np.asarray(self.columns[i].levels)
                array[changed[:, i], i] = levels[values[changed[:, i], i].astype(int)]
            return array.astype(self.array_dtype, copy=False)
        parts = {name: rows[name].array.take(owner) for name in self.names}
        for axis, new, where in zip(self.columns, values.T, changed.T, strict=True):
            cells, column = parts[axis.name], axis.column
            if not where.any():
                continue
            if axis.levels is None:
                cells[where] = _like(
                    column.decode(new[where], self.dtypes[axis.name]), rows[axis.name]
                )
                continue
            chosen = axis.levels.array.take(new[where].astype(int))
            for part, (name, states) in enumerate(zip(column.parts, column.states, strict=True)):
                parts[name][where] = (
                    pd.Series(np.take(states, chosen == part)).astype(self.dtypes[name]).array
                )
            if not column.parts:
                cells[where] = chosen
        series = {name: pd.Series(cells, dtype=self.dtypes[name]) for name, cells in parts.items()}
        return self.for_model(pd.DataFrame(series, columns=self.names))

    def for_model(self, frame: pd.DataFrame) -> Table:
        """Convert conformed rows to the reference data's type: an array, pandas or polars."""
        return (
            in_form_of(self.template, frame)
            if self.array_dtype is None
            else frame.to_numpy(self.array_dtype)
        )


def _array(rows: Any) -> NDArray[Any]:
    array = np.asarray(rows)
    # NumPy would turn the numbers of a mixed list into text.
    return np.array(rows, object) if array.dtype.kind == "U" and isinstance(rows, list) else array


def _axis(cells: pd.Series, column: schema.Column, categorical: bool) -> Axis:
    present = _hashable(cells.dropna())
    # A model that was fitted on text can take no other text, whatever it spells.
    ordered = (
        not column.named and pd.api.types.infer_dtype(present) not in ("string", "mixed", "empty")
    ) or cells.dtype.kind in "iuf"
    if categorical or not ordered:
        levels = pd.Index(present.unique(), dtype=present.dtype)
        return Axis(cells.name, column, levels=levels, ordered=ordered)
    values = Axis(cells.name, column).values(present)
    values = values[np.isfinite(values)]
    if not len(values):
        return Axis(cells.name, column, np.inf, -np.inf)
    low, high, enough = values.min(), values.max(), len(values) >= ENOUGH_ROWS
    spread = float(values.std()) if high > low else 1.0
    if enough and len(pair := pd.Index(present.unique())) == 2:
        return Axis(cells.name, column, spread=spread, levels=pair, jump=(high - low) / spread)
    whole = (values % 1 == 0).all() and ((enough and high > low) or column.kind == "date")
    whole |= present.infer_objects().dtype.kind in "iu"
    # The last digit shown is worth between a thousandth and a hundredth of the spread.
    decimals = 2 - math.floor(math.log10(spread) + 1e-3)
    return Axis(cells.name, column, low, high, spread, 0 if whole else decimals, bool(whole))


def _hashable(cells: pd.Series) -> pd.Series:
    """Widen float16 to float32, because pandas has no float16 index."""
    return cells.astype(np.float32) if cells.dtype == np.float16 else cells


def _like(new: Any, cells: pd.Series) -> Any:
    """Match new values to an object column's type, so that `int` and `date` cells stay so."""
    held = pd.api.types.infer_dtype(cells) if cells.dtype == object else ""
    return (
        [{"integer": int, "date": pd.Timestamp.date}[held](v) for v in new]
        if held in ("integer", "date")
        else new
    )


def _cast(cells: pd.Series, dtype: Any) -> pd.Series:
    if cells.dtype == dtype:
        return cells
    try:
        if (
            isinstance(dtype, pd.CategoricalDtype)
            and not cells.dropna().isin(dtype.categories).all()
        ):
            raise ValueError
        cast = cells.astype(dtype)
        if dtype.kind in "iub" and not (cast == cells)[cells.notna()].all():
            raise ValueError
    except (ValueError, TypeError, OverflowError):
        raise RuleSplitError(
            f"column {cells.name!r} holds a value that does not fit the reference data's {dtype}"
        ) from None
    return cast
