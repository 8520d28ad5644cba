"""A grid of panels with one legend, in the report's style, drawn once to a PNG.

Margins are worked out from the lengths of the labels, because matplotlib's own layout would draw
everything twice.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from rich.cells import cell_len

from spkframe._utils.text import visible

T = TypeVar("T")

DPI = 130
INK, GREY = "#1f2933", "#6b7785"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4e9c", "#52606d")
"""Mostly Okabe and Ito's, which colour-blind readers can tell apart."""
MAX_PANELS = 12
FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei")
"""The first comes with matplotlib. The others, where installed, add scripts that it lacks."""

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
}


@dataclass(frozen=True)
class Plot:
    name: str
    """Of its file, without the suffix."""
    title: str
    caption: str
    png: bytes

    @property
    def page_width(self) -> int:
        """CSS pixels at which its text is as large as a page's. A PNG's header has its width."""
        return int.from_bytes(self.png[16:20]) * 84 // DPI


@contextmanager
def styled() -> Iterator[None]:
    """Plots look the same whatever the user's own settings are, and leave those alone."""
    installed = {font.name for font in fontManager.ttflist}
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE | {"font.family": [f for f in FONTS if f in installed]})
        yield


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def pen(index: int) -> dict[str, Any]:
    """A line that differs from its neighbours', also when the colours have run out."""
    dashes = ("solid", "dashed", "dotted", "dashdot")
    return {"color": colour(index), "linestyle": dashes[index // len(COLOURS) % len(dashes)]}


def wrapped(text: str, width: int = 60) -> str:
    return textwrap.fill(visible(text), width, max_lines=3, placeholder="...")


def inches(text: str) -> float:
    """A little over the width of a label."""
    return 0.078 * max(map(cell_len, text.split("\n")))


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:60].strip("-")


def spread(items: Sequence[T], limit: int) -> list[T]:
    """At most `limit` items, evenly spaced from the first to the last."""
    if len(items) <= limit:
        return list(items)
    return [items[round(step * (len(items) - 1) / (limit - 1))] for step in range(limit)]


def omitted(shown: int, total: int, what: str) -> str:
    return f" Only {shown} of the {total} {what} are drawn." * (shown < total)


class Canvas:
    """Sizes are in inches. `left` and `below` are the room for each panel's ticks and labels."""

    def __init__(
        self,
        title: str,
        footer: str,
        panels: Sequence[str],
        columns: int,
        size: tuple[float, float],
        legend: Sequence[str] = (),
        *,
        left: float = 0.75,
        between: float = 0.75,
        below: float = 0.6,
    ) -> None:
        self._labels = [wrapped(label) for label in legend]
        columns = min(columns, len(panels))
        entry = 0.65 + max(map(inches, self._labels), default=0)
        width = max(left + columns * (size[0] + between) - between + 0.3, entry + 0.3)
        self._legend_columns = max(1, min(len(legend), int((width - 0.2) / entry)))
        lines = 1 + max((label.count("\n") for label in self._labels), default=0)
        legend_height = math.ceil(len(legend) / self._legend_columns) * (0.06 + 0.16 * lines)

        title, footer = wrapped(title, int(width * 9)), wrapped(footer, int(width * 14))
        headings = [wrapped(panel, int(size[0] * 11)) for panel in panels]
        above = 0.12 + 0.18 * max(len(heading.splitlines()) for heading in headings)
        top = 0.2 + 0.21 * len(title.splitlines())
        bottom = 0.15 + 0.14 * len(footer.splitlines())
        row = above + size[1] + below
        height = top + math.ceil(len(panels) / columns) * row + legend_height + bottom

        self._figure = figure = Figure((width, height), dpi=DPI)
        self._legend_corner = 0.1 / width, (bottom + legend_height + 0.05) / height
        figure.text(0.18 / width, 1 - 0.15 / height, title, size=12, weight="bold", va="top")
        figure.text(0.18 / width, 0.08 / height, footer, size=8, color=GREY, va="bottom")
        self.axes: list[Axes] = []
        for index, heading in enumerate(headings):
            x = left + index % columns * (size[0] + between)
            y = height - top - (index // columns + 1) * row + below
            axes = figure.add_axes((x / width, y / height, size[0] / width, size[1] / height))
            axes.set_title(heading)
            self.axes.append(axes)

    def png(self, handles: Sequence[Artist] = ()) -> bytes:
        """`handles` has one for each label of the legend."""
        if self._labels:
            legend = self._figure.legend(
                handles,
                ["x"] * len(handles),
                loc="upper left",
                bbox_to_anchor=self._legend_corner,
                ncols=self._legend_columns,
                borderaxespad=0,
            )
            # Set afterwards, since matplotlib drops an entry whose label starts with _.
            for text, label in zip(legend.get_texts(), self._labels, strict=True):
                text.set_text(label)
        output = io.BytesIO()
        self._figure.savefig(output, format="png", pil_kwargs={"compress_level": 3})
        return output.getvalue()


def category_room(labels: Sequence[str], width: float) -> tuple[float, bool]:
    """Inches below a panel for these tick labels, and whether they must be slanted to fit."""
    longest = max(map(inches, labels), default=0)
    if longest * len(labels) <= width:
        return 0.6 + 0.16 * max((label.count("\n") for label in labels), default=0), False
    return 0.6 + 0.7 * longest, True


def set_categories(axes: Axes, labels: Sequence[str], *, slanted: bool) -> None:
    ticks = range(0, len(labels), math.ceil(len(labels) / 30) or 1)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(ticks, [labels[tick] for tick in ticks], **(slant if slanted else {}))
    axes.set_xlim(-0.6, len(labels) - 0.4)
    axes.grid(axis="x", visible=False)
