"""`rulesplit pick`: which rule some newly labelled rows support."""

import shlex
from argparse import Namespace
from collections.abc import Iterable

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags
from rulesplit.errors import RuleSplitError
from rulesplit.files import refuse_existing
from rulesplit.find.act import pick as analysis
from rulesplit.find.commands.arguments import NORMAL
from rulesplit.find.commands.inputs import note, open_rows, read_rows, say
from rulesplit.find.describe.findings import Findings
from rulesplit.find.folder import Saved, read_folder
from rulesplit.find.report.sheets import MODEL_FILES
from rulesplit.find.search.scores import short
from rulesplit.find.search.targets import Classes, read_labels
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
    table, labels, members, repeated = _rows(options, model)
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
    verdict = analysis.pick(findings, table[rows], y[rows], members)
    say("\n".join(_lines(options, findings, members, verdict, rows.sum())))
    if options.out:
        if verdict.outcome != "supported" or members[verdict.standing[0]] == findings.baseline:
            raise RuleSplitError(f"no rule is supported yet, so {options.out} was not written")
        number = members[verdict.standing[0]] + 1
        from rulesplit.find.estimators import load_model  # scikit-learn is slow to import

        new = (table[rows], labels[rows]) if findings.on_features else ()
        load_model(options.folder).select(number, *new).save(options.out, options.overwrite)
        learned = (
            f" It has learned from these {rows.sum():,} labels." if findings.on_features else ""
        )
        say(f"Saved rule {number} as the model {options.out}.{learned}")


def _lines(
    options: Namespace,
    findings: Findings,
    members: list[int],
    verdict: analysis.Verdict,
    count: int,
) -> list[str]:
    """A line on each model, then the verdict, and then its grounds."""
    names = ["the normal model" if i == findings.baseline else f"rule {i + 1}" for i in members]
    lines = []
    for place, member in enumerate(members):
        title = "Normal model"
        if member != findings.baseline:
            title = f"{findings.titles[member]} ({findings.reads(member)})"
        lines.append(f"{title}: right on {verdict.right[place]:,} of {count:,} rows")
        if verdict.n_contested:
            contested = f"{verdict.right_contested[place]:,} of the {verdict.n_contested:,}"
            lines[-1] += f", and {contested} contested"
    if isinstance(findings.rule_set.target, Classes):
        scores = (
            f"{short(score)} for {n}" for n, score in zip(names, verdict.balanced, strict=True)
        )
        lines.append(f"Balanced accuracy: {', '.join(scores)}.")

    def listed(places: Iterable[int]) -> str:
        *first, last = (names[place] for place in sorted(places))
        return f"{', '.join(first)} and {last}" if first else last

    if out := [place for place in verdict.ruled_out if members[place] in findings.contenders]:
        lines.append(f"Ruled out: {listed(out)}.")
    beaten = [place for place in verdict.standing if verdict.beats[-1, place]]
    if beaten and members[-1] == findings.baseline:
        lines.append(f"The normal model does clearly better here than {listed(beaten)}.")
    if verdict.outcome == "supported":
        member = members[verdict.standing[0]]
        choice = NORMAL if member == findings.baseline else member + 1
        folder, data = shlex.quote(str(options.folder)), "DATA" if findings.views else "TABLE"
        lines.append(f"These rows support {listed(verdict.standing)}. To use it alone:")
        lines.append(f"  rulesplit predict {folder} {data} --rule {choice}")
    elif verdict.outcome == "thin":
        where = " on which the rules disagree" if findings.contenders[1:] else ""
        lines.append(
            f"The evidence is too thin to be sure; so far it fits {listed(verdict.standing)}. "
            f"Label more rows{where}."
        )
    else:
        lines.append("These rows fit none of the rules.")
    return lines


def _models(findings: Findings) -> list[int]:
    normal = [] if findings.baseline is None or not findings.rules else [findings.baseline]
    return [*range(len(findings.described)), *normal]


def _rows(options: Namespace, model: Saved) -> Labelled:
    file = open_rows(options, findings := model.findings)
    cells = {
        name: cells
        for name, cells in file.cells.items()
        if name not in ("row", *file.index) or name in findings.names
    }
    repeated = pd.DataFrame(cells).duplicated()

    def readable(member: int) -> bool:
        names = findings.columns_read([member])
        return all(
            any((cells[n] != "").any() for n in spelled_like(str(name), cells)) for name in names
        )

    # A partial rule, or the normal model, is weighed if the table has its columns.
    members = [i for i in _models(findings) if i < max(len(findings.rules), 1) or readable(i)]
    if findings.rules and findings.baseline not in (*members, None):
        note("The normal model is not weighed, as the table lacks some of its columns.")
    table = read_rows(file, model, members, labelled=True)
    return table, table[findings.target], members, repeated[table.index].to_numpy()
