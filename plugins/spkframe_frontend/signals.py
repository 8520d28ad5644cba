"""The signal processing that audio filters share. All samples are [sample] float32."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkframe.plugin import Floats, Rng

_FILTER_SECONDS = 0.032
_CORNER_HZ = 300.0
_RIPPLES = 12
_SMALLEST_FFT = 4096


def convolve(samples: Floats, response: Floats, delay: int = 0) -> Floats:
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


class ShortFilter:
    """Convolves with an odd number of `taps`, without delay, and keeps every `factor`th sample.

    It multiplies blocks of samples by a matrix of the taps. For a few hundred taps that is several
    times faster than `convolve`, and the samples that are dropped are never computed.
    """

    def __init__(self, taps: Floats, factor: int) -> None:
        self._half, self._factor = len(taps) // 2, factor
        self._block = math.ceil(len(taps) / factor) * factor
        weights = np.zeros((2 * self._block, self._block // factor), np.float32)
        for output, first in enumerate(range(0, self._block, factor)):
            weights[first : first + len(taps), output] = taps[::-1]
        # [sample, output] of a block's own samples, and of the next block's.
        self._own, self._next = np.split(weights, 2)

    def __call__(self, samples: Floats) -> Floats:
        blocks = np.zeros((len(samples) // self._block + 2, self._block), np.float32)
        blocks.ravel()[self._half : self._half + len(samples)] = samples
        filtered: Floats = blocks[:-1] @ self._own
        filtered += blocks[1:] @ self._next
        return filtered.ravel()[: math.ceil(len(samples) / self._factor)]


def frequencies(rate: int) -> Floats:
    """[point] Hz, at which a filter's gain is given."""
    return np.linspace(0, rate / 2, round(_FILTER_SECONDS * rate / 2) + 1)


def equalize(samples: Floats, decibels: Floats) -> Floats:
    """Through a linear-phase filter with these gains at `frequencies`, without delay."""
    response = np.fft.fftshift(np.fft.irfft(10 ** (decibels / 20)))
    return convolve(samples, response * np.hanning(len(response) + 1)[:-1], len(response) // 2)


def ripple(hz: Floats, deviation_db: float, rng: Rng) -> Floats:
    """[point] dB: a random smooth curve, whose broad features are larger than its narrow ones."""
    orders = np.arange(1, _RIPPLES + 1)
    place = np.log1p(hz / _CORNER_HZ) / np.log1p(hz[-1] / _CORNER_HZ)
    sizes = deviation_db * np.sqrt(2 / orders / (1 / orders).sum())
    curve: Floats = np.cos(np.pi * np.outer(place, orders)) @ rng.normal(0, sizes)
    return curve


def below(sound: Floats, samples: Floats, decibels: float) -> Floats:
    """`sound`, with its mean power so far below that of `samples`. Silence stays silent."""
    if not sound.any():
        return sound
    gain = np.linalg.norm(samples) / np.linalg.norm(sound) * math.sqrt(len(sound) / len(samples))
    scaled: Floats = sound * (gain * 10 ** (-decibels / 20))
    return scaled
