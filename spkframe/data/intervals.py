"""Sets of time, as arrays [interval, 2] of starts and ends in seconds."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from spkframe.data.arrays import Floats

Interval: TypeAlias = tuple[float, float]
"""(start, end) in seconds."""


def merged(intervals: Floats, pause: float = 0.0) -> Floats:
    """In order, with those joined that overlap, touch, or are less than `pause` apart."""
    intervals = intervals[intervals[:, 1] > intervals[:, 0]]
    if not len(intervals):
        return intervals
    starts, ends = intervals[np.argsort(intervals[:, 0])].T
    ends = np.maximum.accumulate(ends)
    gaps = starts[1:] - ends[:-1]
    apart = (gaps > 0) & (gaps >= pause)
    return np.column_stack([starts[np.r_[True, apart]], ends[np.r_[apart, True]]])


def overlapped(intervals: Floats) -> Floats:
    """The time that two or more of them cover."""
    starts, ends = np.sort(intervals, axis=0).T
    return merged(np.column_stack([starts[1:], ends[:-1]]))


def without(intervals: Floats, removed: Floats) -> Floats:
    """The time that `intervals` cover and `removed` do not."""
    rest = np.r_[-np.inf, merged(removed).ravel(), np.inf].reshape(-1, 2)
    return overlapped(np.concatenate([merged(intervals), rest]))


def shared(first: Floats, second: Floats) -> Floats:
    """The time that both cover."""
    return overlapped(np.concatenate([merged(first), merged(second)]))


def with_pauses(intervals: Floats, others: Floats, most_seconds: float) -> Floats:
    """With the time around them that is nearer to them than to the `others`, up to a limit."""
    starts, ends = merged(intervals).T
    others = without(others, intervals)
    # Where the others before each interval end, and where those after it start.
    before = np.r_[-np.inf, others[:, 1]][np.searchsorted(others[:, 1], starts, "right")]
    after = np.r_[others[:, 0], np.inf][np.searchsorted(others[:, 0], ends)]
    earliest = np.maximum((before + starts) / 2, starts - most_seconds)
    latest = np.minimum((ends + after) / 2, ends + most_seconds)
    return merged(np.column_stack([earliest.clip(0), latest]).round(3))


def length(intervals: Floats) -> float:
    """In seconds, of intervals that do not overlap."""
    return float(np.diff(intervals).sum())


def as_pairs(intervals: Floats) -> list[Interval]:
    return [(start, end) for start, end in intervals.tolist()]


def total_seconds(intervals: Iterable[Interval]) -> float:
    return sum(end - start for start, end in intervals)


def thinned(
    intervals: Sequence[Interval],
    seconds: float,
    longest_piece: float,
    rounded: Callable[[float], int],
) -> Sequence[Interval]:
    """Pieces from all over the intervals that add up to about `seconds`, if they are longer.

    `rounded` makes the number of pieces whole, and so decides whether that is a limit or a need.
    """
    total = total_seconds(intervals)
    if total <= seconds:
        return intervals
    pieces: list[Interval] = []
    for start, end in intervals:
        cuts = np.linspace(start, end, math.ceil((end - start) / longest_piece) + 1)
        pieces += pairwise(cuts.tolist())
    count = rounded(len(pieces) * seconds / total)
    return [pieces[index] for index in np.linspace(0, len(pieces) - 1, count, dtype=int)]


def longest_part(intervals: Floats) -> Floats:
    """[2] the longest of them, or zeros if there are none."""
    return intervals[np.diff(intervals).argmax()] if len(intervals) else np.zeros(2)
