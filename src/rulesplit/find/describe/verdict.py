"""The verdict in words: each finding's formula or rows, and the ranking of the columns."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rulesplit.arrays import Flags, Floats
from rulesplit.encoders.tables import read_inputs
from rulesplit.encoders.views import CONTENT, NO_PHRASE
from rulesplit.find.describe.findings import Suspect
from rulesplit.find.describe.imitation import imitate
from rulesplit.find.describe.sketch import Condition, input_columns
from rulesplit.find.search.case import Finding
from rulesplit.find.search.exact import Fit
from rulesplit.find.search.formulas import Term, WeightedSum
from rulesplit.find.search.pieces import Piece
from rulesplit.find.search.sample import Sample
from rulesplit.find.search.smooth import inner_range
from rulesplit.find.search.suspects import Verdict
from rulesplit.find.search.targets import Classes
from rulesplit.tables.schema import Column, Name

FAITHFUL = 0.97  # the share of rows on which a sketch must be right to be shown as the formula
MOST_LINES = 6
WORTH_SHOWING = 0.2  # of the way from chance to perfect


def suspects(verdict: Verdict, sample: Sample, target: str) -> Iterator[Suspect]:
    """Yield a `Suspect` for each column of each finding, but one for a strong family."""

    def names(columns: list[int]) -> tuple[Name, ...]:
        return tuple(name for i in columns for name in sample.columns[i].names)

    for first in verdict.findings:
        for finding in (first, *first.copies):
            copies = [i for i in first.columns if i not in finding.own and i not in sample.kept]
            detail = _detail(finding, sample, target)
            own = [(i, name) for i in finding.own if i not in sample.kept for name in names([i])]
            for i, name in own:  # each column of a one-hot set is a suspect
                view = sample.views[i].view if i in sample.views else None
                yield Suspect(
                    view.source if view and not view.tone else name,
                    _through(finding, i, sample),
                    finding.score,
                    verdict.others,
                    len(verdict.left),
                    detail,
                    finding.kind,
                    partners=tuple(other for other in names(finding.own) if other != name),
                    copies=names(copies),
                    view=view.names[0] if view else "",
                )


def ranking(verdict: Verdict, sample: Sample) -> tuple[tuple[Name, float], ...]:
    order = np.argsort(-verdict.alone, kind="stable")
    titles = [column.title if column.parts else column.name for column in sample.columns]
    return tuple((titles[i], round(float(verdict.alone[i]), 4)) for i in order)


def telling(verdict: Verdict, sample: Sample) -> dict[str, dict[str, str]]:
    """What points to each class, in the views that are suspects or that are words and predict."""
    chance, suspected = sample.target.chance, {i for each in verdict.findings for i in each.columns}
    return {
        each.view.names[0]: each.telling
        for i, each in sample.views.items()
        if i in suspected
        or (each.view.kind in CONTENT and verdict.alone[i] > chance + (1 - chance) * WORTH_SHOWING)
    }


def _through(finding: Finding, column: int, sample: Sample) -> str:
    if column in sample.views:
        return sample.view_kind(column).replace("phrase", "words")
    how = finding.pieces[0].how if finding.pieces else ""
    if how.startswith("recoded"):
        return "recoding"
    if (column, column) in finding.inputs or how == "filled":
        return "gaps"
    if column in sample.identifiers - sample.marks:
        return "order"
    return "prefix" if sample.columns[column].prefix else "value"


def _detail(finding: Finding, sample: Sample, target: str) -> str:
    """The formula or the rows, a line each. No value of a column that may name people is shown."""
    lines = []
    viewed = sample.views.get(finding.own[0])
    scored = viewed and viewed.view.head  # whose thresholds would mean nothing to a reader
    if viewed and viewed.view.kind == "phrase" and finding.fit:
        lines = _phrases(sample.x[:, finding.own[0]], sample.columns[finding.own[0]], sample)
    elif finding.fit and not scored and sample.identifiers.isdisjoint(finding.own):
        lines = _formula(finding.fit, sample, target)
    lines += [_piece(each, sample, target) for each in finding.pieces]
    if lines[MOST_LINES:]:
        lines[MOST_LINES - 1 :] = [f"and {len(lines) - MOST_LINES + 1} more lines"]
    if finding.fit and not (rows := finding.fit.rows).all():
        lines.append(f"in the {rows.sum():,} of {len(rows):,} rows searched that have no gap")
    if {*finding.own} <= sample.marks and not (finding.fit and lines):
        title = sample.columns[finding.own[0]].title
        lines.append(f"if {title} names groups, such as patients, say so with --groups {title}")
    return "\n".join(lines)


def _phrases(codes: Floats, column: Column, sample: Sample) -> list[str]:
    rows = {column.show(code): codes == code for code in np.unique(codes)}
    return [f"where {_has(phrase)}, {_given(own, sample)}" for phrase, own in rows.items()]


def _has(*phrases: str) -> str:
    listed = " or ".join(each if each == NO_PHRASE else f"“{each}”" for each in phrases)
    return f"the text has {listed}"


def _formula(fit: Fit, sample: Sample, target: str) -> list[str]:
    """An equation, or a sketch of the target on the fit's inputs if that is faithful."""
    columns, values = input_columns(sample.columns, fit.inputs), read_inputs(sample.x, fit.inputs)
    if fit.formula:
        if fit.formula.linear:
            return [_equation(fit.formula, sample, target)]
        largest = max(fit.formula.weights, key=abs)
        if min(fit.formula.weights) < 0 < max(fit.formula.weights) and not fit.formula.logs:
            largest = abs(largest) * (np.sign(np.nanmedian(fit.formula(sample.x))) or 1)
        weights = tuple(float(f"{weight / largest:.6g}") for weight in fit.formula.weights)
        formula = replace(fit.formula, weights=weights, offset=0.0, exponent=fit.formula.logs)
        dates = all(column.kind in ("date", "duration") for column in columns)
        kind = "days" if dates and not formula.logs and not sum(formula.weights) else "number"
        columns = [Column(_expression(formula, sample), kind)]
        values = formula.answer(formula(sample.x))[:, None]
    if not isinstance(sample.target, Classes):
        return [f"{target} is a function of {', '.join(column.title for column in columns)}"]
    truth = np.eye(len(sample.target.names))[sample.target.strata(sample.y)]
    sketch, lines = imitate(values, truth, columns, sample.target)
    recalls = truth.T @ (sketch(values) == sample.y) / truth.sum(0).clip(1)
    if recalls.mean() >= FAITHFUL:
        return lines
    return [f"{target} is a function of {columns[0].title}"] if fit.formula else []


