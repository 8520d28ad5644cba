"""DET curves on normal-deviate axes, a panel for each condition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.metrics import Curve
from spkframe.report.drawing import (
    GREY,
    MAX_PANELS,
    MAX_SERIES,
    Axis,
    Line,
    Panel,
    Pen,
    Plot,
    colour,
    omitted,
    pen,
    spread,
)
from spkframe.report.rows import Row, by_condition, grouped, lowest_eer, row_names

TICKS = (0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95)
FINE_TICKS = (0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95)
"""Per cent, for small panels and for one alone."""
MAX_CURVES = 8
"""With more systems, the points of a sweep share a colour and only the best stands out."""
MAX_FAINT = 20


def det_plot(all_rows: Sequence[Row]) -> Plot | None:
    rows = [row for row in all_rows if row.curve]
    if not rows:
        return None
    conditions, systems = by_condition(rows), {row.system for row in rows}
    caption = "Lower and further left is better. A marker shows the equal error rate."
    if len(systems) == 1 and len(conditions) > 1:
        groups, entries = {rows[0].system: rows}, conditions
    else:
        groups = dict(spread(list(conditions.items()), MAX_PANELS))
        caption += omitted(len(groups), len(conditions), "conditions")
        entries = _by_system(rows)
    shown = dict(spread(list(entries.items()), MAX_SERIES))
    caption += omitted(len(shown), len(entries), "curves")
    axis = _axis(rows, TICKS if len(groups) > 1 else FINE_TICKS)
    panels = [
        replace(_panel(members, shown, axis), heading=name * (len(conditions) > 1))
        for name, members in groups.items()
    ]
    return Plot("det", "DET curves", caption, panels, columns=2)


def det_panel(rows: Sequence[Row]) -> Panel:
    """All of these rows in one panel."""
    several = len(by_condition(rows)) > 1
    entries = {name: [row] for row, name in row_names(rows).items()}
    return _panel(rows, entries if several else _by_system(rows), _axis(rows, FINE_TICKS))


def _by_system(rows: Sequence[Row]) -> dict[str, list[Row]]:
    many = len({row.system for row in rows}) > MAX_CURVES
    return grouped(rows, lambda row: row.result.family if many else row.system)


def _panel(rows: Sequence[Row], entries: Mapping[str, Sequence[Row]], axis: Axis) -> Panel:
    ends, present = np.array(axis.limits), set(rows)
    marks, flawless = [Line(ends, ends, Pen(GREY, width=0.4, alpha=0.5))], []
    for index, (name, members) in enumerate(entries.items()):
        if here := [row for row in members if row in present]:
            marks += _curves(here, index, _label(name, members))
            flawless += [name] * (lowest_eer(here).eer == 0)
    # The curve of a system with no errors lies wholly outside the axes.
    names = ", ".join(flawless) if len(flawless) <= 2 else f"{len(flawless)} systems"
    x, y = replace(axis, label="False alarms, %"), replace(axis, label="Misses, %")
    return Panel(x, y, marks, remark=f"No errors: {names}" * bool(flawless))


def _deviates(rates: Floats | Sequence[float]) -> Floats:
    """Rates of 0 and 1 land outside the axes, and not at infinity."""
    inverse = NormalDist().inv_cdf
    return np.array([inverse(rate) for rate in np.clip(rates, 1e-9, 1 - 1e-9).tolist()])


def _label(name: str, rows: Sequence[Row]) -> str:
    points = len({row.system for row in rows})
    if points == 1:
        return name
    best = {lowest_eer(group).system for group in by_condition(rows).values()}
    return f"{best.pop() if len(best) == 1 else name}: best of {points}, others faint"


def _axis(rows: Sequence[Row], candidates: Sequence[float]) -> Axis:
    """Wide enough that every curve's equal error rate is inside."""
    rates = [100 * (row.eer or 0) for row in rows]
    lowest = min((rate for rate in rates if rate), default=1)
    low = 0.1 if lowest > 0.5 else 0.01 if lowest > 0.05 else 0.001
    high = 60 if max(rates) < 30 else 95
    ticks = [tick for tick in candidates if low <= tick <= high]
    start, stop, *places = _deviates(np.array([low, high, *ticks]) / 100).tolist()
    return Axis("", (start, stop), tuple(zip(places, map("{:g}".format, ticks), strict=True)))


def _points(curve: Curve) -> Floats:
    """[2, point]. Long segments, which ties make, are subdivided since these axes bend them."""
    rates = np.stack([curve.false_alarm, curve.miss])
    sloped = np.flatnonzero((np.abs(np.diff(rates)) > 0.01).all(axis=0))
    known = np.arange(rates.shape[1])
    places = np.union1d(known, sloped[:, None] + np.linspace(0, 1, 20))
    return np.stack([_deviates(np.interp(places, known, rate)) for rate in rates])


def _curves(rows: Sequence[Row], index: int, label: str) -> list[Line]:
    best, lines = lowest_eer(rows), []
    others = spread([row for row in rows if row is not best], MAX_FAINT)
    if faint := [np.c_[_points(row.curve), [np.nan] * 2] for row in others if row.curve]:
        x, y = np.hstack(faint)
        lines.append(Line(x, y, Pen(colour(index), width=0.4, alpha=0.35)))
    if best.curve:
        points = _points(best.curve)
        crossing = int(np.count_nonzero(points[1] < points[0]))
        x, y = np.insert(points, crossing, _deviates([best.eer or 0]), axis=1)
        lines.append(Line(x, y, pen(index), label, marked=[crossing]))
    return lines
