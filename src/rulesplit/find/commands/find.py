"""`rulesplit find`: from a table, a folder of images or a column of texts to a model folder."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from rulesplit.errors import RuleSplitError, require_count
from rulesplit.files import refuse_existing
from rulesplit.find.commands.checks import conclude, run_checks
from rulesplit.find.commands.inputs import note, open_given
from rulesplit.find.report.sheets import DERIVED_FILES, MODEL_FILES, SHEET, write_results
from rulesplit.tables.cells import TEXT, Field
from rulesplit.tables.fields import Schema
from rulesplit.tables.kinds import as_time
from rulesplit.tables.labels import known_labels
from rulesplit.tables.listings import (
    FILE,
    LABEL,
    Listing,
    is_images,
    list_column,
    list_folder,
    plain_text,
)
from rulesplit.tables.roles import Roles
from rulesplit.tables.spelling import tidy

WRITTEN = *MODEL_FILES, *DERIVED_FILES, f"{SHEET}.csv", f"{SHEET}.html"
FOR_TABLES = "numeric", "ignore", "time"


def find(options: Namespace) -> None:
    """Search the data, and write the model folder and a summary. A failed search writes nothing."""
    out: Path = options.out
    require_count("--seed", options.seed, minimum=0)
    refuse_existing(
        [out / name for name in WRITTEN],
        options.overwrite,
        [options.table, options.unlabelled, options.test],
    )
    if options.text or options.images or is_images(options.table):
        return _find_in_items(options)
    if not options.target or options.encoder:
        raise RuleSplitError(
            "a table needs --target, and takes --encoder only with --text or --images"
        )
    table, schema, labels, groups, time, kept, notes = _labelled_rows(options)
    checks = run_checks(options, pd.concat([table, groups], axis=1), schema, labels)
    notes += checks.notes
    if options.unlabelled:
        table = pd.concat(
            [table, _unlabelled_rows(options, schema.only(table.columns), len(table), notes)]
        )
        labels, groups = (
            each if each is None else each.astype(object).reindex(table.index)
            for each in (labels, groups)
        )
    known, numeric = known_labels(labels, options.numeric or None)
    time = None if time is None else time.reindex(table.index)

    # These take a second or two to import, so bad input is refused first.
    from rulesplit.find.estimators import RuleSplitClassifier, RuleSplitRegressor
    from rulesplit.find.report.item_page import ItemsDigest
    from rulesplit.find.report.table_page import Digest

    note(f"Searching {len(known):,} rows and {table.shape[1]} columns")
    model = RuleSplitRegressor() if numeric else RuleSplitClassifier(device=options.device)
    model.set_params(
        n_rules=options.rules,
        tolerance=options.tolerance,
        keep=kept,
        random_state=options.seed,
    )
    labelled = labels.notna().to_numpy()
    model.search(
        table,
        schema,
        labelled,
        known.to_numpy(),
        labels.name,
        groups,
        lambda stage: note(f"  {stage} ..."),
        time=time,
    )
    if unlabelled := len(table) - len(known):
        notes.append(f"Rows with no label, in which to look for disagreement: {unlabelled:,}.")
    note("  Writing the report ...")
    _write(options, model.files(options.table.name, notes) | checks.files, labels.name)
    kind = ItemsDigest if model.findings_.on_features else Digest
    digest = kind(model.findings_, notes, options.rules != "auto")
    text = f"{digest.text()}\nReport: {out / 'report.html'}"
    conclude(options, model.findings_, digest.headline, text, checks)
    return None


def _write(options: Namespace, files: dict[str, bytes], target: str) -> None:
    sheet = write_results(options.out, files, options.overwrite, target)
    if sheet not in files and f"{SHEET}.csv" in files:
        note(f"{SHEET}.csv has typed labels and is kept. The new rows to label are in {sheet}.")


def _unlabelled_rows(
    options: Namespace, schema: Schema, after: int, notes: list[str]
) -> pd.DataFrame:
    """Read the --unlabelled file as the table was read, and continue its row numbers."""
    file = open_given(options, list(map(str, schema.kinds)), options.unlabelled)
    rows = file.read(schema)
    notes += [*file.notes, f"The rows of {options.unlabelled.name} count on from {after + 1:,}."]
    return rows.set_axis(rows.index + after)


def _labelled_rows(
    options: Namespace,
) -> tuple[
    pd.DataFrame, Schema, pd.Series, pd.Series | None, pd.Series | None, list[str], list[str]
]:
    """Read the table. Return inputs, schema, labels, groups, times, columns to keep, notes."""
    file = open_given(options, [tidy(options.target)])
    named = {
        role: getattr(options, role) for role in ("groups", "time", "ignore", "keep", "categories")
    }
    roles = Roles.of(file, options.target, **named)
    target, index, inputs = roles.target, roles.unused_index(file), roles.inputs(file)
    if target in (*roles.ignore, *roles.groups, *roles.time):
        raise RuleSplitError(f"{target!r} is the target, so it can have no other role")
    written = file.cells[target]
    schema, table = file.learn(inputs | dict.fromkeys(roles.time) | roles.annotations)
    notes = file.notes
    if written.dtype == TEXT:
        marks = sorted({*written[table[target].isna()].str.strip()} - {""})
        notes += [f"In {target}, {mark!r} was read as a missing label." for mark in marks]
    if index:
        notes.append(f"An index, which is no column: {', '.join(index)}.")
    if roles.ignore:  # not among the notes, which the report repeats
        note(f"Columns ignored: {', '.join(roles.ignore)}.")

    labels = table.pop(target)
    time = as_time(table[roles.time[0]]) if roles.time else None
    groups = table[roles.groups[0]] if roles.groups else None
    table = table[list(inputs)]
    if not table.shape[1]:
        raise RuleSplitError(f"{options.table} has no column to predict {target!r} from")
    return (
        table,
        schema,
        labels,
        groups,
        time,
        [name for name in roles.keep if name in table],
        notes,
    )


def _find_in_items(options: Namespace) -> None:
    """Run `find` on images or texts. A failed search writes nothing."""
    out: Path = options.out
    if given := [name for name in FOR_TABLES if getattr(options, name)]:
        raise RuleSplitError(f"--{given[0]} is for tables, not for images or texts")
    if options.text and options.images:
        raise RuleSplitError("give one of --text and --images")
    column, target = options.text or options.images, tidy(options.target or LABEL)
    listing, schema = _labelled_items(options, column and tidy(column), target)
    target = str(schema.fields[0].name)
    known_labels(listing.rows["label"].rename(target), numeric=False)
    name = column or FILE
    given = listing.rows.rename(columns={"item": name, "group": options.groups}).drop(
        columns="label"
    )
    fields = Field(name, "text" if options.text else "image"), Field(options.groups, "category")
    checks = run_checks(options, given, Schema(fields), listing.rows["label"])
    if options.unlabelled:
        more = _unlabelled_items(options, column and tidy(column))
        listing = Listing(pd.concat([listing.rows, more.rows]), listing.notes + more.notes)

    # These take seconds to import, so bad input is refused first.
    from rulesplit.encoders.reader import ItemReader
    from rulesplit.find.estimators import RuleSplitClassifier
    from rulesplit.find.item_search import search_items
    from rulesplit.find.report.item_page import ItemsDigest

    reader = ItemReader("texts" if options.text else "images", column and tidy(column))
    unlabelled = listing.rows["label"].isna().sum()
    labelled = len(listing.rows) - unlabelled
    note(f"Searching {labelled:,} labelled and {unlabelled:,} unlabelled {reader.kind}")
    model = RuleSplitClassifier(
        options.rules,
        tolerance=options.tolerance,
        keep=options.keep,
        device=options.device,
        random_state=options.seed,
    )
    notes = search_items(
        model, listing, reader, schema, options.encoder, lambda stage: note(f"  {stage} ...")
    )
    note("  Writing the report ...")
    notes += checks.notes
    _write(options, model.files(plain_text(options.table.name), notes) | checks.files, target)
    digest = ItemsDigest(model.findings_, notes, options.rules != "auto")
    text = f"{digest.text()}\nReport: {out / 'report.html'}"
    conclude(options, model.findings_, digest.headline, text, checks)


def _labelled_items(options: Namespace, column: str | None, target: str) -> tuple[Listing, Schema]:
    if column is None:
        if options.groups:
            raise RuleSplitError("--groups needs a table that lists the images: give --images")
        listing = list_folder(
            options.table, [options.out, *filter(None, [options.unlabelled, options.test])]
        )
        if listing.rows["label"].nunique() < 2:
            lack = f"{options.table} needs a subfolder of images for each class"
            raise RuleSplitError(". ".join([lack, *listing.notes]))
        return listing, Schema().with_target(listing.rows["label"].rename(target))
    if not options.target:
        raise RuleSplitError("give --target, the column of labels")
    file = open_given(options, [column, target])
    roles = Roles.of(file, target, groups=options.groups, categories=options.categories)
    if file.resolve(column) == roles.target:
        raise RuleSplitError(f"{target!r} is the target, so it cannot hold the items too")
    rows = list_column(file, column, not options.text).rows
    schema, table = file.learn(roles.annotations)
    names = zip(("label", "group"), (roles.target, *roles.groups), strict=False)
    rows = rows.assign(**{role: table[name].array for role, name in names})
    return Listing(rows, file.notes), schema.only([roles.target])


def _unlabelled_items(options: Namespace, column: str | None) -> Listing:
    """List the --unlabelled images or texts, ignoring any labels or class subfolders."""
    if not options.text and is_images(options.unlabelled):
        listing = list_folder(options.unlabelled, [options.out, options.table])
        return Listing(listing.rows.assign(label=None), listing.notes)
    file = open_given(options, [column or FILE], options.unlabelled)
    return list_column(file, column or FILE, not options.text)
