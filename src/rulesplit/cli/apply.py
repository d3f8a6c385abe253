"""`rulesplit predict`, `pick` and `explain`: a saved model on other rows."""

import shlex
import sys
from argparse import Namespace

import numpy as np
import pandas as pd

from rulesplit.analysis.labels import read_labels
from rulesplit.cli.files import note, say
from rulesplit.cli.new_rows import label_kind, open_rows, read_rows
from rulesplit.errors import RuleSplitError
from rulesplit.files import csv_text, refuse_existing, write_atomically
from rulesplit.models.folder import read_folder
from rulesplit.search.targets import Classes
from rulesplit.tables.schema import encode, listing
from rulesplit.tables.spelling import spelled_like


def predict(options: Namespace) -> None:
    """Each rule's label for each row, and whether they differ; or one chosen rule's."""
    if options.out:
        refuse_existing([options.out], options.overwrite)
        if options.out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
            raise RuleSplitError(f"predictions are written as CSV, so {options.out} would mislead")
        if options.out.resolve() == options.table.resolve():
            raise RuleSplitError("--out names the table itself, which would be lost")
    findings, _ = read_folder(options.folder)
    chosen = options.rule is not None
    rules = [findings.member(options.rule)] if chosen else range(len(findings.rules))
    target, members = findings.rule_set.target, rules or findings.deciding
    table = read_rows(open_rows(options, findings), findings, members)
    answers = target.answer(findings.rule_set.predict_table(table, members))
    labels = pd.DataFrame(
        target.names[answers.astype(int)] if isinstance(target, Classes) else answers,
        columns=[f"rule_{i + 1}" for i in rules] or ["ordinary"],
    )
    labels.insert(0, "row", table.index)
    if not chosen:
        labels["disagree"] = target.differ(answers.min(1), answers.max(1))
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(options.out, csv_text(labels))
        note(f"Wrote {options.out}.")
    else:
        sys.stdout.write(csv_text(labels))

    if not rules:
        note("No rule was found in the training table, so these are a normal model's labels.")
    elif len(rules) > 1:
        note(f"Rules disagree on {labels['disagree'].sum():,} of {len(labels):,} rows.")
    elif not chosen:
        advice = " `rulesplit monitor` compares it with a partial rule." * bool(findings.links)
        note(f"There is one rule, so `disagree` has nothing to compare and proves nothing.{advice}")


def pick(options: Namespace) -> None:
    """Say which rule the labelled rows support."""
    from rulesplit.analysis import pick  # SciPy is slow to import

    findings, _ = read_folder(options.folder)
    if not findings.described:
        raise RuleSplitError(f"{options.folder} holds no rule to pick")
    file = open_rows(options, findings)
    cells = {
        name: cells
        for name, cells in file.cells.items()
        if name not in ("row", *file.index) or name in findings.names
    }
    repeated = pd.DataFrame(cells).duplicated().to_numpy()

    def readable(member: int) -> bool:
        names = (
            name
            for i in findings.rule_set.read_by([member])
            for name in findings.rule_set.columns[i].names
        )
        return all(
            any((cells[n] != "").any() for n in spelled_like(str(name), cells)) for name in names
        )

    # A partial rule is weighed if the table has its columns.
    members = [
        i for i in range(len(findings.described)) if i < max(len(findings.rules), 1) or readable(i)
    ]
    table = read_rows(file, findings, members, label_kind(findings))
    y = read_labels(table[findings.target], findings.rule_set.target)
    if np.isnan(y).all():
        raise RuleSplitError(f"no row of {options.table} has a value for {findings.target!r}")
    left_out = {
        "Rows with no label or a rare one": np.isnan(y),
        "Rows that repeat an earlier one in every column": repeated & ~np.isnan(y),
    }
    for what, rows in left_out.items():
        if rows.any():
            note(f"{what}, left out: {rows.sum():,}.")
    rows = ~np.isnan(y) & ~repeated
    verdict, lines = pick.pick(findings, table[rows], y[rows], members), []

    for member, right, contested in zip(
        members, verdict.right, verdict.right_contested, strict=True
    ):
        columns = listing(findings.described[member].columns)
        lines.append(
            f"{findings.titles[member]} ({columns}): right on {right:,} of {rows.sum():,} rows"
        )
        if verdict.n_contested:
            lines[-1] += f", and {contested:,} of the {verdict.n_contested:,} contested"
    numbers = sorted(members[i] + 1 for i in verdict.standing)
    standing = " and ".join(f"rule {number}" for number in numbers)
    if verdict.outcome == "supported":
        command = f"rulesplit predict {shlex.quote(str(options.folder))} TABLE --rule {numbers[0]}"
        lines += [f"These rows support {standing}. To use it alone:", f"  {command}"]
    elif verdict.outcome == "thin":
        advice = "Label more rows" + " on which the rules disagree" * (len(findings.contenders) > 1)
        lines.append(f"The evidence is too thin to be sure; so far it fits {standing}. {advice}.")
    else:
        lines.append("These rows fit none of the rules.")
    say("\n".join(lines))


def explain(options: Namespace) -> None:
    """For each chosen row, each rule's label and the least change that alters it."""
    from rulesplit.analysis.counterfactuals import counterfactual

    findings, _ = read_folder(options.folder)
    rule_set, members = findings.rule_set, range(len(findings.rules) or len(findings.partial))
    if not members:
        raise RuleSplitError(f"{options.folder} holds no rule to explain")
    table = read_rows(open_rows(options, findings), findings, members)
    if absent := [row for row in options.rows if row not in table.index]:
        raise RuleSplitError(f"there is no row {absent[0]}: rows count from 1 to {len(table):,}")
    for row in options.rows:
        [codes] = encode(rule_set.columns, table.loc[[row]], rule_set.read_by(members))
        answers = [counterfactual(rule_set, i, codes, findings.sketches[i]) for i in members]
        lines = [f"  {findings.titles[i]} {answer}" for i, answer in enumerate(answers)]
        say("\n".join([f"Row {row}", *lines]))
