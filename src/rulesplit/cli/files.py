"""What the commands on a person's files share."""

import sys
from argparse import Namespace
from collections.abc import Collection
from dataclasses import fields

from rulesplit.tables.files import Hints, TableFile, open_table


def open_given(
    options: Namespace, expected: Collection[str], missing: Collection[str] | None = None
) -> TableFile:
    """The table that the command line names. `missing` are the marks that a model knows."""
    given = {each.name: getattr(options, each.name) for each in fields(Hints)}
    given["missing"] = missing if options.missing is None else options.missing
    return open_table(options.table, expected, Hints(**given))


def say(text: str) -> None:
    """Print text that comes from a user's file, without any codes that a terminal would obey."""
    print(_printable(text))


def note(text: str) -> None:
    """The same, on standard error."""
    print(_printable(text), file=sys.stderr)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
