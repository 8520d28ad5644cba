"""Plots of the scores of trials: DET curves, score distributions, and their calibration."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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
from spkframe.report.rows import by_condition, grouped, row_names
from spkframe.report.trials import TrialRow, detailed_rows, lowest_eer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TICKS = (0.001, 0.01, 0.1, 1, 5, 20, 50, 80, 95)
FINE_TICKS = (0.001, 0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95)
"""Per cent, for narrow and for wide axes."""
CROWDED_TICKS = {0.001: (0.01, 1), 0.01: (0.1,)}
"""By the lowest rate of a narrow x axis, the ticks that have no room for a label."""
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


def trial_plots(all_rows: Sequence[TrialRow]) -> Iterator[Plot]:
    rows = [row for row in all_rows if row.curve]
    if not rows:
        return
    names = row_names(all_rows)

    def panels(draw: Callable[..., None], shown: Sequence[TrialRow], height: float) -> list[Panel]:
        return [Panel(partial(draw, result=row.result), names[row], height) for row in shown]

    yield _det_plot(rows)

    shown = detailed_rows(rows)
    height = 100 if len(shown) == 1 else 38
    caption = "Errors are made in the overlap. Peaks are scaled alike, and far tails are cut."
    histograms = panels(draw_scores, shown, height)
    yield Plot("scores", "Score distributions", caption, histograms, margin_letters=4)

    calibrated = [row for row in rows if row.result.calibrated]
    if not calibrated:
        return
    shown = detailed_rows(calibrated)
    height = 130 if len(shown) == 1 else 75
    left_out = " Failed trials are left out." if any(row.failed_trials for row in shown) else ""
    left_out += omitted(len(shown), len(calibrated), "rows")
    caption = (
        "Targets to the left of zero and non-targets to its right are misleading evidence. Far "
        f"tails are cut.{left_out}"
    )
    yield Plot("tippett", "Tippett plot", caption, panels(draw_tippett, shown, height))
    caption = (
        "Lower is better. The gap to the recalibrated curve is lost to calibration. Above the "
        f"curve of no evidence, the ratios mislead.{left_out}"
    )
    yield Plot("ece", "Empirical cross-entropy", caption, panels(draw_ece, shown, height))


def _scored(result: Result) -> tuple[Floats, Bools]:
    """[trial] the scores and labels of those that did not fail."""
    kept = result.scores > -np.inf
    return result.scores[kept], result.trials.target[kept]


def draw_tippett(axes: "Axes", result: Result) -> None:
    scores, target = _scored(result)
    low, high = np.quantile(scores, [0.002, 1]) / LN_10 if scores.size else (0, 0)
    x = np.linspace(max(min(low, -1), -20) - 0.2, min(max(high, 1), 20) + 0.2, 400)
    axes.axvline(0, color=plotting.GREY, linewidth=0.4)
    kinds = {"Targets": np.sort(scores[target]), "Non-targets": np.sort(scores[~target])}
    for index, (label, ranked) in enumerate(kinds.items()):
        if len(ranked):
            percent_above = 100 * (1 - np.searchsorted(ranked, x * LN_10) / len(ranked))
            axes.plot(x, percent_above, label=label, **plotting.line_style(index, marker=""))
    plotting.label_axes(axes, "Log10 likelihood ratio", "At or above, %")
    axes.set(xlim=(x[0], x[-1]), ylim=(-2, 102))


def draw_ece(axes: "Axes", result: Result) -> None:
    scores, target = _scored(result)
    odds = PRIORS * LN_10
    curves = {}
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
    conditions = by_condition(rows)
    caption = "Lower and further left is better. A marker shows the equal error rate."
    if len(conditions) > 1 and len({row.system for row in rows}) == 1:
        by_panel = {rows[0].system: list(rows)}
        by_curve = conditions
    else:
        by_panel = dict(evenly_spaced(list(conditions.items()), plotting.MAX_PANELS))
        by_curve = _by_system(rows)
        caption += omitted(len(by_panel), len(conditions), "conditions")
    legend = dict(evenly_spaced(list(by_curve.items()), plotting.MAX_SERIES))
    caption += omitted(len(legend), len(by_curve), "curves")
    panels = [
        Panel(
            partial(_draw_det_panel, rows=members, legend=legend, scaled_for=rows),
            heading=name if len(conditions) > 1 else "",
            height=195 if len(by_panel) == 1 else 90,  # About their width.
        )
        for name, members in by_panel.items()
    ]
    return Plot("det", "DET curves", caption, panels)


def draw_det(axes: "Axes", rows: Sequence[TrialRow]) -> None:
    if len(by_condition(rows)) > 1:
        names = row_names(rows)
        legend = {names[row]: [row] for row in rows}
    else:
        legend = _by_system(rows)
    _draw_det_panel(axes, rows, legend, scaled_for=rows)
    axes.set_box_aspect(1)


def _by_system(rows: Sequence[TrialRow]) -> dict[str, list[TrialRow]]:
    many = len({row.system for row in rows}) > MAX_CURVES
    return grouped(rows, lambda row: row.family if many else row.system)


def _draw_det_panel(
    axes: "Axes",
    rows: Sequence[TrialRow],
    legend: Mapping[str, Sequence[TrialRow]],
    scaled_for: Sequence[TrialRow],
) -> None:
    """`legend` has the rows of each entry in the whole plot, so that panels agree in colours."""
    low, high = _det_range(scaled_for)
    limits = _deviates([low / 100, high / 100]).tolist()
    axes.plot(limits, limits, color=plotting.GREY, linewidth=0.4, alpha=0.5)
    without_errors = []
    for index, (name, members) in enumerate(legend.items()):
        if in_panel := [row for row in members if row in rows]:
            _draw_curves(axes, in_panel, index, _label(name, members))
            if lowest_eer(in_panel).eer == 0:
                without_errors.append(name)
    # The curve of a system with no errors lies wholly outside the axes.
    if count := len(without_errors):
        names = ", ".join(without_errors) if count <= 2 else f"{count} systems"
        remark = plotting.wrapped(f"No errors: {names}", plotting.letters_across(axes) + 2)
        backing = {"color": "white", "alpha": 0.8, "pad": 1, "linewidth": 0}
        axes.text(0.03, 0.03, remark, transform=axes.transAxes, bbox=backing, **plotting.AS_WRITTEN)
    plotting.label_axes(axes, "False alarms, %", "Misses, %")
    is_wide = plotting.letters_across(axes) >= WIDE_AXES
    ticks = [tick for tick in (FINE_TICKS if is_wide else TICKS) if low <= tick <= high]
    unlabelled = () if is_wide else CROWDED_TICKS.get(low, ())
    places = _deviates(np.array(ticks) / 100)
    axes.set_xticks(places, ["" if tick in unlabelled else f"{tick:g}" for tick in ticks])
    axes.set_yticks(places, [f"{tick:g}" for tick in ticks])
    axes.set(xlim=limits, ylim=limits)


def _deviates(rates: Floats | Sequence[float]) -> Floats:
    """Normal deviates. Rates of 0 and 1 land outside the axes, and not at infinity."""
    inverse = NormalDist().inv_cdf
    return np.array([inverse(rate) for rate in np.clip(rates, 1e-9, 1 - 1e-9).tolist()])


def _label(name: str, rows: Sequence[TrialRow]) -> str:
    points = len({row.system for row in rows})
    if points == 1:
        return name
    best = {lowest_eer(group).system for group in by_condition(rows).values()}
    if len(best) == 1:
        name = best.pop()
    return f"{name}: best of {points}, others faint"


def _det_range(rows: Sequence[TrialRow]) -> tuple[float, float]:
    """Per cent. It is wide enough that every curve's equal error rate is inside."""
    rates = [100 * (row.eer or 0) for row in rows]
    lowest = min((rate for rate in rates if rate), default=1)
    high = 60 if max(rates) < 30 else 95
    if lowest > 0.5:
        return 0.1, high
    if lowest > 0.05:
        return 0.01, high
    return 0.001, high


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
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.05), yticks=[])
    axes.spines.left.set_visible(False)


