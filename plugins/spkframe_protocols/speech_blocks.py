"""The protocol of Besacier et al.: every enrolment has as many frames, and so has every test."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from spkframe.numerics import Framing
from spkframe.plugin import (
    Analyze,
    Analyzer,
    Audio,
    Channels,
    Excerpt,
    Frames,
    Ints,
    Span,
    Utterance,
    option,
)
from spkframe_protocols.base import SpeakerProtocol
from spkframe_protocols.speakers import Plan, Spans, Speakers, published_parts, speaker_seed

RATE = 16_000
WINDOW, HOP = 504, 160
"""Samples. Any window from 345 to 504 samples cuts the same number of frames from these spans."""
FRAMES_PER_SECOND = RATE // HOP
_WEIGHTS = (np.hamming(WINDOW) ** 2 / np.sum(np.hamming(WINDOW) ** 2)).astype(np.float32)


@dataclass(frozen=True)
class FrameEnergy(Analyzer):
    """Only the energy of the protocol's Hamming frames, which is all that the detector needs."""

    name = "speech_blocks_energy"
    gives = "energy"

    def apply(self, audio: Audio) -> Frames:
        framing = Framing(WINDOW, HOP, audio.rate)
        power = np.einsum("fs,s->f", framing.cut(np.square(audio.samples)), _WEIGHTS)
        energy = (10 * np.log10(np.maximum(power, 1e-12))).astype(np.float32)
        times = framing.times(len(energy))
        return Frames(energy[:, None], Channels.spanning("energy", 1, 0, RATE / 2), times, energy)


@dataclass(frozen=True, eq=False)
class Sentence:
    utterance: Utterance
    starts: Ints
    """[frame] the sample of the recording, at `RATE`, where each counted frame starts."""


def first_sentences(
    queues: Mapping[str, Sequence[Utterance]],
    wanted: float,
    within_db: float | None,
    analyze: Analyze,
) -> dict[str, list[Sentence]]:
    """For each speaker, the fewest first utterances that hold `wanted` frames, or else all.

    It works in rounds, so that a speaker's hours of audio are not read for a few seconds' sake.
    """
    sentences: dict[str, list[Sentence]] = {name: [] for name in queues}
    missing = dict.fromkeys(queues, wanted)
    while True:
        batch: list[Utterance] = []
        for name, queue in queues.items():
            batch += _first_holding(queue[len(sentences[name]) :], missing[name])
        if not batch:
            return sentences
        counted = (
            map(_all_frame_starts, batch)
            if within_db is None
            else _loud_frame_starts(batch, within_db, analyze)
        )
        for utterance, starts in zip(batch, counted, strict=True):
            first = round(utterance.start * RATE)
            sentences[utterance.speaker].append(Sentence(utterance, first + starts))
            missing[utterance.speaker] -= len(starts)


def _all_frame_starts(utterance: Utterance) -> Ints:
    samples = round(utterance.stop * RATE) - round(utterance.start * RATE)
    return np.arange(0, samples - WINDOW + 1, HOP)


def _loud_frame_starts(
    utterances: Sequence[Utterance], within_db: float, analyze: Analyze
) -> Iterator[Ints]:
    excerpts = [Excerpt.of(utterance) for utterance in utterances]
    for frames in analyze([FrameEnergy()], excerpts):
        if frames is None or not len(frames):
            yield np.empty(0, np.int64)
        else:
            times = frames.times[frames.energy >= frames.energy.max() - within_db, 0]
            yield np.rint(times * RATE).astype(np.int64)


def _first_holding(utterances: Sequence[Utterance], frames: float) -> Sequence[Utterance]:
    """The first utterances that would hold `frames` if they had no pauses."""
    for count, utterance in enumerate(utterances):
        if frames <= 0:
            return utterances[:count]
        frames -= (utterance.stop - utterance.start) * FRAMES_PER_SECOND
    return utterances


