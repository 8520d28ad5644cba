"""Thresholds for a system whose scores are no likelihood ratios. It decides on the lead."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Floats
from spkframe.data.frames import Frames
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import EnrolledSystem, Features, Test
from spkframe.plugin.system import alternatives

STRANGERS_NAMED, IMPOSTORS_ACCEPTED = 0.03, 0.01
"""What the thresholds aim for."""
MIN_SPEAKERS = 5
"""Fewer cannot show how a stranger would score."""
FOLDS = 10
MAX_PROBES, PROBES_PER_SPEAKER = 500, 10


@dataclass(frozen=True)
class Thresholds:
    identify: float
    verify: float


def lead(scores: Floats) -> Floats:
    """[speaker, test] each score less the best of the others. A lone speaker's stays as it is."""
    if len(scores) < 2:
        return scores
    second, best = np.partition(scores, -2, axis=0)[-2:]
    leads: Floats = scores - np.where(scores < best, best, second)
    return leads


def from_own_speakers(
    enrolled: EnrolledSystem, probes: Sequence[Sequence[Features]]
) -> list[Thresholds | None]:
    """Leave out a few speakers at a time, and see what `lead` their speech gets from the rest.

    `probes` are each speaker's. There is an answer for each of the system's alternatives.
    """
    if sum(map(bool, probes)) < MIN_SPEAKERS:
        return []
    most = min(PROBES_PER_SPEAKER, max(1, MAX_PROBES // len(probes)))
    chosen = [own[:: -(-len(own) // most) or 1] for own in probes]
    leads: list[list[Floats]] = [[] for _ in alternatives(enrolled.system)]
    speakers = list(enrolled.speakers.items())
    for fold in range(min(FOLDS, len(speakers))):
        if tests := [_test(probe) for own in chosen[fold::FOLDS] for probe in own]:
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
        float(np.quantile(best, 1 - STRANGERS_NAMED, method="higher")),
        # A speaker who does not even lead is never accepted.
        max(0.0, float(np.quantile(every, 1 - IMPOSTORS_ACCEPTED, method="higher"))),
    )


def _test(probe: Features) -> Test:
    def frames(index: int) -> Frames:
        if (found := probe[index]) is None:
            raise AudioError("this part refused the probe")
        return found

    return frames
