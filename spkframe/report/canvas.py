"""The report's style, and its marks as matplotlib's artists. Importing this imports matplotlib."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from spkframe._utils.text import visible
from spkframe.report.drawing import COLOURS, FAINT, GREY, INK, Area, Line, Panel, wrapped

__all__ = ["COLOURS", "GREY", "INK", "artist", "draw_on", "styled"]

FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei")
"""The first comes with matplotlib. The others, where installed, add scripts that it lacks."""
AS_WRITTEN: dict[str, Any] = {"usetex": False, "parse_math": False}
"""Users' names are never typeset as formulas."""
MANY_POINTS = 30

STYLE: dict[Any, Any] = {
    "text.usetex": False,
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebee",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "hatch.linewidth": 0.5,
    "svg.hashsalt": "spkframe",
}


@contextmanager
def styled() -> Iterator[None]:
    """Plots look the same whatever the user's own settings are, and leave those alone."""
    installed = {font.name for font in fontManager.ttflist}
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE | {"font.family": [f for f in FONTS if f in installed]})
        yield


def artist(mark: Line | Area) -> Line2D | PathPatch:
    if isinstance(mark, Area):
        path = Path.make_compound_path_from_polys(np.stack([mark.x, mark.y], axis=-1))
        fill = (mark.colour, mark.alpha)
        return PathPatch(path, facecolor=fill, edgecolor=INK, linewidth=0, hatch=mark.hatch)
    pen = mark.pen
    return Line2D(
        mark.x,
        mark.y,
        color=pen.colour,
        alpha=pen.alpha,
        linewidth=pen.width,
        linestyle="none" if not pen.width else (0, pen.dashes) if pen.dashes else "solid",
        marker=pen.marker,
        markevery=mark.marked,
        markersize=2.5 if pen.width and len(mark.marked or mark.x) > MANY_POINTS else 4.5,
        markeredgecolor="white",
        markeredgewidth=0.4,
        solid_capstyle="butt",
    )


def draw_on(axes: Axes | None, panel: Panel, footer: str) -> Axes:
    """In the user's own fonts and sizes. Without axes, it makes a figure through pyplot."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(layout="constrained")[1]
    for mark in panel.marks:
        drawn = artist(mark)
        # Matplotlib leaves a label out of the legend if it starts with _.
        drawn.set_label(" " * mark.label.startswith("_") + visible(mark.label))
        if isinstance(drawn, Line2D):
            axes.add_line(drawn)
        else:
            axes.add_patch(drawn)
    if panel.x.linear_below:
        axes.set_xscale("asinh", linear_width=panel.x.linear_below)
    elif panel.x.log:
        axes.set_xscale("log")
    axes.minorticks_off()
    for side, axis in ((axes.xaxis, panel.x), (axes.yaxis, panel.y)):
        side.set_label_text(visible(axis.label), **AS_WRITTEN)
        if axis.ticks is not None:
            texts = [wrapped(text, 40) for _, text in axis.ticks]
            side.set_ticks([place for place, _ in axis.ticks], texts, **AS_WRITTEN)
        if not axis.categories:
            side.grid(visible=True, color=FAINT)
    if panel.x.categories and sum(len(text) + 2 for _, text in panel.x.ticks or ()) > 50:
        axes.tick_params(axis="x", labelrotation=90)
    axes.set(xlim=panel.x.limits, ylim=panel.y.limits, axisbelow=True)
    if panel.height is None:
        axes.set_box_aspect(1)
    if panel.remark:
        axes.text(0.03, 0.03, wrapped(panel.remark, 40), transform=axes.transAxes, **AS_WRITTEN)
    if footer:
        axes.text(0.98, 0.02, footer, transform=axes.transAxes, ha="right", size="x-small")
    if any(mark.label for mark in panel.marks):
        # What the user drew there before keeps its entry.
        handles, labels = axes.get_legend_handles_labels()
        for text in axes.legend(handles, labels, frameon=False).get_texts():
            text.set(**AS_WRITTEN)
    return axes
