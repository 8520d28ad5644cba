"""A recording a minute at a time, and its speech cut into windows that each have an embedding."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.frames import Audio
from spkframe.data.recording import Recording
from spkframe.engine.pipeline.embeddings import AnalysedPassage, SpanEmbedding
from spkframe.numerics import unit

PASSAGE_SECONDS = 60
LEVEL_SECONDS = 0.02
COARSE_SECONDS, FINE_SECONDS = (0.75, 2.2), (0.35, 0.9)
"""The least that a cut leaves on either side, and the most that stays uncut."""


@dataclass(frozen=True, eq=False)
class Embedding:
    direction: Floats
    """[dimension] of length 1, with each pipeline's vector counting alike. It is float16, as a
    long recording has thousands."""
    sizes: Sequence[int]
    lengths: Sequence[float]
    """Of each pipeline's own vector."""

    @classmethod
    def of(cls, span: SpanEmbedding) -> Self:
        lengths = [float(np.linalg.norm(each)) for each in span.vectors]
        return cls(span.vector.astype(np.float16), [len(each) for each in span.vectors], lengths)

    def split(self, direction: Floats) -> list[Floats]:
        """Another direction, such as a mean, as a vector for each pipeline."""
        parts = np.split(direction, np.cumsum(self.sizes[:-1], dtype=int))
        return [unit(part) * length for part, length in zip(parts, self.lengths, strict=True)]


@dataclass(frozen=True, eq=False)
class Window:
    start: float
    end: float
    """Seconds into the recording."""
    embedding: Embedding | None
    """None if it is too short to have one."""
    pieces: Sequence["Window"] = ()
    """The same speech in shorter windows, where the speaker may change within it."""

    @property
    def seconds(self) -> float:
        return self.end - self.start


@dataclass(frozen=True, eq=False)
class Passage:
    offset: float
    """Seconds into the recording."""
    analysed: AnalysedPassage
    levels: Floats

    def windows(self) -> list[Window]:
        """All its speech, once."""
        assert self.analysed.speech is not None
        segments = (self.analysed.speech + self.offset).tolist()
        return [each for start, end in segments for each in self.cut(start, end, *COARSE_SECONDS)]

    def cut(self, start: float, end: float, least: float, most: float) -> list[Window]:
        """Cuts fall at the quietest moments, where a new speaker is likeliest to begin."""
        if end - start <= most:
            span = self.analysed.embed(start - self.offset, end - self.offset)
            return [Window(start, end, None if span is None else Embedding.of(span))]
        first = round((start + least - self.offset) / LEVEL_SECONDS)
        last = round((end - least - self.offset) / LEVEL_SECONDS)
        middle = self.offset + (first + int(self.levels[first:last].argmin()) + 0.5) * LEVEL_SECONDS
        return self.cut(start, middle, least, most) + self.cut(middle, end, least, most)


def levels(audio: Audio) -> Floats:
    """[step] dB over the 0.1 s around each `LEVEL_SECONDS`."""
    starts = np.arange(0, len(audio.samples), LEVEL_SECONDS * audio.rate).astype(int)
    squares = np.square(audio.samples - audio.samples.mean(), dtype=np.float64)
    powers = np.convolve(np.add.reduceat(squares, starts), np.ones(5))[2:-2]
    decibels: Floats = 10 * np.log10(powers + 1e-20)
    return decibels


class Minutes(Sequence[tuple[float, Audio]]):
    """The offset and the audio of each passage, decoded in one pass and only when wanted."""

    def __init__(self, recording: Recording, rate: int) -> None:
        seconds = recording.info.seconds
        count = math.ceil(seconds / PASSAGE_SECONDS)
        # An even number keeps two cores busy to the end.
        cuts = np.linspace(0, seconds, 1 + count + (count > 1 and count % 2))
        self._recording, self._rate, self._intervals = recording, rate, [*pairwise(cuts.tolist())]

    def __len__(self) -> int:
        return len(self._intervals)

    def __getitem__(self, index: Any) -> Any:
        return next(self._read([self._intervals[index]]))

    def __iter__(self) -> Iterator[tuple[float, Audio]]:
        return self._read(self._intervals)

    def _read(self, intervals: list[tuple[float, float]]) -> Iterator[tuple[float, Audio]]:
        parts = self._recording.read(intervals, self._rate)
        for (start, _), samples in zip(intervals, parts, strict=True):
            yield start, Audio(samples, self._rate)
