"""New labels, as a fitted model numbers them."""

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.search.targets import Classes, Target
from rulesplit.tables.schema import Column, as_text


def read_labels(cells: pd.Series, target: Target) -> Floats:
    """Each row's class number or value. It is NaN with no label, or one too rare to be learned."""
    if not isinstance(target, Classes):
        return Column(cells.name or "y").encode(cells)
    found = Column("y", "category", tuple(map(as_text, target.labels))).encode(cells)
    if (unknown := found < 0).any():
        row = unknown.argmax()
        raise RuleSplitError(
            f"row {cells.index[row]} has the label {as_text(cells.iloc[row])[:40]!r}, "
            f"but the classes are {', '.join(map(repr, target.names))}"
        )
    places = np.append(np.where(target.learned, np.cumsum(target.learned) - 1, np.nan), np.nan)
    return np.asarray(places[np.nan_to_num(found, nan=-1).astype(int)])
