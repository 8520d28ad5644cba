"""The strictness that a user asks for, and the thresholds of an uncalibrated system.

Such a system decides on the lead: a speaker's score minus the best score of any other speaker. Its
thresholds are estimated by using enrolled speakers as impostors.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Floats
from spkframe.data.frames import Frames
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import EnrolledSystem, FramesByPipeline
from spkframe.engine.pipeline.speech import FramesOnDemand
from spkframe.plugin.system import alternatives

FALSE_IDENTIFICATION_RATE, FALSE_ACCEPT_RATE = 0.03, 0.01
"""The shares of impostors that `identify` should name, and that `verify` should accept."""
MIN_SPEAKERS = 5
"""With fewer, the impostors' scores cannot be estimated."""
FOLDS = 10
MAX_TESTS, TESTS_PER_SPEAKER = 500, 10
FEWEST_ERRORS = 2
"""A rate is refused if fewer of the impostors' trials than this would lie above its threshold."""
LOWEST_RATE = 1e-9

Rate: TypeAlias = float | str
"""A share, such as 0.01 or "1%"."""


def checked_rate(rate: Rate | None) -> float | None:
    if rate is None:
        return None
    text = str(rate).strip()
    with suppress(ValueError):
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if LOWEST_RATE <= share < 1:
            return share
    raise SpkframeError(
        f"--false-accept takes a share between {LOWEST_RATE:g} and 1, such as 0.01 or 1%, not "
        f"{text!r}."
    )


@dataclass(frozen=True)
class Strictness:
    """At most one is given. With neither, the system's own thresholds hold."""

    threshold: float | None = None
    false_accept: float | None = None

    @classmethod
    def of(cls, threshold: float | None, false_accept: Rate | None) -> Self:
        if threshold is not None and false_accept is not None:
            raise SpkframeError("--threshold and --false-accept both set the threshold. Give one.")
        if threshold is not None and not math.isfinite(threshold):
            raise SpkframeError(f"The threshold must be a finite number, not {threshold}.")
        return cls(threshold, checked_rate(false_accept))


@dataclass(frozen=True)
class Thresholds:
    identify: float
    verify: float


def lead(scores: Floats) -> Floats:
    """[speaker, test] each score minus the best other. With one speaker, the score itself."""
    if len(scores) < 2:
        return scores
    second, best = np.partition(scores, -2, axis=0)[-2:]
    leads: Floats = scores - np.where(scores < best, best, second)
    return leads


def from_own_speakers(
    enrolled: EnrolledSystem, impostor_tests: Sequence[Sequence[FramesByPipeline]]
) -> list[Thresholds | None]:
    """For each of the system's alternatives."""
    return [_quantiles(each) for each in impostor_leads(enrolled, impostor_tests)]


def lead_for(false_accept: float, leads: Sequence[Floats], *, verifying: bool) -> float:
    """The lead that so many strangers exceed, from one alternative's `impostor_leads`."""
    trials = [each.ravel() if verifying else each.max(axis=0) for each in leads]
    ranked = np.sort(np.concatenate([[], *trials]))[::-1]
    if (errors := int(false_accept * (len(ranked) + 1))) >= FEWEST_ERRORS:
        return max(0.0, float(ranked[errors - 1]))
    shown = (
        f"Their {len(ranked):,} trials show no rate under "
        f"{math.ceil(10_000 * FEWEST_ERRORS / len(ranked)) / 100:g}%. Ask for that or more"
        if len(ranked) > FEWEST_ERRORS
        else f"That takes at least {MIN_SPEAKERS}, not enrolled by version 0.1. Give --threshold"
    )
    raise SpkframeError(
        f"--false-accept {100 * false_accept:g}%: the library's system is not calibrated, so a "
        f"rate can only come from enrolled speakers used as impostors. {shown}, enrol more "
        "speech, or use a calibrated system."
    )


def impostor_leads(
    enrolled: EnrolledSystem, impostor_tests: Sequence[Sequence[FramesByPipeline]]
) -> list[list[Floats]]:
    """Leave out a few speakers at a time, and see what `lead` their speech gets from the rest.

    `impostor_tests` are each speaker's. The result is [alternative][fold][speaker, test].
    """
    if sum(map(bool, impostor_tests)) < MIN_SPEAKERS:
        return []
    most = min(TESTS_PER_SPEAKER, max(1, MAX_TESTS // len(impostor_tests)))
    chosen = [own[:: -(-len(own) // most) or 1] for own in impostor_tests]
    leads: list[list[Floats]] = [[] for _ in alternatives(enrolled.system)]
    speakers = list(enrolled.speakers.items())
    for fold in range(min(FOLDS, len(speakers))):
        if tests := [_test(features) for own in chosen[fold::FOLDS] for features in own]:
            others = dict(each for index, each in enumerate(speakers) if index % FOLDS != fold)
            rest = enrolled.with_speakers(others, Workers())[0]
            for found, system in zip(leads, alternatives(enrolled.system), strict=True):
                with suppress(SpkframeError):  # The system needs more speakers.
                    scores = rest.scores(tests, system).scores.values
                    found.append(lead(scores[:, np.isfinite(scores).all(axis=0)]))
    return leads


def _quantiles(leads: Sequence[Floats]) -> Thresholds | None:
    if not any(each.size for each in leads):
        return None
    best = np.concatenate([each.max(axis=0) for each in leads])
    every = np.concatenate([each.ravel() for each in leads])
    return Thresholds(
        float(np.quantile(best, 1 - FALSE_IDENTIFICATION_RATE, method="higher")),
        # A speaker who does not even lead is never accepted.
        max(0.0, float(np.quantile(every, 1 - FALSE_ACCEPT_RATE, method="higher"))),
    )


def _test(features: FramesByPipeline) -> FramesOnDemand:
    def frames(index: int) -> Frames:
        if (found := features[index]) is None:
            raise AudioError("this pipeline gave no frames for the test")
        return found

    return frames
