"""What all plots share: their style, their labels, and their way into files or onto a user's axes.

Each plot is drawn by a function that takes matplotlib's axes. Matplotlib takes long to import, so
that happens only when something is drawn. Lengths are in points.
"""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from rich.cells import cell_len, chop_cells

from spkframe._utils.text import visible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

T = TypeVar("T")
Draw: TypeAlias = Callable[["Axes"], None]

FORMATS = ("png", "svg", "pdf")
WIDTH = 80 / 25.4 * 72
"""80 mm, which is a column of Interspeech and fits in one of IEEE's."""
DPI = 240
FONT_SIZE, LINE_HEIGHT = 7.5, 9.0
LETTER_WIDTH = 0.58
"""Of an average letter, as a share of the font size."""
MAX_PANELS, MAX_SERIES = 12, 24
NAME_LETTERS, LEGEND_LETTERS, MAX_LINES = 30, 44, 4
"""Longer names beside an axis or in a legend take several lines."""

INK, GREY, FAINT = "#1f2933", "#6b7785", "#e4e7eb"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4e9c", "#52606d")
"""Mostly Okabe and Ito's, which colour-blind readers can tell apart."""
DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2, 2.5), (9, 1.5))
MARKERS = "os^DvP<"
FONTS = (
    *("DejaVu Sans", "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)
"""The first comes with matplotlib. The others, where installed, add scripts that it lacks."""
AS_WRITTEN: dict[str, Any] = {"usetex": False, "parse_math": False}
"""Users' names are never typeset as formulas."""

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
PAPER_STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "axes.titleweight": "normal",
    "axes.titlepad": 3,
    "axes.labelpad": 2,
    "axes.linewidth": 0.5,
    "axes.grid": False,
    "grid.linewidth": 0.5,
    **{f"{axis}tick.major.{key}": 2 for axis in "xy" for key in ("size", "pad")},
    **{f"{axis}tick.major.width": 0.5 for axis in "xy"},
    "legend.handlelength": 3,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1,
    "legend.labelspacing": 0.25,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.3,
    # Publishers refuse matplotlib's default, Type 3 fonts.
    "pdf.fonttype": 42,
    # The viewer draws an SVG's text, so the page shows scripts for which we found no font.
    "svg.fonttype": "none",
}
"""For the files of a report, on top of `STYLE`."""


@dataclass(frozen=True)
class Panel:
    draw: Draw
    heading: str = ""
    height: float | None = None
    """Of its axes; by default they are square."""


@dataclass(frozen=True, eq=False)
class Plot:
    name: str
    """Of its files, without the suffix."""
    title: str
    caption: str
    """The page shows these two. They are not drawn, since a paper has its own."""
    panels: Sequence[Panel]
    columns: int = 1


@contextmanager
def styled() -> Iterator[None]:
    """Plots look the same whatever the user's own settings are, and leave those alone."""
    import matplotlib
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    fonts = [font for font in FONTS if font in installed]
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE | {"font.family": [*fonts, "sans-serif"]})
        yield


def draw_on(axes: "Axes | None", draw: Draw, caveat: str) -> "Axes":
    """In the user's own fonts and sizes. Without axes, it makes a figure through pyplot."""
    if axes is None:
        from matplotlib import pyplot

        axes = pyplot.subplots(layout="constrained")[1]
    draw(axes)
    if caveat:
        axes.text(0.98, 0.02, caveat, transform=axes.transAxes, ha="right", size="x-small")
    if axes.get_legend_handles_labels()[0]:
        for text in axes.legend(frameon=False).get_texts():
            text.set(**AS_WRITTEN)
    return axes


def render(plot: Plot, caveat: str) -> dict[str, bytes]:
    """The plot's files, by suffix."""
    import matplotlib

    # Without dates, the same results give the same bytes.
    options: dict[str, dict[str, Any]] = {
        "png": {"pil_kwargs": {"compress_level": 2}},
        "svg": {"metadata": {"Date": None}},
        "pdf": {"metadata": {"CreationDate": None}},
    }
    files = {}
    with styled(), matplotlib.rc_context(PAPER_STYLE):
        figure = _figure(plot, caveat)
        for suffix in FORMATS:
            output = io.BytesIO()
            figure.savefig(output, format=suffix, **options[suffix])
            files[suffix] = output.getvalue()
    return files


def _figure(plot: Plot, caveat: str) -> "Figure":
    """The panels in a grid, as high as they and their labels need, above one legend."""
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    panels, columns = plot.panels, min(plot.columns, len(plot.panels))
    heights = [panel.height or WIDTH / columns for panel in panels[::columns]]
    # At first there is more than enough room for the longest labels and the largest legend.
    spare = 200 * len(heights) + MAX_SERIES * MAX_LINES * LINE_HEIGHT * 2
    figure = Figure((WIDTH / 72, (sum(heights) + spare) / 72), DPI)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    all_axes = [figure.add_subplot(grid[index]) for index in range(len(panels))]
    for axes, panel in zip(all_axes, panels, strict=True):
        panel.draw(axes)
        # Constrained layout cannot tell how much room is spare around axes of a fixed shape.
        axes.set_box_aspect(None)
    _hide_repeated_labels(all_axes, columns)
    _add_legend(figure)
    if caveat:
        figure.suptitle(caveat, x=0.99, ha="right", size=FONT_SIZE, color=GREY)
    layout = ConstrainedLayoutEngine(h_pad=2 / 72, w_pad=2.5 / 72, hspace=0, wspace=0)
    layout.execute(figure)

    # Now that the widths are known, headings can be wrapped and the spare height taken away.
    height = figure.get_figheight() * 72
    for start in range(0, len(panels), columns):
        lines = 0
        for axes, panel in zip(all_axes[start : start + columns], panels[start:], strict=False):
            heading = wrapped(panel.heading, letters_across(axes) - 1)
            axes.set_title(heading)
            lines = max(lines, len(heading.splitlines()))
        box = all_axes[start].bbox
        width, present = box.width * 72 / DPI, box.height * 72 / DPI
        height += (panels[start].height or width) - present + lines * LINE_HEIGHT
    figure.set_figheight(math.ceil(height) / 72)
    layout.execute(figure)
    return figure


