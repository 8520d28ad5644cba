"""A few seconds of toy voices, and plain steps to put around the step being checked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from spkframe._utils.hashing import digest, rng_for
from spkframe.data.arrays import Arrays, Floats, Rng
from spkframe.data.corpus import Excerpt, Span, Split
from spkframe.data.frames import PHONE_CLASSES, Audio, Channels, Frames
from spkframe.data.options import option
from spkframe.data.recording import AudioInfo, Phone, Recording
from spkframe.data.scores import Blocks
from spkframe.plugin.steps import Analyzer, Compare, Model, Scorer

RATE = 16_000
CHANNELS = 24


@dataclass(frozen=True)
class ToyVoice(Recording):
    """Noise with a spectral shape for each speaker, slightly different in each session."""

    speaker: int
    session: int
    seconds: float

    def __str__(self) -> str:
        return f"toy voice {self.speaker}/{self.session}"

    @property
    def info(self) -> AudioInfo:
        return AudioInfo(self.seconds, RATE, 1)

    @property
    def digest(self) -> str:
        return digest(repr(self))

    @property
    def seekable(self) -> bool:
        return True

    @cached_property
    def samples(self) -> Floats:
        rng = rng_for(self.speaker, self.session)
        count = round(self.seconds * RATE)
        shape = rng_for(self.speaker).normal(0, 1, 16) + rng.normal(0, 0.1, 16)
        spectrum = np.fft.rfft(rng.normal(0, 0.03, count))
        spectrum *= np.exp(np.interp(np.linspace(0, 15, len(spectrum)), np.arange(16), shape))
        syllables = 1 + 0.5 * np.sin(np.arange(count) * (2 * np.pi * 4 / RATE))
        samples: Floats = (np.fft.irfft(spectrum, count) * syllables).astype(np.float32)
        return samples

    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        return (self.samples[round(start * RATE) : round(end * RATE)] for start, end in intervals)

    def phones(self) -> Sequence[Phone]:
        return [
            Phone(index / 20, (index + 1) / 20, PHONE_CLASSES[index % len(PHONE_CLASSES)])
            for index in range(round(self.seconds * 20))
        ]


@cache
def toy_split() -> Split:
    """Four enrolled speakers, five for tuning, and eight in the background."""
    background = _excerpts(range(20, 28), sessions=[0, 1, 2], seconds=1.5)
    tuning = Split(
        _excerpts(range(10, 14), sessions=[0], seconds=4),
        _excerpts(range(10, 15), sessions=[1, 2], seconds=1),
        background,
    )
    enrolments = _excerpts(range(4), sessions=[0], seconds=4)
    tests = _excerpts(range(4), sessions=[1], seconds=1)
    longer_tests = _excerpts(range(4), sessions=[2], seconds=1.3)
    return Split(enrolments, tests + longer_tests, background, tuning)


def _excerpts(speakers: range, sessions: Sequence[int], seconds: float) -> tuple[Excerpt, ...]:
    excerpts = []
    for speaker, session in product(speakers, sessions):
        span = Span(ToyVoice(speaker, session, seconds), session=str(session))
        excerpts.append(Excerpt(f"{speaker}/{session}", str(speaker), (span,)))
    return tuple(excerpts)


@dataclass(frozen=True)
class PlainBands(Analyzer):
    """Log powers of equal bands, under the name of whichever kind a step needs."""

    name = "plain_bands"

    label: str = option("filterbank", "The kind of channels to claim")

    def apply(self, audio: Audio) -> Frames:
        size = audio.rate // 100
        cut = audio.samples[: len(audio.samples) // size * size].reshape(-1, size)
        power = np.abs(np.fft.rfft(cut * np.hamming(size))[:, 1 : 3 * CHANNELS + 1]) ** 2
        values = np.log(power.reshape(-1, CHANNELS, 3).sum(axis=2) + 1e-10).astype(np.float32)
        edges = np.arange(CHANNELS)[:, None] * 300.0 + [0, 300]
        times = (np.arange(len(cut))[:, None] + [0, 1]) / 100
        energy = 10 * np.log10(np.mean(cut**2, axis=1) + 1e-20)
        return Frames(values, Channels(self.label, edges), times, energy)


@dataclass(frozen=True)
class PlainModel(Model):
    """The distance to the speaker's mean frame."""

    name = "plain_model"

    def enroll(self, frames: Frames, rng: Rng) -> Arrays:
        return {"mean": frames.values.mean(axis=0)}

    def log_likelihood(self, speaker: Arrays, values: Floats) -> Floats:
        distances: Floats = np.linalg.norm(values - speaker["mean"], axis=1)
        return -distances


@dataclass(frozen=True)
class PlainScorer(Scorer):
    """A block for each frame."""

    name = "plain_scorer"
    per_frame = True

    def against(self, model: Model, speakers: Sequence[Arrays]) -> Compare:
        score = model.log_likelihoods(speakers)
        return lambda tests: [
            Blocks(score(test.values)[:, None], np.array([test.channels.band]), test.times)
            for test in tests
        ]
