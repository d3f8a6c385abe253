"""Small SVG figures that a page holds inline, such as a rule over one or two of its inputs."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Normalize, to_rgb
from matplotlib.lines import Line2D

from rulesplit.arrays import Floats
from rulesplit.find.describe.cards import Card, PlotAxis
from rulesplit.find.search.targets import Classes, Target
from rulesplit.pages.panels import lay_out, panels

SVG_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
# Text stays text: the browser has fonts for any script, and a $ starts no formula.
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "rule", "text.parse_math": False}


@contextmanager
def svg_figure(width: float, height: float) -> Iterator[tuple[Any, Callable[[], str]]]:
    """Yield axes to draw on, and a function that returns the figure as an SVG data URL."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, [[plot]] = panels(1, 1, width, height)

        def address() -> str:
            lay_out(figure)
            figure.savefig(
                buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None}
            )
            return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"

        yield plot, address


def shortened(text: str, most: int = 18) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def rule_picture(card: Card, target: Target, name: str) -> str:
    """Plot a rule's partial dependence and some rows, as a data URL. `name` is the target's."""
    rng, (across, *upward) = np.random.default_rng(0), card.axes
    places = [_places(axis, rng)[: len(card.y)] for axis in card.axes]
    with svg_figure(4.6, 3.7) as (plot, address):
        if isinstance(target, Classes):
            _draw_classes(plot, card, places, [shortened(name) for name in target.names], rng)
        else:
            _draw_number(plot, card, places, shortened(name, 40))
        for axis in upward:
            _label(axis, plot.yaxis)
            plot.set_ylim(axis.limits)
        _label(across, plot.xaxis)
        plot.set_xlim(across.limits)
        if across.named and sum(len(t.get_text()) + 2 for t in plot.get_xticklabels()) > 44:
            plot.tick_params("x", labelrotation=90)
        return address()


def _draw_classes(
    plot: Any, card: Card, places: list[Floats], names: list[str], rng: np.random.Generator
) -> None:
    count, axis = len(names), card.axes[0]
    many = mpl.colormaps["turbo"](np.linspace(0, 1, count))[:, :3]
    colours = (
        np.array([to_rgb(c) for c in SVG_COLOURS[:count]]) if count <= len(SVG_COLOURS) else many
    )
    dots = colours[card.y.astype(int)]
    if len(card.axes) == 2:
        _shade(plot, card, (1 - 0.35 * (1 - card.mean @ colours)).clip(0, 1))
        plot.scatter(*places, 9, dots, linewidths=0)
    else:
        below = card.mean.cumsum(1) - card.mean
        for shares, bottom, colour in zip(card.mean.T, below.T, colours, strict=True):
            if axis.named:
                plot.bar(range(len(shares)), shares, bottom=bottom, color=colour, alpha=0.6)
            else:
                plot.plot(axis.grid, shares, color=colour)
        plot.set(ylabel="probability", ylim=(-0.17, 1.03), yticks=[0, 0.5, 1])
        plot.scatter(places[0], rng.uniform(-0.14, -0.04, len(dots)), 7, dots, linewidths=0)
    keys = [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours]
    plot.figure.legend(keys, names, loc="outside upper center", ncols=min(count, 4), frameon=False)


def _draw_number(plot: Any, card: Card, places: list[Floats], name: str) -> None:
    axis, mean = card.axes[0], card.mean[:, 0]
    if len(card.axes) == 2:
        scale = Normalize(*np.quantile(card.y if len(card.y) else mean, [0.02, 0.98]))
        plot.figure.colorbar(_shade(plot, card, mean, norm=scale), ax=plot, label=name)
        plot.scatter(*places, 12, card.y, norm=scale, edgecolors="white", linewidths=0.3)
    else:
        plot.scatter(places[0], card.y, 7, "#999999", linewidths=0)
        plot.plot(
            *((range(len(mean)), mean, "D") if axis.named else (axis.grid, mean)),
            color=SVG_COLOURS[0],
        )
        plot.set_ylabel(name)


def _shade(plot: Any, card: Card, values: Floats, **style: Any) -> Any:
    across, upward = card.axes
    image = values.reshape(len(upward.grid), len(across.grid), *values.shape[1:])
    extent = (*across.limits, *upward.limits)
    return plot.imshow(
        image, origin="lower", extent=extent, aspect="auto", interpolation="none", **style
    )


def _places(axis: PlotAxis, rng: np.random.Generator) -> Floats:
    if not axis.named:
        return axis.dots
    same = np.isclose(axis.dots[:, None], axis.grid, rtol=0, equal_nan=True)
    return np.where(same.any(1), same.argmax(1) + rng.uniform(-0.3, 0.3, len(same)), np.nan)


def _label(axis: PlotAxis, side: Any) -> None:
    side.set_label_text(shortened(axis.column.title, 50))
    if axis.named:
        side.set_ticks(range(len(axis.grid)), [shortened(axis.column.show(v)) for v in axis.grid])
    elif axis.column.kind == "date":
        days = np.linspace(*axis.limits, 7)[1::2].round()
        side.set_ticks(days, [axis.column.show(day) for day in days])
    else:
        side.get_major_locator().set_params(nbins=5)
