"""People as an `EnrolmentCheck` sees them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Floats
from spkframe.data.voiceprint import Voiceprint, VoiceprintsByName, with_added
from spkframe.engine.execution.workers import Workers
from spkframe.voices.people import People

TESTS_AT_ONCE = 256
"""More would only take more memory."""


@dataclass(frozen=True, eq=False)
class PeopleForCheck:
    """The `EnrolledPeople` of a calibrated system. One that needs more speakers gives only NaN."""

    people: People
    workers: Workers

    @property
    def voiceprints(self) -> VoiceprintsByName:
        return self.people.voiceprints

    @property
    def threshold(self) -> float:
        threshold = self.people.system.usual_threshold(len(self.voiceprints))
        assert threshold is not None
        return threshold

    def ratios(self, voices: Sequence[Sequence[Voiceprint]]) -> Floats:
        ratios = np.full((len(self.voiceprints), len(voices)), np.nan, np.float32)
        with suppress(SpkframeError):
            for first in range(0, len(voices), TESTS_AT_ONCE):
                batch = slice(first, first + TESTS_AT_ONCE)
                tests = [self.people.system.joined_as_test(voice) for voice in voices[batch]]
                ratios[:, batch] = self.people.compare(tests).scores
        return ratios

    def ratios_to(self, model: Sequence[Voiceprint], tests: Sequence[Voiceprint]) -> Floats:
        ratios = np.full(len(tests), np.nan, np.float32)
        with suppress(SpkframeError):
            ratios[:] = self.people.system.compare_directly([model], tests).scores[0]
        return ratios

    def with_added(self, names: Mapping[Voiceprint, str]) -> "PeopleForCheck":
        people, _ = self.people.with_voiceprints(with_added(self.voiceprints, names), self.workers)
        return PeopleForCheck(people, self.workers)
