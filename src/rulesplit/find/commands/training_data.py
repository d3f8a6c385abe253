"""Reading the data that `rulesplit find` searches, with the role of each column."""

import re
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.pretrained import Pretrained
from rulesplit.encoders.views import VIEWS, ItemReader, is_view_name
from rulesplit.errors import RuleSplitError
from rulesplit.find.commands.inputs import note, open_given, without_damaged
from rulesplit.tables.cells import TEXT
from rulesplit.tables.fields import Schema
from rulesplit.tables.kinds import as_time
from rulesplit.tables.listings import FILE, LABEL, is_images, lost_classes, open_folder
from rulesplit.tables.privacy import CROWD
from rulesplit.tables.reading import TableFile
from rulesplit.tables.roles import Roles
from rulesplit.tables.schema import Name
from rulesplit.tables.sizes import FEWEST_UNLABELLED
from rulesplit.tables.spelling import spelled_like, tidy
from rulesplit.training.devices import device_or_cpu

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FOREIGN = 0.2  # the share of letters outside the Latin alphabet from which that encoder is used
NAMES_TELL = 0.5  # of the way from guessing the commonest class to no mistake
MOST_LISTED = 30  # classes


@dataclass
class TrainingData:
    """The input columns in `table`, and for each of its rows a label, a group and a time."""

    table: pd.DataFrame
    schema: Schema
    labels: pd.Series
    groups: pd.Series | None
    time: pd.Series | None
    keep: list[str]
    reader: ItemReader
    notes: list[str]

    @property
    def with_groups(self) -> pd.DataFrame:
        return pd.concat([self.table, self.groups], axis=1)

    @property
    def items(self) -> dict[Name, str]:
        """The columns of texts and images, with their kinds."""
        kinds = self.schema.only(self.table.columns).kinds
        return {name: kind for name, kind in kinds.items() if kind in VIEWS}

    def add_unlabelled(self, options: Namespace) -> None:
        """Append the rows of --unlabelled, read as the table was. They ignore any labels."""
        names, others = list(map(str, self.table.columns)), [options.out, options.table]
        images = [str(name) for name in self.reader.tones]
        file = open_given(options, names, options.unlabelled, images, without=others)
        # New texts or images may come without the table's other columns.
        names = [
            n for n in names if not self.items or n in self.items or spelled_like(n, file.cells)
        ]
        rows = file.read(self.schema.only(names))
        self.notes += file.notes
        rows = without_damaged(rows, self.reader.tones, self.reader, self.notes, len(names) == 1)
        if rows.index.dtype.kind == "i" and self.table.index.dtype.kind == "i":
            rows.index += (last := self.table.index.max())
            self.notes.append(f"The rows of {options.unlabelled.name} count on from {last + 1:,}.")

        def longer(cells: pd.Series) -> pd.Series:
            padded = cells.reset_index(drop=True).reindex(range(len(cells) + len(rows)))
            return padded.set_axis(self.table.index)

        self.table = pd.concat([self.table, rows])
        self.labels = longer(self.labels.astype(object))
        self.groups, self.time = (v if v is None else longer(v) for v in (self.groups, self.time))

    def choose_encoders(self, options: Namespace) -> None:
        """Use an encoder if one is named, or for items with unlabelled rows to compare.

        A text that merely stands among other columns is no reason for a download.
        """
        if options.encoder and len({*self.items.values()}) != 1:
            raise RuleSplitError(
                "--encoder needs texts or images, and can read only one of the two"
            )
        asked = options.text or options.images or len(self.items) == self.table.shape[1]
        if not (options.encoder or (asked and self.labels.isna().sum() >= FEWEST_UNLABELLED)):
            return
        device = self.reader.device = device_or_cpu(options.device)
        for name, kind in self.items.items():
            model, items = options.encoder, list(self.table[name].dropna())
            if not model and kind == "text":
                letters = [c for text in items[:200] for c in text[:200] if c.isalpha()]
                foreign = sum(letter > "\u024f" for letter in letters) > FOREIGN * len(letters)
                model = MULTILINGUAL if foreign else None
            tone = self.reader.tones.get(name)
            if items:
                encoder = self.reader.encoders[name] = Pretrained(model, device=device, tone=tone)
                settled = encoder.settle(items)  # a wrong name fails before the work
                self.notes.append(
                    "The encoder is {name}, at revision {revision}.".format(**settled)
                )


