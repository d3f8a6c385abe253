"""Whether the rules still agree on new rows as they did in cross-validation. It needs no labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Floats
from rulesplit.errors import RuleSplitError
from rulesplit.find.describe.findings import Findings, Link
from rulesplit.find.describe.links import left_over
from rulesplit.find.describe.next_rows import most_contested, rows_to_label
from rulesplit.find.search.scores import critical
from rulesplit.tables.kinds import describe_columns
from rulesplit.tables.schema import encode
from rulesplit.tables.sizes import FEWEST_ROWS

SOUND = 0.8  # a pair that keeps this share of its agreement raises no alarm, even if it fell
MOST_PERIODS = 36
CANDIDATES = 20_000  # rows among which those to label are chosen


@dataclass(frozen=True)
class Pair:
    """The agreement of two rules, given by their numbers, on some new rows.

    Attributes:
        kept: how much of their agreement is left: 1 as in cross-validation, 0 as if unrelated.
        low, high: its 90% interval, Bonferroni-corrected over all pairs and periods.
        same, same_before: how often they give the same answer now, and did then.
        parted: whether they stopped agreeing, or None if too few rows could hide even a full break.
    """

    rules: tuple[int, int]
    kept: float
    low: float
    high: float
    same: float
    same_before: float
    parted: bool | None


@dataclass(frozen=True)
class Monitoring:
    """The result of `monitor`.

    `alarm` is True or False, or None if there is no verdict. `reason` says why, if that is known.
    `to_label` has the index of the rows most worth labelling. `periods` has each period's result.
    """

    alarm: bool | None
    reason: str
    n_rows: int
    pairs: list[Pair] = field(default_factory=list)
    to_label: list[Any] = field(default_factory=list)
    periods: dict[str, "Monitoring"] = field(default_factory=dict)

    @property
    def parted(self) -> list[tuple[int, int]]:
        """The pairs of rule numbers that have stopped agreeing, overall or in any period."""
        return sorted(
            {p.rules for each in (self, *self.periods.values()) for p in each.pairs if p.parted}
        )


def monitor(findings: Findings, table: pd.DataFrame, by: pd.Series | None = None) -> Monitoring:
    """Test whether the rules still agree on these rows, overall and in each period of `by`."""
    if findings.links is None:
        raise RuleSplitError(
            "this model is from a folder of format 1, which does not record how its rules agreed: "
            "run `rulesplit find` on its table again"
        )
    if not findings.links:
        return Monitoring(
            None, "there are no two rules that agree, so nothing to compare", len(table)
        )
    rule_set, members = findings.rule_set, findings.compared
    predictions = rule_set.predict_table(table, members)
    periods = {} if by is None else _periods(by)
    tests = len(findings.links) * (1 + len(periods))

    def judge(rows: Any) -> Monitoring:
        part = predictions[rows]
        pairs = [
            _compare(link, part[:, list(map(members.index, link.pair))], findings, tests)
            for link in findings.links or ()
        ]
        verdicts = [pair.parted for pair in pairs]
        alarm = True if any(verdicts) else None if None in verdicts else False
        return Monitoring(alarm, "too few rows to tell" if alarm is None else "", len(part), pairs)

    whole, parts = judge(slice(None)), {name: judge(rows) for name, rows in periods.items()}
    alarm = any(part.alarm for part in parts.values()) or whole.alarm
    # The latest rows are likeliest to show what has changed.
    rows = np.concatenate(
        [rows for name, rows in periods.items() if parts[name].alarm] or [np.arange(len(table))]
    )[-CANDIDATES:]
    wanted = rule_set.read_by(members)
    codes = encode(rule_set.columns, table.iloc[rows], wanted)[:, wanted]
    chosen = most_contested(predictions[rows], codes, rows_to_label(findings), rule_set.target)
    reason = whole.reason if alarm is None else ""
    if alarm:
        # Missing or unseen values can also leave a rule with the same answers but no confidence.
        strange = {
            rule_set.columns[i].title: rule_set.unfamiliar(i, c)
            for i, c in zip(wanted, codes.T, strict=True)
        }
        shares = [
            f"{name} in {rows.mean():.0%}" for name, rows in strange.items() if rows.mean() > 0.01
        ]
        if shares:
            reason = f"cells are missing or new to training: {', '.join(shares)} of the rows"
        blind = np.flatnonzero(np.any([*strange.values()], axis=0)).tolist()
        chosen = list(dict.fromkeys(chosen + blind))[: rows_to_label(findings)]
    return Monitoring(
        alarm, reason, len(table), whole.pairs, table.index[rows[chosen]].tolist(), parts
    )


def _compare(link: Link, both: Floats, findings: Findings, tests: int) -> Pair:
    a, b = both[:, 0], both[:, 1]
    target, left = findings.rule_set.target, left_over(link, a, b)
    error = np.hypot(max(link.spread, left.std()) / np.sqrt(len(left)), link.error) / link.strength
    reach = float(critical(np.log(tests / 2)) * error)  # only a fall matters, so it is one-sided
    kept = float(1 + left.mean() / link.strength)
    parted: bool | None = kept + reach < 1 and kept < SOUND
    if len(left) < FEWEST_ROWS or not (parted or kept - reach > 0):
        parted = None
    same = float(1 - target.differ(target.answer(a), target.answer(b)).mean())
    return Pair(
        (link.pair[0] + 1, link.pair[1] + 1),
        kept,
        kept - reach,
        kept + reach,
        same,
        link.same,
        parted,
    )


def _periods(by: pd.Series) -> dict[str, Any]:
    """The positions of each period's rows, in order. Dates go by day, week, month or longer."""
    [column] = describe_columns(by.to_frame("by"))
    by = by.reset_index(drop=True)
    if column.kind == "date":
        dates = pd.to_datetime(pd.Series(column.encode(by)), unit="D")
        options = [dates.dt.to_period(length) for length in "DWMQY"]
        fitting = (
            each for each in options if each.nunique() <= min(MOST_PERIODS, max(len(by) // 100, 2))
        )
        by = next(fitting, options[-1])
    elif column.kind == "number" and by.nunique() > MOST_PERIODS:
        by = pd.qcut(by, min(MOST_PERIODS // 3, max(len(by) // 100, 2)), duplicates="drop")
    if by.nunique() > 3 * MOST_PERIODS:
        raise RuleSplitError(
            f"{by.nunique():,} periods are too many; the limit is {3 * MOST_PERIODS}"
        )
    found = by.groupby(by, observed=True, sort=column.kind != "category")
    return {str(name).removesuffix(".0"): part.index.to_numpy() for name, part in found}
