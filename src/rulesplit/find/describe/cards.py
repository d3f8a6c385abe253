"""What a rule's card in the report shows: partial dependence, some rows, and a counterfactual."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rulesplit.arrays import Floats
from rulesplit.encoders.tables import read_inputs
from rulesplit.find.describe.counterfactuals import Counterfactual, counterfactual
from rulesplit.find.describe.findings import Findings, Rule
from rulesplit.find.describe.next_rows import Examples
from rulesplit.find.describe.sketch import input_columns
from rulesplit.tables.schema import Column, encode

SIDE = 40  # of the grid
BACKGROUND = 16  # rows over which the rule's other inputs are averaged
MOST_LEVELS = 14
MOST_DOTS = 400
TRIED_ROWS = 4  # for a counterfactual


@dataclass(frozen=True, eq=False)
class PlotAxis:
    """One axis of a card's plot: a grid along one input, and some rows' values to draw as dots."""

    column: Column
    named: bool
    grid: Floats
    limits: tuple[float, float]
    dots: Floats

    @classmethod
    def of(cls, column: Column, codes: Floats) -> "PlotAxis":
        values, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
        if column.named or len(values) <= 4:
            grid = np.sort(values[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
            grid = np.append(grid, np.nan) if np.isnan(codes).mean() > 0.02 else grid
            return cls(column, True, grid, (-0.5, len(grid) - 0.5), codes[:MOST_DOTS])
        low, high = np.nanquantile(codes, [0.002, 0.998])
        low, high = (low, high) if low < high else (values[0], values[-1])
        limits = low - (high - low) / 30, high + (high - low) / 30
        return cls(
            column, False, np.linspace(*limits, 2 * SIDE + 1)[1::2], limits, codes[:MOST_DOTS]
        )


@dataclass(frozen=True, eq=False)
class Card:
    """One rule's card. `mean` is its partial dependence on the grid; `y` has the dots' labels."""

    title: str
    rule: Rule
    columns: list[tuple[str, float]]
    axes: list[PlotAxis]
    mean: Floats
    y: Floats
    row: Any
    example: Counterfactual | None


def make_card(findings: Findings, member: int, examples: Examples | None) -> Card:
    """Build a rule's card. Without `examples`, it uses synthetic rows and draws no dots."""
    rule_set, rule, sketch = (
        findings.rule_set,
        findings.described[member],
        findings.sketches[member],
    )
    predictor = rule_set.predictors[member]
    x, y, index = rule_set.drawn(1000), np.zeros(0), [None] * 1000
    if examples:
        rows = np.flatnonzero(~np.isnan(examples.y))[:2000]
        x = encode(rule_set.columns, examples.table.iloc[rows], predictor.columns)
        y, index = examples.y[rows[:MOST_DOTS]], list(examples.table.index[rows])
    values, columns = (
        read_inputs(x, predictor.inputs),
        input_columns(rule_set.columns, predictor.inputs),
    )

    # Plot up to two inputs, preferring those that the sketch mentions.
    shown = list(dict.fromkeys([*(sketch.inputs if sketch else []), *range(len(columns))]))[:2]
    axes = [PlotAxis.of(columns[i], values[:, i]) for i in shown]
    grid = np.stack(np.meshgrid(*(axis.grid for axis in axes)), axis=-1).reshape(-1, len(shown))
    others = values[: BACKGROUND if len(columns) > len(shown) else 1]
    points = np.repeat(others[:, None], len(grid), axis=1)
    points[..., shown] = grid
    mean = rule_set.from_inputs(member, np.vstack(list(points))).reshape(len(others), len(grid), -1)

    tried = np.arange(len(x))
    if findings.views_read([member]):  # a change of a view is no change that anyone could make
        tried = tried[:0]
    elif sketch:
        answers = rule_set.answers([member], x)[:, 0], sketch(values)
        tried = (
            np.flatnonzero(np.equal(*map(rule_set.target.side, answers)))
            if sketch.size
            else tried[:0]
        )
    found = (
        (index[row], counterfactual(rule_set, member, x[row], sketch)) for row in tried[:TRIED_ROWS]
    )
    row, example = next(
        ((r, c) for r, c in found if c.changes and (c.as_sketched or not sketch)), (None, None)
    )

    titles = {rule_set.columns[i].name: rule_set.columns[i].title for i in predictor.columns}
    strongest = [(titles[name], rule.importances[name]) for name in rule.columns if name in titles]
    return Card(findings.titles[member], rule, strongest, axes, mean.mean(0), y, row, example)
