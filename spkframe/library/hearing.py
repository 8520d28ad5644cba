"""What is checked and evened out before any system hears a recording: speech, band and gain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from spkframe.arrays import Bools, Floats, Rng
from spkframe.audio import AudioArray, streams
from spkframe.engine.decoding import Decoder
from spkframe.engine.store import Store
from spkframe.engine.takes import Take, read_takes
from spkframe.errors import AudioError
from spkframe.frames import Audio
from spkframe.numerics import Framing, log_band_powers
from spkframe.options import option
from spkframe.protocol import Excerpt, Span
from spkframe.steps import AudioFilter

Band: TypeAlias = Literal["wide", "telephone"]

TELEPHONE_HZ = (300.0, 3400.0)
SPEECH_POWER = 10 ** (-26 / 10)
FILLER_DB = -35
"""The noise outside the telephone band, relative to speech. It hides what a line lets through."""

FRAME_SECONDS = 0.02
SPEECH_WITHIN_DB = 30
MIN_SPEECH_SECONDS = 0.25
SHAPE_EDGES_HZ = np.array([250, 600, 1000, 1500, 2100, 2700, 3400])
MIN_SHAPE_CHANGE_DB = 2.5
"""How much the spectrum's shape must vary over time. Noise gives up to 2, and speech 4 to 10."""
TOP_HZ = (5800, 7000)
MIN_TOP_RANGE_DB, MIN_TOP_LEVEL_DB = 6, -55
"""Wide-band audio has sound at `TOP_HZ` that comes and goes, and is not far below its speech."""

_DB = 10 / np.log(10)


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
        shape, top = _levels(take.audio)
        level = _DB * np.log(np.exp(shape / _DB).sum(axis=1))
        speech = level > _peak(level) - SPEECH_WITHIN_DB
        if fault := _why_not_speech(shape[speech] - level[speech, None]):
            cause = cause and fault
            continue
        cause = None
        sounding = level > _peak(level) - 100
        floor, peak = np.percentile(top[sounding], [10, 99])
        wide = peak - floor > MIN_TOP_RANGE_DB and peak - _peak(level) > MIN_TOP_LEVEL_DB
        yield Heard(take, "wide" if wide else "telephone", speech)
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


def _levels(audio: Audio) -> tuple[Floats, Floats]:
    """In dB: [frame, band] between `SHAPE_EDGES_HZ`, and [frame] at `TOP_HZ`."""
    framing = Framing.in_seconds(2 * FRAME_SECONDS, FRAME_SECONDS, audio.rate)
    low, high = np.r_[SHAPE_EDGES_HZ[:-1], TOP_HZ[0]], np.r_[SHAPE_EDGES_HZ[1:], TOP_HZ[1]]
    inside = (framing.bin_hz[:, None] >= low) & (framing.bin_hz[:, None] < high)
    powers = log_band_powers(audio.samples, framing, inside.astype(np.float32), "hann")
    levels = _DB * powers.astype(np.float64)
    return levels[:, :-1], levels[:, -1]


def _peak(levels: Floats) -> float:
    """The loudest level that lasts a tenth of a second in all, so that a click does not count."""
    return float(np.sort(levels)[-5:][0]) if len(levels) else 0.0


def _why_not_speech(shapes: Floats) -> str | None:
    """`shapes` [frame, band] dB are the loud frames' spectra, each relative to its own power."""
    if len(shapes) * FRAME_SECONDS < MIN_SPEECH_SECONDS:
        return f"too short to judge: it has under {MIN_SPEECH_SECONDS:g} s of sound"
    # The floor hides a tone's leakage, and quantiles the clicks where it starts and stops.
    low, high = np.percentile(np.maximum(shapes, -35), [16, 84], axis=0)
    if np.sqrt(np.mean((high - low) ** 2)) / 2 < MIN_SHAPE_CHANGE_DB:
        return "no speech: it sounds like steady noise or a tone"
    return None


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
        if self.band == "telephone":
            samples = _filtered(samples, audio.rate, inside=True)
        samples = samples * np.float32(_gain(samples, audio.rate))
        if self.band == "telephone":
            noise = rng.standard_normal(len(samples), np.float32)
            noise *= np.sqrt(SPEECH_POWER * 10 ** (FILLER_DB / 10))
            samples += _filtered(noise, audio.rate, inside=False)
        if self.rate != audio.rate:
            samples = np.concatenate([*streams.resample(iter([samples]), audio.rate, self.rate)])
        return Audio(samples, self.rate)


def _gain(samples: Floats, rate: int) -> float:
    size = min(round(FRAME_SECONDS * rate), len(samples))
    powers = np.square(samples[: len(samples) // size * size], dtype=np.float64)
    powers = powers.reshape(-1, size).mean(axis=1)
    speech = powers[powers >= _peak(powers) * 10 ** (-SPEECH_WITHIN_DB / 10)]
    return float(np.sqrt(SPEECH_POWER / (speech.mean() or 1)))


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
