"""What `rulesplit find` shows: a page with a card for each rule, and a few lines for a terminal."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.data.schema import alike_but_for_case, as_text, encode
from rulesplit.discovery.counterfactuals import counterfactual
from rulesplit.discovery.findings import Findings
from rulesplit.discovery.sample import Classes
from rulesplit.files import csv_text
from rulesplit.report.next_rows import contested_rows, labelling_sheet
from rulesplit.report.pictures import rule_picture
from rulesplit.report.templates import REPORT, render

LABEL_NEXT = "label_next.csv"
NUMBERS = ("No", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten")


@dataclass(frozen=True)
class Account:
    """The findings, with the table that they came from. `labels` may have gaps."""

    findings: Findings
    source: str
    table: pd.DataFrame
    labels: pd.Series
    notes: list[str]
    forced: bool  # whether the number of rules was given

    @property
    def headline(self) -> str:
        findings, target = self.findings, f"“{self.labels.name}”"
        count = len(findings.rules)
        number = NUMBERS[count] if count < len(NUMBERS) else str(count)
        if findings.signal == "none":
            return f"No rule predicts {target}: no model beats chance on the held-out rows."
        if findings.signal == "weak":
            return f"The signal is weak: no rule predicts {target} well."
        if self.forced and findings.steps[-1].objection:
            return f"The table does not hold {count} good rules for {target}."
        if count == 1:
            return f"One rule predicts {target}."
        return f"{number} separate rules each predict {target}."

    @property
    def remarks(self) -> list[str]:
        """What qualifies the headline, then what happened to the rows and the columns."""
        findings, lines = self.findings, []
        if findings.signal != "strong":
            scores = zip(findings.class_names, findings.class_accuracy, strict=True)
            listed = ", ".join(f"{score:.0%} of “{name}”" for name, score in scores)
            lines.append(
                f"On the held-out rows, the best model is right on {listed}; "
                f"guessing gives {1 / len(findings.classes):.0%}."
            )
        if self.forced:
            objection = findings.steps[-1].objection
            doubt = f", although {objection}" if objection else ", and there may be more"
            lines.append(f"The number of rules was given{doubt}.")
        labelled, held = self.labels.count(), len(findings.held_out_rows)
        lines.append(
            f"Of {len(self.table):,} rows, {findings.n_training_rows:,} were used for training "
            f"and {held:,} were held out."
        )
        if rare := findings.rare:
            listed = ", ".join(f"“{name}” ({count})" for name, count in rare.items())
            lines.append(f"Classes with too few rows to learn, left out: {listed}.")
        if findings.n_repeats:
            lines.append(f"Rows that are copies of others, left out: {findings.n_repeats:,}.")
        counted = held + findings.n_training_rows + findings.n_repeats + sum(rare.values())
        if spare := labelled - counted:
            lines.append(f"The rows are a random sample of each class; {spare:,} were not needed.")
        if unlabelled := len(self.table) - labelled:
            lines.append(f"Rows with no label, used only as candidates to label: {unlabelled:,}.")
        if aside := [f"{c.title} ({c.aside})" for c in findings.columns if c.aside]:
            lines.append(f"Columns set aside: {', '.join(aside)}.")
        if any(column.aside not in ("", "constant", "empty") for column in findings.columns):
            lines[-1] += " To use one, name it after --keep."
        if merged := [column.title for column in findings.columns if column.parts]:
            lines.append(f"One-hot columns, each set read as one category: {', '.join(merged)}.")
        for column in findings.columns:
            if pair := alike_but_for_case(column.levels):
                lines.append(f"In {column.title}, {pair[0]!r} and {pair[1]!r} count as different.")
        return lines + self.notes

    def text(self) -> str:
        """For a terminal."""
        lines = [self.headline]
        for title, rule in zip(self.findings.titles, self.findings.described, strict=False):
            columns = ", ".join(map(str, rule.columns))
            score = f"{rule.held_out_accuracy:.3f} on held-out rows"
            if abs(rule.held_out_accuracy - rule.balanced_accuracy) > 0.02:
                score += f" ({rule.balanced_accuracy:.3f} as a mean over the classes)"
            lines += ["", f"{title}: {score}, from {columns}"]
            lines += [f"  {line}" for line in rule.sketch.splitlines()]
            lines[-1] += f"   (matches the rule on {rule.fidelity:.1%})"
        return "\n".join([*lines, "", *self.remarks])

    def files(self) -> dict[str, bytes]:
        """The page, and the rows to label next. With fewer than two rules there are none."""
        findings = self.findings
        rows = np.flatnonzero(self.labels.notna())[findings.held_out_rows[:2000]]
        cards = [self._card(member, rows) for member in range(len(self.findings.titles))]
        contested = contested_rows(findings, self.table, self.labels)
        page = render(
            "findings.html",
            account=self,
            findings=findings,
            cards=cards,
            contested=contested,
            used=list(dict.fromkeys(name for rule in findings.rules for name in rule.columns)),
        )
        sheet = labelling_sheet(contested, list(self.table.columns), str(self.labels.name))
        return {REPORT: page.encode(), LABEL_NEXT: csv_text(sheet).encode("utf-8-sig")}

    def _card(self, member: int, rows: Classes) -> dict[str, Any]:
        findings, held = self.findings, self.table.iloc[rows]
        rule = findings.described[member]
        x = encode(findings.columns, held, findings.positions(rule))
        y = pd.Index(findings.class_names).get_indexer(list(map(as_text, self.labels.iloc[rows])))
        picture = base64.b64encode(rule_picture(findings, member, x, y)).decode()
        for row in range(min(3, len(held))):
            if (example := counterfactual(findings, member, held.iloc[[row]])).changes:
                break
        return {
            "title": self.findings.titles[member],
            "rule": rule,
            "columns": [
                (findings.columns[i].title, rule.importances[findings.columns[i].name])
                for i in findings.positions(rule)
            ],
            "picture": f"data:image/svg+xml;base64,{picture}",
            "row": held.index[row],
            "example": example,
        }
