"""`rulesplit predict` and `rulesplit explain`: applying a saved model to new rows."""

import sys
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.files import csv_text, printable, refuse_existing, write_atomically
from rulesplit.find.commands.inputs import note, open_rows, read_rows, say
from rulesplit.find.describe.findings import Findings
from rulesplit.find.folder import Saved, read_folder
from rulesplit.find.report.sheets import MODEL_FILES, holds_labels
from rulesplit.find.search.targets import Classes
from rulesplit.tables.listings import FILE, is_images
from rulesplit.tables.schema import encode
from rulesplit.tables.spelling import tidy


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
    target, members = findings.rule_set.target, _chosen(findings, options.rule)
    if options.probabilities and not isinstance(target, Classes):
        raise RuleSplitError("--probabilities is for classes, and this model predicts a number")
    file = open_rows(options, findings)
    wanted, images = (
        {},
        [name for name in findings.names if model.schema.kinds.get(name) == "image"],
    )
    named = is_images(options.table) or len(findings.names) == len(images) == 1  # rows by file
    if named and not is_images(options.table):
        wanted[FILE] = file.texts(str(images[0]))
    if options.id:
        wanted[tidy(options.id)] = file.texts(tidy(options.id))
    table = read_rows(file, model, list(members.values()))

    predictions = findings.rule_set.predict_table(table, list(members.values()))
    columns = {FILE if named else "row": table.index}
    columns |= {name: cells[table.index].to_numpy() for name, cells in wanted.items()}
    answers = _answers(model, list(members), predictions, options)
    if columns.keys() & answers.keys():
        raise RuleSplitError(f"--id names {options.id!r}, which is also a column of the output")
    labels = pd.DataFrame(columns | answers)
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(options.out, csv_text(labels))
        note(f"Wrote {options.out}.")
    else:
        sys.stdout.write(printable(csv_text(labels)))

    if options.rule is not None:
        return
    if not findings.rules:
        note("No rule was found in the training table, so these are a normal model's labels.")
    elif findings.rules[1:]:
        note(f"Rules disagree on {labels['disagree'].sum():,} of {len(labels):,} rows.")
    else:
        advice = " `rulesplit monitor` compares it with a partial rule." if findings.links else ""
        note(f"There is one rule, so `disagree` has nothing to compare and proves nothing.{advice}")


def _chosen(findings: Findings, rule: int | str | None) -> dict[str, int]:
    """The predictors to apply, under the headings of their answers."""
    if isinstance(rule, int):
        return {f"rule_{rule}": findings.member(rule)}
    if not findings.rules:
        return {"ordinary": findings.deciding[0]}
    if rule is None:
        return {f"rule_{i + 1}": i for i in range(len(findings.rules))}
    if findings.baseline is None:
        raise RuleSplitError("this folder holds no normal model beside its rules")
    return {"ordinary": findings.baseline}


def _answers(
    model: Saved, headings: list[str], predictions: Floats, options: Namespace
) -> dict[str, Any]:
    """The output's columns: answers, whether they disagree, and any probabilities."""
    target = model.findings.rule_set.target
    answers, more = target.answer(predictions), {}
    if options.rule is None:
        more["disagree"] = target.differ(answers.min(1), answers.max(1))
    if not isinstance(target, Classes):
        return dict(zip(headings, answers.T, strict=True)) | more
    spelled = model.target.fields[0].spellings()
    classes = np.array([spelled.get(name, name) for name in target.names], object)
    columns = dict(zip(headings, classes[answers.astype(int)].T, strict=True)) | more
    for i, heading in enumerate(headings if options.probabilities else []):
        columns |= {
            f"{heading}_p_{c}": predictions[:, i, k].round(6) for k, c in enumerate(classes)
        }
    return columns


def explain(options: Namespace) -> None:
    """For each chosen row, print each rule's prediction and a counterfactual."""
    from rulesplit.find.describe.counterfactuals import counterfactual

    findings = (model := read_folder(options.folder)).findings
    rule_set, members = findings.rule_set, [*range(len(findings.rules) or len(findings.partial))]
    if not members:
        raise RuleSplitError(f"{options.folder} holds no rule to explain")
    if not (members := [i for i in members if not findings.views_read([i])]):
        raise RuleSplitError("explain is for tables, and these rules read texts or images")
    table = read_rows(open_rows(options, findings), model, members)
    if absent := [row for row in options.rows if row not in table.index]:
        raise RuleSplitError(f"there is no row {absent[0]}: rows count from 1 to {len(table):,}")
    for row in options.rows:
        [codes] = encode(rule_set.columns, table.loc[[row]], rule_set.read_by(members))
        answers = [counterfactual(rule_set, i, codes, findings.sketches[i]) for i in members]
        lines = [
            f"  {findings.titles[i]} {answer}" for i, answer in zip(members, answers, strict=True)
        ]
        say("\n".join([f"Row {row}", *lines]))
