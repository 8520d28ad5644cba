"""Plots of the scores of trials: DET curves, score distributions, and their calibration."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np

from spkframe.data.arrays import Bools, Floats
from spkframe.data.results import Result
from spkframe.metrics import Curve, cross_entropy, min_cross_entropy
from spkframe.metrics.inputs import blocks
from spkframe.report import plotting
from spkframe.report.plotting import Panel, Plot, colour, evenly_spaced, omitted
from spkframe.report.rows import Row, by_condition, grouped, row_names
from spkframe.report.trials import TrialRow, detailed_rows, lowest_eer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TICKS = (0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95)
FINE_TICKS = (0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95)
"""Per cent, for narrow and for wide axes."""
MAX_CURVES = 8
"""With more systems, the points of a sweep share a colour and only the best stands out."""
MAX_FAINT = 20
WIDE_AXES = 30
"""Letters."""
SAMPLED_SCORES = 100_000
"""How many scores decide the range of a histogram."""
PRIORS = np.linspace(-3, 3, 61)
"""Log10 odds. Forensic reports give ratios and odds to the base 10."""
LN_10 = np.log(10)
CALIBRATION_HEIGHT = 75


def trial_plots(all_rows: Sequence[TrialRow]) -> Iterator[Plot]:
    if rows := [row for row in all_rows if row.curve]:
        yield _det_plot(rows)
        detailed, names = detailed_rows(rows), row_names(all_rows)
        height = 100 if len(detailed) == 1 else 38
        panels = [Panel(partial(draw_scores, result=r.result), names[r], height) for r in detailed]
        caption = "Errors are made in the overlap. Peaks are scaled alike, and far tails are cut."
        yield Plot("scores", "Score distributions", caption, panels, columns=2)
        yield from _calibration_plots([row for row in rows if row.result.calibrated], names)


def _calibration_plots(all_rows: Sequence[TrialRow], names: Mapping[Row, str]) -> Iterator[Plot]:
    rows = detailed_rows(all_rows)
    tippett = (
        "Targets to the left of zero and non-targets to its right are misleading evidence. Far "
        "tails are cut."
    )
    entropy = (
        "Lower is better. The gap to the recalibrated curve is lost to calibration. Above the "
        "curve of no evidence, the ratios mislead."
    )
    remarks = " Failed trials are left out." * any(row.failed_trials for row in rows)
    remarks += omitted(len(rows), len(all_rows), "rows")
    for name, title, caption, draw in (
        ("tippett", "Tippett plot", tippett, draw_tippett),
        ("ece", "Empirical cross-entropy", entropy, draw_ece),
    ):
        height = 130 if len(rows) == 1 else CALIBRATION_HEIGHT
        if panels := [Panel(partial(draw, result=r.result), names[r], height) for r in rows]:
            yield Plot(name, title, caption + remarks, panels, columns=2)


def _scored(result: Result) -> tuple[Floats, Bools]:
    """[trial] the scores and labels of those that did not fail."""
    kept = result.scores > -np.inf
    return result.scores[kept], result.trials.target[kept]


def draw_tippett(axes: "Axes", result: Result) -> None:
    scores, target = _scored(result)
    low, high = np.quantile(scores, [0.002, 1]) / LN_10 if scores.size else (0, 0)
    x = np.linspace(max(min(low, -1), -20) - 0.2, min(max(high, 1), 20) + 0.2, 400)
    axes.axvline(0, color=plotting.GREY, linewidth=0.4)
    for index, (label, kind) in enumerate((("Targets", target), ("Non-targets", ~target))):
        if len(own := np.sort(scores[kind])):
            share = 100 * (1 - np.searchsorted(own, x * LN_10) / len(own))
            axes.plot(x, share, label=label, **plotting.line_style(index, marker=""))
    plotting.label_axes(axes, "Log10 likelihood ratio", "At or above, %")
    axes.set(xlim=(x[0], x[-1]), ylim=(-2, 102))


def draw_ece(axes: "Axes", result: Result) -> None:
    scores, target = _scored(result)
    odds, curves = PRIORS * LN_10, {}
    if 0 < np.count_nonzero(target) < target.size:
        curves["As scored"] = cross_entropy(scores, target, odds)
        curves["Recalibrated"] = min_cross_entropy(scores, target, odds)
    curves["No evidence"] = cross_entropy([0, 0], [True, False], odds)
    for index, (label, bits) in enumerate(curves.items()):
        axes.plot(PRIORS, bits, label=label, **plotting.line_style(index, marker=""))
    plotting.label_axes(axes, "Log10 prior odds", "Cross-entropy, bits")
    axes.set(xlim=(PRIORS[0], PRIORS[-1]), ylim=(0, 1.05 * max(map(np.max, curves.values()))))


def _det_plot(rows: Sequence[TrialRow]) -> Plot:
    """A panel for each condition, except that a lone system has a curve for each instead."""
    conditions, systems = by_condition(rows), {row.system for row in rows}
    caption = "Lower and further left is better. A marker shows the equal error rate."
    if len(systems) == 1 and len(conditions) > 1:
        groups, entries = {rows[0].system: list(rows)}, conditions
    else:
        groups = dict(evenly_spaced(list(conditions.items()), plotting.MAX_PANELS))
        caption += omitted(len(groups), len(conditions), "conditions")
        entries = _by_system(rows)
    shown = dict(evenly_spaced(list(entries.items()), plotting.MAX_SERIES))
    caption += omitted(len(shown), len(entries), "curves")
    panels = [
        Panel(
            partial(_draw_det_panel, rows=members, entries=shown, scaled_for=rows),
            heading=name if len(conditions) > 1 else "",
        )
        for name, members in groups.items()
    ]
    return Plot("det", "DET curves", caption, panels, columns=2)


def draw_det(axes: "Axes", rows: Sequence[TrialRow]) -> None:
    names = row_names(rows)
    several = len(by_condition(rows)) > 1
    entries = {names[row]: [row] for row in rows} if several else _by_system(rows)
    _draw_det_panel(axes, rows, entries, rows)


def _by_system(rows: Sequence[TrialRow]) -> dict[str, list[TrialRow]]:
    many = len({row.system for row in rows}) > MAX_CURVES
    return grouped(rows, lambda row: row.family if many else row.system)


def _draw_det_panel(
    axes: "Axes",
    rows: Sequence[TrialRow],
    entries: Mapping[str, Sequence[TrialRow]],
    scaled_for: Sequence[TrialRow],
) -> None:
    """`entries` are those of the whole plot's legend, so that its panels agree in their colours."""
    low, high = _det_range(scaled_for)
    limits = _deviates([low / 100, high / 100]).tolist()
    axes.plot(limits, limits, color=plotting.GREY, linewidth=0.4, alpha=0.5)
    without_errors = []
    for index, (name, members) in enumerate(entries.items()):
        if here := [row for row in members if row in rows]:
            _draw_curves(axes, here, index, _label(name, members))
            if lowest_eer(here).eer == 0:
                without_errors.append(name)
    room = plotting.letters_across(axes)
    # The curve of a system with no errors lies wholly outside the axes.
    if count := len(without_errors):
        names = ", ".join(without_errors) if count <= 2 else f"{count} systems"
        remark = plotting.wrapped(f"No errors: {names}", room)
        backing = {"color": "white", "alpha": 0.8, "pad": 1, "linewidth": 0}
        axes.text(0.03, 0.03, remark, transform=axes.transAxes, bbox=backing, **plotting.AS_WRITTEN)
    plotting.label_axes(axes, "False alarms, %", "Misses, %")
    ticks = [tick for tick in (FINE_TICKS if room >= WIDE_AXES else TICKS) if low <= tick <= high]
    places, labels = _deviates(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks]
    axes.set_yticks(places, labels)
    # On narrow axes, the long labels of the lowest rates would touch each other.
    crowded = room < WIDE_AXES and low < 0.1
    skipped = ("0.01", "1") if low < 0.01 else ("0.1",)
    axes.set_xticks(places, ["" if crowded and text in skipped else text for text in labels])
    axes.set(xlim=limits, ylim=limits, box_aspect=1)


