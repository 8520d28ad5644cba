"""Audio to audio: a simulated telephone channel, and level."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spkframe.numerics import Framing
from spkframe.plugin import (
    Audio,
    AudioFilter,
    Floats,
    OptionError,
    Rng,
    option,
)

_TELEPHONE_RATE = 8000
_HALF_FILTER_SECONDS = 0.005
_KAISER_BETA = 5.0
_OUTPUTS_PER_ROW = 32
_BLOCK_ROWS = 512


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

    def notes(self) -> list[str]:
        band = f"{self.low_hz:,.0f}-{self.high_hz:,.0f} Hz"
        return [f"The telephone channel is simulated: a {band} filter."]

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        most = max(1, audio.rate // _TELEPHONE_RATE) if self.downsample else 1
        factor = max(each for each in range(1, most + 1) if audio.rate % each == 0)
        matrix = _band_pass(self.low_hz, min(self.high_hz, audio.rate / 2), audio.rate, factor)
        count, half = -(-len(audio.samples) // factor), round(_HALF_FILTER_SECONDS * audio.rate)

        # A convolution as a matrix product: each row of input gives a short run of output.
        rows = Framing(len(matrix), _OUTPUTS_PER_ROW * factor, audio.rate)
        padded = np.zeros(len(audio.samples) + len(matrix) + half, np.float32)
        padded[half : half + len(audio.samples)] = audio.samples
        inputs = rows.cut(padded)
        output = np.empty((len(inputs), _OUTPUTS_PER_ROW), np.float32)
        for start in range(0, len(inputs), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            np.matmul(np.ascontiguousarray(inputs[block]), matrix, out=output[block])
        return Audio(output.reshape(-1)[:count], audio.rate // factor)


@lru_cache(maxsize=16)
def _band_pass(low_hz: float, high_hz: float, rate: int, factor: int) -> Floats:
    """[input, output] a windowed-sinc filter in each column, each `factor` samples later."""
    half = round(_HALF_FILTER_SECONDS * rate)
    lags, low, high = np.arange(-half, half + 1), 2 * low_hz / rate, 2 * high_hz / rate
    taps = high * np.sinc(high * lags) - low * np.sinc(low * lags)
    taps *= np.kaiser(len(lags), _KAISER_BETA)
    matrix = np.zeros((len(taps) + (_OUTPUTS_PER_ROW - 1) * factor, _OUTPUTS_PER_ROW), np.float32)
    for column in range(_OUTPUTS_PER_ROW):
        matrix[column * factor : column * factor + len(taps), column] = taps
    return matrix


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
