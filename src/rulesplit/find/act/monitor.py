"""Whether the rules still agree on new rows as they did in cross-validation. It needs no labels."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rulesplit.arrays import Flags, Floats, Ints
from rulesplit.errors import RuleSplitError
from rulesplit.find.describe.findings import Findings, Link
from rulesplit.find.describe.links import left_over
from rulesplit.find.describe.next_rows import most_contested, rows_to_label
from rulesplit.find.search.rule_set import RuleSet
from rulesplit.find.search.scores import critical
from rulesplit.tables.kinds import describe_columns
from rulesplit.tables.schema import UNSEEN, encode, listing
from rulesplit.tables.sizes import FEWEST_ROWS

SOUND = 0.8  # a pair that keeps this share of its agreement raises no alarm, even if it fell
FEW = "too few rows to tell"
MEASURED = 0.1  # no value of a column of measurements has this share of the rows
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
    tests, wanted = len(findings.links) * (1 + len(periods)), rule_set.read_by(members)
    codes = encode(rule_set.columns, table, wanted)

    def faults(rows: Ints) -> dict[str, Flags]:
        whole = len(rows) == len(table)
        each = {
            rule_set.columns[i].title: _broken(rule_set, i, codes[rows, i], whole) for i in wanted
        }
        return {title: cells for title, cells in each.items() if cells.any()}

    def judge(rows: Ints) -> Monitoring:
        found, pairs = faults(rows), []
        broken = np.any([np.zeros(len(rows), bool), *found.values()], axis=0)
        for link in findings.links or ():
            both = predictions[rows][:, list(map(members.index, link.pair))]
            # Rules that are left to guess would dilute a break in the other rows.
            parts = [both, both[~broken]] if 0 < broken.sum() < len(rows) else [both]
            each = [_compare(link, part, findings, tests) for part in parts]
            pairs.append(next((pair for pair in each if pair.parted), each[0]))
        verdicts, blind = [pair.parted for pair in pairs], broken.mean() > 1 - SOUND
        alarm = True if any(verdicts) else None if None in verdicts or blind else False
        shares = [f"{name} in {c.mean():.0%}" for name, c in found.items() if c.mean() > 0.01]
        reason = FEW if alarm is None else ""
        if shares and (alarm or (blind and len(rows) >= FEWEST_ROWS)):
            reason = (
                f"cells are missing, stuck or new to training: {listing(shares, 5)} of the rows"
            )
        return Monitoring(alarm, reason, len(rows), pairs)

    whole, parts = judge(np.arange(len(table))), {n: judge(rows) for n, rows in periods.items()}
    alarming = [name for name in parts if parts[name].alarm]
    alarm, reason = whole.alarm, whole.reason
    if alarming and not alarm:
        alarm, reason = True, parts[alarming[-1]].reason
    elif alarm is False and (blind := [n for n in parts if parts[n].reason not in ("", FEW)]):
        alarm, reason = None, f"in {blind[-1]}, {parts[blind[-1]].reason}"

    # The latest rows are likeliest to show what has changed.
    rows = np.concatenate([periods[n] for n in alarming] or [np.arange(len(table))])[-CANDIDATES:]
    count = rows_to_label(findings)
    chosen = most_contested(predictions[rows], codes[rows][:, wanted], count, rule_set.target)
    if alarm and reason:  # those cells leave a rule with no confidence, even where it agrees
        suspect = np.flatnonzero(
            np.any([np.zeros(len(rows), bool), *faults(rows).values()], axis=0)
        )
        contested = np.intersect1d(chosen, suspect).astype(int).tolist()
        chosen = list(dict.fromkeys([*contested, *suspect[:count], *chosen]))[:count]
    to_label = table.index[rows[chosen]].tolist()
    return Monitoring(alarm, reason, len(table), whole.pairs, to_label, parts)


def _broken(rule_set: RuleSet, i: int, codes: Floats, whole: bool) -> Flags:
    """A column's cells that are new to training, far more often blank, or stuck at one value.

    Unless these are the `whole` table's rows, only a column of measurements can be stuck: a period
    may well have one category throughout.
    """
    column, summary = rule_set.columns[i], rule_set.summaries[i]
    shares, gaps = dict(zip(summary.values, summary.shares, strict=True)), 1 - sum(summary.shares)
    broken = rule_set.unfamiliar(i, codes)
    unknown = np.isnan(codes) | ((codes == UNSEEN) & bool(column.levels))
    if unknown.mean() - gaps - (shares.get(UNSEEN, 0) if column.levels else 0) > 1 - SOUND:
        broken = broken | unknown
    top = pd.Series(codes).value_counts(dropna=False).index[0]
    if np.isnan(top):
        cells, usual = np.isnan(codes), gaps
    else:
        cells = codes == top
        usual = shares.get(top, 0) if column.named else max(summary.shares, default=0)
    others = (1 - usual) * len(codes)  # so many cells should hold something else
    stuck = others >= FEWEST_ROWS and (~cells).sum() < (1 - SOUND) * others
    can_stick = column.kind != "date" and (whole or usual < MEASURED)
    return broken | cells if stuck and can_stick else broken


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
    periods = {str(name).removesuffix(".0"): part.index.to_numpy() for name, part in found}
    return periods | ({"(missing)": np.flatnonzero(by.isna())} if by.isna().any() else {})
