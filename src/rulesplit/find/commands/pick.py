"""`rulesplit pick`: which rule some newly labelled rows support."""

import shlex
from argparse import Namespace

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags
from rulesplit.errors import RuleSplitError
from rulesplit.files import refuse_existing
from rulesplit.find.act import pick as analysis
from rulesplit.find.commands.inputs import note, open_rows, read_items, read_rows, say
from rulesplit.find.folder import Saved, read_folder
from rulesplit.find.report.sheets import MODEL_FILES
from rulesplit.find.search.targets import read_labels
from rulesplit.tables.spelling import spelled_like

# The table, its labels, the rules to weigh, and which rows repeat an earlier one.
Labelled = tuple[pd.DataFrame, pd.Series, list[int], Flags]


def pick(options: Namespace) -> None:
    """Say which rule the labelled rows support."""
    if options.out:
        refuse_existing(
            [options.out / name for name in MODEL_FILES], options.overwrite, [options.table]
        )
    findings = (model := read_folder(options.folder)).findings
    if not findings.described:
        raise RuleSplitError(f"{options.folder} holds no rule to pick")
    table, labels, members, repeated = (_items if findings.items else _rows)(options, model)
    y = read_labels(labels, findings.rule_set.target)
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
    verdict, lines = analysis.pick(findings, table[rows], y[rows], members), []

    for member, right, contested in zip(
        members, verdict.right, verdict.right_contested, strict=True
    ):
        lines.append(
            f"{findings.titles[member]} ({findings.reads(member)}): "
            f"right on {right:,} of {rows.sum():,} rows"
        )
        if verdict.n_contested:
            lines[-1] += f", and {contested:,} of the {verdict.n_contested:,} contested"
    numbers = sorted(members[i] + 1 for i in verdict.standing)
    standing = " and ".join(f"rule {number}" for number in numbers)
    if verdict.outcome == "supported":
        folder, data = shlex.quote(str(options.folder)), "DATA" if findings.items else "TABLE"
        command = f"rulesplit predict {folder} {data} --rule {numbers[0]}"
        lines += [f"These rows support {standing}. To use it alone:", f"  {command}"]
    elif verdict.outcome == "thin":
        advice = "Label more rows"
        if len(findings.contenders) > 1:
            advice += " on which the rules disagree"
        lines.append(f"The evidence is too thin to be sure; so far it fits {standing}. {advice}.")
    else:
        lines.append("These rows fit none of the rules.")
    say("\n".join(lines))
    if options.out:
        if verdict.outcome != "supported":
            raise RuleSplitError(f"no rule is supported yet, so {options.out} was not written")
        from rulesplit.find.estimators import load_model  # scikit-learn is slow to import

        new = (table[rows], labels[rows]) if findings.on_features else ()
        load_model(options.folder).select(numbers[0], *new).save(options.out, options.overwrite)
        learned = (
            f" It has learned from these {rows.sum():,} labels." if findings.on_features else ""
        )
        say(f"Saved rule {numbers[0]} as the model {options.out}.{learned}")


def _items(options: Namespace, model: Saved) -> Labelled:
    findings, (rows, table) = model.findings, read_items(options, model, labelled=True)
    repeated = rows.get("content", rows["item"]).duplicated().to_numpy()
    return table, rows["label"], list(range(len(findings.described))), repeated


def _rows(options: Namespace, model: Saved) -> Labelled:
    file = open_rows(options, findings := model.findings)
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
    table = read_rows(file, model, members, labelled=True)
    return table, table[findings.target], members, repeated
