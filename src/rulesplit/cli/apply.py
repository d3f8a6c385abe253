"""`rulesplit predict`, `pick` and `explain`: a saved model on other rows."""

import sys
from argparse import Namespace
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rulesplit.cli.files import open_given, refuse_existing, say
from rulesplit.data.schema import UNSEEN, as_text
from rulesplit.discovery.choice import weigh
from rulesplit.discovery.counterfactuals import counterfactual
from rulesplit.discovery.findings import Findings
from rulesplit.discovery.store import load_stored
from rulesplit.errors import RuleSplitError
from rulesplit.files import csv_text, write_atomically


def predict(options: Namespace) -> None:
    """Each rule's label for each row, and whether they differ."""
    if options.out:
        refuse_existing([options.out], options.overwrite)
        if options.out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".tsv"):
            raise RuleSplitError(f"predictions are written as CSV, so {options.out} would mislead")
        if options.out.resolve() == options.table.resolve():
            raise RuleSplitError("--out names the table itself, which would be lost")
    findings = load_stored(options.folder).model.findings_
    if not findings.rules:
        _note("No rule was found in the training table, so these are an ordinary model's labels.")
    table = _read(options, findings, findings.deciding)
    predicted = findings.probabilities(table, findings.deciding).argmax(2)
    labels = pd.DataFrame(findings.class_names[predicted], columns=findings.keys or ["ordinary"])
    labels.insert(0, "row", table.index)
    labels["disagree"] = (predicted != predicted[:, :1]).any(1)
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(options.out, csv_text(labels))
        contested = labels["disagree"].sum()
        _note(f"Wrote {options.out}. Rules disagree on {contested:,} of {len(labels):,} rows.")
    else:
        sys.stdout.write(csv_text(labels))


def pick(options: Namespace) -> None:
    """Say which rule the labelled rows support."""
    stored = load_stored(options.folder)
    findings, target = stored.model.findings_, stored.target
    if not findings.rules:
        raise RuleSplitError(f"{options.folder} holds no rule to pick")
    text = findings.classes.dtype.kind == "U"
    table = _read(options, findings, findings.deciding, {target: "category" if text else "label"})
    labels = table[target].dropna().astype(object).map(as_text)
    labels = labels[~labels.isin(findings.rare)]
    if labels.empty:
        raise RuleSplitError(f"no row of {options.table} has a value for {target!r}")
    if left := len(table) - len(labels):
        _note(f"Rows with no label{' or a rare one' * bool(findings.rare)}, left out: {left:,}.")
    y = pd.Index(findings.class_names).get_indexer(labels)
    if (y < 0).any():
        raise RuleSplitError(
            f"row {labels.index[y.argmin()]} has the label {labels.iloc[y.argmin()]!r}, "
            f"but the classes are {', '.join(map(repr, findings.class_names))}"
        )

    predicted = findings.probabilities(table.loc[labels.index], findings.deciding).argmax(2)
    verdict = weigh(predicted, y, [rule.held_out_accuracy for rule in findings.rules])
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
    findings = load_stored(options.folder).model.findings_
    members = range(len(findings.rules) or len(findings.partial))
    if not members:
        raise RuleSplitError(f"{options.folder} holds no rule to explain")
    table = _read(options, findings, members)
    if absent := [row for row in options.rows if row not in table.index]:
        raise RuleSplitError(f"there is no row {absent[0]}: rows count from 1 to {len(table):,}")
    for row in options.rows:
        answers = [counterfactual(findings, member, table.loc[[row]]) for member in members]
        lines = [f"  {findings.titles[i]} {answer}" for i, answer in enumerate(answers)]
        say("\n".join([f"Row {row}", *lines]))


def _read(
    options: Namespace,
    findings: Findings,
    members: Iterable[int],
    more: dict[str, str] | None = None,
) -> pd.DataFrame:
    """The columns that these members see, parsed as they were in training."""
    columns = [findings.columns[i] for i in findings.ensemble.only(members).columns_seen()]
    kinds = {str(name): "flag" if c.parts else c.kind for c in columns for name in c.names}
    kinds |= more or {}
    file = open_given(options, kinds)
    table = file.take(kinds, options.decimal, options.dates)
    for note in file.notes:
        _note(note)
    if gaps := {
        name: n for name, n in table.isna().sum().items() if n and name not in (more or {})
    }:
        _note(f"Missing cells: {', '.join(f'{n:,} in {name!r}' for name, n in gaps.items())}.")
    for column in columns:
        if column.kind == "category" and len(new := np.flatnonzero(column.read(table) == UNSEEN)):
            example = as_text(table[column.name].iloc[new[0]])
            _note(
                f"Rows with a new category in {column.title!r}, such as {example!r}: {len(new):,}."
            )
    return table


def _note(text: str) -> None:
    print(text, file=sys.stderr)
