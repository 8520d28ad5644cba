"""What equipment does to speech: a telephone's band, the level, a microphone, and clipping."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from spkframe.plugin import Audio, AudioFilter, Note, OptionError, Rng, option
from spkframe_frontend.ranges import check_range, draw
from spkframe_frontend.signals import ShortFilter, equalize, frequencies, ripple

_TELEPHONE_RATE = 8000
_HALF_FILTER_SECONDS = 0.005
_KAISER_BETA = 5.0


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
        band_pass = _band_pass(self.low_hz, self.high_hz, audio.rate, factor)
        return Audio(band_pass(audio.samples), audio.rate // factor)


@lru_cache(maxsize=8)
def _band_pass(low_hz: float, high_hz: float, rate: int, factor: int) -> ShortFilter:
    half = round(_HALF_FILTER_SECONDS * rate)
    lags = np.arange(-half, half + 1)
    low, high = 2 * low_hz / rate, min(2 * high_hz / rate, 1)
    taps = high * np.sinc(high * lags) - low * np.sinc(low * lags)
    return ShortFilter(taps * np.kaiser(len(lags), _KAISER_BETA), factor)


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


@dataclass(frozen=True)
class Microphone(AudioFilter):
    """A change of channel: a random, smooth frequency response for each take."""

    name = "microphone"

    deviation_db: float = option(4.0, "The gain's standard deviation", minimum=0, maximum=30)
    low_hz: tuple[float, ...] = option(
        (0.0,), "Below this it falls by 12 dB an octave: [value] or [low, high]", minimum=0
    )

    def check(self) -> None:
        check_range("low_hz", self.low_hz)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        hz = frequencies(audio.rate)
        decibels = ripple(hz, self.deviation_db, rng)
        if any(self.low_hz):  # Even a draw of zero would change what later filters draw.
            decibels -= 10 * np.log10(1 + (draw(self.low_hz, rng) / np.maximum(hz, 1)) ** 4)
        return Audio(equalize(audio.samples, decibels), audio.rate)


@dataclass(frozen=True)
class Clipping(AudioFilter):
    """Records too loud: sets the take's peak to `peak_db`, and cuts off all beyond full scale.

    With `soft`, a hyperbolic tangent compresses the loud samples instead, as a handset does.
    """

    name = "clipping"

    peak_db: tuple[float, ...] = option(
        (8.0, 24.0), "The peak over full scale: [value] or [low, high]", minimum=-50, maximum=100
    )
    soft: bool = option(False, "Round the peaks off")

    def check(self) -> None:
        check_range("peak_db", self.peak_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if not audio.samples.any():
            return audio
        loud = audio.samples / np.abs(audio.samples).max() * 10 ** (draw(self.peak_db, rng) / 20)
        return Audio(np.tanh(loud) if self.soft else np.clip(loud, -1, 1), audio.rate)
