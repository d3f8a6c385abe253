"""Arrays, and tables of other libraries such as polars, as pandas tables and back."""

import sys
from typing import Any

import pandas as pd

from rulesplit.errors import RuleSplitError


def as_pandas(table: Any) -> Any:
    """A table that knows how to become a pandas one does so. Anything else is left as it is."""
    return table.to_pandas() if hasattr(table, "to_pandas") else table


def in_form_of(template: Any, frame: pd.DataFrame) -> Any:
    """The frame as a polars table with the template's types, if the template is one."""
    polars = sys.modules.get("polars")
    if polars and isinstance(template, polars.DataFrame):
        return polars.from_pandas(frame).cast(dict(template.schema))
    return frame


def as_table(X: Any) -> pd.DataFrame:
    """X with its own column names if they are all strings, or else with positions."""
    if not isinstance(X := as_pandas(X), pd.DataFrame):
        from sklearn.utils import check_array  # which the commands on files do without

        # NumPy would turn the numbers of a mixed list into text.
        cells = check_array(
            X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False
        )
        X = pd.DataFrame(cells, columns=getattr(X, "columns", None), copy=False)
    if X.empty:
        raise RuleSplitError(f"the table is empty: it has shape {X.shape}")
    if not all(isinstance(name, str) for name in X.columns):
        return X.set_axis(range(X.shape[1]), axis=1)
    if X.columns.has_duplicates:
        raise RuleSplitError(f"two columns are named {X.columns[X.columns.duplicated()][0]!r}")
    return X
