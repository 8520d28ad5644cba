"""What a library holds: a system with its speakers, and where their speech came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from spkframe._utils.hashing import digest
from spkframe.corpora.bandwidth import Band, band_of
from spkframe.data.corpus import Span
from spkframe.data.frames import Quality
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import EnrolledSystem, FramesByPipeline
from spkframe.library.provenance import Provenance
from spkframe.library.thresholds import Thresholds, from_own_speakers
from spkframe.plugin.system import System, alternatives, calibrator

ID_LENGTH = 8
"""How much of a digest names a recording to users."""


@dataclass(frozen=True, eq=False)
class StoredRecording:
    """An enrolled recording. Its name and its audio are not kept."""

    digests: tuple[str, ...]
    """Of its audio. Format 1 kept a speaker's recordings together, so those have one record."""
    seconds: float
    wide_seconds: float
    """Of speech: in all, and with more than the telephone band."""
    features: FramesByPipeline
    impostor_tests: Sequence[FramesByPipeline] = ()
    """Pieces of a test's length. An uncalibrated system scores them to estimate its thresholds."""
    provenance: Provenance | None = None
    """Formats 1 and 2 did not store it."""

    @classmethod
    def of(
        cls,
        key: str,
        quality: Quality,
        features: FramesByPipeline,
        impostor_tests: Sequence[FramesByPipeline] = (),
    ) -> Self:
        seconds = quality["seconds"]
        wide_seconds = seconds * (band_of(quality["bandwidth"]) == "wide")
        return cls((key,), seconds, wide_seconds, features, impostor_tests)

    @property
    def is_wide(self) -> bool:
        """Whether it has wide-band speech, and a pipeline with wide-band channels accepted it."""
        tops = (frames.channels.band[1] for frames in self.features if frames)
        return bool(self.wide_seconds) and "wide" in map(band_of, tops)


def spans_digest(spans: Sequence[Span]) -> str:
    """Of some parts of one recording."""
    return digest(spans[0].recording.digest, [(span.start, span.stop) for span in spans])


@dataclass(frozen=True, eq=False)
class SpeakerList:
    """Who is enrolled. It needs none of the system's plugins or networks. See `Contents`."""

    name: str
    band: Band
    recordings: Mapping[str, tuple[StoredRecording, ...]]
    preferred_system: str = ""

    def band_of(self, name: str) -> Band:
        """The widest that the speaker is compared on."""
        return self.band if any(each.is_wide for each in self.recordings[name]) else "narrow"


@dataclass(frozen=True, eq=False)
class Contents:
    name: str
    """Of the system."""
    enrolled: EnrolledSystem
    band: Band
    """The widest that the system uses."""
    recordings: Mapping[str, tuple[StoredRecording, ...]] = field(default_factory=dict)
    """By speaker, in the order of `enrolled.speakers`."""
    thresholds: Sequence[Thresholds | None] = ()
    """For each alternative of an uncalibrated system."""
    labels: Sequence[object] = ()
    """What a `Recognizer` calls the speakers, if not by their names."""
    preferred_system: str = ""
    """The better system that could not run when the library was made."""
    corpus: str | None = None
    """The digest of the corpus that the system learned from: empty if none, and None if unknown."""

    @property
    def system(self) -> System:
        return self.enrolled.system

    @property
    def calibrated(self) -> bool:
        return calibrator(self.system) is not None

    @cached_property
    def speaker_list(self) -> SpeakerList:
        return SpeakerList(self.name, self.band, self.recordings, self.preferred_system)

    def band_of(self, name: str) -> Band:
        return self.speaker_list.band_of(name)

    def thresholds_of(self, part: int) -> Thresholds | None:
        """For the scores of one of the system's alternatives."""
        if not self.calibrated:
            return self.thresholds[part] if self.thresholds else None
        last = self.system if self.system.normalizers else alternatives(self.system)[part]
        step = calibrator(last)
        assert step is not None
        return Thresholds(step.threshold(len(self.recordings)), step.threshold(1))

    def with_recordings(
        self, recordings: Mapping[str, tuple[StoredRecording, ...]], workers: Workers
    ) -> tuple[Self, dict[str, str]]:
        """With just these speakers, and the cause for each whose change failed and was undone."""
        speakers = {
            name: self.enrolled.speakers[name]
            if own is self.recordings.get(name)
            else [each.features for each in own]
            for name, own in recordings.items()
        }
        enrolled, failures = self.enrolled.with_speakers(speakers, workers)
        kept = {n: (self.recordings if n in failures else recordings)[n] for n in enrolled.speakers}
        tests = [[test for each in own for test in each.impostor_tests] for own in kept.values()]
        thresholds = () if self.calibrated else from_own_speakers(enrolled, tests)
        changed = replace(
            self, enrolled=enrolled, recordings=kept, thresholds=thresholds, labels=()
        )
        return changed, failures
