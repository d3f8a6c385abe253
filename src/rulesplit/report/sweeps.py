"""A sweep's results against the value that it swept."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rulesplit.report.groups import Group, Score
from rulesplit.report.panels import RULE_COLOURS, panels
from rulesplit.report.tables import label


def sweep_figures(groups: list[Group]) -> Iterator[tuple[str, Figure]]:
    """A title and a figure for each experiment and recipe that has several groups."""
    for title, family in groupby(groups, key=lambda group: group.family):
        if len(swept := list(family)) > 1:
            yield title, _figure(swept)


def _figure(groups: list[Group]) -> Figure:
    tables = [group.scores() for group in groups]
    columns = list(dict.fromkeys(c for table in tables for row in table.values() for c in row))
    if groups[0].runs[0].has_rules:
        figure, axes = panels(1, 2, width=4.8, height=3.6)
        matched, weakest = axes[0]
        matched.set_title("Accuracy of each rule's member")
        _series(matched, {rule: [t["diverse"].get(rule) for t in tables] for rule in columns})
        weakest.set_title("The weakest member, on its training rows")
        _series(weakest, {"": [_weakest(group) for group in groups]})
        weakest.set_ylim(min(0.9, weakest.get_ylim()[0]), 1.005)  # or it magnifies noise near 1
    else:
        figure, axes = panels(1, len(columns), height=3.4)
        for ax, column in zip(axes[0], columns, strict=True):
            ax.set_title(column)
            _series(ax, {label(m): [t[m].get(column) for t in tables] for m in tables[0]})

    # Values stand evenly apart, in order: sweeps mix 0 with ratios, and numbers with names.
    keys = {key for group in groups for key in group.settings}
    names = [g.variant if len(keys) > 1 else "".join(g.settings.values()) for g in groups]
    slanted = {"rotation": 30, "ha": "right"} if max(map(len, names)) > 6 else {}
    for ax in axes[0]:
        shown = [name if len(name) < 40 else f"…{name[-38:]}" for name in names]
        ax.set_xticks(range(len(groups)), shown, fontsize=8, parse_math=False, **slanted)
        ax.set_xlabel(min(keys) if len(keys) == 1 else "")
    return figure


def _weakest(group: Group) -> Score:
    accuracies = (run.metrics["train_accuracy"].items() for run in group.runs)
    return Score([min(v for m, v in each if m.startswith("member_")) for each in accuracies], None)


def _series(ax: Axes, series: dict[str, list[Score | None]]) -> None:
    """Means over seeds, with bars from the lowest seed to the highest."""
    for index, (name, scores) in enumerate(series.items()):
        points = [(i, s.mean, min(s.values), max(s.values)) for i, s in enumerate(scores) if s]
        x, mean, low, high = np.reshape(points, (-1, 4)).T
        x += 0.06 * (index - (len(series) - 1) / 2)
        colour = RULE_COLOURS[index % len(RULE_COLOURS)]
        ax.plot(x, mean, marker="o", markersize=4, linewidth=0.8, color=colour, label=name)
        ax.vlines(x, low, high, color=colour, linewidth=1.2)
    if len(series) > 1:
        ax.legend(fontsize=8)
