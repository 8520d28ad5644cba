"""All of a report's plots. Importing this imports matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.patches import Patch

from spkframe._utils.text import number
from spkframe.data.charts import Chart
from spkframe.data.results import Experiment, Figure
from spkframe.report import canvas as drawing
from spkframe.report.canvas import INK, Canvas, Plot, colour, inches, omitted, spread, wrapped
from spkframe.report.det_plot import det_plot
from spkframe.report.details import histograms
from spkframe.report.rows import Row, row_names
from spkframe.report.sweep_plot import sweep_plots
from spkframe.report.table import LABELS, scale, with_intervals

MAX_BARS = 120


@dataclass(frozen=True)
class Plots:
    overview: tuple[Plot, ...]
    """Of the table: sweeps or bars, then DET curves and score distributions."""
    charts: tuple[Plot, ...]


def draw_plots(experiment: Experiment, rows: Sequence[Row], featured: Sequence[Row]) -> Plots:
    # A plot travels without its report, so each says what speech it is about.
    footer = (
        f"Synthetic voices ({experiment.corpus})" if experiment.synthetic else experiment.corpus
    )
    names = row_names(rows)
    with drawing.styled():
        overview = [
            *sweep_plots(rows, experiment.figure, footer),
            _bars(rows, experiment.figure, experiment.title, footer),
            det_plot(rows, footer),
            _distributions(featured, [names[row] for row in featured], footer),
        ]
        charts = [(row, chart) for row in rows for chart in row.result.charts]
        return Plots(
            tuple(filter(None, overview)),
            tuple(
                _chart(f"chart-{index + 1}", chart, names[row], footer)
                for index, (row, chart) in enumerate(charts)
            ),
        )


def _bars(all_rows: Sequence[Row], figure: Figure, title: str, footer: str) -> Plot | None:
    metrics = [m for m in figure.metrics if any(row.figure(m) is not None for row in all_rows)]
    if len(all_rows) < 2 or not metrics or any(row.result.sweep for row in all_rows):
        return None
    rows = spread(all_rows, MAX_BARS)
    systems = list(dict.fromkeys(row.system for row in rows))
    conditions = list(dict.fromkeys(row.condition for row in rows))
    # Bars of one condition are neighbours, since those are the ones to compare.
    if across := len(conditions) > 1 and 1 < len(systems) <= len(drawing.COLOURS):
        rows.sort(key=lambda row: (conditions.index(row.condition), systems.index(row.system)))
        groups, shades = [row.condition for row in rows], [systems.index(r.system) for r in rows]
    else:
        groups, shades = list(row_names(rows).values()), [0] * len(rows)
    distinct = list(dict.fromkeys(groups))
    y = np.array([index + 0.6 * distinct.index(group) for index, group in enumerate(groups)])
    labels = [wrapped(group, 44) for group in distinct]
    pitch = (0.22 if across else 0.19) + 0.08 * max(label.count("\n") for label in labels)
    title = figure.title or title or "Results"
    canvas = Canvas(
        title,
        footer,
        [""] * len(metrics),
        len(metrics),
        (5.0 if len(metrics) == 1 else 7.2 / len(metrics), pitch * (y[-1] + 1.8)),
        systems if across else (),
        left=0.35 + max(map(inches, labels)),
        between=0.3,
    )
    centres = [y[[group == name for group in groups]].mean() for name in distinct]
    for axes, metric in zip(canvas.axes, metrics, strict=True):
        value, low, high = with_intervals(rows, metric)
        axes.barh(y, value, 0.85, color=[colour(shade) for shade in shades], alpha=0.8)
        axes.hlines(y, low, high, color=INK, linewidth=1)
        ends = np.fmax(value, high)
        for place, shown, end in zip(y, value, ends, strict=True):
            if np.isfinite(shown):
                text = f"  {shown:.1f}" if scale(metric) == 100 else f"  {shown:.3f}"
                axes.text(end, place, text, va="center", size=8.5)
        axes.set_yticks(centres, labels if axes is canvas.axes[0] else [""] * len(labels))
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="y", visible=False)
        axes.set(xlim=(0, 1.2 * np.nanmax(ends) or 1), ylim=(y[-1] + 0.9, -0.9))
        axes.set_xlabel(LABELS[metric])
    handles = [Patch(facecolor=colour(index), alpha=0.8) for index in range(len(systems))]
    caption = "Lower is better. Lines are 95% intervals."
    caption += omitted(len(rows), len(all_rows), "rows")
    return Plot("results", title, caption, canvas.png(handles))


def _distributions(rows: Sequence[Row], names: Sequence[str], footer: str) -> Plot | None:
    if not rows:
        return None
    canvas = Canvas(
        "Score distributions",
        footer,
        names,
        2 if len(rows) == 4 else 3,
        (5.1, 2.6) if len(rows) == 1 else (3.4, 1.7),
        ["Targets", "Non-targets"],
        left=0.35,
        between=0.35,
    )
    for axes, row in zip(canvas.axes, rows, strict=True):
        edges, heights = histograms(row.result)
        for index, height in enumerate(heights):
            axes.stairs(height, edges, fill=True, color=colour(index), alpha=0.55, linewidth=0)
        axes.set(yticks=[], xlabel="Log-likelihood ratio" if row.result.calibrated else "Score")
        axes.set_xlim(edges[0], edges[-1])
        axes.locator_params(axis="x", nbins=6)
        axes.spines["left"].set_visible(False)
    handles = [Patch(facecolor=colour(index), alpha=0.55) for index in range(2)]
    caption = "Errors are made in the overlap. Peaks are scaled alike, and far tails are cut."
    return Plot("scores", "Score distributions", caption, canvas.png(handles))


def _chart(name: str, chart: Chart, system: str, footer: str) -> Plot:
    xs: list[float | str] = [x for series in chart.series for x in series.x]
    categorical = chart.style == "bars" or any(isinstance(x, str) for x in xs)
    categories = list(dict.fromkeys(xs)) if categorical else []
    ticks = [wrapped(number(category), 24) for category in categories]
    below, slanted = drawing.category_room(ticks, 5.1)
    legend = [series.label for series in chart.series] if len(chart.series) > 1 else []
    canvas = Canvas(chart.title, footer, [system], 1, (5.1, 3.1), legend, left=0.85, below=below)
    (axes,) = canvas.axes
    handles: list[Artist] = []
    for index, series in enumerate(chart.series):
        x = np.array([categories.index(x) for x in series.x] if categorical else series.x)
        y = np.where(np.isfinite(series.y), series.y, np.nan)
        if chart.style == "bars":
            width = 0.8 / len(chart.series)
            axes.bar(x + (index + 0.5) * width - 0.4, y, width, color=colour(index), alpha=0.8)
            handles.append(Patch(facecolor=colour(index), alpha=0.8))
        else:
            handles += axes.plot(x, y, **drawing.pen(index), marker="o" if len(y) <= 30 else "")
    if categorical:
        drawing.set_categories(axes, ticks, slanted=slanted)
    elif all(float(x).is_integer() for x in xs):
        axes.locator_params(axis="x", integer=True)
    axes.set(xlabel=wrapped(chart.x_label, 70), ylabel=wrapped(chart.y_label, 44))
    name = "-".join(filter(None, (name, drawing.slug(f"{system} {chart.title}"))))
    return Plot(name, f"{chart.title}: {system}", chart.caption, canvas.png(handles))
