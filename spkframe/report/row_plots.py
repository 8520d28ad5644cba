"""Plots that suit any kind of row: figures by system, figures along a sweep, and steps' charts."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from spkframe._utils.text import number
from spkframe.data.arrays import Floats
from spkframe.data.charts import Chart
from spkframe.data.results import Figure
from spkframe.report import plotting
from spkframe.report.plotting import Panel, Plot, colour, evenly_spaced, legend_label, omitted
from spkframe.report.rows import METRICS, Row, by_condition, defined, grouped, row_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 120
SHORT_NAME = 20
"""Letters. Longer names leave room for only one panel beside them."""
MAX_BANDS = 2
"""With more series, overlapping bands could not be told apart, and intervals become bars."""
MANY_POINTS = 30
"""A line with more gets smaller markers, or none."""
HATCHES = ("", "/////", ".....", "xxxxx", "-----")


def _plotted_metrics(rows: Sequence[Row], figure: Figure) -> list[str]:
    """Those that the recipe asks for or, if the rows have none of them, the one that ranks rows."""
    return defined(figure.metrics, rows) or defined([rows[0].RANKED_BY], rows)


def _with_intervals(rows: Sequence[Row], metric: str) -> Floats:
    """[3, row] figures, lows and highs, in the unit that is shown; NaN where there is none."""
    found = [(row.figure(metric), *row.intervals.get(metric, (None, None))) for row in rows]
    return np.asarray(np.array(found, float).T * METRICS[metric].scale)


def _limits_from_zero(rows: Sequence[Row], metric: str) -> tuple[float, float]:
    """Limits that hold every interval, with room for a marker at zero."""
    values = _with_intervals(rows, metric)
    highest = float(np.max(values, initial=0, where=np.isfinite(values))) or 1
    return -0.04 * highest, 1.04 * highest


def _slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:60].strip("-")


# Figures by system


def results_plots(all_rows: Sequence[Row], figure: Figure) -> Iterator[Plot]:
    """One plot, if there are several rows and nothing was swept."""
    if len(all_rows) < 2 or any(row.sweep for row in all_rows):
        return
    rows, metrics = evenly_spaced(all_rows, MAX_ROWS), _plotted_metrics(all_rows, figure)
    conditions = by_condition(rows)
    groups = conditions if len({row.system for row in rows}) > 1 else {rows[0].system: rows}
    longest = max(len(name) for members in groups.values() for name in _row_labels(members))
    beside = len(metrics) == 2 and longest <= SHORT_NAME
    order = [(name, metric) for metric in metrics for name in groups]
    if beside:
        order = [(name, metric) for name in groups for metric in metrics]
    panels = [
        Panel(
            partial(draw_results, rows=groups[name], metric=metric, scaled_for=rows),
            heading=name if len(conditions) > 1 else "",
            height=plotting.LINE_HEIGHT * _row_heights(_row_labels(groups[name])).sum(),
        )
        for name, metric in order
    ]
    caption = "Lower is better. Lines are 95% intervals." + omitted(
        len(rows), len(all_rows), "rows"
    )
    if panels:
        yield Plot("results", figure.title or "Results", caption, panels, 2 if beside else 1)


def draw_results(
    axes: "Axes", rows: Sequence[Row], metric: str, scaled_for: Sequence[Row] = ()
) -> None:
    """A point and an interval for each row, from the top down."""
    labels = _row_labels(rows)
    heights = _row_heights(labels)
    y = np.cumsum(heights) - heights / 2
    value, low, high = _with_intervals(rows, metric)
    axes.hlines(y, low, high, color=colour(0), linewidth=1.1)
    axes.plot(value, y, **plotting.line_style(0, linestyle="none"))
    plotting.label_axes(axes, METRICS[metric].heading, "")
    axes.set_yticks(y, labels, **plotting.AS_WRITTEN)
    axes.set(xlim=_limits_from_zero(scaled_for or rows, metric), ylim=(heights.sum(), 0))
    axes.spines.left.set_visible(False)
    axes.tick_params(left=False)


def _row_labels(rows: Sequence[Row]) -> list[str]:
    names = list(row_names(rows).values())
    if len(rows) > 1 and len({row.system for row in rows}) == 1:
        names = [row.condition for row in rows]
    return [plotting.wrapped(name, plotting.NAME_LETTERS) for name in names]


def _row_heights(labels: Sequence[str]) -> Floats:
    """[row] in lines of text."""
    return np.array([label.count("\n") + 1.3 for label in labels])


# Figures along a sweep


@dataclass(frozen=True)
class SweepPoint:
    row: Row
    axis: str
    """The name of what is on the x axis."""
    key: str
    """The swept key that moves along that axis."""
    x: float | int | str | bool


def sweep_plots(rows: Sequence[Row], figure: Figure) -> Iterator[Plot]:
    """A plot for each option or fact that is on an x axis."""
    by_axis = _points_by_axis(rows, figure.x)
    unswept = [row for row in rows if not row.sweep]
    chosen = next((axis for axis in by_axis if _is_named(axis, figure.x)), next(iter(by_axis), ""))
    for index, (axis, points) in enumerate(by_axis.items(), 1):
        settings = figure if axis == chosen else Figure(metrics=figure.metrics)
        name = f"sweep-{index}-{_slug(axis)}" if len(by_axis) > 1 else "sweep"
        if metrics := _plotted_metrics([point.row for point in points], figure):
            yield _sweep_plot(name, points, unswept, settings, metrics)


def draw_sweep(axes: "Axes", rows: Sequence[Row], figure: Figure, metric: str) -> None:
    """All of these rows that move along `figure.x`, or else along the first one's axis."""
    by_axis = _points_by_axis(rows, figure.x)
    points = by_axis.get(figure.x) or next(iter(by_axis.values()))
    conditions = _by_panel(points)
    suffixes = {name: f", {name}" * (len(conditions) > 1) for name in conditions}
    series = {
        label + suffixes[name]: members
        for name, group in conditions.items()
        for label, members in _series(group).items()
    }
    unswept = {
        row.system + suffixes[row.condition]: row
        for row in rows
        if not row.sweep and row.condition in conditions
    }
    sweep = SweepLayout(figure, points, list(unswept.values()), [*series, *unswept])
    sweep.draw(axes, series, unswept, metric)


