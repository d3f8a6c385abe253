"""Reading a file of new rows in the way that a saved model's own table was read."""

from argparse import Namespace
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from rulesplit.analysis.findings import Findings
from rulesplit.cli.files import note, open_given
from rulesplit.encoders.items import readable
from rulesplit.errors import RuleSplitError
from rulesplit.search.targets import Classes
from rulesplit.tables.files import TableFile
from rulesplit.tables.listings import FILE, is_images, list_column, list_folder
from rulesplit.tables.schema import UNSEEN, as_text
from rulesplit.training.devices import device_or_cpu


def read_items(
    options: Namespace, findings: Findings, others: dict[str, tuple[str, str | None]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of a `Listing` of new images or texts, and the table that the rules read."""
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
    if not options.header and not isinstance(findings.names[0], str):  # an array's go by position
        file.cells = {str(i): cells for i, cells in enumerate(file.cells.values())}
        file.numbers = {str(i): cells for i, cells in enumerate(file.numbers.values())}
    return file


def label_kind(findings: Findings) -> dict[str, str | None]:
    """How to read the target's column."""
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
    """The columns that these members read, and `more`. Gaps and new categories are noted."""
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
    table = table.rename(columns={str(name): name for name in kinds})  # an array's are numbers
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
