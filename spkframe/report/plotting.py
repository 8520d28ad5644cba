"""What all plots share: their style, their labels, and their way into files or onto a user's axes.

Each plot is drawn by a function that takes matplotlib's axes. Matplotlib takes long to import, so
that happens only when something is drawn. Lengths are in points.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from rich.cells import cell_len

from spkframe._utils.text import visible
from spkframe.data.arrays import even_step

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

T = TypeVar("T")
Draw: TypeAlias = Callable[["Axes"], None]

FORMATS = ("png", "svg", "pdf")
WIDTH = 80 / 25.4 * 72
"""80 mm, which is a column of Interspeech and fits in one of IEEE's."""
DPI = 240
FONT_SIZE = 7.5
LINE_HEIGHT = 9
MAX_PANELS = 12
MAX_SERIES = 24
LINE_LETTERS = 52
"""How many letters fit in `WIDTH`."""
NAME_LETTERS = 30
"""Longer names beside an axis take several lines, up to `MAX_LINES`."""
MAX_LINES = 4
LINE_BREAKS = re.compile(r"( +)|(?<=,)|(?=\[)|(?<=[^ ,\[]{13}[=_/-])")
"""The name of a sweep's point has no spaces. So a line may also break after a comma, before a
bracket, and after punctuation that is far into a word."""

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
    heading: str
    height: float
    """Of its axes."""


@dataclass(frozen=True, eq=False)
class Plot:
    name: str
    """Of its files, without the suffix."""
    title: str
    caption: str
    """The page shows these two. They are not drawn, since a paper has its own."""
    panels: Sequence[Panel]
    columns: int = 2
    """A lone panel takes the whole width."""
    margin_letters: int = 12
    """The width that the labels of the y axes take. Headings are wrapped to the rest."""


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
    """The panels in a grid, above one legend. It grows by a line for each line of its text."""
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    columns = min(plot.columns, len(plot.panels))
    heights = [panel.height for panel in plot.panels[::columns]]
    heading_letters = (LINE_LETTERS - plot.margin_letters) // columns
    figure = Figure((WIDTH / 72, sum(heights) / 72), DPI)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)
    for index, panel in enumerate(plot.panels):
        axes = figure.add_subplot(grid[index])
        axes.tick_params(length=2, width=0.5, pad=2)
        panel.draw(axes)
        axes.set_title(wrapped(panel.heading, heading_letters))
    _hide_repeated_labels(figure.axes, columns)

    lines = [_lines_above_and_below(axes) for axes in figure.axes]
    total_lines = sum(max(lines[at : at + columns]) for at in range(0, len(lines), columns))
    total_lines += _add_legend(figure)
    if caveat:
        figure.suptitle(caveat, x=0.99, ha="right", size=FONT_SIZE, color=GREY)
        total_lines += 1
    figure.set_figheight(math.ceil(sum(heights) + total_lines * LINE_HEIGHT) / 72)
    # As the figure's own engine, it would run again for each file.
    ConstrainedLayoutEngine(h_pad=2 / 72, w_pad=2.5 / 72, hspace=0, wspace=0).execute(figure)
    return figure


def _lines_above_and_below(axes: "Axes") -> float:
    """Of the heading and the x axis. An upright letter is half a line, and the padding is one."""
    ticks = [
        letter_count(label.get_text()) / 2 if label.get_rotation() else 1
        for label in axes.get_xticklabels()
    ]
    labels = axes.get_title("left").splitlines() + axes.get_xlabel().splitlines()
    return len(labels) + max(ticks, default=0) + 1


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


def _add_legend(figure: "Figure") -> int:
    """One for all panels, in as many columns as fit. Gives its height in lines."""
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if not handles:
        return 0
    handle_letters = 8
    labels = [wrapped(label, LINE_LETTERS - handle_letters) for label in handles]
    columns = max(1, LINE_LETTERS // (handle_letters + max(map(letter_count, labels))))
    figure.legend(handles.values(), labels, loc="outside lower left", ncols=columns)
    return math.ceil(sum(len(label.splitlines()) for label in labels) / columns)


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
    return visible(f" {name}" if name.startswith("_") else name)


def label_axes(axes: "Axes", x: str, y: str) -> None:
    """Names both axes, with round ticks and a faint grid. Call it before setting ticks."""
    from matplotlib.ticker import MaxNLocator

    axes.set_xlabel(wrapped(x, letters_across(axes) + 6), **AS_WRITTEN)
    axes.set_ylabel(wrapped(y, NAME_LETTERS), **AS_WRITTEN)
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "linear":
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
    axes.minorticks_off()
    axes.grid(visible=True, color=FAINT)
    axes.set_axisbelow(True)


def label_categories(axes: "Axes", names: Sequence[str]) -> None:
    """Names the places 0, 1, ... of the x axis: upright if crowded, and then only every few."""
    labels = [wrapped(name, NAME_LETTERS) for name in names]
    fitting = labels_across(axes, max(map(letter_count, labels), default=0))
    rotation = 0
    if len(labels) > fitting and not all(label.isdigit() for label in labels):
        rotation = 90
        fitting = labels_across(axes, 1 + 2 * max(label.count("\n") for label in labels))
    step = even_step(len(labels), fitting)
    axes.set_xticks(range(0, len(labels), step), labels[::step], rotation=rotation, **AS_WRITTEN)
    axes.set_xlim(-0.6, len(labels) - 0.4)
    axes.xaxis.grid(visible=False)


def letters_across(axes: "Axes") -> int:
    """About how many fit along the x axis. Matplotlib's room for a tick holds five or six."""
    return round(5.5 * max(1, axes.xaxis.get_tick_space()))


def labels_across(axes: "Axes", letters: int) -> int:
    """About how many labels of so many `letters` fit along the x axis."""
    return max(1, letters_across(axes) // (letters + 1))


def letter_count(text: str) -> int:
    """Of its longest line. A capital counts a quarter more, and a Chinese character double."""
    counts = [cell_len(line) + sum(map(str.isupper, line)) / 4 for line in text.split("\n")]
    return round(max(counts))


def wrapped(text: str, letters: int) -> str:
    """A user's text in lines of about so many `letters`, and cut short after `MAX_LINES`."""
    text = visible(text).strip()
    if letter_count(text) <= letters:
        return text
    # Textwrap counts characters, and one line may be all of the widest kind.
    characters = min(letters * len(text) // letter_count(text), letters // max(map(cell_len, text)))
    wrapper = textwrap.TextWrapper(max(characters, 3), max_lines=MAX_LINES, placeholder="...")
    wrapper.wordsep_re = LINE_BREAKS
    return wrapper.fill(text)


def evenly_spaced(items: Sequence[T], limit: int) -> list[T]:
    """At most `limit` items, evenly spaced from the first to the last."""
    if len(items) <= limit:
        return list(items)
    return [items[round(step * (len(items) - 1) / (limit - 1))] for step in range(limit)]


def omitted(shown: int, total: int, what: str) -> str:
    """A sentence for the caption, if some are left out."""
    return f" Only {shown} of the {total} {what} are drawn." if shown < total else ""