def _equation(formula: WeightedSum, sample: Sample, target: str) -> str:
    rows = np.isfinite(answers := formula.answer(formula(sample.x)))
    misses = np.abs(answers - sample.y)[rows]
    sign = "=" if np.quantile(misses, 0.99) < 1e-3 * np.std(sample.y) else "≈"
    constant, right = _rounded(formula, sample.y), _expression(formula, sample)
    if formula.logs and formula.exponent:
        right = right if constant == 1 else f"{constant:g} × {right}".replace(" × 1 / ", " / ", 1)
    else:
        right += f" {'−' if constant < 0 else '+'} {abs(constant):g}" if constant else ""
        right = f"exp({right})" if formula.exponent else right
    return f"{target} {sign} {right}"


def _rounded(formula: WeightedSum, y: Floats) -> float:
    """A product's factor, or a sum's constant to a hundredth of the target's spread."""
    if formula.logs and formula.exponent:
        return float(f"{np.exp(formula.offset):.3g}")
    return round(formula.offset, 2 - (0 if formula.exponent else round(np.log10(np.std(y)))))


def _expression(formula: WeightedSum, sample: Sample) -> str:
    """Write a sum, or a product of powers, with the positive terms first."""
    titles = (_product(term, sample) for term in formula.terms)
    text = ""
    for weight, title in sorted(zip(formula.weights, titles, strict=True), key=lambda t: t[0] < 0):
        size = "" if abs(weight) == 1 else f"{abs(weight):g}"
        if formula.logs and formula.exponent:
            text += f" {'/' if weight < 0 else '×'} {title}{size and '^' + size}"
        else:
            term = f"log({title})" if formula.logs else title
            text += f" {'−' if weight < 0 else '+'} {size and size + ' × '}{term}"
    return {"+": "", "×": "", "−": "−", "/": "1 / "}[text[1]] + text[3:]


def _product(term: Term, sample: Sample) -> str:
    above, below = (
        [sample.columns[i].title for i, own in term if own == power] for power in (1, -1)
    )
    return " / ".join([" × ".join(above), *below])


def _piece(piece: Piece, sample: Sample, target: str) -> str:
    """Say which rows are given away, and how many they are."""
    column, values = sample.columns[piece.column], sample.x[:, piece.column]
    inside, title, count = values[piece.rows], column.title, piece.rows.sum()
    present = np.unique(inside[~np.isnan(inside)])
    if piece.how == "equal":
        return f"{title} equals “{target}” in {count:,} of the {len(values):,} rows searched"
    if piece.how.startswith("recoded"):
        what = f"whether {title} is missing" if piece.how == "recoded gaps" else title
        return f"{what} follows from “{target}”, and so narrows it down in every row"
    if sample.view_kind(piece.column) == "phrase":
        where = _has(*map(column.show, present))
    elif piece.column in sample.views and sample.views[piece.column].view.head:
        where = f"{title} stands out"
    elif piece.how == "filled" or not len(present):
        where = f"{title} is {'filled in' if len(present) else 'missing'}"
    elif piece.column in sample.marks:
        which = f"one of {len(present):,} values" if present[1:].size else "a certain value"
        where = f"{title} has {which}"
    elif piece.how == "range":
        low, high = map(column.show, inner_range(inside, 0.01))
        where = f"{title} is between about {low} and {high}"
    elif piece.how == "uncommon" and present[1:].size:
        levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        where = f"{title} is filled in and is not {column.show(levels[counts.argmax()])}"
    else:
        where = Condition(0, levels=tuple(present), missing=bool(np.isnan(inside).any())).text(
            column
        )
    if not piece.labels:
        return f"where {where} ({count:,} rows), it rises or falls exactly with “{target}”"
    told = "" if piece.via is None else f", in step with {sample.columns[piece.via].title}"
    if piece.lacks is not None:
        return f"where {where}, {_lacking(piece.rows, piece.lacks, sample)}{told}"
    return f"where {where}, {_given(piece.rows, sample)}{told}"


def _lacking(rows: Flags, label: float, sample: Sample) -> str:
    own, shown = sample.y == label, f"“{sample.target.show(label)}”"
    counts = f"{own[rows].sum():,} of {rows.sum():,}"
    return f"{counts} rows are {shown}, against {own.mean():.0%} of all rows"


def _given(rows: Flags, sample: Sample) -> str:
    """Count the commonest label in these rows."""
    labels, counts = np.unique(sample.y[rows], return_counts=True)
    count, label, most = counts.sum(), labels[counts.argmax()], counts.max()
    many = f"all {count:,}" if most == count else f"{most:,} of {count:,}"
    shown, share = f"“{sample.target.show(label)}”", most / (sample.y == label).sum()
    return f"{many} rows are {shown} ({share:.0%} of the {shown} rows)"
