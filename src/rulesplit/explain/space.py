"""The reference data's columns, and the passage between a user's rows and plain numbers.

Inside, a row is float64: numbers in their own units, and categories as positions in `levels`.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.errors import RuleSplitError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Table = Any  # an array or a DataFrame
ENOUGH_ROWS = 10  # to take a float column's whole numbers, or its two values, as its nature


@dataclass(frozen=True)
class Column:
    """`spread` is the standard deviation. A change of level counts as `jump` spreads."""

    name: Hashable
    low: float = 0.0
    high: float = 0.0
    spread: float = 1.0
    decimals: int = 0
    whole: bool = False
    levels: pd.Index | None = None
    jump: float = 1.0


class Space:
    """Text, boolean, `category` and two-valued columns have levels, like those in `categorical`."""

    def __init__(self, reference: Table, categorical: Iterable[Hashable] = ()) -> None:
        named = isinstance(reference, pd.DataFrame)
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
        self.columns = [_describe(frame[name], i in chosen) for i, name in enumerate(self.names)]
        self.levelled = np.array([column.levels is not None for column in self.columns])
        self.spread, self.jump = (
            np.array([getattr(column, key) for column in self.columns])
            for key in ("spread", "jump")
        )
        self.reference = self.encode(frame)

    def positions(self, names: Iterable[Hashable], setting: str) -> list[int]:
        """Where these columns stand. An array's columns are named by their numbers."""
        listed = [names] if isinstance(names, str | int) else list(names)
        if unknown := [name for name in listed if name not in self.names]:
            raise RuleSplitError(f"{setting} names an unknown column: {unknown[0]!r}")
        return [self.names.get_loc(name) for name in listed]

    def conform(self, rows: Table) -> pd.DataFrame:
        """One row or many, with the reference data's columns, order and dtypes."""
        if isinstance(rows, pd.Series):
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
            frame[c.name].to_numpy(np.float64, na_value=np.nan)
            if c.levels is None
            else c.levels.get_indexer(frame[c.name])
            for c in self.columns
        ]
        return np.stack(parts, axis=1).astype(np.float64)

    def decode(
        self, rows: pd.DataFrame, owner: NDArray[np.intp], values: Floats, changed: Flags
    ) -> Table:
        """Copies of `rows[owner]` with the changed cells replaced, as the model expects them."""
        if self.array_dtype is not None and self.array_dtype.kind == "f":  # quicker, and the same
            array = np.where(changed, values, rows.to_numpy()[owner])
            for i in np.flatnonzero(self.levelled):
                levels = np.asarray(self.columns[i].levels)
                array[changed[:, i], i] = levels[values[changed[:, i], i].astype(int)]
            return array.astype(self.array_dtype, copy=False)
        parts = {}
        for column, new, where in zip(self.columns, values.T, changed.T, strict=True):
            cells = parts[column.name] = rows[column.name].array.take(owner)
            if column.levels is not None:
                cells[where] = column.levels.array.take(new[where].astype(int))
            else:
                cells[where] = new[where].astype(getattr(cells.dtype, "numpy_dtype", cells.dtype))
        series = {name: pd.Series(cells, dtype=self.dtypes[name]) for name, cells in parts.items()}
        return self.for_model(pd.DataFrame(series, columns=self.names))

    def for_model(self, frame: pd.DataFrame) -> Table:
        """Conformed rows in the form of the reference data."""
        return frame if self.array_dtype is None else frame.to_numpy(self.array_dtype)


def _array(rows: Any) -> NDArray[Any]:
    array = np.asarray(rows)
    # NumPy would turn the numbers of a mixed list into text.
    return np.array(rows, object) if array.dtype.kind == "U" and isinstance(rows, list) else array


def _describe(cells: pd.Series, categorical: bool) -> Column:
    present = cells.dropna()
    if categorical or cells.dtype.kind not in "iuf":
        return Column(cells.name, levels=pd.Index(present.unique(), dtype=cells.dtype))
    values = present.to_numpy(np.float64)
    values = values[np.isfinite(values)]
    if not len(values):
        return Column(cells.name, np.inf, -np.inf)
    low, high, enough = values.min(), values.max(), len(values) >= ENOUGH_ROWS
    spread = float(values.std()) if high > low else 1.0
    if enough and len(pair := pd.Index(present.unique())) == 2:
        return Column(cells.name, spread=spread, levels=pair, jump=(high - low) / spread)
    whole = cells.dtype.kind in "iu" or (enough and high > low and (values % 1 == 0).all())
    # The last digit shown is worth between a thousandth and a hundredth of the spread.
    decimals = 2 - math.floor(math.log10(spread) + 1e-3)
    return Column(cells.name, low, high, spread, 0 if whole else decimals, bool(whole))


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
