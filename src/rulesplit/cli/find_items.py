"""`rulesplit find` on a folder of images, or on a column of texts or image files."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from rulesplit.cli.files import note, open_given, say
from rulesplit.errors import RuleSplitError
from rulesplit.files import refuse_existing, write_folder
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
from rulesplit.tables.spelling import tidy

FOR_TABLES = "numeric", "ignore", "categories"


def find_items(options: Namespace) -> None:
    """Nothing is written until everything has been computed."""
    out: Path = options.out
    refuse_existing([out / "label_next.html"], options.overwrite)
    if given := [name for name in FOR_TABLES if getattr(options, name)]:
        raise RuleSplitError(f"--{given[0]} is for tables, not for images or texts")
    if options.text and options.images:
        raise RuleSplitError("give one of --text and --images")
    column, target = options.text or options.images, tidy(options.target or LABEL)
    listing = _labelled(options, column and tidy(column), target)
    known_labels(listing.rows["label"].rename(target), numeric=None)
    if options.unlabelled:
        more = _unlabelled(options, column and tidy(column))
        listing = Listing(pd.concat([listing.rows, more.rows]), listing.notes + more.notes)

    # These take seconds to import, so bad input is refused first.
    from rulesplit.encoders.items import ItemReader
    from rulesplit.models.estimators import RuleSplitClassifier
    from rulesplit.models.items import search_items
    from rulesplit.report.items import ItemsDigest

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


def _labelled(options: Namespace, column: str | None, target: str) -> Listing:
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
    if file.resolve(column) == file.resolve(target):
        raise RuleSplitError(f"{target!r} is the target, so it cannot hold the items too")
    others: dict[str, tuple[str, str | None]] = {"label": (target, "label")}
    others |= {"group": (tidy(options.groups), "category")} if options.groups else {}
    return list_column(file, column, not options.text, others)


def _unlabelled(options: Namespace, column: str | None) -> Listing:
    """Any subfolders or labels that they have are not read."""
    if not options.text and is_images(options.unlabelled):
        listing = list_folder(options.unlabelled, [options.out, options.table])
        return Listing(listing.rows.assign(label=None), listing.notes)
    file = open_given(Namespace(**vars(options) | {"table": options.unlabelled}), [column or FILE])
    return list_column(file, column or FILE, not options.text, {})
