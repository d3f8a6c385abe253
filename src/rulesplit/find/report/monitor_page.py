"""What `monitor` found, in words and as a page with a plot."""

from rulesplit.find.act.monitor import SOUND, Monitoring, Pair
from rulesplit.find.describe.findings import Findings

LISTED_ROWS = 20


def verdict(period: Monitoring) -> str:
    return period.reason if period.alarm is None else "parted" if period.alarm else "agree"


def share(kept: float) -> str:
    """Rules can agree more than they did, or less than by chance, but keep only all or none."""
    return f"{min(max(kept, 0), 1):.0%}"


def headline(result: Monitoring) -> str:
    if result.alarm is None:
        return f"No verdict on {result.n_rows:,} rows: {result.reason}."
    if not result.alarm:
        return f"No alarm: on {result.n_rows:,} rows, the rules still agree."
    pairs = ", ".join(f"{a} and {b}" for a, b in result.parted)
    if result.parted[1:]:
        return f"Alarm: these pairs of rules have parted: {pairs}."
    return f"Alarm: rules {pairs} have parted."


def monitoring_lines(findings: Findings, result: Monitoring) -> list[str]:
    lines = [headline(result), *_sentences(findings, result)]
    for name, period in result.periods.items():
        weakest = min(pair.kept for pair in period.pairs)
        lines.append(
            f"  {name}: {share(weakest)} kept in {period.n_rows:,} rows; {verdict(period)}"
        )
    if result.alarm and result.to_label:
        more = ", ..." if len(result.to_label) > LISTED_ROWS else ""
        rows = ", ".join(map(str, result.to_label[:LISTED_ROWS]))
        lines.append(
            f"To learn which rule still holds, label these rows and run `pick`: {rows}{more}"
        )
    return lines


def monitoring_page(findings: Findings, result: Monitoring, source: str, by: str | None) -> str:
    from rulesplit.pages.templates import render

    return render(
        "find/report/monitor.html",
        result=result,
        headline=headline(result),
        sentences=_sentences(findings, result),
        source=source,
        by=by,
        verdict=verdict,
        share=share,
        picture=_plot(result, by) if result.pairs else None,
    )


def _sentences(findings: Findings, result: Monitoring) -> list[str]:
    cause = [f"One cause may be that {result.reason}."] if result.alarm and result.reason else []
    return [*(_sentence(findings, pair) for pair in result.pairs), *cause]


def _sentence(findings: Findings, pair: Pair) -> str:
    a, b = (f"{number} ({findings.reads(number - 1, 3)})" for number in pair.rules)
    return (
        f"Rules {a} and {b} keep {share(pair.kept)} of their agreement "
        f"({share(pair.low)} to {share(pair.high)}). They give the same answer on {pair.same:.0%} "
        f"of these rows, and did on {pair.same_before:.0%}."
    )


def _plot(result: Monitoring, by: str | None) -> str:
    from rulesplit.find.report.pictures import (  # matplotlib is slow to import
        SVG_COLOURS,
        shortened,
        svg_figure,
    )

    periods = result.periods or {"all rows": result}
    with svg_figure(7, 3.6) as (plot, address):
        for i, pair in enumerate(result.pairs):
            each = [period.pairs[i] for period in periods.values()]
            plot.errorbar(
                [place + 0.4 * i / len(result.pairs) for place in range(len(each))],
                [one.kept for one in each],
                [one.high - one.kept for one in each],
                fmt="o",
                color=SVG_COLOURS[i % len(SVG_COLOURS)],
                label="rules {} and {}".format(*pair.rules),
            )
        plot.axhspan(SOUND, 2, color="#009e73", alpha=0.08)
        for level in (0, 1):
            plot.axhline(level, color="grey", linestyle=":")
        lowest = min(pair.kept for period in periods.values() for pair in period.pairs)
        plot.set_xticks(
            range(len(periods)), [shortened(name, 22) for name in periods], rotation=45, ha="right"
        )
        plot.set(
            xlabel=shortened(by or "", 50),
            ylabel="agreement kept",
            ylim=(min(lowest, 0) - 0.25, 1.5),
        )
        plot.figure.legend(loc="outside upper center", ncols=3, frameon=False)
        return address()
