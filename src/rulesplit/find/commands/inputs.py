"""What the commands share: reading the data that they are given, and printing its text safely."""

import sys
from argparse import Namespace
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields

import numpy as np
import pandas as pd

from rulesplit.encoders.reader import readable
from rulesplit.errors import RuleSplitError
from rulesplit.find.describe.findings import Findings
from rulesplit.find.search.targets import Classes
from rulesplit.tables.listings import FILE, is_images, list_column, list_folder
from rulesplit.tables.reading import Hints, TableFile, open_table
from rulesplit.tables.schema import UNSEEN, as_text
from rulesplit.training.devices import device_or_cpu


def read_items(
    options: Namespace, findings: Findings, others: dict[str, tuple[str, str | None]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read new images or texts. Return their `Listing`'s rows, and the rules' input table."""
    reader = findings.items
    assert reader
    if reader.kind == "images" and is_images(options.table):
        if others.keys() - {"label"}:
            raise RuleSplitError("a folder has no columns: give a table that lists the files")
        listing = list_folder(options.table)
    elif is_images(options.table):
        raise RuleSplitError(
            f"this model reads texts: give a table with the column {reader.column!r}"
        )
    else:
        file = open_given(options, [column := reader.column or FILE, findings.target])
        listing = list_column(file, column, reader.kind == "images", others)
    if reader.kind == "images":
        listing = readable(listing)[0]
    for line in listing.notes:
        note(line)
    device = device_or_cpu("auto") if reader.encoder else "cpu"
    return listing.rows, reader.table(listing.items, device).set_axis(listing.rows.index)


def open_rows(options: Namespace, findings: Findings) -> TableFile:
    if findings.items:
        raise RuleSplitError(
            f"{options.command} is for tables, and this model reads {findings.items.kind}"
        )
    file = open_given(options, [findings.target, *map(str, findings.names)], findings.missing)
    if not options.header and not isinstance(findings.names[0], str):  # an array had no names
        file.cells = {str(i): cells for i, cells in enumerate(file.cells.values())}
        file.numbers = {str(i): cells for i, cells in enumerate(file.numbers.values())}
    return file


def label_kind(findings: Findings) -> dict[str, str | None]:
    """Map the target's column to the kind that `TableFile.take` should parse it as."""
    target = findings.rule_set.target
    text = isinstance(target, Classes) and isinstance(target.labels[0], str)
    return {findings.target: "category" if text else "label"}


def known_levels(findings: Findings) -> dict[str, tuple[str, ...]]:
    target = findings.rule_set.target
    levels = {
        str(column.name): column.levels for column in findings.rule_set.columns if column.levels
    }
    return levels | (
        {findings.target: tuple(map(as_text, target.labels))} if isinstance(target, Classes) else {}
    )


def read_rows(
    file: TableFile, findings: Findings, members: Iterable[int], more: Mapping[str, str | None] = {}
) -> pd.DataFrame:
    """Parse the columns that `members` use, and `more`. Report missing cells and new categories."""
    rule_set = findings.rule_set
    own = [(rule_set.columns[i], rule_set.summaries[i]) for i in rule_set.read_by(members)]
    kinds = {
        name: "flag" if c.parts else c.kind.replace("duration", "number")
        for c, _ in own
        for name in c.names
    }
    table = file.take(
        {**more, **{str(name): kind for name, kind in kinds.items()}}, known_levels(findings)
    )
    table = table.rename(columns={str(name): name for name in kinds})  # an array's names are ints
    for line in file.notes:
        note(line)
    if gaps := {name: count for name in kinds if (count := table[name].isna().sum())}:
        note(f"Missing cells: {', '.join(f'{n:,} in {name!r}' for name, n in gaps.items())}.")
    for column, summary in own:
        closed = column.kind == "category" and UNSEEN not in summary.values
        if closed and len(new := np.flatnonzero(column.read(table) == UNSEEN)):
            example = as_text(table[column.name].iloc[new[0]])
            note(
                f"Rows with a new category in {column.title!r}, such as {example!r}: {len(new):,}."
            )
    return table


def open_given(
    options: Namespace, expected: Collection[str], missing: Collection[str] | None = None
) -> TableFile:
    """Open the table named on the command line. `missing` is the default for --missing."""
    given = {each.name: getattr(options, each.name) for each in fields(Hints)}
    given["missing"] = missing if options.missing is None else options.missing
    return open_table(options.table, expected, Hints(**given))


def say(text: str) -> None:
    """Print to standard output, escaping control characters that may come from a user's file."""
    print(_printable(text))


def note(text: str) -> None:
    """Print progress or a remark to standard error, escaping control characters."""
    print(_printable(text), file=sys.stderr)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
