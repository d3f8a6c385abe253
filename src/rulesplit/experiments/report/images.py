"""Our versions of the paper's Figures 6 to 9, and pictures of the VAE."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import ArrayLike, NDArray

from rulesplit.experiments.folder import Run
from rulesplit.experiments.report.summaries import label, network_order
from rulesplit.pages.panels import Maps, panels

SHOWN_MEMBERS = 6


def traversals(maps: Maps) -> Figure:
    """Figure 6: one row for each active latent."""
    return labelled(maps["traversals"], [f"z{latent + 1}" for latent in maps["active"]])


def reconstructions(maps: Maps) -> Figure:
    """Sprites above their decodings."""
    return labelled(maps["reconstructions"], ["Image", "Decoded"])


def walks(run: Run, maps: Maps) -> Figure:
    """Figure 9: one row for each network."""
    rules = {member: rule for rule, member in run.metrics["matched"].items()}
    order = network_order(run)
    names = [label(model) + (f"\n({rules[model]})" if model in rules else "") for model in order]
    return labelled(maps["walks"], names, list(order.values()))


def accuracy(run: Run) -> Figure:
    """Figure 8: each network on the training rows and on each rule."""
    models, metrics = network_order(run), run.metrics
    table = [[metrics["train_accuracy"][m], *metrics["accuracy"][m].values()] for m in models]
    columns = ["train", *metrics["recovery"]]
    return _table(table, list(map(label, models)), columns, lowest=0.5, digits=3)


def factors(run: Run) -> Figure:
    """The table behind MIG."""
    information = run.metrics["information"]
    columns = [f"z{i + 1}" for i in range(len(run.metrics["latents"]["kl"]))]
    return _table(list(information.values()), list(information), columns, lowest=0, digits=2)


def slack(run: Run, maps: Maps) -> Figure:
    """Figure 7: where each member's gradient lies, for each way of training."""
    measures = run.metrics["measures"]
    members = min(len(maps["plain_penalty"]), SHOWN_MEMBERS)
    figure, axes = panels(members, 1 + len(measures), width=2.3, height=2.4, extra=0.8)
    axes[0, 0].imshow(maps["mean_image"], cmap="gray")
    axes[0, 0].set_title("Mean image", fontsize=10)
    norm = PowerNorm(0.5, 0, max(maps[name].max() for name in measures))
    drawn: list[AxesImage] = []
    for column, (name, values) in zip(axes.T[1:], measures.items(), strict=True):
        column[0].set_title(f"{label(name)}\n{values['slack_share']:.1%} on slack", fontsize=10)
        for ax, shares in zip(column, maps[name], strict=False):
            drawn.append(ax.imshow(shares, cmap="magma", norm=norm))
    for number, ax in enumerate(axes[:, 1], start=1):
        ax.set_ylabel(f"Member {number}")
    for ax in axes.flat:
        ax.set(xticks=[], yticks=[])
        if ax.images:
            ax.scatter(*np.nonzero(maps["slack"])[::-1], s=60 / len(maps["slack"]), c="#00e5ff")
        else:
            ax.set_axis_off()
    figure.colorbar(drawn[0], ax=axes, shrink=0.8, label="share of |gradient|²")
    return figure


def reading(run: Run, maps: Maps) -> Figure:
    """Digits in both colours, above each network's input gradient and probability of class 1."""
    order, digits = network_order(run), maps["digits"]
    figure, axes = panels(1 + len(order), len(digits), width=1.0, height=1.15, extra=1.6)
    for ax, digit in zip(axes[0], digits, strict=True):
        ax.imshow(np.dstack([*digit, np.zeros_like(digit[0])]))
    for row, (model, index) in zip(axes[1:], order.items(), strict=True):
        swayed = f"{label(model)}\n{maps['swayed'][index]:.0%} of answers\nfollow the colour"
        row[0].set_ylabel(swayed, rotation=0, ha="right", va="center")
        panel = zip(row, digits, maps["gradients"][index], maps["class_1"][index], strict=True)
        for ax, digit, gradient, probability in panel:
            on_ink = gradient[digit.sum((1, 2)).argmax()]
            limit = np.abs(on_ink).max() or 1
            ax.imshow(on_ink, cmap="RdBu_r", vmin=-limit, vmax=limit)
            ax.set_title(f"{probability:.2f}", fontsize=9)
    for ax in axes.flat:
        ax.set(xticks=[], yticks=[])
    return figure


def disagreements(maps: Maps) -> Figure:
    """A row of images for each set of answers that the members give."""
    rows = [maps[f"shown_{index}"] for index in range(len(maps["shown"]))]
    figure, axes = panels(len(rows), 1, width=max(map(len, rows)), height=1.1, extra=1.5)
    for ax, title, images in zip(axes[:, 0], maps["shown"], rows, strict=True):
        framed = np.pad(images, [(0, 0), (0, 0), (0, 3), (0, 0)], constant_values=255)
        ax.imshow(np.hstack(list(framed)))
        ax.set(xticks=[], yticks=[], frame_on=False, anchor="W")
        ax.set_ylabel(title, rotation=0, ha="right", va="center", parse_math=False)
    return figure


def labelled(grid: NDArray[np.uint8], names: list[str], order: Sequence[int] = ()) -> Figure:
    """A picture from `image_grid`, with its rows named and perhaps reordered."""
    rows = np.split(grid[:-2], len(names))  # each row begins with a line of two pixels
    grid = np.vstack([*(rows[i] for i in order or range(len(names))), grid[-2:]])
    figure, axes = panels(1, 1, grid.shape[1] / 90, len(grid) / 90 + 0.1, extra=1.5)
    axes[0, 0].imshow(grid, cmap="gray", vmin=0, vmax=255)
    axes[0, 0].set_yticks((np.arange(len(names)) + 0.5) * len(rows[0]), names)
    axes[0, 0].set_xticks([])
    return figure


def _table(
    values: ArrayLike, rows: list[str], columns: list[str], lowest: float, digits: int
) -> Figure:
    figure, axes = panels(1, 1, 0.25 * digits * len(columns) + 0.5, 0.5 * len(rows) + 0.4, 1.3)
    ax = axes[0, 0]
    ax.imshow(values, cmap="Blues", vmin=lowest, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        ink = "white" if value > (1 + lowest) / 2 else "black"
        ax.text(column, row, f"{value:.{digits}f}", ha="center", va="center", color=ink)
    ax.set_xticks(range(len(columns)), columns)
    ax.set_yticks(range(len(rows)), rows)
    ax.xaxis.tick_top()
    return figure
