"""Training curves, from a run's logged history."""

import csv
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rulesplit.experiments.folder import HISTORY, Run
from rulesplit.report.panels import RULE_COLOURS, panels

TERMS = "cross_entropy", "squared_error", "penalty", "probe_penalty", "correlation", "diversity"
History = list[dict[str, str]]


def read_history(run: Run, stage: str) -> History:
    """A stage's logged rows; none if the run had no CSV logger."""
    path = run.folder / HISTORY / stage / "metrics.csv"
    return list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []


def ensemble(run: Run, history: History) -> Figure:
    """The terms of the loss, and each matched member's accuracy on its rule."""
    figure, axes = panels(1, 2, width=4.6)
    losses, accuracy = axes[0]
    for term in TERMS:
        _plot(losses, history, f"train/{term}", term.replace("_", " "))
    losses.set_yscale("symlog", linthresh=1e-4)
    losses.set(xlabel="step", title="Loss terms, unweighted", ylim=(0, None))
    for (rule, member), colour in zip(run.metrics["matched"].items(), RULE_COLOURS, strict=False):
        _plot(accuracy, history, f"rule_accuracy/{member}/{rule}", rule, color=colour, marker=".")
    accuracy.set(xlabel="step", title="Accuracy of each rule's member")
    for ax in axes[0]:
        ax.legend(fontsize=8)
    return figure


def vae(run: Run, history: History) -> Figure:
    """Reconstruction, the total KL against the capacity, and each latent's KL."""
    figure, axes = panels(1, 3, width=3.3)
    reconstruction, total, each = axes[0]
    _plot(reconstruction, history, "train/reconstruction", "batch")
    _plot(reconstruction, history, "watched/reconstruction", "watched images", marker=".")
    reconstruction.set(title="Reconstruction", ylabel="nats", ylim=(0, None))
    _plot(total, history, "train/kl", "KL")
    _plot(total, history, "train/capacity", "capacity", linestyle="--")
    total.set(title="Total KL", ylim=(0, None))
    for number in range(1, len(run.metrics["latents"]["kl"]) + 1):
        _plot(each, history, f"train/kl/z{number}", f"z{number}", linewidth=1)
    each.set(title="KL of each latent")
    for ax in axes[0]:
        ax.set_xlabel("step")
        ax.legend(fontsize=7, ncols=2 if ax is each else 1)
    return figure


def _plot(ax: Axes, history: History, key: str, name: str, **style: Any) -> None:
    if points := [(int(row["step"]) + 1, float(row[key])) for row in history if row.get(key)]:
        ax.plot(*zip(*points, strict=True), label=name, **style)
