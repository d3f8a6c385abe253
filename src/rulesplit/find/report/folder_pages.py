"""The files of a model folder that are for people to read."""

from collections.abc import Sequence
from dataclasses import replace

from rulesplit.find.describe.findings import Findings
from rulesplit.find.describe.next_rows import Contested, Examples, contested_rows, labelling_sheet
from rulesplit.find.report.digest import Digest
from rulesplit.find.report.findings_page import findings_page
from rulesplit.find.report.items import labelling_files
from rulesplit.pages.templates import REPORT
from rulesplit.tables.privacy import redacted


def page_files(
    findings: Findings, examples: Examples | None, source: str, notes: Sequence[str], forced: bool
) -> dict[str, bytes]:
    """Render the report, and the sheet of rows to label if rules compete."""
    contested = _withheld(contested_rows(findings, examples), findings)
    page = findings_page(Digest(findings, notes, forced), source, examples, contested)
    sheet = labelling_sheet(contested, findings.names, findings.target)
    return {REPORT: page.encode()} | labelling_files(findings, sheet)


def _withheld(rows: list[Contested], findings: Findings) -> list[Contested]:
    """The rows without addresses and long numbers, in the text columns that no rule reads."""
    read = set(findings.columns_read(range(len(findings.rule_set.predictors))))
    return [
        replace(row, cells={n: c if n in read else redacted(c) for n, c in row.cells.items()})
        for row in rows
    ]
