"""A sweep's results against the values that it swept."""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rulesplit.experiments.report.groups import Group, OverSeeds, is_number
from rulesplit.experiments.report.summaries import label
from rulesplit.files import printable
from rulesplit.pages.panels import COLOURS, panels

Series = dict[str, list[OverSeeds | None]]


def sweep_figures(groups: list[Group]) -> Iterator[tuple[str, Figure]]:
    """A title and a figure for each experiment and recipe that has several groups."""
    for title, family in groupby(groups, key=lambda group: group.family):
        if len(swept := list(family)) > 1:
            yield title, _figure(swept)


def _figure(groups: list[Group]) -> Figure:
    """One swept number is the x axis, with a line for each set of other settings.

    Anything else is a row of categories, which no line joins.
    """
    keys = sorted({key for group in groups for key in group.settings})
    numbers = [key for key in keys if all(is_number(g.settings.get(key, "")) for g in groups)]
    across = numbers[0] if numbers else None
    first, tables = groups[0].runs[0], [group.scores() for group in groups]
    columns = list(dict.fromkeys(c for table in tables for row in table.values() for c in row))
    plots: dict[str, Series]
    if across and len(keys) > 1 and first.has_members:
        names = sorted({group.settings[across] for group in groups}, key=float)

        def lines(score: Callable[[Group], OverSeeds | None]) -> Series:
            series: Series = {}
            for group in groups:
                others = " ".join(v for k, v in group.settings.items() if k != across)
                place = names.index(group.settings[numbers[0]])
                series.setdefault(others, [None] * len(names))[place] = score(group)
            return series

        plots = {"The worst rule": lines(Group.worst_rule)} if columns else {}
        plots["The weakest member, on its training rows"] = lines(Group.weakest)
    else:
        names, across = [group.short for group in groups], across if len(keys) == 1 else None
        if first.has_members:
            each = {
                printable(rule): [table["diverse"].get(rule) for table in tables]
                for rule in columns
            }
            plots = {"Accuracy of each rule's member": each} if columns else {}
            plots["The weakest member, on its training rows"] = {"": [g.weakest() for g in groups]}
        else:
            plots = {
                c: {label(m): [t[m].get(c) for t in tables] for m in tables[0]} for c in columns
            }

    figure, axes = panels(1, len(plots), 4.8 if first.has_members else 3, height=3.6)
    # Values stand evenly apart, in order, since sweeps mix 0 with ratios.
    slanted = {"rotation": 30, "ha": "right"} if max(map(len, names)) > 6 else {}
    shown = [name if len(name) < 40 else f"…{name[-38:]}" for name in names]
    for ax, (title, series) in zip(axes[0], plots.items(), strict=True):
        _draw(ax, series, joined=across is not None)
        ax.set(title=title, xlabel=across or (keys[0] if len(keys) == 1 else ""))
        ax.set_xticks(range(len(names)), shown, fontsize=8, parse_math=False, **slanted)
    if first.has_members:  # or it magnifies noise near 1
        axes[0, -1].set_ylim(min(0.9, axes[0, -1].get_ylim()[0]), 1.005)
    return figure


def _draw(ax: Axes, series: Series, joined: bool) -> None:
    """Means over seeds, with bars from the lowest seed to the highest."""
    for index, (name, scores) in enumerate(series.items()):
        points = [(i, s.mean, min(s.values), max(s.values)) for i, s in enumerate(scores) if s]
        x, mean, low, high = np.reshape(points, (-1, 4)).T
        x += min(0.06, 0.3 / len(series)) * (index - (len(series) - 1) / 2)
        colour, name = COLOURS[index % len(COLOURS)], name.replace("$", r"\$")
        ax.plot(x, mean, "o-" if joined else "o", ms=4, linewidth=0.8, color=colour, label=name)
        ax.vlines(x, low, high, color=colour, linewidth=1.2)
    if len(series) > 1:
        ax.legend(fontsize=8)
