"""What all figures share: their layout, and saving them."""

import io
from typing import Any

from matplotlib.figure import Figure

RULE_COLOURS = ("#000000", "#009e73", "#e69f00", "#8e44ad")
Maps = dict[str, Any]


def panels(
    rows: int, columns: int, width: float = 3.0, height: float = 3.1, extra: float = 0.0
) -> tuple[Figure, Any]:
    """A figure and its axes (rows, columns). Sizes are in inches for each panel."""
    figure = Figure(figsize=(columns * width + extra, rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def png(figure: Figure) -> bytes:
    """The figure as a PNG file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()
