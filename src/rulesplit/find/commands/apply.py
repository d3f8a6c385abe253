"""`rulesplit predict` and `rulesplit explain`: applying a saved model to new rows."""

import sys
from argparse import Namespace

import pandas as pd

from rulesplit.errors import RuleSplitError
from rulesplit.files import csv_text, printable, refuse_existing, write_atomically
from rulesplit.find.commands.inputs import note, open_rows, read_items, read_rows, say
from rulesplit.find.folder import read_folder
from rulesplit.find.report.sheets import MODEL_FILES, holds_labels
from rulesplit.find.search.targets import Classes
from rulesplit.tables.schema import encode


def predict(options: Namespace) -> None:
    """Write a CSV of each rule's prediction and whether they disagree, or of one chosen rule's."""
    model = read_folder(options.folder)
    findings = model.findings
    if options.out:
        inputs = [options.table, *(options.folder / name for name in MODEL_FILES)]
        refuse_existing([options.out], options.overwrite, inputs)
        if options.out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
            raise RuleSplitError(f"predictions are written as CSV, so {options.out} would mislead")
        if holds_labels(options.out, findings.target):
            raise RuleSplitError(f"{options.out} holds typed labels, which would be lost")
    chosen = options.rule is not None
    rules = [findings.member(options.rule)] if chosen else range(len(findings.rules))
    target, members = findings.rule_set.target, rules or findings.deciding
    if findings.items:
        table = read_items(options, model)[1]
    else:
        table = read_rows(open_rows(options, findings), model, members)
    answers = target.answer(findings.rule_set.predict_table(table, members))
    labels = pd.DataFrame(
        target.names[answers.astype(int)] if isinstance(target, Classes) else answers,
        columns=[f"rule_{i + 1}" for i in rules] or ["ordinary"],
    )
    labels = labels.replace(model.target.fields[0].spellings())
    labels.insert(
        0, "file" if findings.items and findings.items.kind == "images" else "row", table.index
    )
    if not chosen:
        labels["disagree"] = target.differ(answers.min(1), answers.max(1))
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(options.out, csv_text(labels))
        note(f"Wrote {options.out}.")
    else:
        sys.stdout.write(printable(csv_text(labels)))

    if not rules:
        note("No rule was found in the training table, so these are a normal model's labels.")
    elif len(rules) > 1:
        note(f"Rules disagree on {labels['disagree'].sum():,} of {len(labels):,} rows.")
    elif not chosen:
        advice = " `rulesplit monitor` compares it with a partial rule." if findings.links else ""
        note(f"There is one rule, so `disagree` has nothing to compare and proves nothing.{advice}")


def explain(options: Namespace) -> None:
    """For each chosen row, print each rule's prediction and a counterfactual."""
    from rulesplit.find.describe.counterfactuals import counterfactual

    findings = (model := read_folder(options.folder)).findings
    rule_set, members = findings.rule_set, range(len(findings.rules) or len(findings.partial))
    if not members:
        raise RuleSplitError(f"{options.folder} holds no rule to explain")
    table = read_rows(open_rows(options, findings), model, members)
    if absent := [row for row in options.rows if row not in table.index]:
        raise RuleSplitError(f"there is no row {absent[0]}: rows count from 1 to {len(table):,}")
    for row in options.rows:
        [codes] = encode(rule_set.columns, table.loc[[row]], rule_set.read_by(members))
        answers = [counterfactual(rule_set, i, codes, findings.sketches[i]) for i in members]
        lines = [f"  {findings.titles[i]} {answer}" for i, answer in enumerate(answers)]
        say("\n".join([f"Row {row}", *lines]))
