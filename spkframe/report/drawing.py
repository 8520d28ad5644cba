"""A plot as plain data, which `printing` turns into files and `canvas` draws on a user's axes.

Nothing here needs matplotlib, which takes longer to import than a whole report takes to compute.
Lengths are in points.
"""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from spkframe._utils.text import visible
from spkframe.data.arrays import Floats

T = TypeVar("T")

INK, GREY, FAINT = "#1f2933", "#6b7785", "#e4e7eb"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4e9c", "#52606d")
"""Mostly Okabe and Ito's, which colour-blind readers can tell apart."""
DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2, 2.5), (9, 1.5))
MARKERS = "os^DvP<"
MAX_PANELS = 12
MAX_SERIES = 24
NAME_LETTERS = 30
"""Longer names beside an axis take several lines."""


@dataclass(frozen=True)
class Pen:
    colour: str
    dashes: tuple[float, ...] = ()
    marker: str = ""
    width: float = 1.1
    """0 for markers alone."""
    alpha: float = 1.0


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    """NaN lifts the pen, so one line can hold many strokes."""
    pen: Pen
    label: str = ""
    """Its entry in the legend, if it has one."""
    marked: list[int] | None = None
    """The points that get a marker; by default all."""


@dataclass(frozen=True)
class Area:
    x: Floats
    y: Floats
    """[polygon, corner] like `x`."""
    colour: str
    alpha: float
    label: str = ""
    hatch: str = ""


@dataclass(frozen=True)
class Axis:
    label: str
    limits: tuple[float, float]
    ticks: tuple[tuple[float, str], ...] | None = None
    """Places and their texts; by default round numbers."""
    categories: bool = False
    log: bool = False
    linear_below: float = 0.0
    """For a logarithmic axis that must also show zero."""
    integer: bool = False

    def straightened(self, values: Floats | Sequence[float]) -> Floats:
        """On a scale where equal steps are equally long."""
        if self.linear_below:
            return np.arcsinh(np.divide(values, self.linear_below))
        return np.log(values) if self.log else np.asarray(values, float)

    def shares(self, values: Floats | Sequence[float]) -> Floats:
        """0 at the first limit, and 1 at the second."""
        start, stop = self.straightened(self.limits)
        return np.asarray((self.straightened(values) - start) / (stop - start))


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    marks: Sequence[Line | Area]
    heading: str = ""
    """Tells it from the plot's other panels."""
    height: float | None = None
    """By default it is square."""
    remark: str = ""
    """A few words in its lower left corner."""


@dataclass(frozen=True)
class Plot:
    name: str
    """Of its files, without the suffix."""
    title: str
    caption: str
    """The page shows these two. They are not drawn, since a paper has its own."""
    panels: Sequence[Panel]
    columns: int = 1


def legend_of(panels: Sequence[Panel]) -> dict[str, Line | Area]:
    return {mark.label: mark for panel in panels for mark in panel.marks if mark.label}


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def pen(index: int) -> Pen:
    """Differs from the next 41 in its dashes or its marker, and so also in grey."""
    return Pen(colour(index), DASHES[index % len(DASHES)], MARKERS[index % len(MARKERS)])


def strokes(start: Floats | Sequence[float], stop: Floats | Sequence[float]) -> Floats:
    """One coordinate of a `Line` that is made of separate straight strokes."""
    return np.column_stack([start, stop, np.full(len(start), np.nan)]).ravel()


def padded(values: Floats | Sequence[float]) -> tuple[float, float]:
    """Limits with a little room around the finite values."""
    finite = np.asarray(values, float)[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)
    room = 0.04 * (high - low) or max(0.5, 0.04 * abs(high))
    return low - room, high + room


def from_zero(values: Floats) -> tuple[float, float]:
    """Limits for errors, with room for a marker at zero."""
    return padded([0, float(np.max(values, initial=0, where=np.isfinite(values))) or 1])


def category_axis(label: str, names: Sequence[str]) -> Axis:
    return Axis(label, (-0.6, len(names) - 0.4), tuple(enumerate(names)), categories=True)


def wrapped(text: str, width: int) -> str:
    """Breaks after a comma or before a bracket too, as a sweep's names have no spaces."""
    lines = [""]
    for word in re.split(r"(?<=[ ,])|(?=\[)", visible(text)):
        if len(lines[-1] + word.rstrip()) <= width:
            lines[-1] += word
        else:
            lines += textwrap.wrap(word, width, drop_whitespace=False)
    lines = [line.strip() for line in lines if line.strip()]
    return "\n".join(lines[:4]) + "..." * (len(lines) > 4)


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:60].strip("-")


def spread(items: Sequence[T], limit: int) -> list[T]:
    """At most `limit` items, evenly spaced from the first to the last."""
    if len(items) <= limit:
        return list(items)
    return [items[round(step * (len(items) - 1) / (limit - 1))] for step in range(limit)]


def omitted(shown: int, total: int, what: str) -> str:
    return f" Only {shown} of the {total} {what} are drawn." * (shown < total)
