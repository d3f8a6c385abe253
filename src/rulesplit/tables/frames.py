"""Tables of other libraries, such as polars, as pandas tables and back."""

import sys
from typing import Any

import pandas as pd


def as_pandas(table: Any) -> Any:
    """A table that knows how to become a pandas one does so. Anything else is left as it is."""
    return table.to_pandas() if hasattr(table, "to_pandas") else table


def in_form_of(template: Any, frame: pd.DataFrame) -> Any:
    """The frame as a polars table with the template's types, if the template is one."""
    polars = sys.modules.get("polars")
    if polars and isinstance(template, polars.DataFrame):
        return polars.from_pandas(frame).cast(dict(template.schema))
    return frame