def _deviates(rates: Floats | Sequence[float]) -> Floats:
    """Rates of 0 and 1 land outside the axes, and not at infinity."""
    inverse = NormalDist().inv_cdf
    return np.array([inverse(rate) for rate in np.clip(rates, 1e-9, 1 - 1e-9).tolist()])


def _label(name: str, rows: Sequence[TrialRow]) -> str:
    points = len({row.system for row in rows})
    if points == 1:
        return name
    best = {lowest_eer(group).system for group in by_condition(rows).values()}
    return f"{best.pop() if len(best) == 1 else name}: best of {points}, others faint"


def _det_range(rows: Sequence[TrialRow]) -> tuple[float, float]:
    """Per cent. It is wide enough that every curve's equal error rate is inside."""
    rates = [100 * (row.eer or 0) for row in rows]
    lowest = min((rate for rate in rates if rate), default=1)
    low = 0.1 if lowest > 0.5 else 0.01 if lowest > 0.05 else 0.001
    return low, 60 if max(rates) < 30 else 95


def _points(curve: Curve) -> Floats:
    """[2, point]. Long segments, which ties make, are subdivided since these axes bend them."""
    rates = np.stack([curve.false_alarm, curve.miss])
    sloped = np.flatnonzero((np.abs(np.diff(rates)) > 0.01).all(axis=0))
    known = np.arange(rates.shape[1])
    places = np.union1d(known, sloped[:, None] + np.linspace(0, 1, 20))
    return np.stack([_deviates(np.interp(places, known, rate)) for rate in rates])


