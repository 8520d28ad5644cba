"""From a figure's values in resamples to its 95% interval, and to that of a gap."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkframe.data.arrays import Floats

Z = 1.959964
"""The 97.5th percentile of the normal distribution."""


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    shifts: Floats
    """[resample] how each draw of speakers moves the figure; NaN where it leaves it undefined."""
    speakers: int
    trials: int
    """How many speakers and trials it rests on: targets, but for a false-alarm rate non-targets."""
    ceiling: float = 1.0

    @property
    def interval(self) -> Interval | None:
        """None with fewer than two speakers, or for an infinite figure."""
        reach = _reach(self.shifts, self.speakers)
        if reach is None:
            return None
        # Resampling cannot produce errors that were never seen, nor show how they would cluster
        # by speaker. So the trials count as half-way, in ratio, to one for each speaker.
        unseen = _unseen_rate(math.sqrt(self.speakers * self.trials))
        share = min(self.value, 1.0)
        down, up = math.hypot(reach[0], unseen * share), math.hypot(reach[1], unseen * (1 - share))
        return Interval(max(self.value - down, 0.0), min(self.value + up, self.ceiling))

    def gap_interval(self, other: "Estimate", *, paired: bool) -> Interval | None:
        """The interval of `self.value - other.value`. Paired figures share their draws."""
        theirs = other.shifts if paired else other.shifts[::-1]
        reach = _reach(self.shifts - theirs, min(self.speakers, other.speakers))
        if reach is None:
            return None
        gap = self.value - other.value
        margin = math.hypot(sum(reach) / 2, _unseen_rate(min(self.trials, other.trials)))
        return Interval(gap - margin, gap + margin)


def _unseen_rate(trials: float) -> float:
    """The error rate at which so many independent trials show no error one time in twenty."""
    return 1 - math.pow(0.05, 1 / trials)


def _reach(shifts: Floats, speakers: int) -> tuple[float, float] | None:
    """How far the interval reaches below and above the figure."""
    defined = shifts[~np.isnan(shifts)]
    if speakers < 2 or not len(defined):
        return None
    low, high = np.quantile(defined, [0.025, 0.975]).tolist()
    # A figure that is biased in the resamples, as a minimum is, is biased in the sample too. The
    # interval covers the percentiles both as they are and with that bias taken out.
    bias = float(defined.mean())
    widening = student_t(speakers - 1) / Z * math.sqrt(speakers / (speakers - 1))
    return (max(0.0, 2 * bias) - low) * widening, (high - min(0.0, 2 * bias)) * widening


def student_t(freedom: int) -> float:
    """The 97.5th percentile within 1%, by Fisher's expansion: scipy takes long to import."""
    if freedom == 1:
        return math.tan(0.475 * math.pi)
    terms = (Z, 2.372271, 2.822499, 2.555850, 1.589534)
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
