"""Each system against one that the user names, with p-values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spkframe._utils.errors import SpkframeError, suggest
from spkframe.data.arrays import Floats
from spkframe.metrics import Estimate, Interval
from spkframe.report.rows import Difference, Row, grouped, same_trials


def check_baseline(baseline: str, systems: Sequence[str]) -> None:
    if baseline not in systems:
        raise SpkframeError(
            f"The baseline '{baseline}' is not among the systems that run. "
            + suggest(baseline, set(systems))
        )
    if len(set(systems)) == 1:
        raise SpkframeError(
            f"The baseline '{baseline}' is the only system, so nothing is compared with it. "
            "Leave out --baseline, or add a system."
        )


def against(rows: Sequence[Row], baseline: str) -> tuple[Row, ...]:
    """The rows with their differences. The comparisons of one metric are corrected together."""
    references = {row.condition: row for row in rows if row.system == baseline}
    pairs = [
        (metric, row, reference)
        for row in rows
        if (reference := references.get(row.condition, row)) is not row
        for metric in row.estimates
        if metric in reference.estimates
    ]
    found: dict[Row, dict[str, Difference]] = {row: {} for row in rows}
    for metric, group in grouped(pairs, lambda pair: pair[0]).items():
        differences = {row: _difference(metric, row, reference) for _, row, reference in group}
        tested = {r: d.p_uncorrected for r, d in differences.items() if d.p_uncorrected is not None}
        corrected = dict(zip(tested, holm(list(tested.values())).tolist(), strict=True))
        for row, difference in differences.items():
            found[row][metric] = replace(difference, p_value=corrected.get(row))
    return tuple(replace(row, differences=found[row]) for row in rows)


def holm(p_values: Sequence[float]) -> Floats:
    """Holm's (1979) adjusted p-values, which hold however the comparisons depend on each other."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]


def _difference(metric: str, row: Row, reference: Row) -> Difference:
    ours, theirs = row.estimates[metric], reference.estimates[metric]
    paired = same_trials(row.result.trials, reference.result.trials)
    interval = ours.gap_interval(theirs, paired=paired)
    p = None if interval is None else _p_value(interval, ours, theirs)
    return Difference(reference.system, ours.value - theirs.value, interval, None, p, paired)


def _p_value(interval: Interval, ours: Estimate, theirs: Estimate) -> float:
    """Two-sided, by Student's t, so that it is below 0.05 just when the interval excludes zero.

    Counting resamples could give nothing under one in a thousand, which many comparisons need.
    """
    from scipy.special import stdtr, stdtrit

    freedom = min(ours.speakers, theirs.speakers) - 1
    standard_error = (interval.high - interval.low) / 2 / stdtrit(freedom, 0.975)
    return float(2 * stdtr(freedom, -abs(ours.value - theirs.value) / standard_error))
