"""`rulesplit find`: from a person's table to a model and a report."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pandas as pd

from rulesplit.cli.files import note, open_given, say
from rulesplit.cli.find_items import find_items
from rulesplit.errors import RuleSplitError, require_count
from rulesplit.files import refuse_existing, write_folder
from rulesplit.tables.cells import TEXT
from rulesplit.tables.kinds import describe_columns
from rulesplit.tables.labels import known_labels
from rulesplit.tables.listings import is_images
from rulesplit.tables.spelling import in_one_spelling, tidy

WRITTEN = ("model.json", "model.npz", "report.html", "label_next.csv")


def find(options: Namespace) -> None:
    """Nothing is written until everything has been computed."""
    out: Path = options.out
    require_count("--seed", options.seed, minimum=0)
    refuse_existing([out / name for name in WRITTEN], options.overwrite)
    if options.text or options.images or is_images(options.table):
        return find_items(options)
    if not options.target or options.encoder:
        raise RuleSplitError(
            "a table needs --target, and takes --encoder only with --text or --images"
        )
    table, labels, groups, kept, notes = _read(options)
    if options.unlabelled:
        table = pd.concat([table, _unlabelled(options, table, notes)])
        labels, groups = (
            each if each is None else each.astype(object).reindex(table.index)
            for each in (labels, groups)
        )
    known, numeric = known_labels(labels, options.numeric)

    # These take a second or two to import, so bad input is refused first.
    from rulesplit.models.estimators import RuleSplitClassifier, RuleSplitRegressor
    from rulesplit.report.findings import Digest
    from rulesplit.report.items import ItemsDigest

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


def _unlabelled(options: Namespace, table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The rows of the second file, read as the first was, and numbered on from it."""
    file = open_given(Namespace(**vars(options) | {"table": options.unlabelled}), list(table))
    rows = file.take({str(column.name): column.kind for column in describe_columns(table)})
    notes += [
        *file.notes,
        f"The rows of {options.unlabelled.name} count on from {len(table) + 1:,}.",
    ]
    return rows.set_axis(rows.index + len(table))


def _read(
    options: Namespace,
) -> tuple[pd.DataFrame, pd.Series, pd.Series | None, list[str], list[str]]:
    """The columns to search, the target, any groups, the columns to keep, and notes."""
    file = open_given(options, [tidy(options.target)])
    [target], grouping, ignored, kept, coded = (
        [file.resolve(tidy(name)) for name in names if name]
        for names in (
            [options.target or "?"],
            [options.groups],
            options.ignore,
            options.keep,
            options.categories,
        )
    )
    if target in ignored + grouping:
        raise RuleSplitError(f"{target!r} is the target, so it cannot be ignored or mark groups")
    index = [
        name for name in file.index if name not in (target, *grouping, *ignored, *kept, *coded)
    ]
    kinds = {
        name: "category" if name in coded else None
        for name in file.cells
        if name not in ignored + index
    }
    written = file.cells[target]
    table = file.take(kinds | {target: "label"} | dict.fromkeys(grouping, "category"))
    table = table.astype(
        {
            name: "category"
            for name in coded
            if name in table and name != target and table[name].dtype != TEXT
        }
    )

    notes = file.notes
    for name in [] if options.as_written else table.columns[table.dtypes == TEXT]:
        table[name], replaced = in_one_spelling(table[name])
        if replaced:
            other, usual = next(iter(replaced.items()))
            more = f", and likewise {len(replaced) - 1:,} more" * (len(replaced) > 1)
            notes.append(
                f"In {name}, {other!r} was read as {usual!r}{more}; --as-written keeps them apart."
            )
    if written.dtype == TEXT:
        marks = sorted({*written[table[target].isna()].str.strip()} - {""})
        notes += [f"In {target}, {mark!r} was read as a missing label." for mark in marks]
    notes += [f"An index, which is no column: {', '.join(index)}."] * bool(index)
    notes += [f"Columns ignored: {', '.join(ignored)}."] * bool(ignored)

    labels, groups = table.pop(target), table.pop(grouping[0]) if grouping else None
    if not table.shape[1]:
        raise RuleSplitError(f"{options.table} has no column to predict {target!r} from")
    return table, labels, groups, [name for name in kept if name in table], notes
