"""A plot as PNG, SVG and PDF, at the width of a paper's column.

Matplotlib's axes lay out every tick again for each format, which is most of a plot's time. Here a
plot is laid out once, into a few paths. Its letters are outlines, so a PDF has no fonts that a
publisher could refuse. Lengths are in points, from the top left corner, with y negative below it.
"""

import io
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from spkframe.report.canvas import artist, styled
from spkframe.report.drawing import (
    FAINT,
    GREY,
    INK,
    NAME_LETTERS,
    Area,
    Axis,
    Line,
    Panel,
    Pen,
    Plot,
    legend_of,
    wrapped,
)

WIDTH = 80 / 25.4 * 72
"""80 mm, which is a column of Interspeech and fits in one of IEEE's."""
DPI = 240
SIZE, LEADING, LETTER = 7.5, 9.0, 4.3
"""The font's size, the height of a line, and the width of an average letter."""
EDGE, GAP, SAMPLE = 2.0, 8.0, 22.0
"""The page's margin, the space between panels, and the length of a line in the legend."""


def printed(plot: Plot, footer: str, key: str) -> dict[str, bytes]:
    """The files' contents by suffix. Each holds `key` in its metadata."""
    words = [*legend_of(plot.panels), *(t for p in plot.panels for t in (p.x.label, p.y.label))]
    about = "; ".join(wrapped(word, 200) for word in dict.fromkeys([*words, footer]) if word)
    options: dict[str, dict[str, Any]] = {
        "png": {"metadata": {"Comment": key}, "pil_kwargs": {"compress_level": 2}},
        "svg": {"metadata": {"Identifier": key, "Description": about, "Date": None}},
        "pdf": {"metadata": {"Keywords": key, "CreationDate": None}},
    }
    files = {}
    with styled():
        figure = _figure(plot, footer)
        for suffix, each in options.items():
            output = io.BytesIO()
            figure.savefig(output, format=suffix, dpi=DPI, **each)
            files[suffix] = output.getvalue()
    return files


class _Sheet:
    """Gathers all letters into one path, and all rules of a colour into another."""

    def __init__(self) -> None:
        self.figure, self._origin = Figure(), Affine2D()
        self._points = self._origin + self.figure.dpi_scale_trans
        self._letters: list[Path] = []
        self._rules: dict[str, list[tuple[float, float]]] = {FAINT: [], GREY: []}

    def add(self, drawn: Artist, order: int = 2, clip: Bbox | None = None) -> None:
        drawn.set(transform=self._points, zorder=order)
        if clip:
            drawn.set_clip_box(TransformedBbox(clip, self._points))
        self.figure.add_artist(drawn)

    def rule(self, x0: float, y0: float, x1: float, y1: float, colour: str = GREY) -> None:
        self._rules[colour] += [(x0, y0), (x1, y1), (np.nan, np.nan)]

    def write(
        self, text: str, x: float, y: float, align: tuple[float, float], *, upright: bool = False
    ) -> None:
        """`align` is where the text is held: (0, 0) at its top left, (1, 1) at its bottom right."""
        for index, line in enumerate(text.splitlines()):
            letters, width = _outline(line)
            baseline = align[1] * _height(text) - index * LEADING - 0.95 * SIZE
            corners = letters.vertices + np.array([-align[0] * width, baseline])
            corners = corners[:, ::-1] * (-1, 1) if upright else corners
            self._letters.append(Path(np.round(corners + np.array([x, y]), 2), letters.codes))

    def finished(self, height: float) -> Figure:
        for order, (colour, ends) in enumerate(self._rules.items()):
            x, y = np.reshape(ends, (-1, 2)).T
            self.add(artist(Line(x, y, Pen(colour, width=0.5))), order)
        letters = Path.make_compound_path(*self._letters)
        self.add(PathPatch(letters, facecolor=INK, linewidth=0, snap=False), 3)
        # Whole points keep the numbers in the files short.
        self._origin.translate(0, np.ceil(height)).scale(1 / 72)
        self.figure.set_size_inches(WIDTH / 72, np.ceil(height) / 72)
        return self.figure


@lru_cache(maxsize=1024)
def _outline(line: str) -> tuple[Path, float]:
    """The letters of one line from the origin, and their width."""
    corners, codes = text_to_path.get_text_path(FontProperties(), line)
    scaled = np.reshape(corners, (-1, 2)) * SIZE / text_to_path.FONT_SCALE
    return Path(scaled, np.array(codes, Path.code_type)), float(scaled[:, 0].max(initial=0))


def _width(text: str) -> float:
    return max((_outline(line)[1] for line in text.splitlines()), default=0)


def _height(text: str) -> float:
    return LEADING * len(text.splitlines())


def _fitted(text: str, room: float) -> str:
    letters = int(room / LETTER) + 4
    while _width(lines := wrapped(text, letters)) > room and letters > 4:
        letters -= 2
    return lines


def _ticks(axis: Axis, length: float) -> Sequence[tuple[float, str]]:
    """Each tick's distance along the axis, and its text."""
    ticks = axis.ticks
    if ticks is None:
        bins = int(np.clip(length / 18, 5, 7))
        locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=axis.integer)
        values = np.asarray(locator.tick_values(*axis.limits), float).tolist()
        ticks = tuple((value, f"{value:g}") for value in values)
    shares = axis.shares([place for place, _ in ticks])
    return [
        (share * length, wrapped(text, NAME_LETTERS))
        for share, (_, text) in zip(shares, ticks, strict=True)
        if -1e-6 <= share <= 1 + 1e-6
    ]