def _hide_repeated_labels(all_axes: Sequence["Axes"], columns: int) -> None:
    """Neighbours with the same axis share its labels, at the left and at the bottom."""
    for axes, below in zip(all_axes, all_axes[columns:], strict=False):
        if axes.get_xlabel() == below.get_xlabel():
            axes.set_xlabel("")
            axes.tick_params(labelbottom=axes.get_xlim() != below.get_xlim())
    for index, axes in enumerate(all_axes):
        first = all_axes[index - index % columns]
        same = (axes.get_ylabel(), axes.get_ylim()) == (first.get_ylabel(), first.get_ylim())
        if same and axes is not first:
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)


def _add_legend(figure: "Figure") -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        labels = [wrapped(label, LEGEND_LETTERS) for label in entries]
        # An entry's line and the spaces around it are as wide as eight letters.
        columns = (LEGEND_LETTERS + 8) // (max(map(text_width, labels)) + 8)
        figure.legend(entries.values(), labels, loc="outside lower left", ncols=max(1, columns))


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line_style(index: int, **changes: Any) -> dict[str, Any]:
    """Differs from the next 41 in its dashes or its marker, and so also when printed in grey."""
    dashes = DASHES[index % len(DASHES)]
    return {
        "color": colour(index),
        "linestyle": (0, dashes) if dashes else "solid",
        "linewidth": 1.1,
        "marker": MARKERS[index % len(MARKERS)],
        "markersize": 4.5,
        "markeredgecolor": "white",
        "markeredgewidth": 0.4,
        **changes,
    }


def legend_label(name: str) -> str:
    """Matplotlib would leave out a label that starts with an underscore."""
    return " " * name.startswith("_") + visible(name)


def label_axes(axes: "Axes", x: str, y: str) -> None:
    """Names both axes, with round ticks and a faint grid. Call it before setting ticks."""
    from matplotlib.ticker import MaxNLocator

    axes.set_xlabel(wrapped(x, letters_across(axes) + 4), **AS_WRITTEN)
    axes.set_ylabel(wrapped(y, NAME_LETTERS), **AS_WRITTEN)
    for axis, bins in ((axes.xaxis, min(6, max(3, letters_across(axes) // 4))), (axes.yaxis, 6)):
        if axis.get_scale() == "linear":
            axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10]))
    axes.minorticks_off()
    axes.grid(visible=True, color=FAINT)
    axes.set_axisbelow(True)


def label_categories(axes: "Axes", names: Sequence[str]) -> None:
    """Names the places 0, 1, ... of the x axis: upright if crowded, and then only every few."""
    labels, room = [wrapped(name, NAME_LETTERS) for name in names], letters_across(axes)
    needed = max(map(text_width, labels), default=0) + 1
    upright = needed * len(labels) > room and not all(map(str.isdigit, labels))
    if upright:
        needed = 2 * max(label.count("\n") + 1 for label in labels)
    step = max(1, math.ceil(needed * len(labels) / room))
    axes.set_xticks(
        range(0, len(labels), step), labels[::step], rotation=90 * upright, **AS_WRITTEN
    )
    axes.set_xlim(-0.6, len(labels) - 0.4)
    axes.xaxis.grid(visible=False)


def letters_across(axes: "Axes") -> int:
    """About how many letters fit side by side in the width of the axes."""
    points = axes.bbox.width * 72 / axes.figure.dpi
    return max(4, int(points / (LETTER_WIDTH * float(axes.xaxis.label.get_fontsize()))))


def text_width(text: str) -> int:
    """Of its longest line, in average letters. Capitals and digits are wider than that."""
    widths = [
        cell_len(line) + 0.25 * sum(map(str.isupper, line)) + 0.1 * sum(map(str.isdigit, line))
        for line in text.splitlines()
    ]
    return round(max(widths, default=0))


def wrapped(text: str, width: int) -> str:
    """Also breaks at punctuation, since the names of a sweep's points have no spaces."""
    lines = [""]
    for word in re.split(r"(?<=[ ,])|(?=\[)", visible(text)):
        too_long = text_width(word.rstrip()) > width
        for piece in re.split(r"(?<=[=_/-])", word) if too_long else [word]:
            if text_width(lines[-1] + piece.rstrip()) <= width:
                lines[-1] += piece
            else:
                lines += chop_cells(piece, width * cell_len(piece) // max(text_width(piece), 1))
    lines = [line.strip() for line in lines if line.strip()]
    return "\n".join(lines[:MAX_LINES]) + "..." * (len(lines) > MAX_LINES)


def evenly_spaced(items: Sequence[T], limit: int) -> list[T]:
    """At most `limit` items, evenly spaced from the first to the last."""
    if len(items) <= limit:
        return list(items)
    return [items[round(step * (len(items) - 1) / (limit - 1))] for step in range(limit)]


def omitted(shown: int, total: int, what: str) -> str:
    """A sentence for the caption, if some are left out."""
    return f" Only {shown} of the {total} {what} are drawn." * (shown < total)
