"""The labels of a table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.data.schema import as_text
from rulesplit.data.sizes import MOST_CLASSES
from rulesplit.errors import RuleSplitError

RARE = 20  # rows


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
        raise RuleSplitError(
            "the target is continuous, and rules need classes: cut it into ranges first"
        )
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


def too_rare(counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Classes so small that a few rows would sway every score. The two largest never are.

    >>> too_rare(np.array([6, 300, 15])).tolist()
    [True, False, False]
    """
    rare = counts < min(RARE, counts.max() / 10)
    rare[np.argsort(-counts, kind="stable")[:2]] = False
    return np.asarray(rare)
