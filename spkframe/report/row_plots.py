"""Plots that suit any kind of row: figures by system, figures along a sweep, and steps' charts."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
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


def _plotted_metrics(rows: Sequence[Row], figure: Figure, ranked_by: str) -> list[str]:
    """Those that the recipe asks for or, if the rows have none of them, the one that ranks rows."""
    return defined(figure.metrics, rows) or defined([ranked_by], rows)


def _with_intervals(rows: Sequence[Row], metric: str) -> Floats:
    """[3, row] figures, lows and highs, in the unit that is shown; NaN where there is none."""
    figures = [(row.figure(metric), *row.intervals.get(metric, (None, None))) for row in rows]
    return np.asarray(np.array(figures, float).T * METRICS[metric].scale)


def _limits_from_zero(rows: Sequence[Row], metric: str) -> tuple[float, float]:
    """Limits that hold every interval, with room for a marker at zero."""
    values = _with_intervals(rows, metric)
    highest = float(np.max(values, initial=0, where=np.isfinite(values))) or 1
    return -0.04 * highest, 1.04 * highest


def _slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:60].strip("-")


# Figures by system


def results_plots(all_rows: Sequence[Row], figure: Figure, ranked_by: str) -> Iterator[Plot]:
    """One plot, if there are several rows and nothing was swept."""
    metrics = _plotted_metrics(all_rows, figure, ranked_by)
    if len(all_rows) < 2 or any(row.sweep for row in all_rows) or not metrics:
        return
    rows = evenly_spaced(all_rows, MAX_ROWS)
    conditions = by_condition(rows)
    groups = conditions if len({row.system for row in rows}) > 1 else {rows[0].system: rows}
    labels = {name: _row_labels(members) for name, members in groups.items()}
    longest = max(plotting.letter_count(label) for name in groups for label in labels[name])
    if len(metrics) == 2 and longest <= SHORT_NAME:
        columns = 2
        order = [(name, metric) for name in groups for metric in metrics]
    else:
        columns = 1
        order = [(name, metric) for metric in metrics for name in groups]
    panels = [
        Panel(
            partial(draw_results, rows=groups[name], metric=metric, scaled_for=rows),
            heading=name if len(conditions) > 1 else "",
            height=plotting.LINE_HEIGHT * _row_heights(labels[name]).sum(),
        )
        for name, metric in order
    ]
    caption = "Lower is better. Lines are 95% intervals."
    caption += omitted(len(rows), len(all_rows), "rows")
    title = figure.title or "Results"
    yield Plot("results", title, caption, panels, columns, margin_letters=longest + 4)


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


def sweep_plots(rows: Sequence[Row], figure: Figure, ranked_by: str) -> Iterator[Plot]:
    """A plot for each option or fact that is on an x axis."""
    by_axis = _points_by_axis(rows, figure.x)
    unswept = [row for row in rows if not row.sweep]
    # The recipe's title, label and scale are for the axis that it names, or else for the first.
    named = [axis for axis in by_axis if _is_named(axis, figure.x)] or list(by_axis)
    for index, (axis, points) in enumerate(by_axis.items(), 1):
        settings = figure if axis == named[0] else Figure(metrics=figure.metrics)
        name = f"sweep-{index}-{_slug(axis)}" if len(by_axis) > 1 else "sweep"
        if metrics := _plotted_metrics([point.row for point in points], figure, ranked_by):
            yield _sweep_plot(name, points, unswept, settings, metrics)


def draw_sweep(axes: "Axes", rows: Sequence[Row], figure: Figure, metric: str) -> None:
    """All of these rows that move along `figure.x`, or else along the first one's axis."""
    by_axis = _points_by_axis(rows, figure.x)
    points = by_axis.get(figure.x) or next(iter(by_axis.values()))
    conditions = _by_panel(points)
    suffixes = {name: f", {name}" if len(conditions) > 1 else "" for name in conditions}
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
    sweep = Sweep(figure, points, list(unswept.values()), [*series, *unswept])
    sweep.draw(axes, series, unswept, metric)


def _points_by_axis(rows: Sequence[Row], wanted: str) -> dict[str, list[SweepPoint]]:
    return grouped((_point(row, wanted) for row in rows if row.sweep), lambda point: point.axis)


def _is_named(key: str, wanted: str) -> bool:
    """Either may have its step's name in front, or not."""
    return f".{key}".endswith(f".{wanted}") or wanted.endswith(f".{key}")