def _figure(plot: Plot, footer: str) -> Figure:
    """Neighbours that share an axis share its labels, at the left and at the bottom."""
    sheet, panels, columns = _Sheet(), plot.panels, min(plot.columns, len(plot.panels))
    labelled = [i % columns == 0 or panels[i - 1].y != each.y for i, each in enumerate(panels)]
    margins = [GAP * bool(column) for column in range(columns)]
    for index, panel in enumerate(panels):
        if labelled[index]:
            needed = max(_tick_room(panel), 5) + (LEADING + 2) * bool(panel.y.label)
            margins[index % columns] = max(margins[index % columns], needed + 3 * (index % columns))
    width = (WIDTH - 2 * EDGE - 4 - sum(margins)) / columns
    top = -EDGE - 2
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        headings = [_fitted(panel.heading, width) for panel in row]
        top -= max(map(_height, headings)) + 2
        left, bottom = EDGE - width, top
        for index, (panel, heading) in enumerate(zip(row, headings, strict=True), start):
            left += width + margins[index - start]
            height = panel.height or width
            box = Bbox.from_bounds(left, top - height, width, height)
            sheet.write(heading, left, top + 2, (0, 1))
            _draw_panel(sheet, panel, box)
            if labelled[index]:
                _label_y(sheet, panel, box)
            below = panels[index + columns].x if index + columns < len(panels) else None
            bottom = min(bottom, _label_x(sheet, panel.x, below, box))
        top = bottom - 4
    top = _legend(sheet, legend_of(panels), top)
    sheet.write(footer := _fitted(footer, WIDTH - 2 * EDGE), EDGE, top, (0, 0))
    return sheet.finished(EDGE - top + _height(footer))


def _draw_panel(sheet: _Sheet, panel: Panel, box: Bbox) -> None:
    sheet.rule(box.x0, box.y0, box.x1, box.y0)
    for along, _ in _ticks(panel.x, box.width):
        sheet.rule(box.x0 + along, box.y0, box.x0 + along, box.y0 - 2)
        if not panel.x.categories:
            sheet.rule(box.x0 + along, box.y0, box.x0 + along, box.y1, FAINT)
    for along, _ in _ticks(panel.y, box.height):
        sheet.rule(box.x0, box.y0 + along, box.x1, box.y0 + along, FAINT)
    if panel.y.ticks != () and not panel.y.categories:
        sheet.rule(box.x0, box.y0, box.x0, box.y1)
    for mark in panel.marks:
        x = box.x0 + box.width * panel.x.shares(mark.x)
        y = box.y0 + box.height * panel.y.shares(mark.y)
        sheet.add(artist(replace(mark, x=x.round(2), y=y.round(2))), clip=box)
    sheet.write(_fitted(panel.remark, box.width - 6), box.x0 + 3, box.y0 + 2, (0, 1))


def _tick_room(panel: Panel) -> float:
    return 3 + max((_width(text) for _, text in _ticks(panel.y, panel.height or 0)), default=0)


def _label_y(sheet: _Sheet, panel: Panel, box: Bbox) -> None:
    free = -np.inf
    for along, text in sorted(_ticks(panel.y, box.height)):
        if along - _height(text) / 2 >= free:
            sheet.write(text, box.x0 - 3, box.y0 + along, (1, 0.5))
            free = along + _height(text) / 2 - 2
    # There is room for one line, which may reach a little past the panel.
    label = wrapped(panel.y.label, int(box.height / LETTER) + 10).splitlines()
    label[1:] = ["..."] * (len(label) > 1)
    x, y = box.x0 - _tick_room(panel) - 2, box.y0 + box.height / 2
    sheet.write("".join(label), x, y, (0.5, 1), upright=True)


def _label_x(sheet: _Sheet, axis: Axis, below: Axis | None, box: Bbox) -> float:
    """Leaves out what the panel below repeats, and texts that would touch. Gives the lowest y."""
    ticks = [] if axis == below else _ticks(axis, box.width)
    widest = max((_width(text) for _, text in ticks), default=0)
    upright = axis.categories and (widest + 3) * len(ticks) > box.width
    across, down = (_height, _width) if upright else (_width, _height)
    free, top = -np.inf, box.y0 - (4 if upright else 2.5)
    for along, text in ticks:
        half = across(text) / 2
        if along - half >= free and along + half < box.width + GAP / 2:
            sheet.write(
                text, box.x0 + along, top, (1, 0.5) if upright else (0.5, 0), upright=upright
            )
            free = along + half + (-1 if upright else 2.5)
    top -= max((down(text) for _, text in ticks), default=0)
    label = "" if below and below.label == axis.label else _fitted(axis.label, box.width + GAP)
    sheet.write(label, box.x0 + box.width / 2, top - 1, (0.5, 0))
    return float(top - _height(label))


def _legend(sheet: _Sheet, entries: dict[str, Line | Area], top: float) -> float:
    """Entries follow each other like words. Gives the lowest y."""
    left, bottom = EDGE, top
    for label, mark in entries.items():
        text = _fitted(label, WIDTH - 2 * EDGE - SAMPLE - 3)
        if left + SAMPLE + 3 + _width(text) > WIDTH - EDGE:
            left, top = EDGE, bottom
        if isinstance(mark, Line):
            x, y = np.array([0, 0.5, 1]), np.zeros(3)
            mark = replace(mark, marked=[1])
        else:
            x, y = np.array([[0.4, 1, 1, 0.4]]), np.array([[-3, -3, 3, 3]])
        sheet.add(artist(replace(mark, x=left + SAMPLE * x, y=top - LEADING / 2 + y)))
        sheet.write(text, left + SAMPLE + 3, top, (0, 0))
        left += SAMPLE + 3 + _width(text) + GAP
        bottom = min(bottom, top - _height(text) - 1)
    return bottom - 1
