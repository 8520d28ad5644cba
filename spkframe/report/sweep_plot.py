"""Figures against what was swept, with their intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spkframe._utils.text import number
from spkframe.data.results import Figure
from spkframe.report import drawing
from spkframe.report.drawing import Area, Axis, Line, Panel, Pen, Plot, omitted, spread, strokes
from spkframe.report.rows import Row, grouped
from spkframe.report.table import LABELS, defined, scale, with_intervals

MAX_BANDS = 2
"""With more series, overlapping bands could not be told apart, and intervals become bars."""


@dataclass(frozen=True)
class PlottedRow:
    row: Row
    axis: str
    """The name of what is on the x axis."""
    key: str
    """The swept key that moves along that axis."""
    x: float | int | str | bool


def sweep_plots(rows: Sequence[Row], figure: Figure) -> Iterator[Plot]:
    """A plot for each x axis."""
    points = [_point(row, figure.x) for row in rows if row.result.sweep]
    references = [row for row in rows if not row.result.sweep]
    axes = grouped(points, lambda point: point.axis)
    chosen = next((axis for axis in axes if _is_named(axis, figure.x)), next(iter(axes), ""))
    for index, (axis, members) in enumerate(axes.items()):
        settings = figure if axis == chosen else Figure(metrics=figure.metrics)
        name = f"sweep-{index + 1}-{drawing.slug(axis)}" if len(axes) > 1 else "sweep"
        if plot := _plot(name, members, references, settings):
            yield plot


def sweep_panel(rows: Sequence[Row], figure: Figure, metric: str) -> Panel:
    """All of these rows that move along `figure.x`, or else along the first one's axis."""
    points = [_point(row, figure.x) for row in rows if row.result.sweep]
    axes = grouped(points, lambda point: point.axis)
    points = axes.get(figure.x) or axes[points[0].axis]
    conditions = _panels(points)
    suffixes = {name: f", {name}" * (len(conditions) > 1) for name in conditions}
    series = {
        label + suffixes[name]: members
        for name, group in conditions.items()
        for label, members in _series(group).items()
    }
    fixed = {
        row.system + suffixes[row.condition]: row
        for row in rows
        if not row.result.sweep and row.condition in conditions
    }
    return _panel(series, fixed, [*series, *fixed], points, figure, metric)


def _is_named(key: str, wanted: str) -> bool:
    """Either may have its step's name in front, or not."""
    return f".{key}".endswith(f".{wanted}") or wanted.endswith(f".{key}")


def _point(row: Row, wanted: str) -> PlottedRow:
    sweep, facts = row.result.sweep, row.result.facts
    last = list(sweep)[-1]
    for key in sweep:
        if _is_named(key, wanted):
            return PlottedRow(row, wanted, key, sweep[key])
    for name in facts:
        if _is_named(name, wanted):
            return PlottedRow(row, wanted, last, facts[name])
    return PlottedRow(row, last, last, sweep[last])


def _panels(points: Sequence[PlottedRow]) -> dict[str, list[PlottedRow]]:
    """By condition, except that conditions made by sweeping the x axis share a panel."""
    conditions = grouped(points, lambda point: point.row.condition)
    if all(len({p.row.result.sweep[p.key] for p in group}) == 1 for group in conditions.values()):
        return grouped(points, lambda point: point.row.condition.partition("[")[0])
    return conditions


