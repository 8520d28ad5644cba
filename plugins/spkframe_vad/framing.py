"""A take as the detectors see it: frames of 16 ms, and their spectra and levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from spkframe.numerics import Framing
from spkframe.plugin import Audio, Bools, Floats, Ints

HOP_SECONDS = 0.016
VOICE_HZ = (150, 3400)
"""The band that all speech has, above mains hum."""
NOISE_PERCENTILE = 10
BLOCK_FRAMES = 512
"""Spectra are computed so many at a time, so that memory does not follow the length."""
TINY = 1e-20


def frames_in(seconds: float) -> int:
    return round(seconds / HOP_SECONDS)


def power_of(spectra: NDArray[Any]) -> Floats:
    powers: Floats = spectra.real**2 + spectra.imag**2
    return powers


def decibels(power: Floats) -> Floats:
    levels: Floats = 10 * np.log10(power + TINY)
    return levels


def sustained_peak(levels: Floats) -> float:
    """The highest of frames' levels that lasts 0.1 s and 1% of the time, which no click does."""
    return float(np.sort(levels)[-max(frames_in(0.1), len(levels) // 100) :][0])


def long_runs(marked: Bools, frames: int, spread: int = 0) -> Bools:
    """[frame, ...] the runs of at least so many `frames`, widened by `spread` at each end."""
    padded = np.pad(marked, _along_time(frames + spread - 1, marked.ndim))
    count = len(padded) - frames + 1
    starts = np.logical_and.reduce([padded[shift : shift + count] for shift in range(frames)])
    shifts = range(frames + 2 * spread)
    widened: Bools = np.logical_or.reduce([starts[shift : shift + len(marked)] for shift in shifts])
    return widened


def around(values: NDArray[Any], seconds: float) -> NDArray[Any]:
    """[frame, ..., neighbour] a view of the frames within `seconds` on either side."""
    reach = frames_in(seconds)
    padded = np.pad(values, _along_time(reach, values.ndim), mode="edge")
    return sliding_window_view(padded, 2 * reach + 1, axis=0)


def _along_time(frames: int, dimensions: int) -> list[tuple[int, int]]:
    """The widths with which `np.pad` adds so many frames to both ends of the first axis alone."""
    return [(frames, frames)] + [(0, 0)] * (dimensions - 1)


@dataclass(frozen=True, eq=False)
class FramedAudio:
    """Frame `n` is centred on the middle of the take's `n`th stretch of `HOP_SECONDS`."""

    audio: Audio

    @cached_property
    def framing(self) -> Framing:
        return Framing.in_seconds(4 * HOP_SECONDS, HOP_SECONDS, self.audio.rate)

    @cached_property
    def voice_bins(self) -> slice:
        return slice(*np.searchsorted(self.framing.bin_hz, VOICE_HZ))

    def __len__(self) -> int:
        return len(self.audio.samples) // self.framing.hop

    def spectra(self, rows: slice | Ints) -> NDArray[np.complex64]:
        """[frame, bin], at `framing.bin_hz`, of samples scaled to a peak of 1."""
        framing = self.framing
        tapered = framing.cut(self._padded)[: len(self)][rows] * self._taper
        spectra: NDArray[Any] = np.fft.rfft(tapered, framing.fft_size, norm="forward")
        return spectra

    @cached_property
    def samples(self) -> Floats:
        """Scaled to a peak of 1, so that no gain can overflow or vanish."""
        centred = self.audio.samples - self.audio.samples.mean()
        return np.asarray(centred / max(np.abs(centred).max(), TINY), np.float32)

    @cached_property
    def _padded(self) -> Floats:
        margin = (self.framing.length - self.framing.hop) // 2
        return np.pad(self.samples, (margin, margin + 1))

    @cached_property
    def _taper(self) -> Floats:
        return np.hanning(self.framing.length).astype(np.float32)
