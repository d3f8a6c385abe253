"""`rulesplit find`: from a person's table to a model and a report."""

import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import pandas as pd

from rulesplit.cli.files import open_given, refuse_existing, say
from rulesplit.data.kinds import ENOUGH_ROWS
from rulesplit.data.schema import alike_but_for_case, as_text
from rulesplit.data.table_files import tidy
from rulesplit.data.target import number_classes
from rulesplit.errors import RuleSplitError, require_count
from rulesplit.files import write_together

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
    file.require([target, *ignored, *kept, *coded])
    if target in ignored:
        raise RuleSplitError(f"{target!r} is the target, so it cannot be ignored")
    kinds = {
        name: "category" if name in coded else None for name in file.cells if name not in ignored
    }
    table = file.take(kinds | {target: "label"}, options.decimal, options.dates)
    table = table.astype({name: "category" for name in coded if name in table and name != target})
    labels = table.pop(target)
    if not table.shape[1]:
        raise RuleSplitError(f"{options.table} has no column to predict {target!r} from")
    known = _known_labels(labels)

    # torch takes seconds to import, so bad input is refused first.
    from rulesplit.discovery.classifier import RuleSplitClassifier
    from rulesplit.discovery.store import model_files
    from rulesplit.report.findings import Account

    print(f"Searching {len(known):,} rows and {table.shape[1]} columns ...", file=sys.stderr)
    model = RuleSplitClassifier(
        options.rules,
        tolerance=options.tolerance,
        keep=[name for name in kept if name in table],
        random_state=options.seed,
    )
    model.fit(table if len(known) == len(table) else table.loc[known.index], known.to_numpy())
    notes = file.notes + ([f"Columns ignored: {', '.join(ignored)}."] if ignored else [])
    account = Account(
        model.findings_, options.table.name, table, labels, notes, options.rules != "auto"
    )
    files = account.files() | model_files(model, target)

    refuse_existing([out / name for name in files], options.overwrite)
    existed = out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        write_together({out / name: content for name, content in files.items()})
    finally:
        if not existed:
            with suppress(OSError):
                out.rmdir()  # it is empty if the write failed
    say(f"{account.text()}\nReport: {out / 'report.html'}")


def _known_labels(labels: pd.Series) -> pd.Series:
    """The labels that are there, if they are fit to learn from."""
    known = labels.dropna()
    if len(known) < ENOUGH_ROWS:
        raise RuleSplitError(
            f"too few rows: {len(known)} have a value for {labels.name!r}, "
            f"and at least {ENOUGH_ROWS} are needed"
        )
    known = known.astype(object).infer_objects()
    try:
        number_classes(known.to_numpy())
    except RuleSplitError as error:
        raise RuleSplitError(f"column {labels.name!r}: {error}") from None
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
    return known
