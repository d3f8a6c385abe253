"""`rulesplit find`: from a person's table to a model and a report."""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from rulesplit.cli.files import note, open_given, say
from rulesplit.errors import RuleSplitError, require_count
from rulesplit.files import refuse_existing, write_folder
from rulesplit.tables.files import tidy
from rulesplit.tables.labels import as_numbers, number_classes
from rulesplit.tables.schema import alike_but_for_case, as_text
from rulesplit.tables.sizes import FEWEST_ROWS, MOST_CLASSES

WRITTEN = ("model.json", "model.npz", "report.html", "label_next.csv")
FEWEST_IN_A_CLASS = 5


def find(options: Namespace) -> None:
    """Nothing is written until everything has been computed."""
    out: Path = options.out
    require_count("--seed", options.seed, minimum=0)
    refuse_existing([out / name for name in WRITTEN], options.overwrite)
    target = tidy(options.target)
    ignored, kept, coded = (
        [tidy(name) for name in names]
        for names in (options.ignore, options.keep, options.categories)
    )
    file = open_given(options, [target])
    grouping = tidy(options.groups) if options.groups else None
    file.require([target, *ignored, *kept, *coded, *filter(None, [grouping])])
    if target in [*ignored, grouping]:
        raise RuleSplitError(f"{target!r} is the target, so it cannot be ignored or mark groups")
    kinds = {
        name: "category" if name in coded else None for name in file.cells if name not in ignored
    }
    kinds |= {target: "label"} | ({grouping: "category"} if grouping else {})
    table = file.take(kinds, options.decimal, options.dates)
    table = table.astype({name: "category" for name in coded if name in table and name != target})
    labels, groups = table.pop(target), table.pop(grouping) if grouping else None
    if not table.shape[1]:
        raise RuleSplitError(f"{options.table} has no column to predict {target!r} from")
    known, numeric = _known_labels(labels, options.numeric)

    # These take a second or two to import, so bad input is refused first.
    from rulesplit.models.estimators import RuleSplitClassifier, RuleSplitRegressor
    from rulesplit.report.findings import Digest

    note(f"Searching {len(known):,} rows and {table.shape[1]} columns")
    model = RuleSplitRegressor() if numeric else RuleSplitClassifier(device=options.device)
    model.set_params(
        n_rules=options.rules,
        tolerance=options.tolerance,
        keep=[name for name in kept if name in table],
        random_state=options.seed,
    )
    labelled = labels.notna().to_numpy()
    model.search(
        table, labelled, known.to_numpy(), target, groups, lambda stage: note(f"  {stage} ...")
    )
    notes = file.notes + ([f"Columns ignored: {', '.join(ignored)}."] if ignored else [])
    if unlabelled := len(table) - len(known):
        notes.append(f"Rows with no label, used only as candidates to label: {unlabelled:,}.")
    note("  Writing the report ...")
    write_folder(out, model.files(options.table.name, notes), options.overwrite)
    text = Digest(model.findings_, notes, options.rules != "auto").text()
    say(f"{text}\nReport: {out / 'report.html'}")


def _known_labels(labels: pd.Series, numeric: bool) -> tuple[pd.Series, bool]:
    """The labels that are there, if they are fit to learn from, and whether they are a number."""
    known = labels.dropna()
    if len(known) < FEWEST_ROWS:
        raise RuleSplitError(
            f"too few rows: {len(known)} have a value for {labels.name!r}, "
            f"and at least {FEWEST_ROWS} are needed"
        )
    known = known.astype(object).infer_objects()
    numeric |= known.dtype.kind in "iuf" and bool(
        known.nunique() > MOST_CLASSES or (known % 1).any()
    )
    try:
        (as_numbers if numeric else number_classes)(known.to_numpy())
    except RuleSplitError as error:
        raise RuleSplitError(f"column {labels.name!r}: {error}") from None
    if numeric:
        return known, True
    if known.dtype.kind == "f":
        known = known.astype(int)
    elif known.dtype.kind not in "biu":
        known = known.map(as_text).astype(object)

    counts = known.value_counts()
    if pair := alike_but_for_case(map(as_text, counts.index)):
        raise RuleSplitError(
            f"the target has both {pair[0]!r} and {pair[1]!r}; "
            "spell a class in one way, and two classes differently"
        )
    if counts.iloc[1] < FEWEST_IN_A_CLASS:
        raise RuleSplitError(
            f"too few rows: the class {as_text(counts.index[1])!r} has {counts.iloc[1]}, "
            f"and two classes need {FEWEST_IN_A_CLASS} each"
        )
    return known, False
