"""The result of an audit, as lines of text and as an HTML page with a plot."""

import math
from collections.abc import Sequence

from rulesplit.find.act.audit import SEEN_IN_TRAINING, Audit
from rulesplit.find.describe.findings import Findings, Reliance
from rulesplit.find.report.pictures import SVG_COLOURS, shortened, svg_figure
from rulesplit.find.search.scores import Score
from rulesplit.find.search.targets import Classes
from rulesplit.pages.templates import render
from rulesplit.tables.schema import listing


def measure(findings: Findings) -> str:
    return "balanced accuracy" if isinstance(findings.rule_set.target, Classes) else "R²"


def percent(share: float) -> str:
    return "undefined" if math.isnan(share) else f"{share:.0%}"


def audit_lines(audit: Audit) -> list[str]:
    """A headline, and a line for each rule."""
    findings = audit.findings
    lines = [f"The model's {measure(findings)} is {audit.score} on {audit.n_rows:,} rows."]
    if math.isnan(audit.reliance[0].share):
        lines.append("That is no better than chance, so it has no lead to lose.")
        if isinstance(findings.rule_set.target, Classes):
            lines[-1] += " Are its classes swapped?"
    for title, rule, each in zip(findings.titles, findings.described, audit.reliance, strict=True):
        lines.append(
            f"{title} ({listing(rule.columns)}): "
            f"reliance {percent(each.share)}; if it breaks, {each.broken}"
        )
    return [*lines, f"Warning: {SEEN_IN_TRAINING}"] if audit.seen_in_training else lines


def audit_page(audit: Audit, model: str, source: str) -> str:
    return render(
        "find/report/audit.html",
        findings=audit.findings,
        model=model,
        source=source,
        lines=audit_lines(audit),
        measure=measure(audit.findings),
        reliance=audit.reliance,
        picture=reliance_picture(audit.findings, audit.score, audit.reliance),
    )


def reliance_picture(findings: Findings, intact: Score, reliance: Sequence[Reliance]) -> str:
    """Plot the model's score on intact rows, and with each rule's columns permuted in turn."""
    scores = [intact, *(each.broken for each in reliance)]
    names = [
        f"rule {i} broken: {shortened(listing(rule.columns))}"
        for i, rule in enumerate(findings.described, 1)
    ]
    with svg_figure(6.4, 0.9 + 0.4 * len(scores)) as (plot, address):
        for row, score in enumerate(scores):
            colour = SVG_COLOURS[0] if row == 0 else SVG_COLOURS[1]
            plot.plot([score.low, score.high], [row, row], color=colour)
            plot.plot(score.value, row, "o", color=colour)
        plot.axvline(intact.value, color=SVG_COLOURS[0], linestyle=":")
        plot.set_yticks(range(len(scores)), ["as things are", *names])
        plot.set(xlabel=measure(findings), ylim=(len(scores) - 0.5, -0.5))
        return address()
