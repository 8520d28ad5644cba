"""An excerpt's audio as takes: a session's spans joined, without DC, a few minutes at most."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.frames import Audio, Frames
from spkframe.data.intervals import total_seconds
from spkframe.data.recording import MIN_RECORDING_SECONDS, SILENT_RANGE, Recording
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.shards import take_groups
from spkframe.plugin.steps import Analyzer, SpeechDetector

MAX_TAKE_SECONDS = 300
MAX_PAUSE_SECONDS = 2.0
"""A shorter silence, where a protocol cut into a recording, is a pause and not a fault."""
FLAT_BLOCK_SECONDS = 0.01
FLAT_RANGE = 1e-5
"""Of the audio's own range: how little a block of digital silence varies, once resampled."""


class SilenceError(AudioError):
    """Readable audio with no sound in it."""


@dataclass(frozen=True, eq=False)
class _Decoded:
    """Unbroken samples of one recording."""

    recording: Recording
    start: float
    """Seconds into the recording."""
    samples: Floats


@dataclass(frozen=True, eq=False)
class Piece:
    """Sound that frames may cover: part of a span, between runs of digital silence."""

    first: int
    last: int
    """Samples into the take."""
    recording: Recording
    start: float
    """Seconds into the recording."""


@dataclass(frozen=True, eq=False)
class Take:
    """Neighbouring spans of one session, joined: what the frontend sees at one time."""

    audio: Audio
    pieces: Sequence[Piece]
    offset: float
    """Seconds of the excerpt that come before it."""
    index: int
    decoder: Decoder
    filtered: dict[str, Audio] | None = None
    """Its audio after some filters, by their key, while several frontends share the take."""
    _detections: list[tuple[SpeechDetector, Audio]] = field(default_factory=list, init=False)

    def with_speech(self, detector: SpeechDetector) -> Audio:
        """Its audio, with the speech marked and measured. Raises `AudioError` if there is none.

        The check of a recording, the search for its voices and each of a system's pipelines all
        start with this, so the answer is kept.
        """
        for earlier, audio in self._detections:
            # Steps that are equal in their options may still differ in what they have learned.
            if earlier is detector or (earlier == detector and not detector.state):
                return audio
        audio = detector.apply(self.audio, np.random.default_rng(0))
        self._detections.append((detector, audio))
        return audio

    def frames(self, analyzer: Analyzer, filtered: Audio) -> Frames:
        """Analyse each piece of `filtered`, which is this take's audio after its filters.

        Where a detector has found the speech, only that gives frames.
        """
        if "embedding" in analyzer.output_kinds():
            embeddings = list(self._embeddings_of_speech(analyzer, filtered))
            if embeddings:
                return Frames.join(embeddings)
        scale = filtered.rate / self.audio.rate
        parts = []
        for piece in self.pieces:
            samples = filtered.samples[round(piece.first * scale) : round(piece.last * scale)]
            frames = analyzer.apply(Audio(samples, filtered.rate))
            middles = (frames.times[:, 0] + frames.times[:, 1]) / 2
            parts.append(
                replace(
                    frames,
                    times=frames.times + (self.offset + piece.first / self.audio.rate),
                    phones=self.decoder.phones(piece.recording, piece.start + middles),
                    takes=np.full(len(frames), self.index, np.int32),
                )
            )
        frames = Frames.join(parts)
        if filtered.speech is None:
            return frames
        times, centres = frames.times - self.offset, filtered.speech.mean(axis=1)
        inside = np.searchsorted(filtered.speech.ravel(), times.mean(axis=1), side="right") % 2 == 1
        # A long frame may hold speech although its own middle falls in a pause.
        before_start, before_end = np.searchsorted(centres, times).T
        return frames[inside | (before_start < before_end)]

    def _embeddings_of_speech(self, analyzer: Analyzer, filtered: Audio) -> Iterator[Frames]:
        """From each recording's speech, joined: pauses cannot be dropped from a vector later."""
        if filtered.speech is None:
            return
        rate, speech = filtered.rate, filtered.speech * filtered.rate
        for _, pieces in groupby(self.pieces, lambda piece: piece.recording):
            bounds = np.array([(piece.first, piece.last) for piece in pieces])
            bounds = bounds * (rate / self.audio.rate)
            inside = np.concatenate([np.clip(speech, first, last) for first, last in bounds])
            ranges = inside.round().astype(int)  # [range, 2] samples
            ranges = ranges[ranges[:, 0] < ranges[:, 1]]
            if len(ranges):
                samples = np.concatenate([filtered.samples[first:last] for first, last in ranges])
                frames = analyzer.apply(Audio(samples, rate))
                ends = np.cumsum(np.diff(ranges))
                # Half a sample inwards, so that a time on a joint stays with its frame's speech.
                within = np.searchsorted(ends[:-1], frames.times * rate + [0.5, -0.5])
                times = frames.times + (ranges[:, 1] - ends)[within] / rate + self.offset
                yield replace(frames, times=times, takes=np.full(len(frames), self.index, np.int32))


