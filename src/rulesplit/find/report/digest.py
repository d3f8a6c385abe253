"""The findings in words, for the report and for a terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rulesplit.encoders.views import CONTENT
from rulesplit.find.describe.findings import Findings, Rule, Suspect
from rulesplit.find.search.scores import short
from rulesplit.find.search.targets import Classes
from rulesplit.tables.schema import Name, listing

NUMBERS = ("No", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten")
THROUGH = {
    "gaps": " just by whether it is missing",
    "prefix": " by how it starts",
    "order": " by the order of the rows",
    "words": " by its words",
    "length": " by its length",
    "style": " by its style",
}
PERFECT = 0.95  # of the way from chance
SPREAD = (
    "Columns that are no suspects predict almost perfectly together. A leak can be spread over "
    "more than three columns."
)
VIEWS_EXPLAINED = (
    "Texts and images are searched through views. A view such as words or border is the output of "
    "a linear model on those alone."
)
RANKED, TOLD = 6, 6  # the columns, beside the suspects, and the classes that a terminal shows
TESTED = (
    "Tested: whether one to three columns determine the target, whether part of a column gives "
    "some rows away, and whether one column does as well as all the rest."
)
UNTESTED = (
    "No table can show whether a column is known before the outcome, so check that for the "
    "columns that rank highest."
)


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
            apart = "apart from the suspects, " if findings.suspects else ""
            reason = f"{apart}no model beats chance on {findings.held_out}"
            return f"No rule predicts {target}: {reason}."
        if self.forced and self._objection:
            return f"The table does not hold {count} good rules for {target}."
        weak = findings.signal == "weak" and all(s.kind != "exact" for s in findings.suspects)
        weakly = ", though only weakly" if weak else ""
        if count < 2:
            return f"{NUMBERS[count]} rule predicts {target}{weakly if count else ''}."
        number = NUMBERS[count] if count < len(NUMBERS) else count
        return f"{number} separate rules each predict {target}{weakly}."

    @property
    def suspects(self) -> list[tuple[str, str, list[str]]]:
        """For each finding: its kind, a sentence, and the lines of its formula or rows."""
        return [(s.kind, self._finding(s), s.detail.splitlines()) for s in self._distinct()]

    @property
    def without_suspects(self) -> list[str]:
        """A sentence on the score of the other columns, if there are suspects."""
        suspects = self.findings.suspects
        if not suspects or not suspects[0].others:
            return []
        count, score = suspects[0].n_others, short(suspects[0].others.value)
        noun = "views and columns" if self.findings.telling else "columns"
        others = f"The other {count:,} {noun} together give" if count > 1 else "What is left gives"
        return [f"{others} {self.alone_measure} {score}."]

    @property
    def alone_measure(self) -> str:
        """What suspects and single columns are scored by."""
        classes = isinstance(self.findings.rule_set.target, Classes)
        return "AUC" if classes else "rank R²" if self.findings.ranking else "R²"

    @property
    def ranking(self) -> list[tuple[str, float, str]]:
        """Each column's title, its score alone, and its kind of finding if it has one."""
        kinds = {n: s.kind for s in self.findings.suspects for n in s.names}
        kinds |= {c.title: kinds.get(c.name, "") for c in self.findings.rule_set.columns if c.parts}
        return [(listing([n]), score, kinds.get(n, "")) for n, score in self.findings.ranking]

    @property
    def limits(self) -> list[str]:
        """What was tested, and what was not. No report gives an all-clear."""
        findings, chance = self.findings, self.findings.rule_set.target.chance
        clean = (r for r in findings.described if r.columns[3:] and not self.reads_suspect(r))
        best = max((rule.score.value for rule in clean if rule.score), default=chance)
        perfect = best > chance + (1 - chance) * PERFECT and not findings.on_features
        return [TESTED, UNTESTED, *([SPREAD] if perfect else [])] if findings.ranking else []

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
        if findings.views and not findings.on_features:
            lines.append(VIEWS_EXPLAINED)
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
        for kind, sentence, details in self.suspects:
            lines += ["", f"{kind.capitalize()}: {sentence}", *(f"  {line}" for line in details)]
        for name, told in findings.telling.items():
            if told:
                listed = [f"  “{label}”: {words}" for label, words in told.items()]
                listed[TOLD:] = (
                    [f"  and {len(told) - TOLD} more in the report"] if listed[TOLD:] else []
                )
                lines += ["", f"What points to each class in `{name}`:", *listed]
        lines += ["", *self.without_suspects, *self._ranking_lines()]
        for member, rule in enumerate(findings.described):
            title, suspect = findings.titles[member], self.reads_suspect(rule)
            lines += ["", f"{title}: {self.score(rule)}, from {findings.reads(member)}"]
            lines[-1] += " (reads a suspect)" if suspect else ""
            if self.sketched(member):
                lines += [f"  {line}" for line in rule.sketch.splitlines()]
                lines[-1] += f"   (matches the rule {rule.fidelity:.1%})"
            lines += [f"  {line}" for line in self.stand_ins(rule)]
        return "\n".join([*lines, "", *self.remarks]).replace("\n\n\n", "\n\n")

    def sketched(self, member: int) -> bool:
        """Whether a rule's sketch says anything. One on a view's score or on features does not."""
        scored = any(view.head for view in self.findings.views_read([member]))
        return not (scored or self.findings.on_features)

    def reads_suspect(self, rule: Rule) -> bool:
        return any({*s.names} & {*rule.columns} for s in self.findings.suspects)

    def _ranking_lines(self) -> list[str]:
        """The head of the ranking for a terminal, with a few suspects and a few other columns."""
        suspects = [row for row in self.ranking if row[2]][:RANKED]
        others = [row for row in self.ranking if not row[2]][:RANKED]
        rows = [row for row in self.ranking if row in suspects + others]
        lines = [
            f"  {short(score):>5}  {name}{kind and f' ({kind})'}" for name, score, kind in rows
        ]
        heading = f"The best columns alone, by {self.alone_measure}:"
        return [heading, *lines, *self.limits] if rows else []

    @property
    def _objection(self) -> str:
        """The first reason to reject one of the reported rules, or "" if there is none."""
        count = len(self.findings.rules)
        return next((step.objection for step in self.findings.steps[:count] if step.objection), "")

    def _distinct(self) -> Iterator[Suspect]:
        """Yield the first suspect of each finding."""
        told: set[Name] = set()
        for each in self.findings.suspects:
            if each.names[0] not in told:
                yield each
            told |= {*each.names, *each.partners}

    def _finding(self, suspect: Suspect) -> str:
        def quoted(names: Sequence[Name], most: int = 8) -> str:
            titles = [f"`{listing([name])}`" for name in names[:most]]
            titles += [f"{len(names) - most:,} more"] if names[most:] else []
            return " and ".join(filter(None, [", ".join(titles[:-1]), titles[-1]]))

        target, names = f"“{self.findings.target}”", quoted([suspect.column, *suspect.partners])
        through, copies = THROUGH.get(suspect.through, ""), suspect.copies
        score = f"{self.alone_measure} {short(suspect.alone.value)}"
        does, gives = ("do", "give") if suspect.partners else ("does", "gives")
        if suspect.kind == "strong" and suspect.view and suspect.through not in CONTENT:
            return (
                f"{names} predicts {target}{through} alone ({score}). Unless that is a true cause, "
                "a model may learn it in place of the content."
            )
        if suspect.kind == "strong":
            family = f", with its family ({quoted(copies, 3)})," if copies else ""
            return (
                f"{names}{family} {does} as well as all the other columns together{through} "
                f"({score}). It may be a true cause: check that it is known before the outcome."
            )
        if suspect.kind == "exact":
            verb = "together all but determine" if suspect.partners else "all but determines"
            text = f"{names} {verb} {target}{through} ({score})."
        else:
            where = "in part" if suspect.through == "recoding" else "in some rows"
            text = f"{names} {gives} {target} away {where}."
        return text + (f" So do{'' if copies[1:] else 'es'} {quoted(copies)}." if copies else "")
