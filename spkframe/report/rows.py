"""Rows of figures, and their comparison with the best row or with a baseline.

Nothing here knows what was scored. Each task has a subclass of `Row`, and its metrics in `METRICS`.
The tables, the verdict, the exports and the plots of results and sweeps serve them all.
"""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.notes import Note
from spkframe.data.arrays import Floats
from spkframe.data.results import ConversationResult, Pair, Result
from spkframe.metrics import Estimate, Interval

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
R = TypeVar("R", bound="Row")

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Metric:
    """How one metric is shown. Lower is better."""

    label: str
    percent: bool = False
    main: bool = False
    """Whether the table shows it by default."""
    note: str = ""
    """Explains it under the table. `{costs}` stands for the detection costs."""

    @property
    def heading(self) -> str:
        return f"{self.label}, %" if self.percent else self.label

    @property
    def scale(self) -> int:
        return 100 if self.percent else 1


METRICS = {
    "id_error": Metric("ID error", percent=True, main=True),
    "eer": Metric("EER", percent=True, main=True),
    "min_dcf": Metric("minDCF", main=True, note="minDCF uses {costs}."),
    "eer_unenrolled": Metric(
        "EER unenrolled",
        percent=True,
        note="EER unenrolled counts only impostors who have no model.",
    ),
    "fa_at_10_miss": Metric("FA at 10% miss", percent=True),
    "cllr": Metric("Cllr", main=True),
    "min_cllr": Metric("minCllr"),
    "actual_dcf": Metric("Actual DCF", note="minDCF uses {costs}."),
    "der": Metric("DER", percent=True, main=True),
    "missed": Metric("Missed", percent=True, main=True),
    "false_alarm": Metric("False alarm", percent=True, main=True),
    "confusion": Metric("Confusion", percent=True, main=True),
    "wrong_count": Metric(
        "Wrong count",
        percent=True,
        main=True,
        note="Wrong count is the share of recordings with too many or too few speakers.",
    ),
    "count_error": Metric(
        "Count error", main=True, note="Count error is the mean number too many or too few."
    ),
}
"""By their names in JSON and CSV, in the order of the table's columns."""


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
    """False if the two systems were scored on different data."""


@dataclass(frozen=True)
class Difference:
    """A figure minus that of the baseline in its condition, so that below zero is better."""

    baseline: str
    difference: float
    interval: Interval | None
    """95%, for this comparison alone."""
    p_value: float | None
    """Corrected by Holm's method for all the comparisons of this metric that were asked for."""
    p_uncorrected: float | None
    paired: bool

    @property
    def significant(self) -> bool:
        return self.p_value is not None and self.p_value < SIGNIFICANCE_LEVEL


@dataclass(frozen=True, eq=False, kw_only=True)
class Row(ABC):
    """One system under one condition. Rates are fractions."""

    system: str
    condition: str
    family: str = field(repr=False)
    sweep: Mapping[str, float | int | str | bool] = field(repr=False)
    facts: Mapping[str, float | int | str] = field(repr=False)
    failures: Mapping[str, str] = field(repr=False)
    seconds: float = field(repr=False)
    given_truth: bool = field(repr=False)
    """These eight are those of its result. An oracle, which is given part of the truth, is not
    ranked against rows that are not."""
    metrics: tuple[str, ...] = field(repr=False)
    """Those that apply to it, even if its data leave some undefined."""
    estimates: Mapping[str, Estimate] = field(repr=False)
    """By metric, for those that are defined."""
    group: str | None = None
    """Its value of the column that the report is broken down by. None in a row of all trials."""
    gaps: Mapping[str, Gap] = field(default_factory=dict)
    """By metric, where the condition has other systems to compare with."""
    differences: Mapping[str, Difference] = field(default_factory=dict)
    """By metric, if the report has a baseline."""

    @classmethod
    def _of(
        cls, result: Result | ConversationResult, estimates: Mapping[str, Estimate], **fields: Any
    ) -> Self:
        """`fields` are the subclass's, besides its `result` and a field for each metric."""
        copied = ("system", "condition", "family", "sweep", "facts", "failures", "seconds")
        fields |= {name: getattr(result, name) for name in (*copied, "given_truth")}
        fields |= {metric: estimate.value for metric, estimate in estimates.items()}
        fields["result"] = result
        return cls(estimates=estimates, **fields)

    @property
    @abstractmethod
    def counts(self) -> dict[str, int]:
        """How much was scored, by the names that JSON and CSV use."""

    @property
    @abstractmethod
    def size(self) -> str:
        """How much was scored, in words."""

    @property
    @abstractmethod
    def notes(self) -> list[Note]:
        """Why a figure is missing, or how failures were counted."""

    @abstractmethod
    def is_paired_with(self, other: Self) -> bool:
        """Whether both were scored on the same data, so that they share their resamples."""

    @property
    def intervals(self) -> dict[str, Interval]:
        """95% intervals, by metric."""
        estimates = self.estimates.items()
        return {metric: estimate.interval for metric, estimate in estimates if estimate.interval}

    def figure(self, metric: str) -> float | None:
        return self.estimates[metric].value if metric in self.estimates else None

    def as_dict(self) -> dict[str, Any]:
        record = {
            "system": self.system,
            "condition": self.condition,
            "group": self.group,
            **{metric: self.figure(metric) for metric in self.metrics},
            "intervals": {metric: self.intervals.get(metric) for metric in self.metrics},
            "gaps": {metric: asdict(gap) for metric, gap in self.gaps.items()},
            "differences": {metric: asdict(change) for metric, change in self.differences.items()},
            "given_truth": self.given_truth,
            "seconds": self.seconds,
            **self.counts,
            "failures": self.failures,
            "family": self.family,
            "sweep": self.sweep,
            "facts": self.facts,
        }
        return _strict_json(record)