def _series(points: Sequence[PlottedRow]) -> dict[str, list[PlottedRow]]:
    """A panel's points by system and by the other keys, except those that move with the axis."""
    series: dict[str, list[PlottedRow]] = {}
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
    name: str, points: Sequence[PlottedRow], references: Sequence[Row], figure: Figure
) -> Plot | None:
    metrics = defined(figure.metrics, [point.row for point in points])
    if not metrics:
        return None
    all_conditions = _panels(points)
    limit = max(2, drawing.MAX_PANELS // len(metrics))
    conditions = {c: _series(members) for c, members in spread(list(all_conditions.items()), limit)}
    fixed = {c: {row.system: row for row in references if row.condition == c} for c in conditions}
    every = [
        list(dict.fromkeys(label for each in kind.values() for label in each))
        for kind in (conditions, fixed)
    ]
    labels = [label for kind in every for label in spread(kind, drawing.MAX_SERIES)]
    single = len(conditions) == 1 or (len(metrics) == 1 and len(conditions) <= 3)
    height = 130 if len(conditions) * len(metrics) == 1 else 90 if single else 75
    panels = {}
    for metric in metrics:
        found = {
            c: _panel(series, fixed[c], labels, points, figure, metric)
            for c, series in conditions.items()
        }
        # One scale for a metric.
        y = max((panel.y for panel in found.values()), key=lambda axis: axis.limits[1])
        for condition, panel in found.items():
            heading = condition * (len(all_conditions) > 1)
            panels[condition, metric] = replace(panel, y=y, heading=heading, height=height)
    order = [(c, m) for c in conditions for m in metrics] if len(metrics) == 2 else list(panels)
    caption = (
        "Bands and bars are 95% intervals."
        + " Lines without markers are systems that were not swept." * bool(every[1])
        + omitted(len(conditions), len(all_conditions), "conditions")
        + omitted(len(labels), sum(map(len, every)), "series")
    )
    title = figure.title or f"Sweep of {points[0].axis}"
    return Plot(name, title, caption, [panels[key] for key in order], 1 if single else 2)


def _panel(
    series: dict[str, list[PlottedRow]],
    fixed: dict[str, Row],
    labels: Sequence[str],
    points: Sequence[PlottedRow],
    figure: Figure,
    metric: str,
) -> Panel:
    """`labels` and `points` are those of the whole plot, so that its panels agree."""
    numeric = all(not isinstance(p.x, bool | str) and math.isfinite(p.x) for p in points)
    categories = [] if numeric else list(dict.fromkeys(point.x for point in points))
    name = figure.x_label or points[0].axis
    if numeric:
        x = _numeric_axis(name, sorted({float(point.x) for point in points}), log=figure.log_x)
    else:
        x = drawing.category_axis(name, list(map(number, categories)))
    marks: list[Line | Area] = []
    for index, label in enumerate(labels):
        if label in series:
            count = min(len(series), len(labels))
            aside = (list(series).index(label) - (len(series) - 1) / 2) * min(0.15, 0.7 / count)
            band = not categories and count <= MAX_BANDS
            marks += _marks(series[label], metric, categories, aside, index, label, band=band)
        elif label in fixed and (value := fixed[label].figure(metric)) is not None:
            dashes = drawing.DASHES[1 + index % (len(drawing.DASHES) - 1)]
            level = np.full(2, value * scale(metric))
            marks.append(Line(np.array(x.limits), level, Pen(drawing.colour(index), dashes), label))
    heights = np.concatenate([[0], *(mark.y.ravel() for mark in marks)])
    return Panel(x, Axis(LABELS[metric], drawing.from_zero(heights)), marks, height=130)


def _marks(
    points: Sequence[PlottedRow],
    metric: str,
    categories: Sequence[object],
    aside: float,
    index: int,
    label: str,
    *,
    band: bool,
) -> list[Line | Area]:
    """A series' intervals, then its figures. Series that share a category stand `aside`."""
    if categories:
        x = np.array([categories.index(point.x) + aside for point in points])
    else:
        points = sorted(points, key=lambda point: float(point.x))
        x = np.array([float(point.x) for point in points])
    value, low, high = with_intervals([point.row for point in points], metric)
    pen = replace(drawing.pen(index), dashes=(), width=0 if categories else 1.1)
    line = Line(x, value, pen, label)
    if band and len(points) > 1 and np.isfinite(low + high).all():
        return [Area(np.r_[x, x[::-1]][None], np.r_[low, high[::-1]][None], pen.colour, 0.13), line]
    return [Line(strokes(x, x), strokes(low, high), Pen(pen.colour, width=0.7, alpha=0.5)), line]


def _numeric_axis(label: str, values: Sequence[float], *, log: bool) -> Axis:
    sizes = [abs(value) for value in values if value]
    axis = Axis(label, drawing.padded(values), integer=all(v.is_integer() for v in values))
    if log and sizes:
        unit = 0 if values[0] > 0 else min(sizes)
        axis = replace(axis, log=True, linear_below=unit)
        ends = np.array(drawing.padded(axis.straightened(values)))
        low, high = (unit * np.sinh(ends) if unit else np.exp(ends)).tolist()
        axis = replace(axis, limits=(low, high))
    # The swept values make the best ticks, as far as they have room.
    places, ticks = axis.shares(values), [0]
    for index in range(1, len(values)):
        if places[index] - places[ticks[-1]] >= 0.025 * (1 + len(number(values[index]))):
            ticks.append(index)
    if axis.log or len(ticks) == len(values):
        return replace(axis, ticks=tuple((values[tick], number(values[tick])) for tick in ticks))
    return axis
