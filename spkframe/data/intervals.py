"""Sets of time, as arrays [interval, 2] of starts and ends in seconds."""

import numpy as np

from spkframe.data.arrays import Floats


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


def longest_part(intervals: Floats) -> Floats:
    """[2] the longest of them, or zeros if there are none."""
    return intervals[np.diff(intervals).argmax()] if len(intervals) else np.zeros(2)
