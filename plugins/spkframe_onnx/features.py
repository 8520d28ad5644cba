"""The features that WeSpeaker's networks were trained on."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spkframe.numerics import Framing, frequency_points, triangular_filters
from spkframe.plugin import Analyzer, Audio, Channels, Floats, Frames, SpkframeError, option

_FULL_SCALE = 32768
_PREEMPHASIS = 0.97
_LOW_HZ = 20.0
_BLOCK_FRAMES = 1024


@dataclass(frozen=True)
class KaldiFbank(Analyzer):
    """Kaldi's log mel filterbank, which is the input of `onnx`.

    Samples are scaled to 32768. Each 25 ms frame, one every 10 ms, has its own mean removed, then
    pre-emphasis and a Hamming window, with no dither. The filters are triangles on the mel scale
    from 20 Hz to half the sample rate.
    """

    name = "kaldi_fbank"
    gives = "filterbank"

    filters: int = option(80, "How many filters", minimum=3, maximum=512)

    def apply(self, audio: Audio) -> Frames:
        framing = Framing.in_seconds(0.025, 0.01, audio.rate)
        filters, channels = _design(self.filters, framing)
        frames, taper = framing.cut(audio.samples), np.hamming(framing.length) * _FULL_SCALE
        powers = np.empty((len(frames), self.filters), np.float32)
        for start in range(0, len(frames), _BLOCK_FRAMES):
            block = frames[start : start + _BLOCK_FRAMES]
            block = block - block.mean(axis=1, keepdims=True)
            block -= _PREEMPHASIS * np.hstack([block[:, :1], block[:, :-1]])
            spectrum = np.fft.rfft(block * taper, framing.fft_size)
            powers[start : start + _BLOCK_FRAMES] = (spectrum.real**2 + spectrum.imag**2) @ filters
        values = np.log(np.maximum(powers, np.finfo(np.float32).eps))
        return Frames(values, channels, framing.times(len(frames)), framing.energy(audio.samples))


@lru_cache(maxsize=8)
def _design(count: int, framing: Framing) -> tuple[Floats, Channels]:
    """The filters [bin, filter], and their bands."""
    points = frequency_points(np.linspace(0, 1, count + 2), _LOW_HZ, framing.rate / 2, "mel")
    filters = triangular_filters(np.log1p(points / 700), np.log1p(framing.bin_hz / 700))
    if not filters.any(axis=0).all():
        raise SpkframeError(
            f"kaldi_fbank's {count} filters are too narrow for audio at {framing.rate} Hz. "
            "Use fewer."
        )
    return filters, Channels("filterbank", np.column_stack([points[:-2], points[2:]]))
