"""One look for every plot, without matplotlib's global state."""

from io import BytesIO
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

from aml_compact_pipeline.core.files import atomic

INK, MUTED, GRID = "#1c2733", "#5b6773", "#e3e7eb"
# After Okabe and Ito, so that readers with colour blindness can tell the series apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5b6773", "#7a4fb5", "#8c6d31")


def new_figure(width: float, height: float, columns: int = 1, lines: int = 1) -> tuple[Figure, Any]:
    """A figure of that size in inches, with its axes: one, or an array of `lines` by `columns`."""
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = figure.subplots(lines, columns)
    for panel in figure.axes:
        panel.set_prop_cycle(color=COLOURS)
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(MUTED)
        panel.tick_params(colors=MUTED, labelcolor=INK, labelsize=9)
        panel.grid(color=GRID, linewidth=0.8)
        panel.set_axisbelow(True)
    return figure, axes


def save_png(figure: Figure, path: Path) -> None:
    with atomic(path) as scratch:
        scratch.write_bytes(png_of(figure))


def png_of(figure: Figure) -> bytes:
    """The same bytes for the same figure. Text such as a model's name is never read as a formula."""
    for panel in figure.axes:  # tick labels have no text until they are asked for
        panel.get_xticklabels()
        panel.get_yticklabels()
    for text in figure.findobj(Text):
        if "$" in text.get_text() and "\\mathdefault" not in text.get_text():  # a log axis needs its own
            text.set_parse_math(False)
    written = BytesIO()
    figure.savefig(written, format="png", dpi=130, metadata={"Software": None})
    return written.getvalue()
