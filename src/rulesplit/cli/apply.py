"""`rulesplit predict`, `pick` and `explain`: a saved model on other rows."""

import sys
from argparse import Namespace
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rulesplit.analysis.findings import Findings
from rulesplit.arrays import Floats
from rulesplit.cli.files import note, open_given, say
from rulesplit.errors import RuleSplitError
from rulesplit.files import csv_text, refuse_existing, write_atomically
from rulesplit.models.folder import read_folder
from rulesplit.search.targets import Classes, Target
from rulesplit.tables.files import TableFile
from rulesplit.tables.labels import as_numbers
from rulesplit.tables.schema import UNSEEN, Column, as_text, encode


def predict(options: Namespace) -> None:
    """Each rule's label for each row, and whether they differ."""
    if options.out:
        refuse_existing([options.out], options.overwrite)
        if options.out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
            raise RuleSplitError(f"predictions are written as CSV, so {options.out} would mislead")
        if options.out.resolve() == options.table.resolve():
            raise RuleSplitError("--out names the table itself, which would be lost")
    findings, _ = read_folder(options.folder)
    target, members = findings.rule_set.target, range(len(findings.rules)) or findings.deciding
    if not findings.rules:
        note("No rule was found in the training table, so these are an ordinary model's labels.")
    table = _read(options, findings, members)
    answers = target.answer(findings.rule_set.predict_table(table, members))
    labels = pd.DataFrame(
        target.names[answers.astype(int)] if isinstance(target, Classes) else answers,
        columns=[f"rule_{i + 1}" for i in range(len(findings.rules))] or ["ordinary"],
    )
    labels.insert(0, "row", table.index)
    labels["disagree"] = target.differ(answers.min(1), answers.max(1))
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(options.out, csv_text(labels))
        contested = labels["disagree"].sum()
        note(f"Wrote {options.out}. Rules disagree on {contested:,} of {len(labels):,} rows.")
    else:
        sys.stdout.write(csv_text(labels))


def pick(options: Namespace) -> None:
    """Say which rule the labelled rows support."""
    from rulesplit.analysis.pick import weigh  # SciPy is slow to import

    findings, _ = read_folder(options.folder)
    name, target, members = findings.target, findings.rule_set.target, range(len(findings.rules))
    if not findings.rules:
        raise RuleSplitError(f"{options.folder} holds no rule to pick")
    file = open_given(options, [name], findings.missing)
    repeated = pd.DataFrame(
        {n: file.cells[n] for n in file.cells if n != "row" or n in findings.names}
    ).duplicated()
    text = isinstance(target, Classes) and isinstance(target.labels[0], str)
    table = _read(options, findings, members, {name: "category" if text else "label"}, file)
    if repeated.any():
        note(f"Rows that repeat an earlier one in every column, left out: {repeated.sum():,}.")
    labels, y = _labels(table.loc[~repeated, name], target)
    if labels.empty:
        raise RuleSplitError(f"no row of {options.table} has a value for {name!r}")

    answers = target.answer(findings.rule_set.predict_table(table.loc[labels.index], members))
    guessing = (
        (
            ~target.differ(
                y[:, None], np.unique(np.quantile(y, np.linspace(0, 1, 41), method="nearest"))
            )
        )
        .mean(0)
        .max()
    )
    verdict = weigh(
        ~target.differ(answers, y[:, None]),
        target.differ(answers.min(1), answers.max(1)),
        [rule.held_out_accuracy for rule in findings.rules],
        guessing,
    )
    contested, lines = verdict.n_contested, []
    for i, rule in enumerate(findings.rules):
        columns = ", ".join(map(str, rule.columns))
        lines.append(f"Rule {i + 1} ({columns}): right on {verdict.right[i]:,} of {len(y):,} rows")
        if contested:
            lines[-1] += f", and {verdict.right_contested[i]:,} of the {contested:,} contested"
    standing = " and ".join(f"rule {i + 1}" for i in sorted(verdict.standing))
    advice = "Label more rows" + " on which the rules disagree" * (len(findings.rules) > 1)
    conclusions = {
        "supported": f"These rows support {standing}.",
        "thin": f"The evidence is too thin to be sure; so far it fits {standing}. {advice}.",
        "none": "These rows fit none of the rules.",
    }
    say("\n".join([*lines, conclusions[verdict.outcome]]))


