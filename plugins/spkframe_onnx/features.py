"""What speaker embedding networks take: Kaldi's filterbank, or the samples themselves."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from spkframe.numerics import Framing, frequency_points, triangular_filters
from spkframe.plugin import Analyzer, Audio, Channels, Floats, Frames, SpkframeError, option

KaldiWindow: TypeAlias = Literal["hamming", "povey", "hanning", "rectangular"]

FULL_SCALE = 32768
POWER_FLOOR = float(np.finfo(np.float32).eps)
FRAME_SECONDS, HOP_SECONDS = 0.025, 0.01

_PREEMPHASIS = 0.97
_LOW_HZ = 20.0
_BLOCK_FRAMES = 256
_HANNING_POWERS = {"hanning": 1, "povey": 0.85, "rectangular": 0}


@dataclass(frozen=True)
class KaldiFbank(Analyzer):
    """Kaldi's log mel filterbank, which is the input of `onnx`.

    Samples are scaled to 32768. Each 25 ms frame, one every 10 ms, has its own mean removed, then
    pre-emphasis and a window, with no dither. The filters are triangles on the mel scale from
    20 Hz to half the sample rate. WeSpeaker's networks take a Hamming window, and 3D-Speaker's,
    such as CAM++, take Povey's.
    """

    name = "kaldi_fbank"
    gives = "filterbank"

    filters: int = option(80, "How many filters", minimum=3, maximum=512)
    window: KaldiWindow | None = option(None, "By default, the network's; without one, `hamming`")

    def apply(self, audio: Audio) -> Frames:
        framing = Framing.in_seconds(FRAME_SECONDS, HOP_SECONDS, audio.rate)
        filters, channels = mel_filters(self.filters, framing)
        samples = np.asarray(audio.samples, np.float32)
        frames = framing.cut(samples)
        taper = _taper(self.window or "hamming", framing)
        # Frames overlap, so it is cheaper to emphasise the samples, and correct each frame's first.
        emphasised = samples.copy()
        emphasised[1:] -= _PREEMPHASIS * samples[:-1]
        cuts = framing.cut(emphasised)

        powers = np.empty((len(frames), self.filters), np.float32)
        padded = np.zeros((min(_BLOCK_FRAMES, len(frames)), framing.fft_size), np.float32)
        for start in range(0, len(frames), _BLOCK_FRAMES):
            rows = slice(start, start + _BLOCK_FRAMES)
            plain = frames[rows]
            means = np.einsum("ij->i", plain) / framing.length
            block = cuts[rows] - (1 - _PREEMPHASIS) * means[:, None]
            block[:, 0] = (1 - _PREEMPHASIS) * (plain[:, 0] - means)
            np.multiply(block, taper, out=padded[: len(block), : framing.length])
            # Unless it scales the result, numpy transforms in float64.
            spectrum = np.fft.rfft(padded[: len(block)], norm="forward")
            np.matmul(spectrum.real**2 + spectrum.imag**2, filters, out=powers[rows])
        values = np.log(np.maximum(powers, POWER_FLOOR, out=powers), out=powers)
        return Frames(values, channels, framing.times(len(frames)), framing.energy(samples))


@dataclass(frozen=True)
class Waveform(Analyzer):
    """The samples in frames of 10 ms that do not overlap, for a network that takes a waveform.

    `onnx` puts it before itself, and joins the frames that are left after `vad`.
    """

    name = "waveform"
    gives = "waveform"

    def apply(self, audio: Audio) -> Frames:
        framing = Framing.in_seconds(HOP_SECONDS, HOP_SECONDS, audio.rate)
        values = framing.cut(audio.samples).copy()
        channels = Channels.spanning("waveform", framing.length, 0, audio.rate / 2)
        return Frames(values, channels, framing.times(len(values)), framing.energy(audio.samples))


@lru_cache(maxsize=8)
def mel_filters(count: int, framing: Framing) -> tuple[Floats, Channels]:
    """The filters [bin, filter], and their bands."""
    points = frequency_points(np.linspace(0, 1, count + 2), _LOW_HZ, framing.rate / 2, "mel")
    filters = triangular_filters(np.log1p(points / 700), np.log1p(framing.bin_hz / 700))
    if not filters.any(axis=0).all():
        raise SpkframeError(
            f"kaldi_fbank's {count} filters are too narrow for audio at {framing.rate} Hz. "
            "Use fewer."
        )
    edges = np.column_stack([points[:-2], points[2:]])
    return filters.astype(np.float32), Channels("filterbank", edges)


@lru_cache(maxsize=8)
def _taper(window: KaldiWindow, framing: Framing) -> Floats:
    """[sample] the window, with the samples' scale, and undoing that of the transform."""
    if window == "hamming":
        taper = np.hamming(framing.length)
    else:
        taper = np.hanning(framing.length) ** _HANNING_POWERS[window]
    return (taper * FULL_SCALE * framing.fft_size).astype(np.float32)
