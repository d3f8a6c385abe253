"""The files for people to read, in a model folder for images, texts or features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.analysis.findings import Findings
from rulesplit.analysis.galleries import Shown, agreed, galleries
from rulesplit.analysis.next_rows import (
    LABEL_NEXT,
    Contested,
    Examples,
    labelling_sheet,
    most_contested,
    rows_to_label,
)
from rulesplit.files import csv_text
from rulesplit.report.items import LABEL_PAGE, ItemsDigest, items_page, label_page
from rulesplit.report.templates import REPORT
from rulesplit.tables.listings import FILE, plain_text


def item_page_files(
    findings: Findings, examples: Examples | None, source: str, notes: Sequence[str], forced: bool
) -> dict[str, bytes]:
    """Without `examples`, none of them shows an item."""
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
    return files | {LABEL_NEXT: csv_text(sheet).encode("utf-8-sig")}


def labelling_files(digest: ItemsDigest, shown: Sequence[Shown]) -> dict[str, bytes]:
    """The items to label, as a page and as a file that `pick` reads from anywhere."""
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
    return {
        LABEL_NEXT: csv_text(sheet).encode("utf-8-sig"),
        LABEL_PAGE: label_page(digest, shown).encode(),
    }


def _to_label(findings: Findings, examples: Examples) -> list[int]:
    rows, rule_set = np.flatnonzero(np.isnan(examples.y)), findings.rule_set
    if len(findings.contenders) < 2 or not len(rows):
        return []
    predictions = rule_set.predict_table(examples.table.iloc[rows], findings.contenders)
    chosen = most_contested(
        predictions, predictions[..., 0], rows_to_label(findings), rule_set.target
    )
    return list(rows[chosen])
