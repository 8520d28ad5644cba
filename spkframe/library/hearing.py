"""Reading a recording, and evening out its gain and band before any system hears it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.audio import AudioArray, streams
from spkframe.data.arrays import Bools, Floats, Rng
from spkframe.data.excerpts import Excerpt, Span
from spkframe.data.frames import Audio
from spkframe.data.options import option
from spkframe.engine.decoding import Decoder
from spkframe.engine.store import Store
from spkframe.engine.takes import Take, read_takes
from spkframe.library.screening import FRAME_SECONDS, SPEECH_WITHIN_DB, Screening, lasting_peak
from spkframe.plugin.steps import AudioFilter

Band: TypeAlias = Literal["wide", "narrow"]
"""Narrow is the telephone's."""

TELEPHONE_HZ = (300.0, 3400.0)
SPEECH_POWER = 10 ** (-26 / 10)
FILLER_DB = -35
"""The noise outside the telephone band, relative to speech. It hides what a line lets through."""

CLICK_DB = 6
"""How far a frame may be above the loudest lasting sound."""


@dataclass(frozen=True, eq=False)
class Heard:
    """Up to five minutes of a recording that hold speech."""

    take: Take
    band: Band
    speech: Bools
    """[frame] for each `FRAME_SECONDS`, whether it is loud enough to be speech."""

    @property
    def seconds(self) -> float:
        """Of speech."""
        return float(self.speech.sum()) * FRAME_SECONDS


def hear(spans: Sequence[Span], rate: int) -> Iterator[Heard]:
    """The speech in some spans of one recording. Raises `AudioError` if there is none."""
    cause: str | None = "silent"
    for take in _takes(spans, rate):
        screening = Screening(take.audio)
        if fault := screening.fault():
            cause = cause and fault
        else:
            cause = None
            yield Heard(take, "wide" if screening.is_wide() else "narrow", screening.speech)
    if cause:
        raise AudioError(f"{spans[0].recording}: {cause}.")


def take_of(samples: Floats, rate: int) -> Take:
    """Part of a take, or an altered copy of one, as a take of its own."""
    return next(_takes([Span(AudioArray(samples, rate))], rate))


def _takes(spans: Sequence[Span], rate: int) -> Iterator[Take]:
    def fail(span: int, error: AudioError) -> None:
        failures.append(error)

    failures: list[AudioError] = []
    found = False
    # A store without a folder keeps nothing, so no voice reaches the shared cache.
    for take in read_takes(Decoder(Store()), Excerpt("", "", tuple(spans)), rate, fail):
        found = True
        yield take
    if failures or not found:
        raise failures[0] if failures else AudioError(f"{spans[0].recording}: silent")


@dataclass(frozen=True)
class Conditioning(AudioFilter):
    """The first step of every system in a library. It sets the level, and perhaps the band.

    Outside the telephone band it leaves faint noise rather than nothing, so that a system made for
    wide-band speech finds the same there in every recording.
    """

    name = "library conditioning"

    rate: int = option(16_000, "The sample rate that the system expects", minimum=4000)
    band: Band = option("wide", "What is left of the spectrum")

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        samples = audio.samples
        if self.band == "narrow":
            samples = _filtered(samples, audio.rate, inside=True)
        samples = _levelled(samples, audio.rate)
        if self.band == "narrow":
            noise = rng.standard_normal(len(samples), np.float32)
            noise *= np.sqrt(SPEECH_POWER * 10 ** (FILLER_DB / 10))
            samples += _filtered(noise, audio.rate, inside=False)
        if self.rate != audio.rate:
            samples = np.concatenate([*streams.resample(iter([samples]), audio.rate, self.rate)])
        return Audio(samples, self.rate)


def _levelled(samples: Floats, rate: int) -> Floats:
    """With speech at `SPEECH_POWER`, and clicks turned down so that they do not pass for it."""
    size = round(FRAME_SECONDS * rate)
    frames = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    powers = np.square(frames, dtype=np.float64).mean(axis=1) + 1e-30
    limited = np.minimum(powers, lasting_peak(powers) * 10 ** (CLICK_DB / 10))
    speech = limited[limited >= lasting_peak(powers) * 10 ** (-SPEECH_WITHIN_DB / 10)]
    gains = np.sqrt(SPEECH_POWER / speech.mean() * limited / powers).astype(np.float32)
    levelled: Floats = (frames * gains[:, None]).ravel()[: len(samples)]
    return levelled


def _filtered(samples: Floats, rate: int, *, inside: bool) -> Floats:
    """The telephone band of `samples`, or the rest. Each edge fades over the 100 Hz outside it."""
    step = 1 << max(0, len(samples).bit_length() - 4)
    size = (len(samples) // step + 2) * step  # A length that the FFT is quick at.
    low, high = TELEPHONE_HZ
    gains = np.interp(
        np.fft.rfftfreq(size, 1 / rate), [low - 100, low, high, high + 100], [0, 1, 1, 0]
    )
    spectrum = np.fft.rfft(samples, size, norm="forward")
    spectrum *= (gains if inside else 1 - gains).astype(np.float32)
    return np.fft.irfft(spectrum, size, norm="forward")[: len(samples)].astype(np.float32)
