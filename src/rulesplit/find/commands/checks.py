"""What `find` checks beside its search, and its result as JSON and as an exit status."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict, dataclass, field
from typing import Any

import pandas as pd

from rulesplit.encoders.image_files import Tone
from rulesplit.encoders.views import existing_files
from rulesplit.files import csv_text
from rulesplit.find.commands.inputs import note, open_given, say
from rulesplit.find.describe.findings import Findings
from rulesplit.find.report.sheets import DUPLICATES, SHARED_ROWS
from rulesplit.tables.fields import Schema
from rulesplit.tables.listings import is_images, open_folder, plain_text

FAILED = 3  # the status of --check; 1 and 2 are errors
NAMED = 3  # examples in a sentence
MATCHES = {
    "copy": "Copies of a training row",
    "near copy": "Near copies of a training row",
    "image": "Images that training has too, in `{}`",
    "group": "Rows whose `{}` is in training too",
}


@dataclass
class Checks:
    """Sentences for the report, files for the folder, and entries for --json."""

    notes: list[str] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)


def run_checks(
    options: Namespace, table: pd.DataFrame, schema: Schema, labels: pd.Series
) -> Checks:
    """List duplicate image files, and what --test shares with the labelled rows.

    `table` has the values of the inputs and of any --groups column, which then comes last.
    """
    checks = Checks()
    if images := [name for name in table if schema.kinds[name] == "image"]:
        _duplicates(checks, options, table[images], labels)
    if options.test:
        _overlap(checks, options, table[labels.notna().to_numpy()], schema.only(table.columns))
    return checks


def conclude(
    options: Namespace, findings: Findings, headline: str, text: str, checks: Checks
) -> None:
    """Print the result, and under --check end with status 3 if a suspect is exact or partial."""
    failing = [each.column for each in findings.suspects if each.kind != "strong"]
    if options.json:
        result = {"headline": headline, "passed": not failing} | _summary(findings) | checks.summary
        # By way of text, so that NaN becomes null and NumPy's numbers become plain ones.
        plain = json.dumps(result, default=lambda value: value.item())
        print(json.dumps(json.loads(plain, parse_constant=lambda _: None), indent=1))
    else:
        say(text)
    if options.check and failing:
        note(
            f"The check failed, for {', '.join(map(str, dict.fromkeys(failing)))}. Leave a leak "
            "out with --ignore, or vouch with --keep for a column that is known before the outcome."
        )
        sys.stdout.flush()
        sys.exit(FAILED)


def _summary(findings: Findings) -> dict[str, Any]:
    rules = [
        {
            "number": number,
            "columns": rule.columns,
            "score": rule.score and asdict(rule.score),
            "sketch": rule.sketch,
        }
        for number, rule in enumerate(findings.described, 1)
    ]
    return {
        "target": findings.target,
        "n_rows": findings.n_rows,
        "measure": findings.rule_set.target.measure,
        "signal": findings.signal,
        "suspects": list(map(asdict, findings.suspects)),
        "ranking": [{"column": name, "score": score} for name, score in findings.ranking],
        "rules": rules[: len(findings.rules)],
        "partial_rules": rules[len(findings.rules) :],
        "structure": findings.structure,
        "set_aside": findings.set_aside,
    }


def _duplicates(
    checks: Checks, options: Namespace, images: pd.DataFrame, labels: pd.Series
) -> None:
    from rulesplit.find.act.overlap import duplicate_files  # scikit-learn is slow to import

    paths, root = images.to_numpy().ravel(), options.table
    root = root if root.is_dir() else root.parent
    cells = pd.DataFrame({"path": paths, "label": labels.array.repeat(images.shape[1])})
    cells = cells[cells["path"].notna()].drop_duplicates()
    names = [
        (p.relative_to(root) if p.is_relative_to(root) else p).as_posix() for p in cells["path"]
    ]
    cells = cells.set_axis(list(map(plain_text, names)))
    files = duplicate_files(cells["path"], cells["label"], Tone.of(list(cells["path"])))
    checks.summary["duplicates"] = [list(own) for _, own in files.groupby("set")["file"]]
    if files.empty:
        return
    across = files.loc[files["across_classes"], "set"].nunique()
    first = " and ".join(files["file"].iloc[:2])
    checks.notes.append(
        f"Sets of duplicate images: {files['set'].max():,}, of which {across:,} across classes. "
        f"{DUPLICATES} lists them, beginning with {first}."
    )
    checks.files[DUPLICATES] = csv_text(files).encode("utf-8-sig")


def _overlap(checks: Checks, options: Namespace, train: pd.DataFrame, schema: Schema) -> None:
    from rulesplit.find.act.overlap import find_overlap  # scikit-learn is slow to import

    if list(schema.kinds.values()) == ["image"] and is_images(options.test):
        test = open_folder(options.test, train.columns[0]).read(schema)
    else:
        file = open_given(options, list(map(str, train.columns)), options.test)
        test = file.read(schema)
        for name in (name for name, kind in schema.kinds.items() if kind == "image"):
            existing_files(test[name])
        checks.notes += [f"{options.test.name}: {line}" for line in file.notes]
    overlap = find_overlap(train, test, schema, train.columns[-1] if options.groups else None)
    matches, shared = overlap.matches, overlap.matches["test_row"].nunique()
    checks.summary["test"] = {
        "n_rows": overlap.n_rows,
        "n_shared": shared,
        "matches": matches.to_dict("records"),
    }
    listed = f"; {SHARED_ROWS} lists them" if shared else ""
    checks.notes.append(
        f"Rows of {options.test.name} with a copy, a near copy or their group in training: "
        f"{shared:,} of {overlap.n_rows:,}{listed}."
    )
    for (match, column), rows in matches.groupby(["match", "column"], sort=False):
        examples = ", ".join(map(str, rows["test_row"].iloc[:NAMED]))
        checks.notes.append(f"{MATCHES[match].format(column)}: {len(rows):,}, such as {examples}.")
        if match == "copy" and overlap.repeated >= 0.01:
            checks.notes[-1] += f" Within training, {overlap.repeated:.0%} of the rows have a copy."
    if skipped := overlap.n_rows - overlap.n_searched:
        checks.notes.append(
            f"The tables are large, so {skipped:,} test rows were not searched for near copies."
        )
    if shared:
        checks.files[SHARED_ROWS] = csv_text(matches).encode("utf-8-sig")