def _point(row: Row, wanted: str) -> SweepPoint:
    """On the `wanted` axis if that is a swept key or a fact of the row, else on its last key."""
    last = list(row.sweep)[-1]
    for key, value in row.sweep.items():
        if _is_named(key, wanted):
            return SweepPoint(row, axis=wanted, key=key, x=value)
    for name, fact in row.facts.items():
        if _is_named(name, wanted):
            return SweepPoint(row, axis=wanted, key=last, x=fact)
    return SweepPoint(row, axis=last, key=last, x=row.sweep[last])


def _by_panel(points: Sequence[SweepPoint]) -> dict[str, list[SweepPoint]]:
    """By condition, except that conditions made by sweeping the x axis share a panel."""
    conditions = grouped(points, lambda point: point.row.condition)
    values = [{point.row.sweep[point.key] for point in group} for group in conditions.values()]
    if all(len(in_condition) == 1 for in_condition in values):
        return grouped(points, lambda point: point.row.condition.partition("[")[0])
    return conditions


def _series(points: Sequence[SweepPoint]) -> dict[str, list[SweepPoint]]:
    """A panel's points by system and by the other keys, except those that move with the axis."""
    series: dict[str, list[SweepPoint]] = {}
    for family, members in grouped(points, lambda point: point.row.family).items():
        at_one_x = grouped(members, lambda point: point.row.sweep[point.key]).values()
        varied = [
            key
            for key in members[0].row.sweep
            if any(len({point.row.sweep.get(key) for point in group}) > 1 for group in at_one_x)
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
    unswept = [row for row in unswept if row.condition in shown]
    series = {condition: _series(conditions[condition]) for condition in shown}
    references = {
        condition: {row.system: row for row in unswept if row.condition == condition}
        for condition in shown
    }
    series_labels = list(dict.fromkeys(chain.from_iterable(series.values())))
    reference_labels = list(dict.fromkeys(chain.from_iterable(references.values())))
    labels = evenly_spaced(series_labels, plotting.MAX_SERIES)
    labels += evenly_spaced(reference_labels, plotting.MAX_SERIES)
    sweep = Sweep(figure, points, unswept, labels)

    if len(metrics) == 2:
        order = [(condition, metric) for condition in shown for metric in metrics]
    else:
        order = [(condition, metric) for metric in metrics for condition in shown]
    if len(order) == 1:
        columns, height = 1, 130
    elif len(shown) == 1 or len(order) <= 3:
        columns, height = 1, 90
    else:
        columns, height = 2, 75
    panels = [
        Panel(
            partial(
                sweep.draw, series=series[condition], unswept=references[condition], metric=metric
            ),
            heading=condition if len(conditions) > 1 else "",
            height=height,
        )
        for condition, metric in order
    ]
    caption = "Bands and bars are 95% intervals."
    if reference_labels:
        caption += " Lines without markers are systems that were not swept."
    caption += omitted(len(shown), len(conditions), "conditions")
    caption += omitted(len(labels), len(series_labels) + len(reference_labels), "series")
    return Plot(name, figure.title or f"Sweep of {points[0].axis}", caption, panels, columns)


@dataclass(frozen=True)
class Sweep:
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
                x = [float(point.x) for point in points]
                style["linestyle"] = "solid"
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
        swept = [point.row for point in self.points]
        axes.set_ylim(_limits_from_zero([*swept, *self.unswept], metric))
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
    log = log and any(values)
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
    fitting = plotting.labels_across(axes, max(len(number(value)) for value in values))
    places = axes.xaxis.get_transform().transform(np.array(values))
    least_gap = (places[-1] - places[0]) / fitting
    ticks = []
    next_free = places[0]
    for value, place in zip(values, places, strict=True):
        if place >= next_free:
            ticks.append(value)
            next_free = place + least_gap
    # Otherwise round numbers are better, but there are at least three of those.
    if log or len(ticks) == len(values) or fitting < 3:
        axes.set_xticks(ticks, [number(value) for value in ticks])


# The charts of analyses


def chart_plots(charts: Mapping[Row, Sequence[Chart]]) -> Iterator[Plot]:
    named = [
        (name, chart) for row, name in row_names(list(charts)).items() for chart in charts[row]
    ]
    for index, (system, chart) in enumerate(named, 1):
        name = f"chart-{index}-{_slug(f'{system} {chart.title}')}".rstrip("-")
        panel = Panel(partial(draw_chart, chart=chart), heading="", height=130)
        yield Plot(name, f"{chart.title}: {system}", chart.caption, [panel])


def draw_chart(axes: "Axes", chart: Chart) -> None:
    all_x: list[float | str] = [x for series in chart.series for x in series.x]
    categorical = chart.style == "bars" or any(isinstance(x, str) for x in all_x)
    places = {x: place for place, x in enumerate(dict.fromkeys(all_x))}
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
        axes.locator_params("x", integer=all(float(x).is_integer() for x in all_x), min_n_ticks=2)
