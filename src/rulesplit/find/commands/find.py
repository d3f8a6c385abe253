"""`rulesplit find`: from a table or a folder of images to a model folder."""

from argparse import Namespace
from pathlib import Path

from rulesplit.errors import require_count
from rulesplit.files import refuse_existing
from rulesplit.find.commands.checks import conclude, run_checks
from rulesplit.find.commands.inputs import note
from rulesplit.find.commands.training_data import read_training_data
from rulesplit.find.report.sheets import DERIVED_FILES, MODEL_FILES, SHEET, write_results
from rulesplit.tables.labels import known_labels
from rulesplit.tables.listings import plain_text

WRITTEN = *MODEL_FILES, *DERIVED_FILES, f"{SHEET}.csv", f"{SHEET}.html"


def find(options: Namespace) -> None:
    """Search the data, and write the model folder and a summary. A failed search writes nothing."""
    out: Path = options.out
    require_count("--seed", options.seed, minimum=0)
    inputs = [options.table, options.unlabelled, options.test]
    refuse_existing([out / name for name in WRITTEN], options.overwrite, inputs)
    data = read_training_data(options)
    known, numeric = known_labels(data.labels, options.numeric or None)
    checks = run_checks(options, data.with_groups, data.schema, data.labels)
    if options.unlabelled:
        data.add_unlabelled(options)
    data.choose_encoders(options)
    notes = data.notes + checks.notes
    if unlabelled := len(data.table) - len(known):
        notes.append(f"Rows with no label, in which to look for disagreement: {unlabelled:,}.")

    # These take a second or two to import, so bad input is refused first.
    from rulesplit.find.estimators import RuleSplitClassifier, RuleSplitRegressor
    from rulesplit.find.report.digest import Digest

    width = data.table.shape[1]
    note(f"Searching {len(known):,} rows and {width:,} column{'s' if width > 1 else ''}")
    model = RuleSplitRegressor() if numeric else RuleSplitClassifier(device=options.device)
    model.set_params(
        n_rules=options.rules,
        tolerance=options.tolerance,
        keep=data.keep,
        random_state=options.seed,
    )
    model.search(
        data.table,
        data.schema,
        data.labels.notna().to_numpy(),
        known.to_numpy(),
        data.labels.name,
        data.groups,
        lambda stage: note(f"  {stage} ..."),
        data.time,
        data.reader,
    )
    note("  Writing the report ...")
    files = model.files(plain_text(options.table.name), notes) | checks.files
    sheet = write_results(out, files, options.overwrite, data.labels.name)
    if sheet not in files and f"{SHEET}.csv" in files:
        note(f"{SHEET}.csv has typed labels and is kept. The new rows to label are in {sheet}.")
    digest = Digest(model.findings_, notes, options.rules != "auto")
    text = f"{digest.text()}\nReport: {out / 'report.html'}"
    conclude(options, model.findings_, digest.headline, text, checks)