@dataclass(frozen=True)
class Comparison:
    """One system tested against another, in one condition."""

    baseline: Row
    row: Row
    differences: dict[str, Difference]
    """By metric, for those that both rows have."""

    def as_dict(self) -> dict[str, Any]:
        return _strict_json(
            {
                "baseline": self.baseline.system,
                "system": self.row.system,
                "condition": self.row.condition,
                "differences": {
                    metric: asdict(difference) for metric, difference in self.differences.items()
                },
            }
        )


def _strict_json(record: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(record, default=lambda numpy_number: numpy_number.item())
    # Strict JSON has no NaN or infinity, so they are read back as None.
    return dict(json.loads(text, parse_constant=lambda _: None))


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Groups in the order of their first members."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_condition(rows: Iterable[R]) -> dict[str, list[R]]:
    return grouped(rows, lambda row: row.condition)


def row_names(rows: Sequence[Row]) -> dict[Row, str]:
    """What tells each row from the others: its system, and its condition if there are several."""
    several = len(by_condition(rows)) > 1
    return {row: f"{row.system}, {row.condition}" if several else row.system for row in rows}


def defined(metrics: Iterable[str], rows: Sequence[Row]) -> list[str]:
    """Those of the metrics for which any row has a figure."""
    return [metric for metric in metrics if any(metric in row.estimates for row in rows)]


def with_gaps(rows: Sequence[R]) -> tuple[R, ...]:
    """The rows, each with its gaps to the lowest figures of its condition."""
    gaps: dict[R, dict[str, Gap]] = {row: {} for row in rows}
    for group in by_condition(rows).values():
        ranked = [row for row in group if not row.given_truth] or group
        for metric in METRICS:
            values = {row: row.estimates[metric].value for row in ranked if metric in row.estimates}
            if len(values) > 1:
                best = min(values, key=values.__getitem__)
                for row in values:
                    gaps[row][metric] = _gap(metric, row, best)
    return tuple(replace(row, gaps=gaps[row]) for row in rows)


def _gap(metric: str, row: R, best: R) -> Gap:
    ours, lowest = row.estimates[metric], best.estimates[metric]
    paired = row.is_paired_with(best)
    interval = ours.gap_interval(lowest, paired=paired)
    significant = None if interval is None else interval.low > 0
    # Equal figures may differ by rounding, and infinite ones cannot be subtracted.
    gap = 0.0 if math.isclose(ours.value, lowest.value) else ours.value - lowest.value
    return Gap(best.system, gap, interval, significant, paired)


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


def with_differences(rows: Sequence[R], baseline: str) -> tuple[R, ...]:
    """The rows, each with its differences from the baseline."""
    others = dict.fromkeys(row.system for row in rows if row.system != baseline)
    tested = compared(rows, [(baseline, other) for other in others])
    differences = {comparison.row: comparison.differences for comparison in tested}
    return tuple(replace(row, differences=differences.get(row, {})) for row in rows)


def compared(rows: Sequence[Row], pairs: Sequence[Pair]) -> tuple[Comparison, ...]:
    """Each pair in each condition that has both. Those of one metric are corrected together."""
    comparisons = []
    for group in by_condition(rows).values():
        named = {row.system: row for row in group}
        for first, second in pairs:
            if first not in named or second not in named:
                continue
            baseline, row = named[first], named[second]
            shared = [metric for metric in row.estimates if metric in baseline.estimates]
            differences = {metric: _difference(metric, row, baseline) for metric in shared}
            comparisons.append(Comparison(baseline, row, differences))
    for metric in METRICS:
        tested = [
            (comparison.differences, p_value)
            for comparison in comparisons
            if metric in comparison.differences
            and (p_value := comparison.differences[metric].p_uncorrected) is not None
        ]
        corrected = _holm([p_value for _, p_value in tested]).tolist()
        for (differences, _), p_value in zip(tested, corrected, strict=True):
            differences[metric] = replace(differences[metric], p_value=p_value)
    return tuple(comparisons)


def _holm(p_values: Sequence[float]) -> Floats:
    """Holm's (1979) adjusted p-values, which hold however the comparisons depend on each other."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)]


def _difference(metric: str, row: R, reference: R) -> Difference:
    ours, theirs = row.estimates[metric], reference.estimates[metric]
    paired = row.is_paired_with(reference)
    interval = ours.gap_interval(theirs, paired=paired)
    p_value = None if interval is None else _p_value(interval, ours, theirs)
    change = ours.value - theirs.value
    return Difference(
        reference.system, change, interval, p_value=None, p_uncorrected=p_value, paired=paired
    )


def _p_value(interval: Interval, ours: Estimate, theirs: Estimate) -> float:
    """Two-sided, by Student's t, so that it is below 0.05 just when the interval excludes zero.

    Counting resamples could give no p below 0.001, which a correction for many comparisons needs.
    """
    from scipy.special import stdtr, stdtrit

    freedom = min(ours.units, theirs.units) - 1
    standard_error = (interval.high - interval.low) / 2 / stdtrit(freedom, 0.975)
    return float(2 * stdtr(freedom, -abs(ours.value - theirs.value) / standard_error))
