"""What the commands on a person's files share."""

import os
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path

from rulesplit.data.table_files import TableFile, open_table
from rulesplit.errors import RuleSplitError


def open_given(options: Namespace, expected: Collection[str]) -> TableFile:
    """The table that the command line names."""
    return open_table(options.table, expected, options.encoding, options.sheet)


def refuse_existing(paths: list[Path], overwrite: bool) -> None:
    """Check, before the work, that these files may be written."""
    for path in paths:
        if path.is_dir():
            raise RuleSplitError(f"{path} is a folder")
        if path.exists() and not overwrite:
            raise RuleSplitError(f"{path} exists; choose another --out, or add --overwrite")
    nearest = next(folder for folder in paths[0].absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise RuleSplitError(f"{nearest} is not a folder that can be written to")


def say(text: str) -> None:
    """Print text that comes from a user's file, without any codes that a terminal would obey."""
    print("".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text))
