"""Choosing the rows whose labels would best tell the rules apart (query by committee)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats
from rulesplit.encoders.views import View
from rulesplit.find.describe.findings import Findings
from rulesplit.find.search.targets import Target
from rulesplit.tables.schema import Name, as_text, encode

LABEL_NEXT = "label_next.csv"
TO_CHECK = 8
NOISY = 0.9  # the accuracy under which rules often disagree although nothing has changed
MADE_UP = 2000  # rows, among which the most contested are chosen


@dataclass(frozen=True)
class Examples:
    """Rows for the report to show. `y` has their class indices or values, or NaN if unlabelled.

    The table has all the `views` of any texts and images too.
    """

    table: pd.DataFrame
    y: Floats
    views: tuple[View, ...] = ()


@dataclass(frozen=True)
class Contested:
    """A row on which the rules disagree. `number` is its index, or None for a synthetic row."""

    number: Any
    label: str | None
    predicted: list[str]
    cells: dict[Name, str]


def cell_text(value: Any) -> str:
    """A value as a sheet has it. A path is absolute, since the sheet lies in another folder."""
    if isinstance(value, Path):
        return str(value.absolute())
    return "" if pd.isna(value) else as_text(value)


def rows_to_label(findings: Findings) -> int:
    """How many rows to ask labels for. Noisy rules take more labels to tell apart."""
    accuracy = min(findings.described[i].held_out_accuracy for i in findings.compared)
    return 20 if accuracy > NOISY or findings.on_features else 60


def most_contested(predictions: Floats, codes: Floats, count: int, target: Target) -> list[int]:
    """Up to `count` rows on which rules give different answers: (rows, M, classes) -> positions.

    Pairs of rules take turns, each way round, so that labels for the rows can separate any two.
    Of rows with the same `codes`, only one is given.
    """
    answers, fresh = target.answer(predictions), ~pd.DataFrame(codes).duplicated().to_numpy()
    overall, queues = predictions.std(1).sum(1), []
    for a, b in permutations(range(answers.shape[1]), 2):
        gap = np.abs(predictions[:, a] - predictions[:, b]).sum(1) + overall
        gap = (gap / (gap.max(initial=0) or 1)).round(1)  # or all would come from one far corner
        parted = target.differ(answers[:, a], answers[:, b]) & (answers[:, a] > answers[:, b])
        rows = np.flatnonzero(parted & fresh)
        queues.append(rows[np.argsort(-gap[rows], kind="stable")[:count]].tolist())
    chosen: list[int] = []
    available = min(count, len({row for queue in queues for row in queue}))
    for queue in cycle(queues):
        if len(chosen) == available:
            break
        chosen += [row for row in queue if row not in chosen][:1]
    return chosen


def contested_rows(findings: Findings, examples: Examples | None) -> list[Contested]:
    """Pick rows where rules disagree: unlabelled ones, synthetic ones to top up, then labelled.

    The labelled ones are no fair test of the rules, since they are chosen for some rule's mistake.
    """
    rule_set, members = findings.rule_set, findings.contenders
    if len(members) < 2 or not examples:
        return []
    target, seen = rule_set.target, rule_set.read_by(members)
    x = encode(rule_set.columns, examples.table, seen)
    texts = examples.table[list(findings.names)]

    def cells(row: int, names: Sequence[Name]) -> dict[Name, str]:
        values = texts.iloc[[row]].astype(object).iloc[0]
        return {name: cell_text(values[name]) for name in names}

    def contested(codes: Floats, count: int) -> list[tuple[int, list[str]]]:
        predictions = np.stack([rule_set.predict(member, codes) for member in members], axis=1)
        rows = most_contested(predictions, codes[:, seen], count, target)
        return [(row, list(map(target.show, target.answer(predictions[row])))) for row in rows]

    def real(among: Flags, count: int) -> list[Contested]:
        rows = np.flatnonzero(among)
        found = [(rows[i], predicted) for i, predicted in contested(x[rows], count)]
        return [
            Contested(
                texts.index[row],
                None if np.isnan(examples.y[row]) else target.show(examples.y[row]),
                predicted,
                cells(row, texts.columns),
            )
            for row, predicted in found
        ]

    chosen = real(np.isnan(examples.y), rows_to_label(findings))
    if findings.independent and not findings.views and len(members) == len(findings.rules):
        # Each rule's columns come from one real row, so that they are possible together.
        rng, source = np.random.default_rng(0), np.zeros((MADE_UP, x.shape[1]), int)
        for member in members:
            own = rule_set.predictors[member].columns
            width = len(own) if findings.described[member].shares_columns else 1
            source[:, own] = rng.integers(len(x), size=(MADE_UP, width))
        for row, predicted in contested(
            np.take_along_axis(x, source, 0), rows_to_label(findings) - len(chosen)
        ):
            parts = [cells(source[row, i], rule_set.columns[i].names) for i in seen]
            chosen.append(
                Contested(None, None, predicted, {k: v for part in parts for k, v in part.items()})
            )
    return chosen + ([] if findings.on_features else real(~np.isnan(examples.y), TO_CHECK))


def labelling_sheet(rows: list[Contested], columns: Sequence[Name], target: str) -> pd.DataFrame:
    """Tabulate the unlabelled rows for labelling, without predictions that might bias a reader."""
    rows = [row for row in rows if row.label is None]
    sheet = pd.DataFrame([row.cells for row in rows], columns=[*columns, target], dtype=object)
    heading = "row"
    while heading in sheet:
        heading += "_"
    sheet.insert(0, heading, ["made up" if row.number is None else row.number for row in rows])
    return sheet.rename(columns=str)
