"""The thresholds of a system that has no calibration.

Such a system decides on the lead: a speaker's score minus the best score of any other speaker. Its
thresholds are estimated by using enrolled speakers as impostors.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Floats

FALSE_IDENTIFICATION_RATE, FALSE_ACCEPT_RATE = 0.03, 0.01
"""The shares of impostors that `identify` should name, and that `verify` should accept."""
MIN_SPEAKERS = 5
"""With fewer, the impostors' scores cannot be estimated."""
FOLDS = 10
MAX_TESTS, TESTS_PER_SPEAKER = 500, 10
FEWEST_ERRORS = 2
"""A rate is refused if fewer of the impostors' trials than this would lie above its threshold."""

Leads = Sequence[Floats]
"""[speaker, test] the leads of some speakers' tests, while they are left out, for each fold."""


@dataclass(frozen=True)
class Thresholds:
    identify: float
    verify: float

    @classmethod
    def of(cls, leads: Leads) -> Self | None:
        if not any(fold.size for fold in leads):
            return None
        best, every = _trials(leads, verifying=False), _trials(leads, verifying=True)
        identify = np.quantile(best, 1 - FALSE_IDENTIFICATION_RATE, method="higher")
        verify = np.quantile(every, 1 - FALSE_ACCEPT_RATE, method="higher")
        # A speaker who does not even lead is never accepted.
        return cls(float(identify), max(0.0, float(verify)))


@dataclass(frozen=True)
class LeadRule:
    """The `ThresholdRule` of an uncalibrated system. Deciding among one speaker is verifying."""

    usual: Thresholds | None
    leads: Callable[[], Leads]
    """They are slow to get, and needed only for a rate."""

    calibrates = False

    def threshold(self, speakers: int) -> float | None:
        if self.usual is None:
            return None
        return self.usual.verify if speakers == 1 else self.usual.identify

    def threshold_for(self, false_accept: float, speakers: int) -> float:
        """The lead that this share of strangers exceed."""
        ranked = np.sort(_trials(self.leads(), verifying=speakers == 1))[::-1]
        errors = int(false_accept * (len(ranked) + 1))
        if errors >= FEWEST_ERRORS:
            return max(0.0, float(ranked[errors - 1]))
        remedy = (
            f"That takes at least {MIN_SPEAKERS}, not enrolled by version 0.1. Give --threshold"
        )
        if len(ranked) > FEWEST_ERRORS:
            lowest = math.ceil(10_000 * FEWEST_ERRORS / len(ranked)) / 100
            remedy = (
                f"Their {len(ranked):,} trials show no rate under {lowest:g}%. Ask for that or more"
            )
        raise SpkframeError(
            f"--false-accept {100 * false_accept:g}%: the library's system is not calibrated, so a "
            f"rate can only come from enrolled speakers used as impostors. {remedy}, enrol more "
            "speech, or use a calibrated system."
        )


def _trials(leads: Leads, *, verifying: bool) -> Floats:
    """[trial] every lead if any speaker may be claimed, and else each test's best."""
    by_fold = [fold.ravel() if verifying else fold.max(axis=0) for fold in leads]
    return np.concatenate([[], *by_fold])
