"""What the commands share: reading the data that they are given, and printing its text safely."""

import sys
from argparse import Namespace
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.views import ItemReader
from rulesplit.errors import RuleSplitError
from rulesplit.files import printable
from rulesplit.find.describe.findings import Findings
from rulesplit.find.folder import Saved
from rulesplit.tables.fields import Schema
from rulesplit.tables.listings import FILE, LABEL, is_images, open_folder, plain_text
from rulesplit.tables.reading import Hints, TableFile, open_table
from rulesplit.tables.schema import UNSEEN, Name, as_text
from rulesplit.training.devices import device_or_cpu

NAMED = 10  # the most damaged files that the notes name


def open_rows(options: Namespace, findings: Findings) -> TableFile:
    """Open the table, or the folder of images, that a model is applied to."""
    images = list(dict.fromkeys(str(view.source) for view in findings.views if view.tone))
    expected = [findings.target, *map(str, findings.names)]
    file = open_given(
        options,
        expected,
        images=images or ([] if findings.views else [FILE]),
        target=findings.target,
    )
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
    """Read the columns and views that `members` use, and `more`. Report gaps and new categories."""
    inputs, rule_set = model.inputs(members := list(members)), model.findings.rule_set
    table = file.read(Schema(inputs.fields + (model.target.fields if labelled else ())), more)
    views = model.findings.views_read(members)
    reader = ItemReader(device_or_cpu("auto") if any(view.encoder for view in views) else "cpu")
    tones = {view.source: view.tone for view in views if view.tone}
    table = without_damaged(table, tones, reader, file.notes, len(model.findings.names) == 1)
    table = reader.with_views(table, views)
    for line in file.notes:
        note(line)
    if gaps := {name: count for name in inputs.kinds if (count := table[name].isna().sum())}:
        note(f"Missing cells: {', '.join(f'{n:,} in {name!r}' for name, n in gaps.items())}.")
    for i in rule_set.read_by(members):
        column, pooled = rule_set.columns[i], UNSEEN in rule_set.summaries[i].values
        if (
            column.levels
            and column.name in inputs.kinds
            and len(new := np.flatnonzero(column.read(table) == UNSEEN))
        ):
            example = (
                "" if column.parts else f", such as {as_text(table[column.name].iloc[new[0]])!r}"
            )
            fate = "are read like training's rare ones" if pooled else "count for no class"
            note(
                f"Rows with a new category in {column.title!r}{example}: {len(new):,}. "
                f"Such unseen or rare values {fate}."
            )
    return table


def without_damaged(
    table: pd.DataFrame,
    tones: Mapping[Name, Tone],
    reader: ItemReader,
    notes: list[str],
    drop: bool,
) -> pd.DataFrame:
    """Blank the images that cannot be decoded, or `drop` their rows, and name them in `notes`."""
    for name, tone in tones.items():
        damaged = reader.damaged(table[name], tone)
        files = [plain_text(str(path)) for path in table[name][damaged]]
        if damaged.all():
            raise RuleSplitError(f"every image is damaged, such as {files[0]}")
        notes += [f"A damaged image was skipped: {file}" for file in files[:NAMED]]
        notes += [f"And {len(files) - NAMED:,} more."] if files[NAMED:] else []
        table = table.copy(deep=False)
        table[name] = table[name].mask(damaged)
        table = table[~damaged] if drop else table
    return table


def open_given(
    options: Namespace,
    expected: Collection[str],
    path: Path | None = None,
    images: Sequence[str] = (),
    target: str = LABEL,
    without: Collection[Path] = (),
) -> TableFile:
    """Open the data named on the command line, or another `path`, with the user's hints.

    A folder of images stands for the one column in `images`, with its subfolders as `target`.
    """
    if is_images(path := path or options.table):
        if len(images) != 1:
            raise RuleSplitError(f"{path} holds images, but a table with named columns is needed")
        return open_folder(path, images[0], target, without)
    given = {key: value for key, value in vars(options).items() if key in vars(Hints())}
    return open_table(path, expected, Hints(**given))


def say(text: str) -> None:
    """Print to standard output, escaping control characters that may come from a user's file."""
    print(printable(text))


def note(text: str) -> None:
    """Print progress or a remark to standard error, escaping control characters."""
    print(printable(text), file=sys.stderr)