def _points_by_axis(rows: Sequence[Row], wanted: str) -> dict[str, list[SweepPoint]]:
    return grouped((_point(row, wanted) for row in rows if row.sweep), lambda point: point.axis)


def _is_named(key: str, wanted: str) -> bool:
    """Either may have its step's name in front, or not."""
    return f".{key}".endswith(f".{wanted}") or wanted.endswith(f".{key}")


def _point(row: Row, wanted: str) -> SweepPoint:
    sweep, facts = row.sweep, row.facts
    last = list(sweep)[-1]
    for key in sweep:
        if _is_named(key, wanted):
            return SweepPoint(row, wanted, key, sweep[key])
    for name in facts:
        if _is_named(name, wanted):
            return SweepPoint(row, wanted, last, facts[name])
    return SweepPoint(row, last, last, sweep[last])


def _by_panel(points: Sequence[SweepPoint]) -> dict[str, list[SweepPoint]]:
    """By condition, except that conditions made by sweeping the x axis share a panel."""
    conditions = grouped(points, lambda point: point.row.condition)
    if all(len({p.row.sweep[p.key] for p in group}) == 1 for group in conditions.values()):
        return grouped(points, lambda point: point.row.condition.partition("[")[0])
    return conditions


def _series(points: Sequence[SweepPoint]) -> dict[str, list[SweepPoint]]:
    """A panel's points by system and by the other keys, except those that move with the axis."""
    series: dict[str, list[SweepPoint]] = {}
    for family, members in grouped(points, lambda point: point.row.family).items():
        columns = grouped(members, lambda point: point.row.sweep[point.key]).values()
        varied = [
            key
            for key in members[0].row.sweep
            if any(len({p.row.sweep.get(key) for p in column}) > 1 for column in columns)
        ]
        for point in members:
            words = [f"{key}={number(point.row.sweep.get(key))}" for key in varied]
            series.setdefault(", ".join([family, *words]), []).append(point)
    return series