def read_training_data(options: Namespace) -> TrainingData:
    file, target = _open(options)
    views = [name for name in options.keep if is_view_name(name) and name not in file.cells]
    named = {role: getattr(options, role) for role in ("groups", "time", "ignore", "categories")}
    roles = Roles.of(file, target, keep=[n for n in options.keep if n not in views], **named)
    target, index, inputs = roles.target, roles.unused_index(file), roles.inputs(file)
    items = {file.resolve(tidy(name)): "text" for name in options.text}
    items |= {file.resolve(tidy(name)): "image" for name in options.images}
    if target in (*roles.ignore, *roles.groups, *roles.time, *items):
        raise RuleSplitError(f"{target!r} is the target, so it can have no other role")
    inputs |= {name: kind for name, kind in items.items() if name in inputs}
    if not inputs:
        raise RuleSplitError(f"{options.table} has no column to predict {target!r} from")

    written = file.cells[target]
    schema, table = file.learn(dict.fromkeys(roles.time) | inputs | roles.annotations)
    notes, labels = file.notes, table[target]
    if written.dtype == TEXT:
        marks = sorted({*written[labels.isna()].str.strip()} - {""})
        notes += [f"In {target}, {mark!r} was read as a missing label." for mark in marks]
    if index:
        notes.append(f"An index, which is no column: {', '.join(index)}.")
    if roles.ignore:  # not among the notes, which the report repeats
        note(f"Columns ignored: {', '.join(roles.ignore)}.")

    reader = ItemReader()
    if images := [name for name in inputs if schema.kinds[name] == "image"]:
        note("Reading the images")
        tones: dict[Name, Tone] = {name: reader.tone(table[name]) for name in images}
        table = without_damaged(table, tones, reader, notes, len(inputs) == 1)
        notes += lost_classes(labels, labels := table[target])
        notes += [*_class_counts(labels), *(n for i in images for n in _names(table[i], labels))]
    return TrainingData(
        table[list(inputs)],
        schema,
        labels,
        table[roles.groups[0]] if roles.groups else None,
        as_time(table[roles.time[0]]) if roles.time else None,
        [name for name in roles.keep if name in inputs] + views,
        reader,
        notes,
    )


def _open(options: Namespace) -> tuple[TableFile, str]:
    """The file or folder, and the name of its target."""
    if not is_images(options.table):
        if not options.target:
            raise RuleSplitError("a table needs --target, the column of labels")
        return open_given(options, [tidy(options.target)]), options.target
    if options.groups or options.time or options.text:
        raise RuleSplitError(
            "a folder has no columns: list the files in a table, and give --images"
        )
    target, others = tidy(options.target or LABEL), [options.out, options.unlabelled, options.test]
    file = open_folder(options.table, FILE, target, list(filter(None, others)))
    if file.cells[target].nunique() < 2:
        lack = f"{options.table} needs a subfolder of images for each class"
        raise RuleSplitError(". ".join([lack, *file.notes]))
    return file, target


def _class_counts(labels: pd.Series) -> Iterator[str]:
    counts = labels.value_counts().sort_index()
    if 0 < len(counts := counts[counts >= CROWD]) <= MOST_LISTED:
        yield f"The classes are {', '.join(f'“{label}” ({n:,})' for label, n in counts.items())}."
    elif labels.dtype.kind not in "iuf" and len(counts):
        yield f"There are {len(counts):,} classes, of {counts.min():,} to {counts.max():,} images."


def _names(paths: pd.Series, labels: pd.Series) -> Iterator[str]:
    """Say if the files' names, without their digits, tell the classes apart.

    Names are no view: a network cannot see them, and they may be people's.
    """
    known = (paths.notna() & labels.notna()).to_numpy()
    patterns = [re.sub(r"\d+", "#", path.stem) for path in paths[known]]
    cells = pd.DataFrame(
        {
            "pattern": pd.factorize(pd.Series(patterns, dtype=object))[0],
            "label": labels[known].array,
        }
    )
    counts = cells.value_counts().groupby("pattern").agg(["max", "sum"])
    guessing = labels[known].value_counts(normalize=True).max()
    common = counts[counts["sum"] >= 2 * CROWD]
    told = (common["max"].sum() + guessing * (len(cells) - common["sum"].sum())) / max(
        1, len(cells)
    )
    if told > guessing + NAMES_TELL * (1 - guessing):
        yield (
            f"The files' names alone give the class of {told:.0%} of the images, so the "
            "classes may differ in source. A network cannot see names, so they are no suspect."
        )
