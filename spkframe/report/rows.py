"""A row of figures per system and condition, each compared with the best of its condition."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeVar

import numpy as np

from spkframe.data.results import Experiment, Result
from spkframe.data.trials import Trials
from spkframe.metrics import Curve, Estimate, Interval, Measurement, measure

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

METRICS = ("id_error", "eer", "min_dcf", "eer_unenrolled", "fa_at_10_miss")
CALIBRATION_METRICS = ("cllr", "min_cllr", "actual_dcf")
LEVEL = 0.05
"""A p-value below this is significant."""


@dataclass(frozen=True)
class Gap:
    """How much worse a figure is than the lowest of its condition."""

    best: str
    """The system with that figure."""
    gap: float
    interval: Interval | None
    significant: bool | None
    """Whether the interval lies above zero; None if there is no interval."""
    paired: bool
    """False if the two systems ran different trials."""


@dataclass(frozen=True)
class Difference:
    """A figure less that of the baseline in its condition, so that below zero is better."""

    baseline: str
    difference: float
    interval: Interval | None
    """95%, for this comparison alone."""
    p_value: float | None
    """Corrected by Holm's method for all of the table's comparisons of this metric."""
    p_uncorrected: float | None
    paired: bool


@dataclass(frozen=True, eq=False)
class Row:
    """Rates are fractions. A figure is None where the trials leave it undefined."""

    system: str
    condition: str
    id_error: float | None
    eer: float | None
    min_dcf: float | None
    eer_unenrolled: float | None
    fa_at_10_miss: float | None
    cllr: float | None
    min_cllr: float | None
    actual_dcf: float | None
    intervals: Mapping[str, Interval]
    """95% intervals, by metric."""
    gaps: Mapping[str, Gap]
    """By metric, where the condition has other systems to compare with."""
    trials: int
    target_trials: int
    failed_trials: int
    result: Result = field(repr=False)
    """Its scores, time, sweep point, facts and failures."""
    curve: Curve | None = field(repr=False)
    estimates: Mapping[str, Estimate] = field(repr=False)
    differences: Mapping[str, Difference]
    """By metric, if the report has a baseline."""

    def figure(self, metric: str) -> float | None:
        value: float | None = getattr(self, metric)
        return value

    def as_dict(self) -> dict[str, Any]:
        result = self.result
        metrics = METRICS + CALIBRATION_METRICS * result.calibrated
        record = {
            "system": self.system,
            "condition": self.condition,
            **{metric: self.figure(metric) for metric in metrics},
            "intervals": {metric: self.intervals.get(metric) for metric in metrics},
            "gaps": {metric: asdict(gap) for metric, gap in self.gaps.items()},
            "differences": {metric: asdict(each) for metric, each in self.differences.items()},
            "seconds": result.seconds,
            "models": len(result.trials.models),
            "tests": len(result.trials.tests),
            "trials": self.trials,
            "target_trials": self.target_trials,
            "failed_trials": self.failed_trials,
            "failures": result.failures,
            "family": result.family,
            "sweep": result.sweep,
            "facts": result.facts,
            "calibrated": result.calibrated,
        }
        return {key: _strict_json(value) for key, value in record.items()}


def _strict_json(value: object) -> object:
    match value:
        case np.generic():
            return _strict_json(value.item())
        case float() if not math.isfinite(value):
            return None
        case Mapping():
            return {key: _strict_json(item) for key, item in value.items()}
        case tuple():
            return [_strict_json(item) for item in value]
    return value


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Groups in the order of their first members."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_condition(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return grouped(rows, lambda row: row.condition)


def lowest_eer(rows: Iterable[Row]) -> Row:
    return min(rows, key=lambda row: math.inf if row.eer is None else row.eer)


def row_names(rows: Sequence[Row]) -> dict[Row, str]:
    """What tells each row from the others: its system, and its condition if there are several."""
    several = len(by_condition(rows)) > 1
    return {row: f"{row.system}, {row.condition}" if several else row.system for row in rows}


def rows_of(experiment: Experiment) -> tuple[Row, ...]:
    """In the order of the experiment's results."""
    rows: dict[Result, Row] = {}
    for results in grouped(experiment.results, lambda result: result.condition).values():
        measured = {
            result: measure(
                result.trials,
                result.scores,
                experiment.costs,
                calibrated=result.calibrated,
                seed=experiment.seed,
            )
            for result in results
        }
        gaps = _gaps(measured)
        rows |= {result: _row(result, measured[result], gaps[result]) for result in results}
    return tuple(rows[result] for result in experiment.results)


def _row(result: Result, measurement: Measurement, gaps: Mapping[str, Gap]) -> Row:
    estimates = measurement.estimates
    figures = {
        metric: estimates[metric].value if metric in estimates else None
        for metric in METRICS + CALIBRATION_METRICS
    }
    return Row(
        system=result.system,
        condition=result.condition,
        **figures,
        intervals={m: found for m, estimate in estimates.items() if (found := estimate.interval)},
        gaps=gaps,
        trials=result.trials.target.size,
        target_trials=int(np.count_nonzero(result.trials.target)),
        failed_trials=measurement.failed,
        result=result,
        curve=measurement.curve,
        estimates=estimates,
        differences={},
    )


def _gaps(measured: Mapping[Result, Measurement]) -> dict[Result, dict[str, Gap]]:
    gaps: dict[Result, dict[str, Gap]] = {result: {} for result in measured}
    for metric in METRICS + CALIBRATION_METRICS:
        rivals = {r: m.estimates[metric] for r, m in measured.items() if metric in m.estimates}
        if len(rivals) < 2:
            continue
        best, lowest = min(rivals.items(), key=lambda rival: rival[1].value)
        for result, estimate in rivals.items():
            paired = same_trials(result.trials, best.trials)
            interval = estimate.gap_interval(lowest, paired=paired)
            significant = None if interval is None else interval.low > 0
            # Equal figures may differ by rounding, and infinite ones cannot be subtracted.
            gap = (
                0.0 if math.isclose(estimate.value, lowest.value) else estimate.value - lowest.value
            )
            gaps[result][metric] = Gap(best.system, gap, interval, significant, paired)
    return gaps


def same_trials(a: Trials, b: Trials) -> bool:
    def names(trials: Trials) -> Sequence[Sequence[str]]:
        return trials.models, trials.tests, trials.model_speakers, trials.test_speakers

    return a is b or (
        names(a) == names(b)
        and all(map(np.array_equal, (a.model, a.test, a.target), (b.model, b.test, b.target)))
    )
