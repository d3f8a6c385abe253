"""The files of a model folder that are for people to read."""

from collections.abc import Sequence

from rulesplit.analysis.cards import make_card
from rulesplit.analysis.findings import Findings
from rulesplit.analysis.next_rows import LABEL_NEXT, Examples, contested_rows, labelling_sheet
from rulesplit.files import csv_text
from rulesplit.models.item_pages import item_page_files
from rulesplit.report.findings import Digest, findings_page
from rulesplit.report.templates import REPORT


def page_files(
    findings: Findings, examples: Examples | None, source: str, notes: Sequence[str], forced: bool
) -> dict[str, bytes]:
    """The report, and the rows to label next. With fewer than two rules there are none."""
    if findings.on_features or findings.items:
        return item_page_files(findings, examples, source, notes, forced)
    cards = [make_card(findings, member, examples) for member in range(len(findings.described))]
    contested = contested_rows(findings, examples)
    page = findings_page(Digest(findings, notes, forced), source, cards, contested)
    sheet = labelling_sheet(contested, findings.names, findings.target)
    return {REPORT: page.encode(), LABEL_NEXT: csv_text(sheet).encode("utf-8-sig")}
