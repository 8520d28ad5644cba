"""From a figure's values in resamples to its 95% interval, and to that of a gap."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spkframe.arrays import Floats

Z = 1.959964
"""The 97.5th percentile of the normal distribution."""


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    resampled: Floats
    """[resample] the figure on each draw of speakers; NaN where a draw leaves it undefined."""
    speakers: int
    """How many speakers it rests on."""
    unseen: float
    """An error rate that so few trials could have missed altogether."""
    ceiling: float = 1.0

    @property
    def interval(self) -> Interval | None:
        """None with fewer than two speakers, or for an infinite figure."""
        reach = _reach(self.resampled, self.speakers)
        if reach is None or not math.isfinite(self.value):
            return None
        # Resampling cannot produce errors that were never seen, nor successes.
        share = min(self.value, 1.0)
        down = math.hypot(reach[0], self.unseen * share)
        up = math.hypot(reach[1], self.unseen * (1 - share))
        return Interval(max(self.value - down, 0.0), min(self.value + up, self.ceiling))

    def gap_interval(self, other: "Estimate", *, paired: bool) -> Interval | None:
        """The interval of `self.value - other.value`. Paired figures share their draws."""
        gap = self.value - other.value
        if not math.isfinite(gap):
            return None
        theirs = other.resampled if paired else other.resampled[::-1]
        reach = _reach(self.resampled - theirs, min(self.speakers, other.speakers))
        return None if reach is None else Interval(gap - reach[0], gap + reach[1])


def _reach(resampled: Floats, speakers: int) -> tuple[float, float] | None:
    """How far the middle 95% reach below and above their median, widened for few speakers."""
    defined = resampled[np.isfinite(resampled)]
    if speakers < 2 or not len(defined):
        return None
    low, middle, high = np.quantile(defined, [0.025, 0.5, 0.975])
    widening = student_t(speakers - 1) / Z * math.sqrt(speakers / (speakers - 1))
    return float(middle - low) * widening, float(high - middle) * widening


def student_t(freedom: int) -> float:
    """The 97.5th percentile within 1%, by Fisher's expansion: scipy takes long to import."""
    if freedom == 1:
        return math.tan(0.475 * math.pi)
    terms = (Z, 2.372271, 2.822499, 2.555850, 1.589534)
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
