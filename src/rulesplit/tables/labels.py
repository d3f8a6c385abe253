"""The labels of a table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.tables.schema import as_text
from rulesplit.tables.sizes import MOST_CLASSES


def number_classes(labels: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]:
    """Each label's position among the sorted classes, and those classes.

    >>> number_classes(np.array(["yes", "no", "yes"]))[0].tolist()
    [1, 0, 1]
    """
    if (missing := pd.isna(labels)).any():
        raise RuleSplitError(f"the target is missing (NaN) in {missing.sum():,} rows")
    positions, found = pd.factorize(labels)
    values = pd.Series(found).infer_objects()
    if values.dtype.kind in "fc" and not (np.isfinite(values) & (values == values.round())).all():
        raise RuleSplitError("the target is continuous: use RuleSplitRegressor")
    if len(found) > MOST_CLASSES:
        hint = ", so it looks continuous" if values.dtype.kind in "iuf" else ""
        raise RuleSplitError(
            f"the target has {len(found):,} values{hint}; the limit is {MOST_CLASSES} classes"
        )
    if len(found) < 2:
        raise RuleSplitError(
            f"the target has only one class, {as_text(found[0])!r}; rules need two"
        )
    if values.dtype.kind in "biuf" and labels.dtype == object:
        found = values.to_numpy()
    try:
        order = np.argsort(found)
    except TypeError:
        raise RuleSplitError("the target mixes text with numbers") from None
    return np.argsort(order)[positions], np.asarray(found[order])


def as_numbers(labels: NDArray[Any]) -> Floats:
    """A numeric target, checked."""
    try:
        numbers = np.asarray(pd.to_numeric(labels), float)
    except (ValueError, TypeError):
        raise RuleSplitError("the target must be numbers") from None
    if wrong := int((~np.isfinite(numbers)).sum()):
        raise RuleSplitError(f"the target is missing (NaN) or infinity in {wrong:,} rows")
    return numbers