def blocks(sentences: Sequence[Sentence], size: int, limit: int | None) -> list[Spans]:
    """Up to `limit` successive blocks of exactly `size` frames, as a span for each unbroken run."""
    done: list[Spans] = []
    block: list[Span] = []
    missing = size
    for sentence in sentences:
        recording, session = sentence.utterance.recording, sentence.utterance.session
        breaks = np.flatnonzero(np.diff(sentence.starts) != HOP) + 1
        for run in np.split(sentence.starts, breaks):
            rest = run
            while len(rest):
                taken, rest = rest[:missing], rest[missing:]
                start, end = int(taken[0]), int(taken[-1]) + WINDOW
                block.append(Span(recording, start / RATE, end / RATE, session))
                missing -= len(taken)
                if not missing:
                    done.append(tuple(block))
                    block, missing = [], size
                if len(done) == limit:
                    return done
    return done


@dataclass(frozen=True)
class SpeechBlocks(SpeakerProtocol):
    """Besacier et al.: exactly 600 frames to enrol, and tests of exactly 300.

    There are 100 frames a second. As in the paper, sentences are joined with their silences; set
    `within_db` to count speech alone. A speaker's first sentences enrol and the next ones test; on
    TIMIT, `sx` enrols and `sa` and `si` test. Reported tests also meet the tuning speakers' models.
    """

    name = "speech_blocks"
    reports_tuning_models = True

    test_seconds: float = option(3.0, "Length of a test", minimum=0.1, maximum=3600)
    train_seconds: float = option(6.0, "Length of an enrolment", minimum=0.1, maximum=3600)
    max_tests: int | None = option(5, "The most tests of one speaker", minimum=1)
    train_sentences: int = option(
        7, "First sentences that never test, up to half; the enrolment may need more", minimum=0
    )
    shuffle: bool | None = option(
        None, "Join the test sentences in a seeded random order; by default only on TIMIT"
    )
    within_db: float | None = option(
        None, "Keep only frames this close to their sentence's loudest, such as 30", minimum=1
    )
    cross_session: bool = option(False, "Test only on sessions that the enrolment does not use")

    def plan(self, speakers: Speakers, seed: int, analyze: Analyze) -> dict[str, Plan]:
        train_frames = round(self.train_seconds * FRAMES_PER_SECOND)
        test_frames = round(self.test_seconds * FRAMES_PER_SECOND)

        queues = {name: self._may_enrol(spoken) for name, spoken in speakers.items()}
        training = first_sentences(queues, train_frames, self.within_db, analyze)
        enrolments = {name: blocks(training[name], train_frames, 1) for name in speakers}

        queues = {
            name: self._may_test(spoken, training[name], enrolments[name][0][-1].stop)
            for name, spoken in speakers.items()
            if enrolments[name]
        }
        wanted = test_frames * self.max_tests if self.max_tests else inf
        testing = first_sentences(queues, wanted, self.within_db, analyze)
        plans = dict.fromkeys(speakers, Plan())
        for name in queues:
            sentences = testing[name]
            if self.shuffle or (self.shuffle is None and published_parts(speakers[name])):
                order = np.random.default_rng(speaker_seed(seed, name)).permutation(len(sentences))
                sentences = [sentences[index] for index in order]
            plans[name] = Plan(enrolments[name][0], blocks(sentences, test_frames, self.max_tests))
        return plans

    def enrolment_needs(self) -> str:
        return f"{self.train_seconds:g} s of {'audio' if self.within_db is None else 'speech'}"

    def remedy(self, speakers: Speakers) -> str:
        also = ", or set protocol.cross_session = false" if self.cross_session else ""
        return f"Lower protocol.train_seconds or protocol.test_seconds{also}."

    def _may_enrol(self, utterances: Sequence[Utterance]) -> Sequence[Utterance]:
        parts = published_parts(utterances)
        return parts[0] if parts else utterances

    def _may_test(
        self, utterances: Sequence[Utterance], training: Sequence[Sentence], enrolled_until: float
    ) -> Sequence[Utterance]:
        parts = published_parts(utterances)
        reserved = max(len(training), min(self.train_sentences, len(utterances) // 2))
        rest = parts[1] if parts else utterances[reserved:]
        if not rest:  # The enrolment reaches into the last file, as where a speaker has only one.
            rest = [replace(training[-1].utterance, start=enrolled_until)]
        if not self.cross_session:
            return rest
        used = {sentence.utterance.session for sentence in training}
        return [utterance for utterance in rest if utterance.session not in used]
