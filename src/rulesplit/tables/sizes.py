"""The sizes of table that are accepted."""

from rulesplit.errors import RuleSplitError

FEWEST_ROWS = 30  # to call a column an identifier, and for `find`
FEWEST_UNLABELLED = 50  # rows. Fewer can show no second rule
MOST_BYTES = 2_000_000_000  # of a file, once it is unpacked
MOST_ROWS = 5_000_000
MOST_COLUMNS = 1000
MOST_CELLS = 100_000_000
MOST_CLASSES = 250
WHOLE_CLASSES = 30  # a target with more different whole numbers is a quantity


def require_bytes(count: int) -> None:
    if count > MOST_BYTES:
        raise RuleSplitError(
            f"the table is larger than {MOST_BYTES / 1e9:g} GB, which is the limit"
        )


def require_size(rows: int, columns: int) -> None:
    """Refuse a table that has, or has so far, too many rows, columns or cells."""
    for count, most, what in (
        (columns, MOST_COLUMNS, "columns"),
        (rows, MOST_ROWS, "rows"),
        (rows * columns, MOST_CELLS, "cells"),
    ):
        if count > most:
            raise RuleSplitError(f"the table has more than {most:,} {what}, which is the limit")