def read_takes(
    decoder: Decoder, spans: Sequence[Span], rate: int, failed: Callable[[int, AudioError], None]
) -> Iterator[Take]:
    """`failed` gets the index of each span whose recording is unusable, and the rest go on."""
    offset, index = 0.0, 0
    for group in take_groups(spans):
        for decoded in _up_to_limit(_decoded_spans(decoder, spans, group, rate, failed), rate):
            audio, pieces = _join(decoded, rate)
            if pieces:
                yield Take(audio, pieces, offset, index, decoder)
            offset, index = offset + audio.seconds, index + 1


def _decoded_spans(
    decoder: Decoder,
    spans: Sequence[Span],
    group: list[int],
    rate: int,
    failed: Callable[[int, AudioError], None],
) -> Iterator[_Decoded]:
    # Spans that follow each other in one recording are read in one pass.
    passes = [[group[0]]]
    for before, index in pairwise(group):
        same = spans[index].recording == spans[before].recording
        if same and spans[index].start >= spans[before].stop - 1:
            passes[-1].append(index)
        else:
            passes.append([index])
    for indices in passes:
        try:
            yield from _read_in_order(decoder, [spans[index] for index in indices], rate)
        except AudioError as error:
            failed(indices[0], error)


def _read_in_order(decoder: Decoder, spans: list[Span], rate: int) -> Iterator[_Decoded]:
    recording = spans[0].recording
    if (seconds := recording.info.seconds) < MIN_RECORDING_SECONDS:
        raise AudioError(f"too short to judge ({seconds * 1000:.0f} ms)", recording)
    intervals: list[tuple[float, float]] = []
    for span in spans:
        if span.start >= seconds:
            raise AudioError(f"a segment starts at {span.start:g} s, past its end", recording)
        stop = min(span.stop, seconds)
        count = max(1, math.ceil((stop - span.start) / MAX_TAKE_SECONDS))
        intervals += pairwise(np.linspace(span.start, stop, count + 1).tolist())
    has_sound = False
    for samples, (start, _) in zip(
        decoder.read(recording, intervals, rate), intervals, strict=True
    ):
        sound = len(samples) > 0 and bool(np.ptp(samples) > SILENT_RANGE)
        has_sound |= sound
        yield _Decoded(recording, start, samples if sound else np.zeros_like(samples))
    if not has_sound and total_seconds(intervals) >= min(MAX_PAUSE_SECONDS, seconds / 2):
        raise SilenceError("silent", recording)


def _up_to_limit(decoded: Iterator[_Decoded], rate: int) -> Iterator[list[_Decoded]]:
    group: list[_Decoded] = []
    length = 0
    for span_audio in decoded:
        if group and length + len(span_audio.samples) > MAX_TAKE_SECONDS * rate:
            yield group
            group, length = [], 0
        group.append(span_audio)
        length += len(span_audio.samples)
    if group:
        yield group


def _join(decoded: list[_Decoded], rate: int) -> tuple[Audio, list[Piece]]:
    joined = np.zeros(sum(len(span_audio.samples) for span_audio in decoded), np.float32)
    pieces: list[Piece] = []
    position = 0
    for recording, group in groupby(decoded, lambda span_audio: span_audio.recording):
        sounds = []
        for span_audio in group:
            for first, last in _ranges_with_sound(span_audio.samples, rate):
                start = span_audio.start + first / rate
                pieces.append(Piece(position + first, position + last, recording, start))
                sounds.append((position + first, span_audio.samples[first:last]))
            position += len(span_audio.samples)
        if sounds:
            dc = sum(float(part.sum()) for _, part in sounds) / sum(len(p) for _, p in sounds)
            for first, part in sounds:
                np.subtract(part, dc, out=joined[first : first + len(part)])
    return Audio(joined, rate), pieces


def _ranges_with_sound(samples: Floats, rate: int) -> list[tuple[int, int]]:
    """Sample ranges between runs of digital silence, whose log spectrum would be the floor."""
    size = round(FLAT_BLOCK_SECONDS * rate)
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    if len(blocks) == 0:
        return []
    tolerance = FLAT_RANGE * np.ptp(samples[:: size // 8 + 1])
    # Two samples rule out nearly every block, which saves a pass over all of them.
    suspects = np.flatnonzero(np.abs(blocks[:, 0] - blocks[:, size // 2]) <= tolerance)
    flat = suspects[np.ptp(blocks[suspects], axis=1) <= tolerance]
    if len(flat) == 0:
        return [(0, len(samples))]
    bounds = [-1, *flat.tolist(), len(blocks)]
    return [
        ((before + 1) * size, after * size if after < len(blocks) else len(samples))
        for before, after in pairwise(bounds)
        if after > before + 1
    ]
