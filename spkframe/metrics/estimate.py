"""A figure with its bootstrap replicates, which give its 95% interval and that of a difference.

A unit is what the bootstrap resamples, such as a speaker.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from spkframe.data.arrays import Floats

RESAMPLES = 1000
Z = 1.959964
"""The 97.5th percentile of the normal distribution."""


class Interval(NamedTuple):
    low: float
    high: float


@lru_cache(maxsize=2)
def resample_weights(units: int, seed: int) -> Floats:
    """[1 + resample, unit] how often each unit is drawn. The first row is the sample itself."""
    drawn = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), RESAMPLES)
    return np.vstack([np.ones(units), drawn])


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    shifts: Floats
    """[resample] each replicate minus the figure; NaN where a resample leaves it undefined."""
    units: int
    observations: int
    """How many units the figure rests on, and how many observations, such as target trials."""
    ceiling: float = 1.0
    """The highest value that the figure can have."""

    @classmethod
    def from_replicates(
        cls, value: float, replicates: Floats, sizes: Floats, ceiling: float = 1.0
    ) -> Self:
        """`replicates` has a value for each row of `resample_weights`.

        `sizes` [unit] counts each unit's observations.
        """
        shifts = (replicates[1:] - replicates[0]).astype(np.float32)
        units = int(np.count_nonzero(sizes))
        return cls(value, shifts, units, observations=int(sizes.sum()), ceiling=ceiling)

    @cached_property
    def interval(self) -> Interval | None:
        """None with fewer than two units, or for an infinite figure."""
        margins = _margins(self.shifts, self.units)
        if margins is None:
            return None
        # Resampling cannot produce errors that were never seen, nor show how they would cluster
        # by unit. So the sample size is taken as the geometric mean of units and observations.
        unseen = _unseen_rate(math.sqrt(self.units * self.observations))
        share = min(self.value, 1.0)
        down = math.hypot(margins[0], unseen * share)
        up = math.hypot(margins[1], unseen * (1 - share))
        return Interval(max(self.value - down, 0.0), min(self.value + up, self.ceiling))

    def gap_interval(self, other: "Estimate", *, paired: bool) -> Interval | None:
        """The interval of `self.value - other.value`. Paired figures share their resamples."""
        # Reversing the order makes the two figures' resamples independent.
        theirs = other.shifts if paired else other.shifts[::-1]
        margins = _margins(self.shifts - theirs, min(self.units, other.units))
        if margins is None:
            return None
        gap = self.value - other.value
        unseen = _unseen_rate(min(self.observations, other.observations))
        margin = math.hypot(sum(margins) / 2, unseen)
        return Interval(gap - margin, gap + margin)


def _unseen_rate(trials: float) -> float:
    """The error rate at which so many independent trials show no error one time in twenty."""
    return 1 - math.pow(0.05, 1 / trials)


def _margins(shifts: Floats, units: int) -> tuple[float, float] | None:
    """How far the interval reaches below and above the figure."""
    defined = shifts[~np.isnan(shifts)]
    if units < 2 or not len(defined):
        return None
    low, high = np.quantile(defined, [0.025, 0.975]).tolist()
    # A figure that is biased in the resamples, as a minimum is, is biased in the sample too. The
    # interval covers the percentiles both as they are and with that bias taken out.
    bias = float(defined.mean())
    widening = _student_t(units - 1) / Z * math.sqrt(units / (units - 1))
    return (max(0.0, 2 * bias) - low) * widening, (high - min(0.0, 2 * bias)) * widening


def _student_t(freedom: int) -> float:
    """The 97.5th percentile within 1%, by Fisher's expansion: scipy takes long to import."""
    if freedom == 1:
        return math.tan(0.475 * math.pi)
    terms = (Z, 2.372271, 2.822499, 2.555850, 1.589534)
    return float(sum(term / freedom**power for power, term in enumerate(terms)))
