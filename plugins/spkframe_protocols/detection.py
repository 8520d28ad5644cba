"""The frames that `speech_blocks` counts, and the spans that hold exactly those frames."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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
)
from spkframe_protocols.durations import Spans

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
        starts = np.arange(0, len(audio.samples) - WINDOW + 1, HOP)
        squares = np.pad(np.square(audio.samples), (0, WINDOW))  # so that short audio has a view
        windows = sliding_window_view(squares, WINDOW)[::HOP][: len(starts)]
        power = np.einsum("fs,s->f", windows, _WEIGHTS)
        energy = (10 * np.log10(np.maximum(power, 1e-12))).astype(np.float32)
        times = np.column_stack([starts, starts + WINDOW]) / audio.rate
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
    found: dict[str, list[Sentence]] = {name: [] for name in queues}
    missing = dict.fromkeys(queues, wanted)
    while batch := [
        utterance
        for name, queue in queues.items()
        for utterance in _at_least(queue[len(found[name]) :], missing[name])
    ]:
        counted = map(_all, batch) if within_db is None else _loud(batch, within_db, analyze)
        for utterance, starts in zip(batch, counted, strict=True):
            first = round(utterance.start * RATE)
            found[utterance.speaker].append(Sentence(utterance, first + starts))
            missing[utterance.speaker] -= len(starts)
    return found


def _all(utterance: Utterance) -> Ints:
    samples = round(utterance.stop * RATE) - round(utterance.start * RATE)
    return np.arange(0, samples - WINDOW + 1, HOP)


def _loud(utterances: Sequence[Utterance], within_db: float, analyze: Analyze) -> Iterator[Ints]:
    excerpts = [Excerpt.of(each) for each in utterances]
    for frames in analyze([FrameEnergy()], excerpts):
        if frames is None or not len(frames):
            yield np.empty(0, np.int64)
        else:
            times = frames.times[frames.energy >= frames.energy.max() - within_db, 0]
            yield np.rint(times * RATE).astype(np.int64)


def _at_least(utterances: Sequence[Utterance], frames: float) -> Sequence[Utterance]:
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
        for run in np.split(sentence.starts, np.flatnonzero(np.diff(sentence.starts) != HOP) + 1):
            while len(run):
                taken, run = run[:missing], run[missing:]
                start, end = int(taken[0]), int(taken[-1]) + WINDOW
                block.append(Span(recording, start / RATE, end / RATE, session))
                missing -= len(taken)
                if not missing:
                    done.append(tuple(block))
                    block, missing = [], size
                if len(done) == limit:
                    return done
    return done
