"""What all figures share: their layout, and saving them."""

import io
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from rulesplit.files import write_together

COLOURS = ("#000000", "#009e73", "#e69f00", "#8e44ad", "#0072b2", "#d55e00", "#56b4e9", "#888888")
PLAIN = "{x:g}"  # for a log scale's ticks, since matplotlib's mathematics takes a second to start
Maps = dict[str, Any]


def panels(
    rows: int, columns: int, width: float = 3.0, height: float = 3.1, extra: float = 0.0
) -> tuple[Figure, Any]:
    """A figure and its axes (rows, columns). Sizes are in inches for each panel."""
    figure = Figure(figsize=(columns * width + extra, rows * height), layout="constrained")
    FigureCanvasAgg(figure)  # whose renderer remembers the sizes of texts
    return figure, figure.subplots(rows, columns, squeeze=False)


def column_name(index: int) -> str:
    """A column's name, without matplotlib's mathematics.

    >>> column_name(11)
    'x₁₂'
    """
    return f"x{index + 1}".translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))


def lay_out(figure: Figure) -> None:
    """Fix the figure's layout, for which `savefig` would draw it twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)


def png(figure: Figure) -> bytes:
    lay_out(figure)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def save(figure: Figure, folder: Path, name: str) -> bytes:
    """Write NAME.png and NAME.pdf, and return the first."""
    image, pdf = png(figure), io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # many journals refuse the default, Type 3
        figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
    folder.mkdir(exist_ok=True)
    write_together({folder / f"{name}.png": image, folder / f"{name}.pdf": pdf.getvalue()})
    return image
