"""Figures against what was swept, with their intervals."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from spkframe._utils.text import number
from spkframe.data.results import Figure
from spkframe.report import canvas as drawing
from spkframe.report.canvas import MAX_PANELS, Canvas, Plot, colour, omitted, spread
from spkframe.report.rows import Row, by_condition, grouped
from spkframe.report.table import LABELS, scale, with_intervals

MAX_SERIES = 24
MAX_BANDS = 4
"""With more series, overlapping bands could not be told apart, and intervals become bars."""


@dataclass(frozen=True)
class Point:
    row: Row
    axis: str
    """The name of what is on the x axis."""
    key: str
    """The swept key that moves along that axis."""
    x: float | int | str | bool


def sweep_plots(rows: Sequence[Row], figure: Figure, footer: str) -> Iterator[Plot]:
    """A plot for each x axis."""
    points = [_point(row, figure.x) for row in rows if row.result.sweep]
    references = [row for row in rows if not row.result.sweep]
    axes = grouped(points, lambda point: point.axis)
    chosen = next((axis for axis in axes if _is_named(axis, figure.x)), next(iter(axes), ""))
    for index, (axis, members) in enumerate(axes.items()):
        settings = figure if axis == chosen else Figure(metrics=figure.metrics)
        name = f"sweep-{index + 1}-{drawing.slug(axis)}" if len(axes) > 1 else "sweep"
        if plot := _plot(name, members, references, settings, footer):
            yield plot


def _is_named(key: str, wanted: str) -> bool:
    """Either may have its step's name in front, or not."""
    return f".{key}".endswith(f".{wanted}") or wanted.endswith(f".{key}")


def _point(row: Row, wanted: str) -> Point:
    sweep, facts = row.result.sweep, row.result.facts
    last = list(sweep)[-1]
    for key in sweep:
        if _is_named(key, wanted):
            return Point(row, wanted, key, sweep[key])
    for name in facts:
        if _is_named(name, wanted):
            return Point(row, wanted, last, facts[name])
    return Point(row, last, last, sweep[last])


def _panels(points: Sequence[Point]) -> dict[str, list[Point]]:
    """By condition, except that conditions made by sweeping the x axis share a panel."""
    conditions = grouped(points, lambda point: point.row.condition)
    if all(len({p.row.result.sweep[p.key] for p in group}) == 1 for group in conditions.values()):
        return grouped(points, lambda point: point.row.condition.partition("[")[0])
    return conditions


def _series(points: Sequence[Point]) -> dict[str, list[Point]]:
    """A panel's points by system and by the other keys, except those that move with the axis."""
    series: dict[str, list[Point]] = {}
    for family, members in grouped(points, lambda point: point.row.result.family).items():
        columns = grouped(members, lambda point: point.row.result.sweep[point.key]).values()
        varied = [
            key
            for key in members[0].row.result.sweep
            if any(len({p.row.result.sweep.get(key) for p in column}) > 1 for column in columns)
        ]
        for point in members:
            words = [f"{key}={number(point.row.result.sweep.get(key))}" for key in varied]
            series.setdefault(", ".join([family, *words]), []).append(point)
    return series


