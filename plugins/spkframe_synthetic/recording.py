"""One session of one synthetic speaker, made a sentence at a time when it is read."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from spkframe.plugin import AudioInfo, Floats, Ints, Phone, Recording
from spkframe_synthetic.phones import CLASSES, sentence
from spkframe_synthetic.synthesis import speak
from spkframe_synthetic.voice import RATE, Draw, setting, stream

SENTENCE_SECONDS = 3.3
VERSION = "7aeb3f9f7795bac88949b31d75119c9c1b5d4aa05bd72f1d42fd004e53e6caa3"
"""Stands for this package's samples and phone labels in every digest. Give it any new value when
they change, which a test notices, and only then: stored runs are paired by their digests."""


class Generated(Recording):
    """Its fields decide all of its samples."""

    seconds: int

    @property
    def info(self) -> AudioInfo:
        return AudioInfo(float(self.seconds), RATE, 1)

    @property
    def seekable(self) -> bool:
        return True

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(f"{VERSION} {self!r}".encode()).hexdigest()


@dataclass(frozen=True)
class SyntheticSession(Generated):
    seed: int
    speaker: int
    session: int
    seconds: int

    def __str__(self) -> str:
        return f"synthetic speaker {self.speaker + 1}, session {self.session + 1}"

    @cached_property
    def edges(self) -> tuple[float, ...]:
        """[sentence + 1] s: where the sentences meet, on a grid of 10 ms."""
        count = max(1, round(self.seconds / SENTENCE_SECONDS))
        rng = stream(self.seed, Draw.LENGTHS, self.speaker, self.session)
        ends = rng.uniform(0.7, 1.3, count).cumsum()
        return (0.0, *np.round(ends / ends[-1] * self.seconds, 2).tolist())

    def phones(self) -> Sequence[Phone]:
        labels = []
        for (start, end), (phones, edges) in zip(pairwise(self.edges), _script(self), strict=True):
            times = [*(start + edges[:-1]).tolist(), end]
            for (first, last), phone in zip(pairwise(times), CLASSES[phones].tolist(), strict=True):
                labels.append(Phone(first, last, phone))
        return labels

    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        firsts = np.array([round(edge * rate) for edge in self.edges])
        for start, end in intervals:
            low, high = round(start * rate), round(end * rate)
            parts = [
                _sentence(self, index, rate)[max(low - firsts[index], 0) : high - firsts[index]]
                for index in np.flatnonzero((firsts[:-1] < high) & (firsts[1:] > low)).tolist()
            ]
            yield np.concatenate([np.empty(0, np.float32), *parts])


@lru_cache(maxsize=256)
def _sentence(recording: SyntheticSession, index: int, rate: int) -> Floats:
    """[sample] one sentence. Neighbouring excerpts and other conditions ask for it again."""
    path = recording.speaker, recording.session
    rng = stream(recording.seed, Draw.SOUND, *path, index)
    samples = speak(setting(recording.seed, *path), *_script(recording)[index], rng)
    if rate == RATE:
        return samples
    import soxr

    # The padding makes up for a sample lost to rounding.
    resampled: Floats = soxr.resample(np.pad(samples, (0, 160)), RATE, rate)
    start, end = recording.edges[index : index + 2]
    return resampled[: round(end * rate) - round(start * rate)]


@lru_cache(maxsize=256)
def _script(recording: SyntheticSession) -> list[tuple[Ints, Floats]]:
    """Each sentence's phones and their edges. Runs ask again for every frontend."""
    rng = stream(recording.seed, Draw.SCRIPT, recording.speaker, recording.session)
    return [sentence(end - start, rng) for start, end in pairwise(recording.edges)]
