"""Checking and normalising the labels of a table, for both `find` and `train`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.tables.schema import as_text
from rulesplit.tables.sizes import FEWEST_ROWS, MOST_CLASSES, WHOLE_CLASSES

FEWEST_IN_A_CLASS = 5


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


def plain_labels(labels: pd.Series) -> pd.Series:
    """Labels in one form: whole numbers as integers, and all but numbers and booleans as text.

    >>> plain_labels(pd.Series([1.0, 2.0])).tolist(), plain_labels(pd.Series([1.0, "b"])).tolist()
    ([1, 2], ['1', 'b'])
    """
    values = labels.astype(object).infer_objects()
    if values.dtype.kind == "f" and (values % 1 == 0).all() and values.abs().max() < 2**63:
        return values.astype(int)
    return values if values.dtype.kind in "biuf" else values.map(as_text).astype(object)


def is_numeric(labels: pd.Series) -> bool:
    """Whether a table's `plain_labels` are a quantity: fractions, or too many values for classes.

    >>> is_numeric(pd.Series(range(30))), is_numeric(pd.Series(range(31)))
    (False, True)
    """
    kind = labels.dtype.kind
    return kind == "f" or (kind in "iu" and labels.nunique() > WHOLE_CLASSES)


def known_labels(labels: pd.Series, numeric: bool | None = None) -> tuple[pd.Series, bool]:
    """Drop missing labels and check that the rest suffice for a search.

    Return them, and whether they are a number. `numeric=None` decides that with `is_numeric`.
    """
    known = labels.dropna()
    if len(known) < FEWEST_ROWS:
        raise RuleSplitError(
            f"too few rows: {len(known)} have a value for {labels.name!r}, "
            f"and at least {FEWEST_ROWS} are needed"
        )
    known = plain_labels(known)
    if numeric is None:
        numeric = is_numeric(known)
    try:
        (as_numbers if numeric else number_classes)(known.to_numpy())
    except RuleSplitError as error:
        raise RuleSplitError(f"column {labels.name!r}: {error}") from None
    if numeric:
        return known, True

    counts = known.value_counts()
    if counts.iloc[1] < FEWEST_IN_A_CLASS:
        raise RuleSplitError(
            f"too few rows: the class {as_text(counts.index[1])!r} has {counts.iloc[1]}, "
            f"and two classes need {FEWEST_IN_A_CLASS} each"
        )
    return known, False