def _plot(
    name: str, points: Sequence[Point], references: Sequence[Row], figure: Figure, footer: str
) -> Plot | None:
    metrics = [m for m in figure.metrics if any(p.row.figure(m) is not None for p in points)]
    if not metrics:
        return None
    all_conditions = _panels(points)
    limit = max(2, MAX_PANELS // len(metrics))
    conditions = {c: _series(members) for c, members in spread(list(all_conditions.items()), limit)}
    references = [row for row in references if row.condition in conditions]
    fixed = list(dict.fromkeys(row.system for row in references))
    swept = list(dict.fromkeys(label for series in conditions.values() for label in series))
    labels = spread(swept, MAX_SERIES), spread(fixed, MAX_SERIES)

    numeric = all(not isinstance(p.x, bool | str) and math.isfinite(p.x) for p in points)
    categories = [] if numeric else list(dict.fromkeys(point.x for point in points))
    ticks = [drawing.wrapped(number(category), 24) for category in categories]
    if 1 < len(conditions) <= 4:
        panels, columns = [(c, m) for m in metrics for c in conditions], len(conditions)
    else:
        panels = [(c, m) for c in conditions for m in metrics]
        columns = {1: 3, 4: 2, 5: 3}.get(len(metrics), len(metrics))
    size = ((5.2, 3.8), (4.2, 3.0), (3.1, 2.4))[min(len(panels), columns, 3) - 1]
    below, slanted = drawing.category_room(ticks, size[0])
    title = figure.title or f"Sweep of {points[0].axis}"
    headings = [condition * (len(all_conditions) > 1) for condition, _ in panels]
    canvas = Canvas(title, footer, headings, columns, size, [*labels[0], *labels[1]], below=below)

    for axes, (condition, metric) in zip(canvas.axes, panels, strict=True):
        for index, label in enumerate(labels[0]):
            if members := conditions[condition].get(label):
                _draw_series(axes, members, metric, categories, index, len(labels[0]))
        for row in by_condition(references).get(condition, ()):
            if row.system in labels[1] and (value := row.figure(metric)) is not None:
                style = _reference_pen(len(labels[0]) + labels[1].index(row.system))
                axes.axhline(value * scale(metric), **style)
        axes.set(xlabel=drawing.wrapped(figure.x_label or points[0].axis), ylabel=LABELS[metric])
        if numeric:
            _numeric_axis(axes, sorted({float(point.x) for point in points}), log=figure.log_x)
        else:
            drawing.set_categories(axes, ticks, slanted=slanted)
    for metric in metrics:
        same = [axes for axes, panel in zip(canvas.axes, panels, strict=True) if panel[1] == metric]
        _share_y(same)

    handles = [Line2D([], [], **_series_pen(i, joined=numeric)) for i in range(len(labels[0]))]
    handles += [Line2D([], [], **_reference_pen(len(labels[0]) + i)) for i in range(len(labels[1]))]
    caption = (
        "Bands and bars are 95% intervals."
        + " Dashed lines are systems that were not swept." * bool(fixed)
        + omitted(len(conditions), len(all_conditions), "conditions")
        + omitted(len(handles), len(swept) + len(fixed), "series")
    )
    return Plot(name, title, caption, canvas.png(handles))


def _series_pen(index: int, *, joined: bool) -> Mapping[str, Any]:
    marker = "osD^v<>"[index % 7]
    return {"color": colour(index), "marker": marker, "linestyle": "solid" if joined else "none"}


def _reference_pen(index: int) -> Mapping[str, Any]:
    """Each starts its dashes elsewhere, so that lines at one height all show."""
    return {"color": colour(index), "linestyle": (index % 3 * 2, (3.5, 2.5)), "linewidth": 1.3}


def _draw_series(
    axes: Axes,
    points: Sequence[Point],
    metric: str,
    categories: Sequence[object],
    index: int,
    count: int,
) -> None:
    if categories:
        aside = (index - (count - 1) / 2) * min(0.15, 0.7 / count)
        x = [categories.index(point.x) + aside for point in points]
    else:
        points = sorted(points, key=lambda point: float(point.x))
        x = [float(point.x) for point in points]
    value, low, high = with_intervals([point.row for point in points], metric)
    if categories or count > MAX_BANDS or len(points) == 1:
        axes.vlines(x, low, high, color=colour(index), linewidth=1.2, alpha=0.5)
    else:
        axes.fill_between(x, low, high, color=colour(index), alpha=0.13, linewidth=0)
    style = _series_pen(index, joined=not categories)
    axes.plot(x, value, **style, markersize=4.5 if len(points) <= 30 else 2, clip_on=False)


def _numeric_axis(axes: Axes, values: Sequence[float], *, log: bool) -> None:
    sizes = [abs(value) for value in values if value]
    if log and sizes:
        if values[0] > 0:
            axes.set_xscale("log")
        else:
            axes.set_xscale("symlog", linthresh=min(sizes), linscale=0.3)
        axes.minorticks_off()
    places = axes.xaxis.get_transform().transform(np.array(values)).ravel()
    # The swept values make the best ticks, as far as they have room.
    ticks = [0]
    for index in range(1, len(values)):
        room = 0.02 * (1 + len(number(values[index]))) * (places[-1] - places[0])
        if places[index] - places[ticks[-1]] >= room:
            ticks.append(index)
    if log or len(ticks) == len(values):
        axes.set_xticks([values[tick] for tick in ticks], [number(values[tick]) for tick in ticks])


def _share_y(panels: Sequence[Axes]) -> None:
    """One scale for a metric, from zero."""
    highest = max(axes.dataLim.y1 for axes in panels)
    for axes in panels:
        axes.set_ylim(0, 1.05 * highest if highest > 0 else 1)
