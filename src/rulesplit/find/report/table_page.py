"""What `rulesplit find` shows: a page with a card for each rule, and a few lines for a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from rulesplit.find.describe.cards import Card
from rulesplit.find.describe.findings import Findings, Rule, Suspect
from rulesplit.find.describe.next_rows import Contested
from rulesplit.find.report.audit_page import measure, reliance_picture
from rulesplit.find.report.pictures import rule_picture
from rulesplit.find.search.scores import short
from rulesplit.find.search.targets import Classes
from rulesplit.pages.templates import render
from rulesplit.tables.schema import Name, listing

NUMBERS = ("No", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten")
THROUGH = {
    "value": "",
    "gaps": ", just by whether it is missing",
    "prefix": ", by how it starts",
    "order": ", by the order of the rows",
}


@dataclass(frozen=True)
class Digest:
    """The findings in words. `forced` says whether the number of rules was given."""

    findings: Findings
    notes: Sequence[str]
    forced: bool

    @property
    def headline(self) -> str:
        findings, target = self.findings, f"“{self.findings.target}”"
        count = len(findings.rules)
        if findings.signal == "none":
            return f"No rule predicts {target}: no model beats chance on {findings.held_out}."
        if self.forced and self._objection:
            return f"The table does not hold {count} good rules for {target}."
        weakly = ", though only weakly" if findings.signal == "weak" else ""
        if count < 2:
            return f"{NUMBERS[count]} rule predicts {target}{weakly if count else ''}."
        number = NUMBERS[count] if count < len(NUMBERS) else count
        return f"{number} separate rules each predict {target}{weakly}."

    @property
    def suspects(self) -> list[str]:
        """A sentence on each suspected leak, followed by advice on what to check."""
        suspects = self.findings.suspects
        lines = [self._suspect(each) for each in suspects]
        if any(each.through != "order" for each in suspects):
            advice = f"Check that {'each' if len(lines) > 1 else 'it'} is known before the outcome."
            lines[-1:] = [lines[-1], advice] if len(lines) > 1 else [f"{lines[0]} {advice}"]
        return lines

    @property
    def remarks(self) -> list[str]:
        """Caveats about the rules and scores, then notes on how rows and columns were handled."""
        findings, target, lines = self.findings, self.findings.rule_set.target, []
        if self.forced:
            doubt = (
                f", although {self._objection}" if self._objection else ", and there may be more"
            )
            lines.append(f"The number of rules was given{doubt}.")
        if findings.rules and findings.falls_back:
            lines.append(
                "Suspects are kept out of the other rules. A normal model that blends them in "
                f"gives {self.score(findings.normal)}."
            )
        scale = "0 is no better than the mean" if not target.chance else ".5 is chance"
        rows = f"{findings.n_searched:,} of the " if findings.n_searched < findings.n_rows else ""
        lines.append(
            f"Scores are {target.measure} ({scale}, 1 is perfect) with a 95% interval, "
            f"cross-validated on {rows}{findings.n_rows:,} rows."
        )
        if isinstance(target, Classes) and target.rare:
            listed = ", ".join(f"“{name}” ({count})" for name, count in target.rare.items())
            lines.append(f"Classes with too few rows to learn, left out: {listed}.")
        if unread := [f"{listing([name])} ({why})" for name, why in findings.set_aside.items()]:
            lines.append(f"Columns that no rule may read: {', '.join(unread)}.")
        for column in findings.rule_set.columns:
            if column.parts:
                lines.append(f"The one-hot columns {column.title} are read as one category.")
        return [*lines, *self.notes]

    def score(self, rule: Rule) -> str:
        if not rule.score:
            return f"accuracy {short(rule.held_out_accuracy, 3)}"
        return f"{self.findings.rule_set.target.measure} {rule.score}"

    def stand_ins(self, rule: Rule) -> list[str]:
        """A sentence for each of the rule's columns that others can replace."""
        options: dict[tuple[Name, ...], list[str]] = {}
        for each in rule.stand_ins:
            options.setdefault(each.replace, []).append(
                " with ".join(listing([c]) for c in each.columns)
            )
        return [
            f"Stand-ins{'' if {*old} == {*rule.columns} else f' for {listing(old)}'}, "
            f"which carry the same signal: {'; '.join(new)}"
            for old, new in options.items()
        ]

    def text(self) -> str:
        """Format the findings for a terminal."""
        findings = self.findings
        lines = [self.headline, *findings.structure]
        if findings.suspects:
            plural = "s" if len(findings.suspects) > 1 else ""
            lines += ["", f"Suspect{plural}, by {findings.rule_set.target.measure}:"]
            lines += [f"  {line}" for line in self.suspects]
        for title, rule in zip(findings.titles, findings.described, strict=True):
            lines += ["", f"{title}: {self.score(rule)}, from {listing(rule.columns)}"]
            lines += [f"  {line}" for line in rule.sketch.splitlines()]
            lines[-1] += f"   (matches the rule {rule.fidelity:.1%})"
            lines += [f"  {line}" for line in self.stand_ins(rule)]
        return "\n".join([*lines, "", *self.remarks])

    @property
    def _objection(self) -> str:
        """The first reason to reject one of the reported rules, or "" if there is none."""
        count = len(self.findings.rules)
        return next((step.objection for step in self.findings.steps[:count] if step.objection), "")

    @staticmethod
    def _suspect(suspect: Suspect) -> str:
        name, through = listing([suspect.column]), THROUGH[suspect.through]
        text = f"`{name}` alone gives {short(suspect.alone.value)}{through}"
        if not suspect.others:
            return f"{text}."
        others = f"{suspect.n_others} columns together" if suspect.n_others > 1 else "column"
        return f"{text}, and the other {others} {short(suspect.others.value)}."


def findings_page(
    digest: Digest, source: str, cards: list[Card], contested: list[Contested]
) -> str:
    findings, target = digest.findings, digest.findings.rule_set.target
    pictures = [rule_picture(card, target, findings.target) for card in cards]
    intact, reliance = findings.normal_reliance or (None, ())
    return render(
        "find/report/findings.html",
        digest=digest,
        findings=findings,
        source=source,
        classes=isinstance(target, Classes),
        cards=list(zip(cards, pictures, strict=True)),
        contested=contested,
        intact=intact,
        reliance=reliance,
        measure=measure(findings),
        picture=intact and reliance_picture(findings, intact, reliance),
        used=list(
            dict.fromkeys(
                name for i in findings.contenders for name in findings.described[i].columns
            )
        ),
    )
