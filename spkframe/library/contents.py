"""What a library holds: a system with its speakers, and where their speech came from."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from spkframe._utils.hashing import digest
from spkframe.audio import AudioArray, AudioBytes, AudioFile
from spkframe.corpora.bandwidth import Band, band_of
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.frames import Quality
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.diarizer import Diarizer
from spkframe.engine.pipeline.enrolled import EnrolledSystem, FramesByPipeline
from spkframe.library.thresholds import Thresholds, from_own_speakers, impostor_leads, lead_for
from spkframe.plugin.steps import ScoreNormalizer
from spkframe.plugin.system import System, alternatives, calibrator, pipelines
from spkframe.recipe.stored import voice_splitter

Interval = tuple[float, float]
"""(start, end) in seconds."""

ID_LENGTH = 8
"""How much of a digest names a recording to users."""
SHORTEST_REMAINDER_SECONDS = 1.0
"""A shorter piece of a turn is left over only because the turn's boundary moved."""


@dataclass(frozen=True)
class Provenance:
    """Which audio a stored recording came from."""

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

    @classmethod
    def of(cls, recording: Recording, intervals: Iterable[Interval]) -> Self:
        times = tuple((float(start), float(end)) for start, end in intervals)
        if not isinstance(recording, AudioFile):
            return cls(recording.digest, "", None, times)
        channel = recording.channel if recording.info.channels > 1 else None
        audio, folder = on_channel(recording, None).digest, recording.path.resolve().parent
        return cls(audio, path_digest(recording.path), channel, times, str(folder))

    def shares_audio(self, other: "Provenance") -> bool:
        same_channel = None in (self.channel, other.channel) or self.channel == other.channel
        return self.audio_digest == other.audio_digest and same_channel

    def spans(self, recording: Recording) -> tuple[Span, ...]:
        """Its parts of `recording`, which is any channel of the same audio."""
        own = on_channel(recording, self.channel)
        return tuple(Span(own, start, end) for start, end in self.intervals)

    def left_after(
        self, name: str, later: Iterable[tuple[str, "Provenance"]]
    ) -> tuple[Interval, ...]:
        """The intervals that the speaker `name` keeps once the `later` speakers' are enrolled.

        A speaker whose turns in a recording are given again keeps only the new ones. Otherwise a
        turn loses the time that was labelled again, and is dropped if that is most of it.
        """
        later = [(speaker, each) for speaker, each in later if each.shares_audio(self)]
        total = _seconds(self.intervals)
        for again in (each.intervals for speaker, each in later if speaker == name):
            overlap = total - sum(_seconds(_uncovered(turn, again)) for turn in self.intervals)
            if overlap > min(total, _seconds(again)) / 2:
                return ()
        labelled = sorted(turn for _, each in later for turn in each.intervals)
        kept: list[Interval] = []
        for turn in self.intervals:
            pieces = _uncovered(turn, labelled)
            if pieces == [turn]:
                kept.append(turn)
            elif _seconds(pieces) >= _seconds([turn]) / 2:
                kept += [each for each in pieces if _seconds([each]) >= SHORTEST_REMAINDER_SECONDS]
        return tuple(kept)


def path_digest(path: Path) -> str:
    return digest(os.fsencode(path.resolve()).hex())


def on_channel(recording: Recording, channel: int | None) -> Recording:
    """One channel of the same file or array, or with None their mix."""
    if isinstance(recording, AudioFile) and recording.channel != channel:
        return AudioFile(recording.path, channel)
    if isinstance(recording, AudioBytes) and recording.channel != channel:
        return recording.with_channel(channel)
    if isinstance(recording, AudioArray) and channel is not None:
        return AudioArray(recording.samples[:, channel], recording.rate)
    return recording


def _seconds(intervals: Iterable[Interval]) -> float:
    return sum(end - start for start, end in intervals)


