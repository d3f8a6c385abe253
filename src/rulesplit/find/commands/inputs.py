"""What the commands share: reading the data that they are given, and printing its text safely."""

import sys
from argparse import Namespace
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from rulesplit.encoders.reader import readable
from rulesplit.errors import RuleSplitError
from rulesplit.files import printable
from rulesplit.find.describe.findings import Findings
from rulesplit.find.folder import Saved
from rulesplit.tables.fields import Schema
from rulesplit.tables.listings import FILE, Listing, is_images, list_column, list_folder
from rulesplit.tables.reading import Hints, TableFile, open_table
from rulesplit.tables.schema import UNSEEN, as_text
from rulesplit.training.devices import device_or_cpu


def read_items(
    options: Namespace, model: Saved, labelled: bool = False, more: Collection[str] = ()
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read new images or texts. Return their `Listing`'s rows, and the rules' input table."""
    reader, target = model.findings.items, model.findings.target
    assert reader
    if reader.kind == "images" and is_images(options.table):
        if more:
            raise RuleSplitError("a folder has no columns: give a table that lists the files")
        listing = list_folder(options.table)
    elif is_images(options.table):
        raise RuleSplitError(
            f"this model reads texts: give a table with the column {reader.column!r}"
        )
    else:
        file = open_given(options, [column := reader.column or FILE, target])
        rows = list_column(file, column, reader.kind == "images").rows
        others = file.read(model.target if labelled else Schema(), more)
        columns = {"label" if name == target else "by": others[name].array for name in others}
        listing = Listing(rows.assign(**columns), file.notes)
    if reader.kind == "images":
        listing = readable(listing, reader.tone)[0]
    for line in listing.notes:
        note(line)
    device = device_or_cpu("auto") if reader.encoder else "cpu"
    return listing.rows, reader.table(listing.items, device).set_axis(listing.rows.index)


def open_rows(options: Namespace, findings: Findings) -> TableFile:
    if findings.items:
        raise RuleSplitError(
            f"{options.command} is for tables, and this model reads {findings.items.kind}"
        )
    file = open_given(options, [findings.target, *map(str, findings.names)])
    if not options.header and not isinstance(findings.names[0], str):  # an array had no names
        file.cells = {str(i): cells for i, cells in enumerate(file.cells.values())}
    return file


def read_rows(
    file: TableFile,
    model: Saved,
    members: Iterable[int],
    labelled: bool = False,
    more: Collection[str] = (),
) -> pd.DataFrame:
    """Read the columns that `members` use, and `more`. Report missing cells and new categories."""
    inputs, rule_set = model.inputs(members := list(members)), model.findings.rule_set
    table = file.read(Schema(inputs.fields + (model.target.fields if labelled else ())), more)
    for line in file.notes:
        note(line)
    if gaps := {name: count for name in inputs.kinds if (count := table[name].isna().sum())}:
        note(f"Missing cells: {', '.join(f'{n:,} in {name!r}' for name, n in gaps.items())}.")
    for i in rule_set.read_by(members):
        column, pooled = rule_set.columns[i], UNSEEN in rule_set.summaries[i].values
        if column.levels and len(new := np.flatnonzero(column.read(table) == UNSEEN)):
            example = (
                "" if column.parts else f", such as {as_text(table[column.name].iloc[new[0]])!r}"
            )
            fate = "are read like training's rare ones" if pooled else "count for no class"
            note(
                f"Rows with a new category in {column.title!r}{example}: {len(new):,}. "
                f"Such unseen or rare values {fate}."
            )
    return table


def open_given(
    options: Namespace, expected: Collection[str], path: Path | None = None
) -> TableFile:
    """Open the table named on the command line, or another, with the user's hints."""
    given = {key: value for key, value in vars(options).items() if key in vars(Hints())}
    return open_table(path or options.table, expected, Hints(**given))


def say(text: str) -> None:
    """Print to standard output, escaping control characters that may come from a user's file."""
    print(printable(text))


def note(text: str) -> None:
    """Print progress or a remark to standard error, escaping control characters."""
    print(printable(text), file=sys.stderr)
