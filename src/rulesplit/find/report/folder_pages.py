"""The files of a model folder that are for people to read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.find.describe.cards import make_card
from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.galleries import Shown, agreed, galleries
from rulesplit.find.describe.next_rows import (
    Contested,
    Examples,
    contested_rows,
    labelling_sheet,
    most_contested,
    rows_to_label,
)
from rulesplit.find.report.item_page import LABEL_PAGE, ItemsDigest, items_page, label_page
from rulesplit.find.report.sheets import sheet_file
from rulesplit.find.report.table_page import Digest, findings_page
from rulesplit.pages.templates import REPORT
from rulesplit.tables.listings import FILE, plain_text
from rulesplit.tables.privacy import redacted


def page_files(
    findings: Findings, examples: Examples | None, source: str, notes: Sequence[str], forced: bool
) -> dict[str, bytes]:
    """Render the report and the sheet of rows to label if rules compete."""
    if findings.on_features or findings.items:
        return item_page_files(findings, examples, source, notes, forced)
    cards = [make_card(findings, member, examples) for member in range(len(findings.described))]
    contested = _withheld(contested_rows(findings, examples), findings)
    page = findings_page(Digest(findings, notes, forced), source, cards, contested)
    sheet = labelling_sheet(contested, findings.names, findings.target)
    return {REPORT: page.encode()} | sheet_file(sheet)


def _withheld(rows: list[Contested], findings: Findings) -> list[Contested]:
    """The rows without addresses and long numbers, in the text columns that no rule reads."""
    read = {name for column in findings.rule_set.columns for name in column.names}
    return [
        replace(row, cells={n: c if n in read else redacted(c) for n, c in row.cells.items()})
        for row in rows
    ]


def item_page_files(
    findings: Findings, examples: Examples | None, source: str, notes: Sequence[str], forced: bool
) -> dict[str, bytes]:
    """Render `page_files` for images, texts or features. Without `examples`, no item is shown."""
    digest, members = ItemsDigest(findings, notes, forced), range(len(findings.described))
    cards = [
        galleries(findings, member, examples, examples.encoder)
        if examples and examples.items
        else []
        for member in members
    ]
    rows = _to_label(findings, examples) if examples else []
    usual = agreed(findings, examples) if examples and examples.items and findings.rules[1:] else []
    files = {REPORT: items_page(digest, source, cards, usual, len(rows)).encode()}
    if findings.items:
        shown = (
            [Shown(examples.table.index[r], examples.items[r]) for r in rows] if examples else []
        )
        return files | labelling_files(digest, shown)
    table = examples.table.iloc[rows] if examples else pd.DataFrame()
    contested = [Contested(name, None, [], row.to_dict()) for name, row in table.iterrows()]
    sheet = labelling_sheet(contested, findings.names, findings.target)
    return files | sheet_file(sheet)


def labelling_files(digest: ItemsDigest, shown: Sequence[Shown]) -> dict[str, bytes]:
    """Render the items to label as a page, and as a CSV for `pick` with absolute image paths."""
    reader, target = digest.findings.items, digest.findings.target
    assert reader
    columns: dict[str, Any] = (
        {"row": [each.name for each in shown]} if reader.kind == "texts" else {}
    )
    columns[reader.column or FILE] = [
        each.item if isinstance(each.item, str) else plain_text(str(each.item.absolute()))
        for each in shown
    ]
    sheet = pd.DataFrame(columns | {target: None}, dtype=object)
    return sheet_file(sheet) | ({LABEL_PAGE: label_page(digest, shown).encode()} if shown else {})


def _to_label(findings: Findings, examples: Examples) -> list[int]:
    rows, rule_set = np.flatnonzero(np.isnan(examples.y)), findings.rule_set
    if len(findings.contenders) < 2 or not len(rows):
        return []
    predictions = rule_set.predict_table(examples.table.iloc[rows], findings.contenders)
    chosen = most_contested(
        predictions, predictions[..., 0], rows_to_label(findings), rule_set.target
    )
    return list(rows[chosen])
