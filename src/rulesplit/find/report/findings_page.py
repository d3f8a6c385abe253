"""The report of `rulesplit find`: the verdict, a card for each rule, and the rows to label."""

from rulesplit.find.describe.cards import make_card
from rulesplit.find.describe.galleries import Gallery, agreed, rule_galleries, view_galleries
from rulesplit.find.describe.next_rows import Contested, Examples
from rulesplit.find.report.audit_page import measure, reliance_picture
from rulesplit.find.report.digest import Digest
from rulesplit.find.report.items import HELPERS
from rulesplit.find.report.pictures import rule_picture
from rulesplit.find.search.targets import Classes
from rulesplit.pages.templates import render

MOST_COLUMNS = 30  # in a list of rows


def findings_page(
    digest: Digest, source: str, examples: Examples | None, contested: list[Contested]
) -> str:
    """Without `examples`, the page shows no row, text or image."""
    findings, target = digest.findings, digest.findings.rule_set.target
    members = range(len(findings.described))
    cards = [] if findings.on_features else [make_card(findings, i, examples) for i in members]
    embedding = findings.views[0] if findings.on_features and findings.views else None
    galleries: list[list[Gallery]] = [[] for _ in members]
    usual, pictured = [], {}
    if examples and embedding:
        galleries = [rule_galleries(findings, i, examples, embedding) for i in members]
        usual = agreed(findings, examples, embedding) if findings.rules[1:] else []
    if examples:
        shown = (view for view in examples.views if view.tone and view.names[0] in findings.telling)
        pictured = {
            view.names[0]: (view, view_galleries(view, findings, examples)) for view in shown
        }
    intact, reliance = findings.normal_reliance or (None, ())
    used = findings.sources(n for i in findings.contenders for n in findings.described[i].columns)
    return render(
        "find/report/findings.html",
        digest=digest,
        findings=findings,
        source=source,
        classes=isinstance(target, Classes),
        cards=[(card, rule_picture(card, target, findings.target)) for card in cards],
        tones={view.source: view.tone for view in findings.views},
        embedding=embedding,
        galleries=galleries,
        usual=usual,
        pictured=pictured,
        contested=contested,
        intact=intact,
        reliance=reliance,
        measure=measure(findings),
        picture=intact and reliance_picture(findings, intact, reliance),
        used=used[:MOST_COLUMNS],
        **HELPERS,
    )