def _sweep_plot(
    name: str,
    points: Sequence[SweepPoint],
    unswept: Sequence[Row],
    figure: Figure,
    metrics: Sequence[str],
) -> Plot:
    conditions = _by_panel(points)
    shown = evenly_spaced(list(conditions), max(2, plotting.MAX_PANELS // len(metrics)))
    series = {c: _series(conditions[c]) for c in shown}
    levels = {c: {row.system: row for row in unswept if row.condition == c} for c in shown}
    swept_labels = list(dict.fromkeys(label for c in shown for label in series[c]))
    level_labels = list(dict.fromkeys(label for c in shown for label in levels[c]))
    labels = evenly_spaced(swept_labels, plotting.MAX_SERIES)
    labels += evenly_spaced(level_labels, plotting.MAX_SERIES)
    sweep = SweepLayout(figure, points, [row for row in unswept if row.condition in shown], labels)
    one_column = len(shown) == 1 or (len(metrics) == 1 and len(shown) <= 3)
    order = [(c, metric) for metric in metrics for c in shown]
    if len(metrics) == 2:
        order = [(c, metric) for c in shown for metric in metrics]
    panels = [
        Panel(
            partial(sweep.draw, series=series[c], unswept=levels[c], metric=metric),
            heading=c if len(conditions) > 1 else "",
            height=130 if len(order) == 1 else 90 if one_column else 75,
        )
        for c, metric in order
    ]
    caption = (
        "Bands and bars are 95% intervals."
        + " Lines without markers are systems that were not swept." * bool(level_labels)
        + omitted(len(shown), len(conditions), "conditions")
        + omitted(len(labels), len(swept_labels) + len(level_labels), "series")
    )
    title = figure.title or f"Sweep of {points[0].axis}"
    return Plot(name, title, caption, panels, 1 if one_column else 2)


@dataclass(frozen=True)
class SweepLayout:
    """All that one plot holds, so that its panels agree in their scales and colours."""

    figure: Figure
    points: Sequence[SweepPoint]
    unswept: Sequence[Row]
    labels: Sequence[str]

    def draw(
        self,
        axes: "Axes",
        series: Mapping[str, Sequence[SweepPoint]],
        unswept: Mapping[str, Row],
        metric: str,
    ) -> None:
        """One panel. A system that was not swept is a horizontal line."""
        values = list(dict.fromkeys(point.x for point in self.points))
        numeric = all(not isinstance(x, bool | str) and math.isfinite(x) for x in values)
        drawn = [label for label in self.labels if label in series]
        for index, label in enumerate(self.labels):
            style = plotting.line_style(index, label=legend_label(label))
            if label in series and numeric:
                points = sorted(series[label], key=lambda point: float(point.x))
                x, style["linestyle"] = [float(point.x) for point in points], "solid"
                _draw_series(axes, x, points, metric, style, band=len(drawn) <= MAX_BANDS)
            elif label in series:
                # Series that share a category stand side by side.
                offset = (drawn.index(label) - (len(drawn) - 1) / 2) * min(0.15, 0.7 / len(drawn))
                x = [values.index(point.x) + offset for point in series[label]]
                _draw_series(axes, x, series[label], metric, style | {"linestyle": "none"})
            elif label in unswept and (value := unswept[label].figure(metric)) is not None:
                dashes = plotting.DASHES[1 + index % (len(plotting.DASHES) - 1)]
                style |= {"marker": "", "linestyle": (0, dashes)}
                axes.axhline(value * METRICS[metric].scale, **style)
        x_label = self.figure.x_label or self.points[0].axis
        plotting.label_axes(axes, x_label, METRICS[metric].heading)
        axes.set_ylim(_limits_from_zero([*(p.row for p in self.points), *self.unswept], metric))
        if numeric:
            _scale_x(axes, sorted(map(float, values)), log=self.figure.log_x)
        else:
            plotting.label_categories(axes, list(map(number, values)))


def _draw_series(
    axes: "Axes",
    x: Sequence[float],
    points: Sequence[SweepPoint],
    metric: str,
    style: dict[str, Any],
    *,
    band: bool = False,
) -> None:
    value, low, high = _with_intervals([point.row for point in points], metric)
    if band and len(points) > 1 and np.isfinite(low + high).all():
        axes.fill_between(x, low, high, color=style["color"], alpha=0.13, linewidth=0)
    else:
        axes.vlines(x, low, high, color=style["color"], alpha=0.5, linewidth=0.7)
    if len(points) > MANY_POINTS and style["linestyle"] != "none":
        style = style | {"markersize": 2.5}
    axes.plot(x, value, **style)


def _scale_x(axes: "Axes", values: Sequence[float], *, log: bool) -> None:
    """Puts ticks at the swept `values`, which rise, if there is room for their labels."""
    log, room = log and any(values), plotting.letters_across(axes)
    labels = [number(value) for value in values]
    if log and values[0] > 0:
        axes.set_xscale("log")
    elif log:
        # This scale is linear near zero, which a logarithmic one cannot show.
        axes.set_xscale("asinh", linear_width=min(abs(value) for value in values if value))
    else:
        axes.locator_params("x", integer=all(value.is_integer() for value in values))
    axes.minorticks_off()
    axes.update_datalim([(value, 0) for value in values], updatey=False)
    axes.autoscale(axis="x")
    scale = axes.xaxis.get_transform().transform
    start, stop = scale(np.array(axes.get_xlim()))
    letters = (scale(np.array(values)) - start) / (stop - start) * room
    kept = [0]
    for index in range(1, len(values)):
        needed = (len(labels[index]) + len(labels[kept[-1]])) / 2 + 0.8
        if letters[index] - letters[kept[-1]] >= needed:
            kept.append(index)
    # Otherwise round numbers are better, unless their labels would touch.
    if log or len(kept) == len(values) or room < 4 * max(map(len, labels)):
        axes.set_xticks([values[index] for index in kept], [labels[index] for index in kept])


# The charts of analyses


def chart_plots(charts: Mapping[Row, Sequence[Chart]]) -> Iterator[Plot]:
    named = [
        (name, chart) for row, name in row_names(list(charts)).items() for chart in charts[row]
    ]
    for index, (system, chart) in enumerate(named, 1):
        name = f"chart-{index}-{_slug(f'{system} {chart.title}')}".rstrip("-")
        panel = Panel(partial(draw_chart, chart=chart), height=130)
        yield Plot(name, f"{chart.title}: {system}", chart.caption, [panel])


def draw_chart(axes: "Axes", chart: Chart) -> None:
    xs: list[float | str] = [x for series in chart.series for x in series.x]
    categorical = chart.style == "bars" or any(isinstance(x, str) for x in xs)
    places = {x: place for place, x in enumerate(dict.fromkeys(xs))}
    for index, series in enumerate(chart.series):
        x = np.array([places[x] for x in series.x] if categorical else series.x, float)
        y = np.where(np.isfinite(series.y), series.y, np.nan)
        label = legend_label(series.label) if len(chart.series) > 1 else ""
        if chart.style == "bars":
            width = 0.8 / len(chart.series)
            axes.bar(
                x - 0.4 + width * (index + 0.5),
                np.nan_to_num(y),
                width,
                label=label,
                facecolor=(colour(index), 0.7),
                edgecolor=plotting.INK,
                linewidth=0,
                hatch=HATCHES[index % len(HATCHES)],
            )
        else:
            style = plotting.line_style(index, label=label)
            if len(y) > MANY_POINTS:
                style["marker"] = ""
            axes.plot(x, y, **style)
    plotting.label_axes(axes, chart.x_label, chart.y_label)
    if categorical:
        plotting.label_categories(axes, list(map(number, places)))
    else:
        axes.locator_params("x", integer=all(float(x).is_integer() for x in xs))
