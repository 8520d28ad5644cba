"""From samples to log band powers: framing, power spectra, filterbanks and the DCT."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from spkframe.data.arrays import Floats

Window: TypeAlias = Literal["hamming", "hann", "rectangular"]
Spacing: TypeAlias = Literal["mel", "fant", "linear"]

RELATIVE_FLOOR = 1e-9
"""The share of a frame's power that is added to each band, so that an empty one stays finite."""
SILENCE = 1e-30
"""The power given to digital silence."""

_BLOCK_SAMPLES = 1 << 17
_COSINE_SHARE = {"hamming": 0.46, "hann": 0.5, "rectangular": 0.0}
_CORNER_HZ = {"mel": 700.0, "fant": 1000.0}


@dataclass(frozen=True)
class Framing:
    """Frames of `length` samples, one every `hop`, that lie wholly inside the audio."""

    length: int
    hop: int
    rate: int

    @classmethod
    def in_seconds(cls, length: float, hop: float, rate: int) -> Self:
        return cls(max(2, round(length * rate)), max(1, round(hop * rate)), rate)

    @property
    def fft_size(self) -> int:
        return 1 << (self.length - 1).bit_length()

    @property
    def bin_hz(self) -> Floats:
        """[bin] the frequencies of the power spectrum."""
        return np.arange(self.fft_size // 2 + 1) * (self.rate / self.fft_size)

    def cut(self, samples: Floats) -> Floats:
        """[frame, length] a read-only view of `samples`."""
        count = max(0, (len(samples) - self.length) // self.hop + 1)
        step = samples.strides[0]
        return as_strided(samples, (count, self.length), (self.hop * step, step), writeable=False)

    def times(self, count: int) -> Floats:
        """[frame, 2] s: where each frame starts and ends."""
        starts = np.arange(count) * self.hop
        return np.stack([starts, starts + self.length], axis=1) / self.rate

    def energy(self, samples: Floats) -> Floats:
        """[frame] dB: mean power relative to full scale."""
        frames = self.cut(samples)
        decibels: Floats = 10 * np.log10(np.vecdot(frames, frames) / self.length + SILENCE)
        return decibels


def frequency_points(shares: Floats, low_hz: float, high_hz: float, spacing: Spacing) -> Floats:
    """The frequencies that lie `shares` of the way from `low_hz` to `high_hz` on a scale.

    `mel` is log(1 + f / 700), and `fant` is Fant's mel scale, log(1 + f / 1000).
    """
    if spacing == "linear":
        return low_hz + shares * (high_hz - low_hz)
    corner = _CORNER_HZ[spacing]
    return (corner + low_hz) * ((corner + high_hz) / (corner + low_hz)) ** shares - corner


def triangular_filters(points: Floats, bin_hz: Floats) -> Floats:
    """[bin, filter] triangles that rise from one of `points` (Hz) to 1 at the next, then fall."""
    rising = (bin_hz[:, None] - points[:-2]) / (points[1:-1] - points[:-2])
    falling = (points[2:] - bin_hz[:, None]) / (points[2:] - points[1:-1])
    return np.maximum(0, np.minimum(rising, falling))


def dct_matrix(size: int, first: int, count: int) -> Floats:
    """[size, count] the orthonormal DCT-II's basis vectors from number `first` on."""
    orders = np.arange(first, first + count)
    basis = np.cos(np.outer(np.arange(size) + 0.5, orders) * np.pi / size)
    return (basis * np.sqrt(np.where(orders == 0, 1, 2) / size)).astype(np.float32)


def log_band_powers(
    samples: Floats,
    framing: Framing,
    filters: Floats,
    window: Window = "hamming",
    preemphasis: float = 0.0,
) -> Floats:
    """[frame, band] float32: the natural log of each frame's power spectrum times `filters`.

    `filters` is [bin, band]. A spectrum sums to the frame's mean power, whatever the sample rate.
    Each band also gets `RELATIVE_FLOOR` of that sum, so a gain only ever adds a constant.
    """
    samples = np.asarray(samples, np.float32)
    if preemphasis:
        emphasised = np.empty_like(samples)
        emphasised[:1] = 0
        np.multiply(samples[:-1], -preemphasis, out=emphasised[1:])
        emphasised += samples
        samples = emphasised
    frames = framing.cut(samples)
    taper = _taper(window, framing)
    weights = (filters + RELATIVE_FLOOR).astype(np.float32)

    powers = np.empty((len(frames), weights.shape[1]), np.float32)
    step = max(1, _BLOCK_SAMPLES // framing.fft_size)
    padded = np.zeros((min(step, len(frames)), framing.fft_size), np.float32)
    spectra: NDArray[Any] = np.empty((len(padded), len(weights)), np.complex64)
    for start in range(0, len(frames), step):
        block = frames[start : start + step]
        count = len(block)
        np.multiply(block, taper, out=padded[:count, : framing.length])
        # Unless it scales the result, numpy transforms in float64.
        spectrum = np.fft.rfft(padded[:count], norm="forward", out=spectra[:count])
        parts = spectrum.view(np.float32).reshape(-1)
        np.square(parts, out=parts)
        power = (parts[::2] + parts[1::2]).reshape(count, -1)
        np.matmul(power, weights, out=powers[start : start + count])
    powers += SILENCE
    return np.log(powers, out=powers)


@lru_cache(maxsize=32)
def _taper(window: Window, framing: Framing) -> Floats:
    """[sample] the window, scaled so that the one-sided power spectrum sums to the mean power."""
    taper = 1 - _COSINE_SHARE[window] * (1 + np.cos(np.linspace(0, 2 * np.pi, framing.length)))
    scale = math.sqrt(2 * framing.fft_size / max(float(taper @ taper), 1))
    scaled: Floats = (taper * scale).astype(np.float32)
    return scaled
