"""A picture of one rule, over its one or two strongest columns."""

import io
import warnings
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from rulesplit.data.problems import Floats
from rulesplit.data.schema import Column
from rulesplit.discovery.findings import Findings
from rulesplit.discovery.sample import Classes
from rulesplit.report.panels import panels

SIDE = 48  # of the grid
BACKGROUND = 24  # shuffled rows, over which the rule's other columns are averaged
MOST_LEVELS = 14
MOST_DOTS = 400
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
# Text stays text: the browser has fonts for any script, and a $ starts no formula.
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "rule", "text.parse_math": False}


class Axis:
    """A grid along one column, and the places of rows on it."""

    def __init__(self, column: Column, codes: Floats) -> None:
        self.column = column
        values, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
        self.named = column.kind in ("category", "flag") or len(values) <= 4
        if self.named:
            self.grid = np.sort(values[np.argsort(-counts, kind="stable")[:MOST_LEVELS]])
            if np.isnan(codes).mean() > 0.02:
                self.grid = np.append(self.grid, np.nan)
            self.limits = -0.5, len(self.grid) - 0.5
        else:
            low, high = np.nanquantile(codes, [0.005, 0.995])
            low, high = (low, high) if low < high else (values[0], values[-1])
            self.limits = low - (high - low) / 30, high + (high - low) / 30
            self.grid = np.linspace(*self.limits, 2 * SIDE + 1)[1::2]

    def place(self, codes: Floats, rng: np.random.Generator) -> Floats:
        if not self.named:
            return codes
        same = np.isclose(codes[:, None], self.grid, rtol=0, equal_nan=True)
        return np.where(same.any(1), same.argmax(1) + rng.uniform(-0.3, 0.3, len(codes)), np.nan)

    def label(self, axis: Any) -> None:
        axis.set_label_text(_short(self.column.title, 50))
        if self.named:
            axis.set_ticks(range(len(self.grid)), [_short(self.column.show(v)) for v in self.grid])
        elif self.column.kind == "date":
            days = np.linspace(*self.limits, 7)[1::2].round()
            axis.set_ticks(days, [self.column.show(day) for day in days])
        else:
            axis.get_major_locator().set_params(nbins=5)


def rule_picture(findings: Findings, member: int, x: Floats, y: Classes) -> bytes:
    """An SVG of the rule's mean prediction, under some of the held-out rows (x, y)."""
    shown = findings.positions(findings.described[member])[:2]
    axes = [Axis(findings.columns[i], findings.shuffled[:, i]) for i in shown]
    grid = np.stack(np.meshgrid(*(axis.grid for axis in axes)), axis=-1)
    network = findings.ensemble.only([member])
    mean = np.zeros((grid[..., 0].size, len(findings.classes)))
    others = findings.shuffled[: BACKGROUND if len(network.columns_seen()) > len(shown) else 1]
    for other in others:
        rows = np.tile(other, (len(mean), 1))
        rows[:, shown] = grid.reshape(-1, len(shown))
        mean += network.probabilities(rows)[:, 0] / len(others)

    count, rng = len(findings.classes), np.random.default_rng(0)
    many = mpl.colormaps["turbo"](np.linspace(0, 1, count))[:, :3]
    colours = np.array([to_rgb(c) for c in COLOURS[:count]]) if count <= len(COLOURS) else many
    places = [axis.place(x[:MOST_DOTS, i], rng) for axis, i in zip(axes, shown, strict=True)]
    dots = colours[y[:MOST_DOTS]]
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, [[plot]] = panels(1, 1, 4.6, 3.7)
        if len(axes) == 2:
            image = 1 - 0.35 * (1 - mean @ colours).reshape(*grid.shape[:2], 3)
            extent = (*axes[0].limits, *axes[1].limits)
            plot.imshow(
                image.clip(0, 1), origin="lower", extent=extent, aspect="auto", interpolation="none"
            )
            plot.scatter(*places, 9, dots, linewidths=0)
            axes[1].label(plot.yaxis)
            plot.set_ylim(axes[1].limits)
        else:
            _one_column(plot, axes[0], mean, colours)
            plot.scatter(places[0], rng.uniform(-0.14, -0.04, len(dots)), 7, dots, linewidths=0)
        axes[0].label(plot.xaxis)
        plot.set_xlim(axes[0].limits)
        if axes[0].named and sum(len(t.get_text()) + 2 for t in plot.get_xticklabels()) > 44:
            plot.tick_params("x", labelrotation=90)
        keys = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours]
        names = [_short(name) for name in findings.class_names]
        figure.legend(keys, names, loc="outside upper center", ncols=min(count, 4), frameon=False)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def _one_column(plot: Any, axis: Axis, mean: Floats, colours: Floats) -> None:
    for shares, below, colour in zip(mean.T, (mean.cumsum(1) - mean).T, colours, strict=True):
        if axis.named:
            plot.bar(range(len(shares)), shares, bottom=below, color=colour, alpha=0.6)
        else:
            plot.plot(axis.grid, shares, color=colour)
    plot.set(ylabel="probability", ylim=(-0.17, 1.03), yticks=[0, 0.5, 1])


def _short(text: str, most: int = 18) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else text[: most - 1] + "…"