def _uncovered(turn: Interval, others: Sequence[Interval]) -> list[Interval]:
    """The pieces of `turn` that none of `others` covers. Those are sorted by their start."""
    (start, end), pieces = turn, []
    for first, last in others:
        if first < end and last > start:
            pieces.append((start, first))
            start = last
    return [(first, last) for first, last in [*pieces, (start, end)] if first < last]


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
    """Who is enrolled. It can be read without the system's plugins or networks."""

    name: str
    """Of the system."""
    band: Band
    """The widest that the system uses."""
    recordings: Mapping[str, tuple[StoredRecording, ...]] = field(default_factory=dict)
    """By speaker."""
    preferred_system: str = ""
    """The better system that could not run when the library was made."""
    population: str = ""
    """The name of the corpus that `Library.calibrate` fitted the decisions to, if it did."""

    def band_of(self, name: str) -> Band:
        """The widest that the speaker is compared on."""
        return self.band if any(each.is_wide for each in self.recordings[name]) else "narrow"


@dataclass(frozen=True, eq=False, kw_only=True)
class Contents(SpeakerList):
    enrolled: EnrolledSystem
    """Its speakers are in the order of `recordings`."""
    thresholds: Sequence[Thresholds | None] = ()
    """For each alternative of an uncalibrated system."""
    labels: Sequence[object] = ()
    """What a `Recognizer` calls the speakers, if not by their names."""
    corpus: str | None = None
    """The digest of the corpus that the system learned from: empty if none, and None if unknown."""

    @property
    def system(self) -> System:
        return self.enrolled.system

    @property
    def calibrated(self) -> bool:
        return calibrator(self.system) is not None

    @cached_property
    def splitter(self) -> Diarizer:
        """What notices several voices in a recording."""
        return voice_splitter(self.enrolled)

    def calibrator_of(self, part: int) -> ScoreNormalizer | None:
        """The step that calibrates the scores of one of the system's alternatives."""
        system = self.system
        return calibrator(system if system.normalizers else alternatives(system)[part])

    def thresholds_of(self, part: int) -> Thresholds | None:
        """For the scores of one of the system's alternatives."""
        if self.calibrated and (step := self.calibrator_of(part)):
            return Thresholds(step.threshold(len(self.recordings)), step.threshold(1))
        return self.thresholds[part] if self.thresholds else None

    def threshold_for(
        self, part: int, false_accept: float | None, *, verifying: bool
    ) -> float | None:
        """Without a rate, the system's own, if it has one."""
        if false_accept is None:
            own = self.thresholds_of(part)
            return None if own is None else own.verify if verifying else own.identify
        if self.calibrated and (step := self.calibrator_of(part)):
            return step.threshold_for(false_accept, 1 if verifying else len(self.recordings))
        leads = self._impostor_leads
        return lead_for(false_accept, leads[part] if leads else [], verifying=verifying)

    def pair_threshold(
        self,
        model: Sequence[FramesByPipeline],
        test: FramesByPipeline,
        people: int,
        false_accept: float | None,
    ) -> float:
        """For a model that is one of `people`, from the calibrated alternative that scores both."""
        suited = (
            part
            for part, system in enumerate(alternatives(self.system))
            if all(
                test[index] and any(each[index] for each in model)
                for index in map(self.enrolled.number, pipelines(system))
            )
        )
        step = self.calibrator_of(next(suited, -1))
        assert step is not None
        return step.threshold_for(false_accept, people) if false_accept else step.threshold(people)

    @cached_property
    def _impostor_leads(self) -> list[list[Floats]]:
        return impostor_leads(self.enrolled, _impostor_tests(self.recordings))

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
        thresholds = () if self.calibrated else from_own_speakers(enrolled, _impostor_tests(kept))
        changed = replace(
            self, enrolled=enrolled, recordings=kept, thresholds=thresholds, labels=()
        )
        return changed, failures


def _impostor_tests(
    recordings: Mapping[str, Sequence[StoredRecording]],
) -> list[list[FramesByPipeline]]:
    return [[test for each in own for test in each.impostor_tests] for own in recordings.values()]
