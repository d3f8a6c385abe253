"""Counterfactuals, in a form that people can read."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.arrays import Flags, Floats
from rulesplit.explain.space import Table
from rulesplit.tables.frames import as_pandas, in_form_of


@dataclass(frozen=True, repr=False)
class Explanations:
    """A counterfactual for each row. Where none was found, it is the row itself."""

    counterfactuals: Table  # shaped and typed like the rows
    found: Flags
    reasons: list[str]  # why none was found, or ""
    labels: NDArray[Any]
    new_labels: NDArray[Any]
    queries: NDArray[np.int_]  # rows that the model was asked about, for all answers together
    moves: Floats  # (rows, columns), in standard deviations
    before: pd.DataFrame
    after: pd.DataFrame
    sets: dict[int, list[int]]  # the places of each one-hot set, whose move is under its first
    alternatives: list["Explanations"] = field(default_factory=list)

    @property
    def l2(self) -> Floats:
        """Each counterfactual's distance in standard deviations, or NaN if none was found."""
        return np.where(self.found, np.linalg.norm(self.moves, axis=1), np.nan)

    @property
    def l0(self) -> Floats:
        """The number of columns that each counterfactual changes, or NaN if none was found."""
        return np.where(self.found, (self.moves != 0).sum(1), np.nan)

    def table(self, row: int = 0) -> pd.DataFrame:
        """Tabulate the changes to the row at this position, with the largest first."""
        lines = []
        moved = sorted(
            np.flatnonzero(self.moves[row]).tolist(), key=lambda i: -abs(self.moves[row, i])
        )
        for i in (place for first in moved for place in self.sets.get(first, [first])):
            old, new = self.before.iloc[row, i], self.after.iloc[row, i]
            move = ""
            if not pd.isna(old) and old == new:
                continue
            if isinstance(old, date | timedelta) and not pd.isna(old):
                move = f"{(new - old) / timedelta(1):+.6g} days"
            elif (
                isinstance(old, Real)
                and not isinstance(old, bool)
                and not isinstance(self.before.dtypes.iloc[i], pd.CategoricalDtype)
                and not pd.isna(old)
            ):
                # In decimal, so that the three figures of a line agree as they are printed.
                move = f"{(Decimal(str(new)) - Decimal(str(old))).normalize():+f}"
            lines.append((self.before.columns[i], old, new, move))
        return pd.DataFrame(lines, columns=["feature", "from", "to", "move"], dtype=object)

    def __repr__(self) -> str:
        blocks = []
        for row, name in enumerate(self.before.index):
            title = f"Row {name}: {self.labels[row]}"
            if not self.found[row]:
                blocks.append(f"{title}, not found: {self.reasons[row]}")
            for answers in (self, *self.alternatives):
                if answers.found[row]:
                    table = answers.table(row).map(str).to_string(index=False)
                    blocks.append(f"{title} -> {answers.new_labels[row]}\n{table}")
        return "\n\n".join(blocks)


def like(rows: Table, after: pd.DataFrame, changed: Flags, by_name: bool) -> Table:
    """Copy `rows` with the changed cells of `after`, keeping each dtype that can hold them."""
    if hasattr(rows, "to_pandas"):
        return in_form_of(rows, like(as_pandas(rows), after, changed, by_name))
    if isinstance(rows, pd.Series):
        frame = like(rows.to_frame().T, after, changed, by_name)
        return frame.iloc[0].rename(rows.name)
    if not isinstance(rows, pd.DataFrame):
        array = np.asarray(rows, None if isinstance(rows, np.ndarray) else after.to_numpy().dtype)
        frame = like(pd.DataFrame(np.atleast_2d(array)), after, changed, by_name=False)
        return frame.to_numpy(object if array.dtype == object else None).reshape(array.shape)
    result = rows.copy()
    for i in np.flatnonzero(changed.any(0)):
        name = after.columns[i] if by_name else rows.columns[i]
        new = after.iloc[:, i].set_axis(rows.index)
        if new.dtype != rows[name].dtype:
            cells = np.where(changed[:, i], new.to_numpy(object), rows[name].to_numpy(object))
            new = pd.Series(cells, rows.index).infer_objects()
        result[name] = new
    return result
