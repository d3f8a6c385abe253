"""`rulesplit find`: from a table, a folder of images or a column of texts to a model folder."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pandas as pd

from rulesplit.errors import RuleSplitError, require_count
from rulesplit.files import refuse_existing, write_folder
from rulesplit.find.commands.inputs import note, open_given, say
from rulesplit.tables.cells import TEXT
from rulesplit.tables.kinds import describe_columns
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
from rulesplit.tables.spelling import in_one_spelling, tidy

WRITTEN = ("model.json", "model.npz", "report.html", "label_next.csv")
FOR_TABLES = "numeric", "ignore", "categories"


def find(options: Namespace) -> None:
    """Search the data, and write the model folder and a summary. A failed search writes nothing."""
    out: Path = options.out
    require_count("--seed", options.seed, minimum=0)
    refuse_existing([out / name for name in WRITTEN], options.overwrite)
    if options.text or options.images or is_images(options.table):
        return _find_in_items(options)
    if not options.target or options.encoder:
        raise RuleSplitError(
            "a table needs --target, and takes --encoder only with --text or --images"
        )
    table, labels, groups, kept, notes = _labelled_rows(options)
    if options.unlabelled:
        table = pd.concat([table, _unlabelled_rows(options, table, notes)])
        labels, groups = (
            each if each is None else each.astype(object).reindex(table.index)
            for each in (labels, groups)
        )
    known, numeric = known_labels(labels, options.numeric or None)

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
        table, labelled, known.to_numpy(), labels.name, groups, lambda stage: note(f"  {stage} ...")
    )
    if unlabelled := len(table) - len(known):
        notes.append(f"Rows with no label, in which to look for disagreement: {unlabelled:,}.")
    model.findings_ = replace(model.findings_, missing=options.missing)
    note("  Writing the report ...")
    write_folder(out, model.files(options.table.name, notes), options.overwrite)
    digest = ItemsDigest if model.findings_.on_features else Digest
    text = digest(model.findings_, notes, options.rules != "auto").text()
    say(f"{text}\nReport: {out / 'report.html'}")
    return None


def _unlabelled_rows(options: Namespace, table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Read the --unlabelled file with `table`'s column kinds, and continue its row numbers."""
    file = open_given(Namespace(**vars(options) | {"table": options.unlabelled}), list(table))
    rows = file.take({str(column.name): column.kind for column in describe_columns(table)})
    notes += [
        *file.notes,
        f"The rows of {options.unlabelled.name} count on from {len(table) + 1:,}.",
    ]
    return rows.set_axis(rows.index + len(table))


def _labelled_rows(
    options: Namespace,
) -> tuple[pd.DataFrame, pd.Series, pd.Series | None, list[str], list[str]]:
    """Read the table. Return its inputs, labels, any groups, the columns to keep, and notes."""
    file = open_given(options, [tidy(options.target)])
    named = {role: getattr(options, role) for role in ("groups", "ignore", "keep", "categories")}
    roles = Roles.of(file, options.target, **named)
    target, index, inputs = roles.target, roles.unused_index(file), roles.inputs(file)
    if target in (*roles.ignore, *roles.groups):
        raise RuleSplitError(f"{target!r} is the target, so it cannot be ignored or mark groups")
    written = file.cells[target]
    table = file.take(inputs | roles.annotations)
    coded = [name for name, kind in inputs.items() if kind and table[name].dtype != TEXT]
    table = table.astype(dict.fromkeys(coded, "category"))

    notes = file.notes
    for name in [] if options.as_written else table.columns[table.dtypes == TEXT]:
        table[name], replaced = in_one_spelling(table[name])
        if replaced:
            other, usual = next(iter(replaced.items()))
            more = f", and likewise {len(replaced) - 1:,} more" if len(replaced) > 1 else ""
            notes.append(
                f"In {name}, {other!r} was read as {usual!r}{more}; --as-written keeps them apart."
            )
    if written.dtype == TEXT:
        marks = sorted({*written[table[target].isna()].str.strip()} - {""})
        notes += [f"In {target}, {mark!r} was read as a missing label." for mark in marks]
    if index:
        notes.append(f"An index, which is no column: {', '.join(index)}.")
    if roles.ignore:
        notes.append(f"Columns ignored: {', '.join(roles.ignore)}.")

    labels = table.pop(target)
    groups = table.pop(roles.groups[0]) if roles.groups else None
    if not table.shape[1]:
        raise RuleSplitError(f"{options.table} has no column to predict {target!r} from")
    return table, labels, groups, [name for name in roles.keep if name in table], notes


def _find_in_items(options: Namespace) -> None:
    """Run `find` on images or texts. A failed search writes nothing."""
    out: Path = options.out
    refuse_existing([out / "label_next.html"], options.overwrite)
    if given := [name for name in FOR_TABLES if getattr(options, name)]:
        raise RuleSplitError(f"--{given[0]} is for tables, not for images or texts")
    if options.text and options.images:
        raise RuleSplitError("give one of --text and --images")
    column, target = options.text or options.images, tidy(options.target or LABEL)
    listing = _labelled_items(options, column and tidy(column), target)
    known_labels(listing.rows["label"].rename(target), numeric=False)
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
        model, listing, reader, target, options.encoder, lambda stage: note(f"  {stage} ...")
    )
    note("  Writing the report ...")
    write_folder(out, model.files(plain_text(options.table.name), notes), options.overwrite)
    text = ItemsDigest(model.findings_, notes, options.rules != "auto").text()
    say(f"{text}\nReport: {out / 'report.html'}")


def _labelled_items(options: Namespace, column: str | None, target: str) -> Listing:
    if column is None:
        if options.groups:
            raise RuleSplitError("--groups needs a table that lists the images: give --images")
        listing = list_folder(options.table, [options.out, *filter(None, [options.unlabelled])])
        if listing.rows["label"].nunique() < 2:
            raise RuleSplitError(f"{options.table} needs a subfolder of images for each class")
        return listing
    if not options.target:
        raise RuleSplitError("give --target, the column of labels")
    file = open_given(options, [column, target])
    roles = Roles.of(file, target, groups=options.groups)
    if file.resolve(column) == roles.target:
        raise RuleSplitError(f"{target!r} is the target, so it cannot hold the items too")
    names = zip(("label", "group"), (roles.target, *roles.groups), strict=False)
    others = {role: (name, roles.annotations[name]) for role, name in names}
    return list_column(file, column, not options.text, others)


def _unlabelled_items(options: Namespace, column: str | None) -> Listing:
    """List the --unlabelled images or texts, ignoring any labels or class subfolders."""
    if not options.text and is_images(options.unlabelled):
        listing = list_folder(options.unlabelled, [options.out, options.table])
        return Listing(listing.rows.assign(label=None), listing.notes)
    file = open_given(Namespace(**vars(options) | {"table": options.unlabelled}), [column or FILE])
    return list_column(file, column or FILE, not options.text, {})