def explain(options: Namespace) -> None:
    """For each chosen row, each rule's label and the least change that alters it."""
    from rulesplit.analysis.counterfactuals import counterfactual

    findings, _ = read_folder(options.folder)
    rule_set = findings.rule_set
    members = range(len(findings.rules) or len(findings.partial))
    if not members:
        raise RuleSplitError(f"{options.folder} holds no rule to explain")
    table = _read(options, findings, members)
    if absent := [row for row in options.rows if row not in table.index]:
        raise RuleSplitError(f"there is no row {absent[0]}: rows count from 1 to {len(table):,}")
    for row in options.rows:
        [codes] = encode(rule_set.columns, table.loc[[row]], rule_set.read_by(members))
        answers = [counterfactual(rule_set, i, codes, findings.sketches[i]) for i in members]
        lines = [f"  {findings.titles[i]} {answer}" for i, answer in enumerate(answers)]
        say("\n".join([f"Row {row}", *lines]))


def _labels(cells: pd.Series, target: Target) -> tuple[pd.Series, Floats]:
    """The labels that can be used, and their classes' numbers or their values."""
    labels, rare = cells.dropna(), target.rare if isinstance(target, Classes) else {}
    labels = labels[~labels.astype(object).map(as_text).isin(rare)]
    if 0 < len(labels) < len(cells):
        note(
            f"Rows with no label{' or a rare one' * bool(rare)}, "
            f"left out: {len(cells) - len(labels):,}."
        )
    if not isinstance(target, Classes):
        return labels, as_numbers(labels.to_numpy())
    y = Column("label", "category", tuple(target.names)).encode(labels)
    if (y < 0).any():
        raise RuleSplitError(
            f"row {labels.index[y.argmin()]} has the label {as_text(labels.iloc[y.argmin()])!r}, "
            f"but the classes are {', '.join(map(repr, target.names))}"
        )
    return labels, y


def _read(
    options: Namespace,
    findings: Findings,
    members: Iterable[int],
    more: dict[str, str] | None = None,
    file: TableFile | None = None,
) -> pd.DataFrame:
    """The columns that these members see, parsed as they were in training."""
    columns = [findings.rule_set.columns[i] for i in findings.rule_set.read_by(members)]
    kinds = {
        str(name): "flag" if c.parts else c.kind.replace("duration", "number")
        for c in columns
        for name in c.names
    }
    kinds |= more or {}
    levels = {str(column.name): column.levels for column in columns if column.levels}
    if isinstance(target := findings.rule_set.target, Classes):
        levels[findings.target] = tuple(map(as_text, target.labels))
    file = file or open_given(options, [*kinds, *map(str, findings.names)], findings.missing)
    table = file.take(kinds, levels)
    for line in file.notes:
        note(line)
    if not isinstance(findings.names[0], str):  # it was fitted on an array
        table = table.rename(columns={str(name): name for name in findings.names})
    if gaps := {
        name: n for name, n in table.isna().sum().items() if n and name not in (more or {})
    }:
        note(f"Missing cells: {', '.join(f'{n:,} in {name!r}' for name, n in gaps.items())}.")
    for column in columns:
        summary = findings.rule_set.summaries[findings.rule_set.columns.index(column)]
        if column.kind != "category" or UNSEEN in summary.values:
            continue
        if len(new := np.flatnonzero(column.read(table) == UNSEEN)):
            example = as_text(table[column.name].iloc[new[0]])
            note(
                f"Rows with a new category in {column.title!r}, such as {example!r}: {len(new):,}."
            )
    return table
