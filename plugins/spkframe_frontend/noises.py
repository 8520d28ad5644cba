"""Simulated noises, added to the speech."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from spkframe.plugin import Audio, AudioFilter, Floats, Rng, SpkframeError, option
from spkframe_frontend.ranges import check_range, draw
from spkframe_frontend.signals import below, equalize, frequencies, ripple

_SLOPES = {"white": 0.0, "pink": 1.0, "brown": 2.0}
_FLAT_BELOW_HZ = 100.0
_MINOR_SCALE = (0, 2, 3, 5, 7, 8, 10)
"""Semitones above the key."""


@dataclass(frozen=True)
class Noise(AudioFilter):
    """Adds steady Gaussian noise, at a ratio to the take's mean power, pauses included.

    Pink noise falls by 3 dB an octave from 100 Hz, and brown by 6. A `random` colour has a slope
    between white and brown, with a random ripple, for each take.
    """

    name = "noise"

    snr_db: tuple[float, ...] = option(
        (15.0, 40.0), "Signal-to-noise ratio: [value] or [low, high]", minimum=-50, maximum=200
    )
    color: Literal["white", "pink", "brown", "random"] = option("random", "The noise's spectrum")
    ripple_db: float = option(
        5.0, "The standard deviation of a `random` colour's ripple", minimum=0, maximum=30
    )

    def check(self) -> None:
        check_range("snr_db", self.snr_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if not audio.samples.any():
            return audio
        hz = frequencies(audio.rate)
        falling = -10 * np.log10(np.maximum(hz / _FLAT_BELOW_HZ, 1))
        if self.color == "random":
            decibels = rng.uniform(0, 2) * falling + ripple(hz, self.ripple_db, rng)
        else:
            decibels = _SLOPES[self.color] * falling
        noise = equalize(rng.standard_normal(len(audio.samples), np.float32), decibels)
        noise = below(noise, audio.samples, draw(self.snr_db, rng))
        return Audio(audio.samples + noise, audio.rate)


@dataclass(frozen=True)
class BandNoise(AudioFilter):
    """Adds steady Gaussian noise in one band, at a ratio to the whole take's mean power."""

    name = "band_noise"

    low_hz: tuple[float, ...] = option(
        (300.0, 3000.0), "The bottom of the band: [value] or [low, high]", minimum=0
    )
    width_hz: float = option(1000.0, "The width of the band", minimum=10)
    snr_db: tuple[float, ...] = option(
        (0.0,), "Signal-to-noise ratio: [value] or [low, high]", minimum=-50, maximum=200
    )

    def check(self) -> None:
        check_range("low_hz", self.low_hz)
        check_range("snr_db", self.snr_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if (top := self.low_hz[-1] + self.width_hz) > audio.rate / 2:
            raise SpkframeError(
                f"the band of noise reaches {top:,.0f} Hz, and the audio ends at "
                f"{audio.rate / 2:,.0f}. Lower low_hz or width_hz."
            )
        if not audio.samples.any():
            return audio
        low_hz, snr_db, length = draw(self.low_hz, rng), draw(self.snr_db, rng), len(audio.samples)
        hz = np.fft.rfftfreq(length, 1 / audio.rate)
        spectrum = np.fft.rfft(rng.standard_normal(length))
        spectrum[(hz < low_hz) | (hz > low_hz + self.width_hz)] = 0
        noise = np.fft.irfft(spectrum, length).astype(np.float32)
        return Audio(audio.samples + below(noise, audio.samples, snr_db), audio.rate)


@dataclass(frozen=True)
class Bursts(AudioFilter):
    """Adds bursts of white noise at random times, and leaves the rest of the take as it is.

    `snr_db` is the take's mean power over that of a burst. The bursts do not overlap, and their
    length is adjusted so that they cover exactly `share`.
    """

    name = "bursts"

    share: float = option(0.25, "How much of the take they cover", minimum=0, maximum=1)
    seconds: float = option(0.25, "The length of one burst", minimum=0.001)
    snr_db: tuple[float, ...] = option(
        (-6.0,), "The take over a burst: [value] or [low, high]", minimum=-50, maximum=200
    )

    def check(self) -> None:
        check_range("snr_db", self.snr_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        covered = round(self.share * len(audio.samples))
        if not (covered and audio.samples.any()):
            return audio
        count = max(1, round(self.share * audio.seconds / self.seconds))
        # [burst] how many untouched samples come before each.
        untouched = np.sort(rng.uniform(0, len(audio.samples) - covered, count)).astype(int)
        places = np.arange(covered) + untouched[np.arange(covered) * count // covered]
        snr_db, mixed = draw(self.snr_db, rng), audio.samples.copy()
        mixed[places] += below(rng.standard_normal(covered, np.float32), audio.samples, snr_db)
        return Audio(mixed, audio.rate)


@dataclass(frozen=True)
class Music(AudioFilter):
    """Adds three synthetic instruments, an octave apart, that play random notes of a minor scale.

    For real music, use `recorded_noise`.
    """

    name = "music"

    snr_db: tuple[float, ...] = option(
        (5.0, 18.0), "The take over the music: [value] or [low, high]", minimum=-50, maximum=200
    )

    def check(self) -> None:
        check_range("snr_db", self.snr_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if not audio.samples.any():
            return audio
        length, key_hz = len(audio.samples), rng.uniform(80, 160)
        tune = np.zeros(length, np.float32)
        for octave in range(3):
            notes = _instrument(key_hz * 2**octave, audio.rate, rng)
            tune += rng.choice(notes, length // notes.shape[1] + 1).ravel()[:length]
        return Audio(audio.samples + below(tune, audio.samples, draw(self.snr_db, rng)), audio.rate)


def _instrument(key_hz: float, rate: int, rng: Rng) -> Floats:
    """[note, sample] a scale, with a random length of note, timbre and decay."""
    times = np.arange(round(rng.uniform(0.15, 0.8) * rate)) / rate
    partials = np.arange(1, rng.integers(4, 16))
    timbre = rng.uniform(0.3, 1, len(partials)) / partials ** rng.uniform(0.5, 1.5)
    decay = np.exp(-rng.uniform(0, 6) * times)
    notes = []
    for semitones in _MINOR_SCALE:
        hz = partials * key_hz * 2 ** (semitones / 12)
        waves = np.sin((2 * np.pi * np.outer(hz, times)).astype(np.float32))
        notes.append(decay * ((timbre * (hz < rate / 2)) @ waves))
    return np.array(notes, np.float32)
