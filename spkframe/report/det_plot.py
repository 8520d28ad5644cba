"""DET curves on normal-deviate axes, a panel for each condition."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from spkframe.data.arrays import Floats
from spkframe.metrics import Curve
from spkframe.report.canvas import GREY, MAX_PANELS, Canvas, Plot, colour, omitted, pen, spread
from spkframe.report.rows import Row, by_condition, grouped, lowest_eer

TICKS = (0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95)
"""Per cent."""
MAX_CURVES = 8
"""With more systems, the points of a sweep share a colour and only the best stands out."""
MAX_ENTRIES = 24
MAX_FAINT = 40


def det_plot(all_rows: Sequence[Row], footer: str) -> Plot | None:
    rows = [row for row in all_rows if row.curve]
    if not rows:
        return None
    conditions, systems = by_condition(rows), {row.system for row in rows}
    caption = "Lower and further left is better. A dot marks the equal error rate."
    if len(systems) == 1 and len(conditions) > 1:
        panels, entries = {rows[0].system: rows}, conditions
    else:
        panels = dict(spread(list(conditions.items()), MAX_PANELS))
        caption += omitted(len(panels), len(conditions), "conditions")
        many = len(systems) > MAX_CURVES
        entries = grouped(rows, lambda row: row.result.family if many else row.system)
    shown = dict(spread(list(entries.items()), MAX_ENTRIES))
    caption += omitted(len(shown), len(entries), "curves")
    labels = [_label(name, members) for name, members in shown.items()]

    one = len(panels) == 1
    canvas = Canvas(
        "Detection error trade-off",
        footer,
        [""] if len(conditions) == 1 else list(panels),
        2 if len(panels) == 4 else 3,
        (4.6, 4.6) if one else (3.1, 3.1),
        labels,
    )
    limits = _limits(rows)
    for axes, panel in zip(canvas.axes, panels.values(), strict=True):
        _frame(axes, *limits)
        present = set(panel)
        for index, members in enumerate(shown.values()):
            if here := [row for row in members if row in present]:
                _draw(axes, here, index)
    handles = [Line2D([], [], **pen(index)) for index in range(len(shown))]
    return Plot("det", "DET curves", caption, canvas.png(handles))


def deviates(rates: Floats | Sequence[float]) -> Floats:
    """Rates of 0 and 1 land outside the axes, and not at infinity."""
    inverse = NormalDist().inv_cdf
    return np.array([inverse(rate) for rate in np.clip(rates, 1e-9, 1 - 1e-9).tolist()])


def _label(name: str, rows: Sequence[Row]) -> str:
    points = len({row.system for row in rows})
    if points == 1:
        return name
    best = {lowest_eer(group).system for group in by_condition(rows).values()}
    return f"{best.pop() if len(best) == 1 else name}: best of {points}, others faint"


def _limits(rows: Sequence[Row]) -> tuple[float, float]:
    """Per cent, for both axes: wide enough that every curve's equal error rate is inside."""
    rates = [100 * (row.eer or 0) for row in rows]
    lowest = min((rate for rate in rates if rate), default=1)
    low = 0.1 if lowest > 0.5 else 0.01 if lowest > 0.05 else 0.001
    return low, 50 if max(rates) < 12 else 70 if max(rates) < 30 else 95


def _frame(axes: Axes, low: float, high: float) -> None:
    ticks = [tick for tick in TICKS if low <= tick <= high]
    places, ends = deviates(np.array(ticks) / 100), deviates([low / 100, high / 100])
    labels = [f"{tick:g}" for tick in ticks]
    axes.set_xticks(places, labels)
    axes.set_yticks(places, labels)
    axes.set(xlim=ends, ylim=ends, xlabel="False alarms, %", ylabel="Misses, %")
    axes.plot(ends, ends, color=GREY, linewidth=0.6, linestyle="dotted")


def _line(curve: Curve) -> Floats:
    """[point, 2]. Long segments, which ties make, are subdivided since these axes bend them."""
    rates = np.stack([curve.false_alarm, curve.miss])
    sloped = np.flatnonzero((np.abs(np.diff(rates)) > 0.01).all(axis=0))
    known = np.arange(rates.shape[1])
    places = np.union1d(known, sloped[:, None] + np.linspace(0, 1, 20))
    return np.stack([deviates(np.interp(places, known, rate)) for rate in rates], axis=1)


def _draw(axes: Axes, rows: Sequence[Row], index: int) -> None:
    best = lowest_eer(rows)
    others = spread([row for row in rows if row is not best], MAX_FAINT)
    if faint := [_line(row.curve) for row in others if row.curve]:
        lines = LineCollection(faint, colors=colour(index), linewidths=0.7, alpha=0.3, zorder=1.5)
        axes.add_collection(lines, autolim=False)
    if best.curve:
        axes.plot(*_line(best.curve).T, **pen(index))
    equal = deviates([best.eer or 0])
    axes.plot(equal, equal, "o", color=colour(index), markeredgecolor="white", markersize=6)
    if best.eer == 0:
        # Such a curve lies wholly outside the axes.
        corner = 0.03, 0.03 + 0.06 * len(axes.texts)
        axes.text(*corner, "no errors", color=colour(index), transform=axes.transAxes)
