"""Counterfactuals of each network, and how simple they show it to be."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rulesplit.experiments.folder import Run
from rulesplit.experiments.report.groups import Group
from rulesplit.experiments.report.images import labelled
from rulesplit.experiments.report.summaries import label, network_order
from rulesplit.pages.panels import COLOURS, Maps, column_name, panels

SHOWN = 8  # rows


def figures(run: Run, maps: Maps) -> Iterator[tuple[str, Figure]]:
    """The named figures of a run that explained some rows."""
    if "decoded" in maps:
        order = network_order(run)
        rows = [0, *(index + 1 for index in order.values())]
        yield (
            "decoded",
            labelled(
                maps["decoded"],
                ["Before", *(_name(run)(model).replace(" (", "\n(") for model in order)],
                rows,
            ),
        )
    elif "axis" in maps and maps["explained"].shape[1] == 2:
        yield "arrows", _arrows(run, maps)
    else:
        yield "changes", _changes(run, maps)
    yield "fidelity", _fidelity(run)


def simplicity(group: Group) -> dict[str, list[float]]:
    """L0, L2, the share in the rule's columns, and mean fidelity, as means over the group's runs.

    A member's share is that of its own rule. The normal model's is its largest on any rule.
    """
    lines: dict[str, list[list[Any]]] = {}
    for run in group.runs:
        measures = run.metrics.get("explanations", {})
        named = {"Normal model": ("normal", None)}
        named |= {f"Member for {r}": (m, r) for r, m in run.metrics.get("matched", {}).items()}
        for name, (model, rule) in named.items():
            if (each := measures.get(model)) and each["found"]:
                shares = each["share"] or {rule: np.nan}  # if the rules' columns are not known
                share = shares[rule] if rule else max(shares.values())
                curves = fmean(each["fidelity"]), fmean(each["constant"])
                lines.setdefault(name, []).append([each["l0"], each["l2"], share, *curves])
    return {name: list(map(fmean, zip(*runs, strict=True))) for name, runs in lines.items()}


def _name(run: Run) -> Any:
    rules = {member: f" ({rule})" for rule, member in run.metrics["matched"].items()}
    return lambda model: label(model) + rules.get(model, "")


def _arrows(run: Run, maps: Maps) -> Figure:
    order, rows = network_order(run), maps["explained"][:SHOWN]
    figure, axes = panels(1, len(order), height=3.3)
    for ax, (model, index) in zip(axes[0], order.items(), strict=True):
        positive = maps["log_odds"][0, index] > 0
        ax.contourf(
            maps["axis"], maps["axis"], positive, [-0.5, 0.5, 1.5], colors=["#d1e5f0", "#fddbc7"]
        )
        moves = np.ma.masked_invalid(maps["counterfactuals"][index, :SHOWN] - rows)
        ax.quiver(*rows.T, *moves.T, angles="xy", scale_units="xy", scale=1, width=0.008)
        ax.scatter(*rows.T, c="black", s=12)
        ax.set(title=_name(run)(model), aspect="equal", xlabel="x", ylabel="y")
    return figure


def _changes(run: Run, maps: Maps) -> Figure:
    order, rows = network_order(run), maps["explained"][:SHOWN]
    figure, axes = panels(1, len(order), width=2.1, height=2.7, extra=0.9)
    moves = np.nan_to_num(maps["counterfactuals"][:, :SHOWN] - rows)
    most = np.abs(moves).max() or 1
    for ax, (model, index) in zip(axes[0], order.items(), strict=True):
        shown = np.ma.masked_equal(moves[index], 0)
        image = ax.imshow(shown, cmap="coolwarm", vmin=-most, vmax=most, aspect="auto")
        if rows.shape[1] <= SHOWN:
            ax.set_xticks(range(rows.shape[1]), [column_name(i) for i in range(rows.shape[1])])
        ax.set_yticks([])
        ax.set_title(_name(run)(model), fontsize=10)
    axes[0, 0].set_ylabel("test row")
    figure.colorbar(image, ax=axes, label="move")
    return figure


def _fidelity(run: Run) -> Figure:
    figure, axes = panels(1, 1, width=6, height=3.4)
    ax, colours = axes[0, 0], ("#b2182b", *COLOURS)
    for index, model in enumerate(network_order(run)):
        each, colour = run.metrics["explanations"][model], colours[index % len(colours)]
        ax.plot(
            each["radii"],
            each["fidelity"],
            "o-",
            color=colour,
            markersize=3,
            label=_name(run)(model),
        )
        ax.plot(each["radii"], each["constant"], ":", color=colour, linewidth=1)
    ax.set(xlabel="radius, as a share of the data's", ylabel="Local Fidelity")
    figure.legend(loc="outside right upper", fontsize=8)
    return figure
