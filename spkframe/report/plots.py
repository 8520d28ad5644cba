"""Which plots a report has, and their files."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from spkframe._utils.hashing import digest, file_digest
from spkframe._utils.text import number
from spkframe.data.charts import Chart
from spkframe.data.results import Experiment, Figure
from spkframe.report import drawing
from spkframe.report.det_plot import det_plot
from spkframe.report.details import featured_rows, histograms
from spkframe.report.drawing import Area, Axis, Line, Panel, Pen, Plot, colour, strokes
from spkframe.report.rows import Row, by_condition, row_names
from spkframe.report.sweep_plot import sweep_plots
from spkframe.report.table import LABELS, defined, with_intervals

FORMATS = ("png", "svg", "pdf")
MAX_ROWS = 120
SHORT_NAME = 20
"""Letters. Longer names leave room for only one panel beside them."""
HATCHES = ("", "/////", ".....", "xxxxx", "-----")


@dataclass(frozen=True)
class Picture:
    plot: Plot
    files: dict[str, bytes]
    """By suffix."""


def footer_of(experiment: Experiment) -> str:
    """A plot travels without its report, so it must say this itself."""
    return "Synthetic voices" * experiment.synthetic


def pictures(experiment: Experiment, rows: Sequence[Row], earlier: Path | None) -> list[Picture]:
    """A plot is not printed again if `earlier`, the folder of a run, has the very same one."""
    footer = footer_of(experiment)
    code = [
        file_digest(Path(__file__).with_name(f"{n}.py")) for n in ("drawing", "canvas", "printing")
    ]
    found = []
    for plot in _plots(experiment, rows):
        data = json.dumps(asdict(plot), default=lambda array: array.tolist(), ensure_ascii=False)
        key = digest(data, footer, code)
        # Other letters depend on the fonts that are installed by now.
        files = _kept(earlier / "plots" / plot.name, key) if earlier and data.isascii() else None
        if files is None:
            from spkframe.report.printing import printed

            files = printed(plot, footer, key)
        found.append(Picture(plot, files))
    return found


def _kept(stem: Path, key: str) -> dict[str, bytes] | None:
    paths = {suffix: stem.with_suffix(f".{suffix}") for suffix in FORMATS}
    files = {suffix: path.read_bytes() if path.is_file() else b"" for suffix, path in paths.items()}
    return files if all(key.encode() in data for data in files.values()) else None


def _plots(experiment: Experiment, rows: Sequence[Row]) -> Iterator[Plot]:
    names = row_names(rows)
    yield from sweep_plots(rows, experiment.figure)
    yield from filter(None, [_results(rows, experiment.figure), det_plot(rows)])
    if featured := featured_rows(rows):
        height = 100 if len(featured) == 1 else 38
        panels = [replace(scores_panel(r), heading=names[r], height=height) for r in featured]
        caption = "Errors are made in the overlap. Peaks are scaled alike, and far tails are cut."
        yield Plot("scores", "Score distributions", caption, panels, columns=2)
    charts = [(names[row], chart) for row in rows for chart in row.result.charts]
    for index, (system, chart) in enumerate(charts, 1):
        name = f"chart-{index}-{drawing.slug(f'{system} {chart.title}')}".rstrip("-")
        yield Plot(name, f"{chart.title}: {system}", chart.caption, [chart_panel(chart)])


def _results(all_rows: Sequence[Row], figure: Figure) -> Plot | None:
    metrics = defined(figure.metrics, all_rows)
    if len(all_rows) < 2 or not metrics or any(row.result.sweep for row in all_rows):
        return None
    rows = drawing.spread(all_rows, MAX_ROWS)
    groups = by_condition(rows)
    if len({row.system for row in rows}) == 1:
        groups = {rows[0].system: rows}
    panels = {}
    for metric in metrics:
        x = results_panel(rows, metric).x
        for name, members in groups.items():
            panel = results_panel(members, metric)
            panels[name, metric] = replace(panel, x=x, heading=name * (len(by_condition(rows)) > 1))
    longest = max(len(text) for panel in panels.values() for _, text in panel.y.ticks or ())
    if beside := len(metrics) == 2 and longest <= SHORT_NAME:
        panels = {(name, metric): panels[name, metric] for name in groups for metric in metrics}
    caption = "Lower is better. Lines are 95% intervals."
    caption += drawing.omitted(len(rows), len(all_rows), "rows")
    return Plot("results", figure.title or "Results", caption, list(panels.values()), 1 + beside)


def results_panel(rows: Sequence[Row], metric: str) -> Panel:
    """A point and an interval for each row, from the top down."""
    names = list(row_names(rows).values())
    if len(rows) > 1 and len({row.system for row in rows}) == 1:
        names = [row.condition for row in rows]
    value, low, high = with_intervals(rows, metric)
    y, axis = np.arange(len(rows), dtype=float), drawing.category_axis("", names)
    marks = [
        Line(strokes(low, high), strokes(y, y), Pen(colour(0))),
        Line(value, y, Pen(colour(0), marker="o", width=0)),
    ]
    lines = max(drawing.wrapped(name, drawing.NAME_LETTERS).count("\n") + 1 for name in names)
    return Panel(
        Axis(LABELS[metric], drawing.from_zero(np.r_[value, high])),
        replace(axis, limits=axis.limits[::-1]),
        marks,
        height=(9 * lines + 2) * (len(rows) + 0.2),
    )


def scores_panel(row: Row) -> Panel:
    edges, heights = histograms(row.result)
    x, (targets, others) = np.repeat(edges, 2), np.pad(np.repeat(heights, 2, 1), ((0, 0), (1, 1)))
    marks: list[Line | Area] = [
        Area(x[None], others[None], colour(1), 0.45, "Non-targets"),
        Line(x, targets, Pen(colour(0), width=0.9), "Targets"),
    ]
    label = "Log-likelihood ratio" if row.result.calibrated else "Score"
    return Panel(Axis(label, (edges[0], edges[-1])), Axis("", (0, 1.05), ()), marks, height=100)


def chart_panel(chart: Chart) -> Panel:
    xs: list[float | str] = [x for series in chart.series for x in series.x]
    bars = chart.style == "bars"
    categorical = bars or any(isinstance(x, str) for x in xs)
    places = {x: place for place, x in enumerate(dict.fromkeys(xs))}
    marks: list[Line | Area] = []
    for index, series in enumerate(chart.series):
        x = np.array([places[x] for x in series.x] if categorical else series.x, float)
        y = np.where(np.isfinite(series.y), series.y, np.nan)
        label = series.label * (len(chart.series) > 1)
        if bars:
            width = 0.8 / len(chart.series)
            corners = x[:, None] - 0.4 + width * (index + np.array([0, 0, 1, 1]))
            tops = np.nan_to_num(y)[:, None] * np.array([0, 1, 1, 0])
            hatch = HATCHES[index % len(HATCHES)]
            marks.append(Area(corners, tops, colour(index), 0.7, label, hatch))
        else:
            pen = drawing.pen(index)
            marks.append(Line(x, y, pen if len(y) <= 30 else replace(pen, marker=""), label))
    if categorical:
        axis = drawing.category_axis(chart.x_label, list(map(number, places)))
    else:
        values = np.array(xs, float)
        axis = Axis(chart.x_label, drawing.padded(values), integer=all(values == values.round()))
    heights = np.concatenate([[np.nan], *(mark.y.ravel() for mark in marks)])
    return Panel(axis, Axis(chart.y_label, drawing.padded(heights)), marks, height=130)
