"""Our versions of the paper's Figures 1 to 5, and the map of Equation 1."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LogNorm
from matplotlib.figure import Figure

from rulesplit.arrays import Floats
from rulesplit.data.problems import PROBLEMS, KnownRule, rule_names
from rulesplit.experiments.folder import Run
from rulesplit.experiments.report.summaries import label, network_order
from rulesplit.pages.panels import COLOURS, PLAIN, Maps, column_name, panels

NEGATIVE, POSITIVE = "#2166ac", "#b2182b"
LOG_ODDS_LEVELS = (-300, -100, -30, -10, -3, 0, 3, 10, 30, 100, 300)


def figures(run: Run, maps: Maps) -> Iterator[tuple[str, Figure]]:
    """The named figures of a 2D or 8D run."""
    rules = PROBLEMS[run.config["data"]["problem"]].rules
    yield "data", _training_rows(rules, maps)
    if len(maps["planes"]) == 1:
        yield "log_odds", _log_odds(run, rules, maps)
    else:
        yield "projections", _projections(run, rules, maps)
    yield "information", _information(rules, maps)


def independence() -> Figure:
    """Figure 1: orthogonal gradients everywhere, yet global independence depends on the domain."""
    figure, axes = panels(1, 3, height=3.3)
    axis = np.linspace(0.0025, 0.9975, 200)
    for ax, name in zip(axes[0], ("axes", "rotated", "quadratic"), strict=True):
        rules = PROBLEMS[f"toy2d_{name}"].rules
        values = [rule.function(*np.meshgrid(axis, axis)) for rule in rules]
        for value, rule, colour in zip(values, rules, COLOURS, strict=False):
            ax.contour(axis, axis, value, 9, colors=colour, linewidths=0.9, linestyles="solid")
            ax.plot([], [], color=colour, label=rule.formula)
        # Independent values would fill the cells of a quantile table evenly.
        edges = [np.quantile(value, np.linspace(0, 1, 9)) for value in values]
        joint = np.histogram2d(values[0].ravel(), values[1].ravel(), edges)[0] / axis.size**2
        apart = np.outer(joint.sum(1), joint.sum(0))
        nats = abs(np.sum(joint[joint > 0] * np.log(joint[joint > 0] / apart[joint > 0])))
        ax.set_title(f"{name}\nglobal information {nats:.2f} nats", fontsize=10)
        ax.set_aspect("equal")
        ax.legend(loc="upper left", fontsize=8, framealpha=0.95)
    return figure


def _training_rows(rules: tuple[KnownRule, ...], maps: Maps) -> Figure:
    figure, axes = panels(1, len(maps["planes"]), extra=0.8)
    colours = np.where(maps["y"], POSITIVE, NEGATIVE)
    for ax, plane in zip(axes[0], maps["planes"], strict=True):
        ax.scatter(*maps["x"][:, plane].T, c=colours, s=4, linewidths=0, rasterized=True)
        shown = _boundaries(ax, rules, plane, maps)
        ax.set_title(" and ".join(shown), fontsize=10)
    return figure


def _log_odds(run: Run, rules: tuple[KnownRule, ...], maps: Maps) -> Figure:
    models = network_order(run)
    columns = min(len(models), 4)
    figure, axes = panels(-(-len(models) // columns), columns, height=3.4, extra=1)
    for ax, (model, index) in zip(axes.flat, models.items(), strict=False):
        z = maps["log_odds"][0, index]
        norm = BoundaryNorm(LOG_ODDS_LEVELS, 256, extend="both")
        style = {"cmap": "RdBu_r", "norm": norm, "extend": "both"}
        filled = ax.contourf(maps["axis"], maps["axis"], z, LOG_ODDS_LEVELS, **style)
        _boundaries(ax, rules, maps["planes"][0], maps)
        scores = ", ".join(f"{r} {a:.3f}" for r, a in run.metrics["accuracy"][model].items())
        ax.set_title(f"{label(model)}\n{scores}", fontsize=10)
    for ax in axes.flat[len(models) :]:
        ax.set_axis_off()
    figure.colorbar(filled, ax=axes, shrink=0.9, ticks=LOG_ODDS_LEVELS, label="log-odds")
    return figure


def _projections(run: Run, rules: tuple[KnownRule, ...], maps: Maps) -> Figure:
    models = network_order(run)
    figure, axes = panels(len(models), len(maps["planes"]), width=2.3, height=2.3, extra=1)
    for row, (model, index) in zip(axes, models.items(), strict=True):
        for ax, plane, means in zip(row, maps["planes"], maps["probability"], strict=True):
            image = _image(ax, maps, means[index], cmap="RdBu_r", vmin=0, vmax=1)
            shown = _boundaries(ax, rules, plane, maps)
            accuracy = run.metrics["accuracy"][model]
            scores = ", ".join(f"{rule} {accuracy[rule]:.3f}" for rule in shown)
            ax.set_title(f"{label(model)}: {scores}", fontsize=9)
    for ax in axes[:-1].flat:  # the last row's ticks serve all, and ticks are slow to draw
        ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    figure.colorbar(image, ax=axes, shrink=0.4, label="mean probability of class 1")
    return figure


def _information(rules: tuple[KnownRule, ...], maps: Maps) -> Figure:
    figure, axes = panels(1, len(maps["planes"]), extra=0.8)
    for ax, plane, nats in zip(axes[0], maps["planes"], maps["information"], strict=True):
        image = _image(ax, maps, np.maximum(nats, 1e-5), cmap="YlOrRd", norm=LogNorm(1e-5, 1))
        _boundaries(ax, rules, plane, maps)
    figure.colorbar(image, ax=axes, shrink=0.85, label="nats", format=PLAIN)
    return figure


def _image(ax: Axes, maps: Maps, values: Floats, **style: Any) -> Any:
    edge = maps["axis"][-1] + np.diff(maps["axis"])[0] / 2
    return ax.imshow(
        values, origin="lower", extent=(-edge, edge) * 2, interpolation="none", **style
    )


def _boundaries(ax: Axes, rules: tuple[KnownRule, ...], plane: Any, maps: Maps) -> list[str]:
    """Frame a plane, draw the true boundaries that lie in it, and return their rules' names."""
    low, high = maps["axis"][[0, -1]]
    axis = np.linspace(low, high, 200)
    shown: list[str] = []
    for name, rule in zip(rule_names(len(rules)), rules, strict=True):
        if rule.columns == tuple(plane):
            values, colour = rule.function(*np.meshgrid(axis, axis)), COLOURS[len(shown)]
            ax.contour(axis, axis, values, [0], colors=colour, linewidths=1.2)
            shown.append(name)
    across, up = ("x", "y") if len(maps["planes"]) == 1 else map(column_name, plane)
    ax.set(xlim=(low, high), ylim=(low, high), xticks=[low, 0, high], yticks=[low, 0, high])
    ax.set_xlabel(across, labelpad=0)
    ax.set_ylabel(up, labelpad=-6)
    ax.set_aspect("equal")
    ax.tick_params(labelsize=8)
    return shown