def _histograms(result: Result) -> tuple[Floats, Floats]:
    """Edges [bin + 1] without the far tails, and heights up to 1 [targets and non-targets, bin]."""
    scores, target = result.scores, result.trials.target
    sample = scores.flat[:: max(1, scores.size // SAMPLED_SCORES)]
    finite = [kind[np.isfinite(kind)].astype(float) for kind in (scores[target], sample)]
    quantiles = [np.quantile(kind, [0.002, 0.5, 0.998]) for kind in finite if len(kind)]
    if not quantiles:
        quantiles = [np.zeros(3)]
    target_low = quantiles[0][0]
    sample_low, sample_median, _ = quantiles[-1]
    high = float(np.max(quantiles))
    # Likelihoods of non-targets have a long low tail, which would squeeze the overlap into one bin.
    low = min(target_low, max(sample_low, 2.2 * sample_median - 1.2 * high))
    margin = 0.05 * (high - low) or max(1.0, abs(high))
    bins = int(np.clip(1.5 * np.sqrt(len(finite[0])), 36, 80))
    edges = np.linspace(low - margin, high + margin, bins + 1)
    counts = np.zeros((2, bins))
    for block in blocks(scores):
        counts[0] += np.histogram(scores[block][target[block]], edges)[0]
        counts[1] += np.histogram(scores[block][~target[block]], edges)[0]
    return edges, counts / np.maximum(counts.max(axis=1, keepdims=True), 1)
