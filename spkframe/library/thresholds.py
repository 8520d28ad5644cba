"""Thresholds for an uncalibrated system, estimated by using enrolled speakers as impostors.

Such a system decides on the lead: a speaker's score minus the best score of any other speaker.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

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
    """Leave out a few speakers at a time, and see what `lead` their speech gets from the rest.

    `impostor_tests` are each speaker's. There is an answer for each of the system's alternatives.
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
    return [_quantiles(each) for each in leads]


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
