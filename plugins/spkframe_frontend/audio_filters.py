"""Audio to audio: a telephone channel, level, and noise, rooms and microphones for augmentation.

An option given as [low, high] is drawn anew, uniformly, for each take.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkframe.plugin import (
    Audio,
    AudioFilter,
    Floats,
    Note,
    OptionError,
    Rng,
    option,
)

_TELEPHONE_RATE = 8000
_HALF_FILTER_SECONDS = 0.005
_KAISER_BETA = 5.0

_FILTER_SECONDS = 0.032
_CORNER_HZ = 300.0
_RIPPLES = 12
_SMALLEST_FFT = 4096
_SLOPES = {"white": 0.0, "pink": 1.0, "brown": 2.0}
_FLAT_BELOW_HZ = 100.0
_NOISE_RIPPLE_DB = 5.0
_FIRST_ECHO_SECONDS = 0.001


@dataclass(frozen=True)
class Telephone(AudioFilter):
    """A simulated telephone channel: passes 300-3,400 Hz.

    It is a linear-phase filter of 10 ms that delays nothing, 6 dB down at the two edges and more
    than 50 dB down from 170 Hz outside them. It models no handset, line noise or codec.

    As on a real line, some of the voice survives just outside the band, and a logarithm brings it
    back. To use the band alone, limit the next step too: `mfcc.low_hz` and `mfcc.high_hz`, or
    `filterbank.keep`.
    """

    name = "telephone"

    low_hz: float = option(300.0, "The bottom of the band", minimum=0)
    high_hz: float = option(3400.0, "The top of the band", maximum=3800)
    downsample: bool = option(False, "Also lower the sample rate to 8 kHz, which halves the work")

    def check(self) -> None:
        if self.low_hz >= self.high_hz:
            raise OptionError(f"low_hz ({self.low_hz:g}) must be below high_hz", "low_hz")
        if self.downsample and set(self.apply_to) != set(AudioFilter.apply_to):
            raise OptionError(
                "downsample with apply_to would compare speech at two sample rates. Drop one.",
                "downsample",
            )

    def notes(self) -> list[Note]:
        band = f"{self.low_hz:,.0f}-{self.high_hz:,.0f} Hz"
        wording = "The telephone channel is simulated: a {band} filter."
        return [Note("setting", wording, name="simulated telephone", band=band)]

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        most = max(1, audio.rate // _TELEPHONE_RATE) if self.downsample else 1
        factor = max(divisor for divisor in range(1, most + 1) if audio.rate % divisor == 0)
        half = round(_HALF_FILTER_SECONDS * audio.rate)
        lags = np.arange(-half, half + 1)
        low, high = 2 * self.low_hz / audio.rate, min(2 * self.high_hz / audio.rate, 1)
        taps = high * np.sinc(high * lags) - low * np.sinc(low * lags)
        taps *= np.kaiser(len(lags), _KAISER_BETA)
        filtered = _convolve(audio.samples, taps, half)
        return Audio(np.ascontiguousarray(filtered[::factor]), audio.rate // factor)


@dataclass(frozen=True)
class Level(AudioFilter):
    """Scales each take so that its speech has a set power, whatever the recording's gain.

    The power is that of the 20 ms stretches within `within_db` of the loudest, so pauses do not
    count. Nothing is clipped, and digital silence is left as it is.
    """

    name = "level"

    db: float = option(
        -26.0, "The power of speech, relative to full scale", minimum=-100, maximum=0
    )
    within_db: float = option(30.0, "How far below the loudest stretch speech may be", minimum=0)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if not audio.samples.any():
            return audio
        starts = np.arange(0, len(audio.samples), max(1, audio.rate // 50))
        energies = np.add.reduceat(np.square(audio.samples, dtype=np.float64), starts)
        lengths = np.diff(starts, append=len(audio.samples))
        speech = energies >= energies.max() * 10 ** (-self.within_db / 10)
        gain = np.sqrt(10 ** (self.db / 10) * lengths[speech].sum() / energies[speech].sum())
        return Audio(audio.samples * np.float32(gain), audio.rate)


def _check_range(name: str, values: tuple[float, ...]) -> None:
    if len(values) not in (1, 2) or values[0] > values[-1]:
        raise OptionError(f"{name} must be [value] or [low, high], not {list(values)}", name)


def _draw(values: tuple[float, ...], rng: Rng) -> float:
    return rng.uniform(values[0], values[-1])


def _convolve(samples: Floats, response: Floats, delay: int = 0) -> Floats:
    """By overlap-save in float32. scipy's is slower, and takes most of a second to import."""
    if not len(samples):
        return samples
    overlap = len(response) - 1
    size = max(_SMALLEST_FFT, 1 << (3 * overlap).bit_length())
    hop = size - overlap
    padded = np.zeros(math.ceil((len(samples) + delay) / hop) * hop + overlap, np.float32)
    padded[overlap : overlap + len(samples)] = samples
    # Unless it scales the result, numpy transforms in float64.
    spectra = np.fft.rfft(sliding_window_view(padded, size)[::hop], norm="ortho")
    spectra *= np.fft.rfft(response, size).astype(np.complex64)
    output: Floats = np.fft.irfft(spectra, norm="ortho")[:, overlap:].ravel()
    return output[delay : delay + len(samples)]