def _draw_curves(axes: "Axes", rows: Sequence[TrialRow], index: int, label: str) -> None:
    """The best curve with a marker at its equal error rate, and the others faintly."""
    best = lowest_eer(rows)
    for row in evenly_spaced([row for row in rows if row is not best], MAX_FAINT):
        if row.curve:
            axes.plot(
                *_points(row.curve), color=colour(index), linewidth=0.4, alpha=0.35, zorder=1.9
            )
    if best.curve:
        points = _points(best.curve)
        crossing = int(np.count_nonzero(points[1] < points[0]))
        x, y = np.insert(points, crossing, _deviates([best.eer or 0]), axis=1)
        style = plotting.line_style(index)
        axes.plot(x, y, markevery=[crossing], label=plotting.legend_label(label), **style)


def draw_scores(axes: "Axes", result: Result) -> None:
    edges, (targets, others) = _histograms(result)
    axes.stairs(others, edges, fill=True, color=colour(1), alpha=0.45, label="Non-targets")
    x, y = np.repeat(edges, 2), np.pad(np.repeat(targets, 2), 1)
    axes.plot(x, y, color=colour(0), linewidth=0.9, label="Targets")
    plotting.label_axes(axes, "Log-likelihood ratio" if result.calibrated else "Score", "")
    axes.locator_params("x", nbins="auto", min_n_ticks=3)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.05), yticks=[])
    axes.spines.left.set_visible(False)


def _histograms(result: Result) -> tuple[Floats, Floats]:
    """Edges [bin + 1] without the far tails, and heights up to 1 [targets and non-targets, bin]."""
    scores, target = result.scores, result.trials.target
    sample = scores.flat[:: max(1, scores.size // SAMPLED_SCORES)]
    finite = [kind[np.isfinite(kind)].astype(float) for kind in (scores[target], sample)]
    ends = [np.quantile(kind, [0.002, 0.5, 0.998]) for kind in finite if len(kind)] or [np.zeros(3)]
    high = float(np.max(ends))
    # Likelihoods of non-targets have a long low tail, which would squeeze the overlap into one bin.
    low = min(ends[0][0], max(ends[-1][0], 2.2 * ends[-1][1] - 1.2 * high))
    margin = 0.05 * (high - low) or max(1.0, abs(high))
    bins = int(np.clip(1.5 * np.sqrt(len(finite[0])), 36, 80))
    edges = np.linspace(low - margin, high + margin, bins + 1)
    counts = np.zeros((2, bins))
    for block in blocks(scores):
        counts[0] += np.histogram(scores[block][target[block]], edges)[0]
        counts[1] += np.histogram(scores[block][~target[block]], edges)[0]
    return edges, counts / np.maximum(counts.max(axis=1, keepdims=True), 1)
