"""A voiceprint: all that is kept of one person's speech in one recording."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from spkframe._utils.errors import AudioError
from spkframe.data.frames import Frames, Quality
from spkframe.data.intervals import Interval

Purpose: TypeAlias = Literal["enroll", "test", "whole test"]
"""A test's features have been through the whole frontend. An enrolment's stop before any step that
needs all of a person's recordings together. They can still be scored as a test. A whole test gets
no windows, so that no selector can match just a part of it."""

ID_LENGTH = 8
"""How much of a digest names a recording to users."""


@dataclass(frozen=True)
class Provenance:
    """Which audio a voiceprint came from."""

    audio_digest: str
    """Of the whole recording, with all its channels."""
    path_digest: str
    """Identifies a file that has since been deleted, without naming it. Empty for an array."""
    channel: int | None
    """From 0. None is the mix of all."""
    intervals: tuple[Interval, ...]
    """In order."""
    folder: str = ""
    """A file's folder. It is kept only by a library that should be rebuilt with a better system."""

    def shares_audio(self, other: "Provenance") -> bool:
        same_channel = None in (self.channel, other.channel) or self.channel == other.channel
        return self.audio_digest == other.audio_digest and same_channel


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """One voice's features in one recording. It is no model: those are made of voiceprints.

    Enrolments, tests, an archive's voices and a diarizer's clusters are all of this kind.
    """

    features: Mapping[str, Frames]
    """By the name of the pipeline that made them. A pipeline that refused the speech has none."""
    quality: Quality = field(default_factory=dict)
    """A file keeps only the `seconds`, and whether the `bandwidth` is wide."""
    purpose: Purpose = "enroll"
    digests: tuple[str, ...] = ()
    """Of the audio, so that it is known if it is given again. There are several only if several
    recordings' features were stored as one."""
    provenance: Provenance | None = None
    impostor_tests: Sequence["Voiceprint"] = ()
    """Pieces of a test's length. An uncalibrated system scores them to estimate its thresholds."""
    extract: Callable[[str], Frames] | None = None
    """Makes a pipeline's features if they turn out to be needed. It holds on to the audio."""

    @property
    def seconds(self) -> float:
        """Of speech."""
        return self.quality["seconds"]

    @property
    def is_pooled(self) -> bool:
        """Whether it holds several recordings, which can then only be removed together."""
        return len(self.digests) > 1

    def frames(self, pipeline: str) -> Frames:
        """Raises `AudioError` with the cause if the pipeline of this name refuses the speech."""
        if pipeline in self.features:
            return self.features[pipeline]
        if self.extract is None:
            raise AudioError("no recording suits this system")
        return self.extract(pipeline)


VoiceprintsByName: TypeAlias = Mapping[str, tuple[Voiceprint, ...]]
"""Each person's, under that person's name."""


def with_added(
    voiceprints: VoiceprintsByName, names: Mapping[Voiceprint, str]
) -> dict[str, tuple[Voiceprint, ...]]:
    """With each of the new voiceprints after those that its person already has."""
    added = defaultdict(list)
    for voiceprint, name in names.items():
        added[name].append(voiceprint)
    extended = {name: (*voiceprints.get(name, ()), *new) for name, new in added.items()}
    return {**voiceprints, **extended}
