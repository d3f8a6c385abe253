"""The rows whose labels would best tell the rules apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rulesplit.data.schema import as_text
from rulesplit.discovery.choice import most_contested
from rulesplit.discovery.findings import Findings

TO_LABEL, TO_CHECK = 20, 8


@dataclass(frozen=True)
class Contested:
    """A row on which the rules disagree. A made-up one has no number."""

    number: int | None
    label: str | None
    predicted: list[str]
    cells: dict[str | int, str]


def contested_rows(findings: Findings, table: pd.DataFrame, labels: pd.Series) -> list[Contested]:
    """Unlabelled rows, made-up ones where those are too few, and then rows with a label.

    The last are no fair test of the rules, since they are chosen for some rule's mistake.
    """
    network = findings.ensemble.only(findings.deciding)
    real, seen = findings.probabilities(table, findings.deciding), network.columns_seen()

    def from_table(among: pd.Series, count: int) -> list[Contested]:
        rows = np.flatnonzero(among & np.ptp(real.argmax(2), axis=1).astype(bool))
        if not len(rows):
            return []
        codes = np.stack([findings.columns[i].read(table.iloc[rows]) for i in seen], axis=1)
        rows = rows[most_contested(real[rows], codes, count)]
        cells = table.iloc[rows].astype(object).map(lambda v: "" if pd.isna(v) else as_text(v))
        return [
            Contested(
                table.index[row],
                None if pd.isna(labels.iloc[row]) else as_text(labels.iloc[row]),
                findings.class_names[real[row].argmax(1)].tolist(),
                values,
            )
            for row, values in zip(rows, cells.to_dict("records"), strict=True)
        ]

    chosen = from_table(labels.isna(), TO_LABEL)
    made_up = network.probabilities(findings.shuffled)
    for row in most_contested(made_up, findings.shuffled[:, seen], TO_LABEL - len(chosen)):
        parts = [findings.columns[i].cells(findings.shuffled[row, i]) for i in seen]
        cells = {name: cell for part in parts for name, cell in part.items()}
        predicted = findings.class_names[made_up[row].argmax(1)].tolist()
        chosen.append(Contested(None, None, predicted, cells))
    return chosen + from_table(labels.notna(), TO_CHECK)


def labelling_sheet(rows: list[Contested], columns: list[str], target: str) -> pd.DataFrame:
    """The rows that lack a label, with a column for it. The rules' labels might sway a reader."""
    rows = [row for row in rows if row.label is None]
    sheet = pd.DataFrame([row.cells for row in rows], columns=[*columns, target], dtype=object)
    heading = "row"
    while heading in sheet:
        heading += "_"
    sheet.insert(0, heading, [row.number or "made up" for row in rows])
    return sheet
