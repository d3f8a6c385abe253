"""Small figures that a page holds inline, with users' text in them."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl

from rulesplit.report.panels import panels

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
# Text stays text: the browser has fonts for any script, and a $ starts no formula.
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "rule", "text.parse_math": False}


@contextmanager
def svg_figure(width: float, height: float) -> Iterator[tuple[Any, Callable[[], str]]]:
    """Axes to draw on, and a function that gives the figure as the address of an image."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, [[plot]] = panels(1, 1, width, height)

        def address() -> str:
            figure.savefig(
                buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None}
            )
            return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"

        yield plot, address


def shortened(text: str, most: int = 18) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else text[: most - 1] + "…"
