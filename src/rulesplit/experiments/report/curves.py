"""Training curves, from a run's logged history."""

import csv
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rulesplit.experiments.folder import HISTORY, Run
from rulesplit.files import printable
from rulesplit.pages.panels import COLOURS, PLAIN, panels

NO_TERMS = "residual", "lam", "cos2", "local_mi"  # of the train/ keys
LoggedRows = list[dict[str, str]]


def read_history(run: Run, stage: str) -> LoggedRows:
    """A stage's logged rows; none if the run had no CSV logger."""
    path = run.folder / HISTORY / stage / "metrics.csv"
    return list(csv.DictReader(path.read_text("utf-8").splitlines())) if path.exists() else []


def ensemble(run: Run, history: LoggedRows) -> Figure:
    """The terms of the loss, and each matched member's accuracy on its rule."""
    figure, axes = panels(1, 2, width=4.6)
    losses, accuracy = axes[0]
    for key in history[0]:
        kind, _, term = key.partition("/")
        if kind == "train" and term not in NO_TERMS and "/" not in term:
            _plot(losses, history, key, term.replace("_", " "))
    losses.set_yscale("symlog", linthresh=1e-4)
    losses.yaxis.set_major_formatter(PLAIN)
    losses.set(xlabel="step", title="The loss, and its terms unweighted")
    losses.set_ylim(min(0, losses.dataLim.ymin))
    for (rule, member), colour in zip(run.metrics["matched"].items(), COLOURS, strict=False):
        key = f"rule_accuracy/{member}/{rule}"
        _plot(accuracy, history, key, printable(rule), color=colour, marker=".")
    accuracy.set(xlabel="step", title="Accuracy of each rule's member")
    if not run.metrics["matched"]:
        accuracy.set_title("Accuracy on the training batch")
        for member in list(run.metrics["accuracy"])[1:]:
            _plot(accuracy, history, f"train/accuracy/{member}", member.replace("_", " "))
    for ax in axes[0]:
        if ax.lines:
            ax.legend(fontsize=8)
    return figure


def vae(run: Run, history: LoggedRows) -> Figure:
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


def _plot(ax: Axes, history: LoggedRows, key: str, name: str, **style: Any) -> None:
    if points := [(int(row["step"]) + 1, float(row[key])) for row in history if row.get(key)]:
        ax.plot(*zip(*points, strict=True), label=name.replace("$", r"\$"), **style)
