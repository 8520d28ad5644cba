"""Normalizes a recording's level and band before a ready-made system analyses it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from spkframe.plugin import (
    Audio,
    AudioFilter,
    Floats,
    OptionError,
    Rng,
    SpeechDetector,
    option,
    required,
)

FRAME_SECONDS = 0.02
SPEECH_POWER = 10 ** (-26 / 10)
SPEECH_WITHIN_DB = 30
CLICK_DB = 6
"""How far a frame may be above the loudest sustained sound."""


@dataclass(frozen=True)
class Conditioning(AudioFilter):
    """Sets the level of the speech, turns down clicks, and may keep only the telephone band.

    Outside that band it leaves faint noise rather than nothing, so that a system made for wide-band
    speech finds the same there in every recording.
    """

    name = "conditioning"
    ready_made_only = True

    rate: int = option(16_000, "The sample rate that it gives", minimum=4000)
    band: Literal["wide", "narrow"] = option("wide", "What is left of the spectrum")
    low_hz: float = option(300.0, "The bottom of the narrow band", minimum=100)
    high_hz: float = option(3400.0, "Its top", minimum=1000)
    noise_db: float = option(-35.0, "The noise outside it, relative to the speech", maximum=0)

    def check(self) -> None:
        if self.low_hz >= self.high_hz:
            raise OptionError(f"low_hz ({self.low_hz:g}) must be below high_hz", "low_hz")

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        samples, edges = audio.samples, (self.low_hz, self.high_hz)
        if self.band == "narrow":
            samples = _filtered(samples, audio.rate, edges, inside=True)
        samples = _levelled(samples, audio.rate, audio.speech)
        if self.band == "narrow":
            noise = rng.standard_normal(len(samples), np.float32)
            noise *= np.sqrt(SPEECH_POWER * 10 ** (self.noise_db / 10))
            samples += _filtered(noise, audio.rate, edges, inside=False)
        if self.rate != audio.rate:
            import soxr

            samples = soxr.resample(samples, audio.rate, self.rate)
        return Audio(samples, self.rate)


@dataclass(frozen=True)
class QualityOnly(AudioFilter):
    """Gives a speech detector's quality measures, and keeps the pauses that it would drop."""

    name = "quality_only"
    ready_made_only = True

    detector: SpeechDetector = required("The detector")

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        return replace(audio, quality=self.detector.apply(audio, rng).quality)


def _levelled(samples: Floats, rate: int, speech: Floats | None) -> Floats:
    """With speech at `SPEECH_POWER`, and clicks turned down so that they do not pass for it."""
    size = round(FRAME_SECONDS * rate)
    frames = np.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
    powers = np.square(frames, dtype=np.float64).mean(axis=1) + 1e-30
    speech_powers = powers
    if speech is not None:
        middles = (np.arange(len(powers)) + 0.5) * size / rate
        is_speech = np.searchsorted(speech.ravel(), middles) % 2 == 1  # After a start, not an end.
        speech_powers = powers[is_speech] if is_speech.any() else powers
    if not len(speech_powers):
        return samples.copy()
    # The highest level that lasts 0.1 s and 1% of the time, which no click does.
    peak = np.sort(speech_powers)[-max(5, len(speech_powers) // 100) :][0]
    most = peak * 10 ** (CLICK_DB / 10)
    loud_powers = speech_powers[speech_powers >= peak * 10 ** (-SPEECH_WITHIN_DB / 10)]
    level = np.minimum(loud_powers, most).mean()
    gains = np.sqrt(SPEECH_POWER / level * np.minimum(powers, most) / powers).astype(np.float32)
    levelled: Floats = (frames * gains[:, None]).ravel()[: len(samples)]
    return levelled


def _filtered(samples: Floats, rate: int, edges: tuple[float, float], *, inside: bool) -> Floats:
    """What is between the `edges` in Hz, or the rest. Each fades over the 100 Hz outside it."""
    step = 1 << max(0, len(samples).bit_length() - 4)
    size = (len(samples) // step + 2) * step  # A length that the FFT is quick at.
    low, high = edges
    bin_hz = np.fft.rfftfreq(size, 1 / rate)
    gains = np.interp(bin_hz, [low - 100, low, high, high + 100], [0, 1, 1, 0])
    spectrum = np.fft.rfft(samples, size, norm="forward")
    spectrum *= (gains if inside else 1 - gains).astype(np.float32)
    return np.fft.irfft(spectrum, size, norm="forward")[: len(samples)].astype(np.float32)