def _frequencies(rate: int) -> Floats:
    """[point] Hz, at which a filter's gain is given."""
    return np.linspace(0, rate / 2, round(_FILTER_SECONDS * rate / 2) + 1)


def _equalize(samples: Floats, decibels: Floats) -> Floats:
    """Through a linear-phase filter with these gains at `_frequencies`, without delay."""
    response = np.fft.fftshift(np.fft.irfft(10 ** (decibels / 20)))
    return _convolve(samples, response * np.hanning(len(response) + 1)[:-1], len(response) // 2)


def _ripple(hz: Floats, deviation_db: float, rng: Rng) -> Floats:
    """[point] dB: a random smooth curve, whose broad features are larger than its narrow ones."""
    orders = np.arange(1, _RIPPLES + 1)
    place = np.log1p(hz / _CORNER_HZ) / np.log1p(hz[-1] / _CORNER_HZ)
    sizes = deviation_db * np.sqrt(2 / orders / (1 / orders).sum())
    curve: Floats = np.cos(np.pi * np.outer(place, orders)) @ rng.normal(0, sizes)
    return curve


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

    def check(self) -> None:
        _check_range("snr_db", self.snr_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if not audio.samples.any():
            return audio
        hz = _frequencies(audio.rate)
        falling = -10 * np.log10(np.maximum(hz / _FLAT_BELOW_HZ, 1))
        if self.color == "random":
            decibels = rng.uniform(0, 2) * falling + _ripple(hz, _NOISE_RIPPLE_DB, rng)
        else:
            decibels = _SLOPES[self.color] * falling
        noise = _equalize(rng.standard_normal(len(audio.samples), np.float32), decibels)
        gain = np.linalg.norm(audio.samples) / np.linalg.norm(noise)
        noise *= gain * 10 ** (-_draw(self.snr_db, rng) / 20)
        return Audio(audio.samples + noise, audio.rate)


@dataclass(frozen=True)
class Reverb(AudioFilter):
    """A simulated room: the direct sound, then echoes as Gaussian noise that dies away.

    The response has unit energy, so the level stays about the same. The tail past the end of the
    take is dropped.
    """

    name = "reverb"

    rt60: tuple[float, ...] = option(
        (0.1, 0.6), "Seconds to fall by 60 dB: [value] or [low, high]", minimum=0.01, maximum=10
    )
    direct_db: tuple[float, ...] = option(
        (0.0, 15.0), "Direct sound over echoes: [value] or [low, high]", minimum=-50, maximum=100
    )

    def check(self) -> None:
        _check_range("rt60", self.rt60)
        _check_range("direct_db", self.direct_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        length = round(_draw(self.rt60, rng) * audio.rate)
        response = rng.standard_normal(length) * np.logspace(0, -3, length)
        response[: max(1, round(_FIRST_ECHO_SECONDS * audio.rate))] = 0
        response[0] = np.linalg.norm(response) * 10 ** (_draw(self.direct_db, rng) / 20)
        return Audio(_convolve(audio.samples, response / np.linalg.norm(response)), audio.rate)


@dataclass(frozen=True)
class Microphone(AudioFilter):
    """A change of channel: a random, smooth frequency response for each take."""

    name = "microphone"

    deviation_db: float = option(4.0, "The gain's standard deviation", minimum=0, maximum=30)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        decibels = _ripple(_frequencies(audio.rate), self.deviation_db, rng)
        return Audio(_equalize(audio.samples, decibels), audio.rate)


@dataclass(frozen=True)
class Degrade(AudioFilter):
    """Several audio filters in turn, so that one entry of `augment` can apply them all."""

    name = "degrade"

    filters: tuple[AudioFilter, ...] = option(
        (Microphone(), Reverb(), Noise()), "The filters, in order"
    )

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        for step in self.filters:
            if step.enabled:
                audio = step.apply(audio, rng)
        return audio
