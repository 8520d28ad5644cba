"""Whether audio holds speech at all, and whether it has more than the telephone band."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from spkframe.data.arrays import Bools, Floats
from spkframe.data.frames import Audio
from spkframe.numerics import Framing, log_band_powers

FRAME_SECONDS = 0.02
SPEECH_WITHIN_DB = 30
MIN_SPEECH_SECONDS = 0.25
EDGES_HZ = (250, 600, 1000, 1500, 2100, 2700, 3400)
MIN_CHANGE_DB = 1.8
"""How much the bands' levels must vary. Steady noise gives about 1.4, and clean speech over 5."""
HUM_HZ = 170
TONE_HZ, TONE_SHARE = 250, 0.997
"""One or two tones put that share of a frame's power within so many hertz in all."""
UPPER_HZ, TOP_HZ = (4400, 5400), (6200, 7200)
MIN_TOP_LEVEL_DB, MIN_TOP_RANGE_DB = -55, 7
CODEC_TILT_DB, CODEC_NOISE_DB = 2.5, -20
"""A codec's noise is about as strong in both upper bands, and always well below the speech."""
MIRROR_HZ, MAX_MIRROR_LIKENESS = 4000, 0.8
SAMPLED_FRAMES = 200

_DB = 10 / np.log(10)


def lasting_peak(levels: Floats) -> float:
    """The highest of frames' levels that lasts 0.1 s and 1% of the time, which no click does."""
    return float(np.sort(levels)[-max(5, len(levels) // 100) :][0]) if len(levels) else 0.0


@dataclass(frozen=True, eq=False)
class Screening:
    audio: Audio

    @cached_property
    def speech(self) -> Bools:
        """[frame] for each `FRAME_SECONDS`, whether it is loud enough to be speech."""
        loud: Bools = self._level > lasting_peak(self._level) - SPEECH_WITHIN_DB
        return loud

    def fault(self) -> str | None:
        """Why this is not speech."""
        if self.speech.sum() * FRAME_SECONDS < MIN_SPEECH_SECONDS:
            return f"too short to judge: it has under {MIN_SPEECH_SECONDS:g} s of sound"
        low, high = np.percentile(self._bands[self.speech, :-2], [16, 84], axis=0)
        steady = np.sqrt(np.mean((high - low) ** 2)) / 2 < MIN_CHANGE_DB
        hertz = self._framing.bin_hz
        powers, bins = np.sort(self._spectra[:, hertz > HUM_HZ]), round(TONE_HZ / hertz[1])
        tonal = np.median(powers[:, -bins:].sum(axis=1) / powers.sum(axis=1)) > TONE_SHARE
        return "no speech: it sounds like steady noise or tones" if steady or tonal else None

    def is_wide(self) -> bool:
        """Whether speech reaches `TOP_HZ`, whatever the file's sample rate says.

        Upsampled audio can have sound there too: a floor of noise, a codec's noise that follows
        the level, or the mirror image that crude interpolation leaves.
        """
        upper, top = self._bands[self.speech, -2:].T
        white = np.median(np.abs(top - upper)) < CODEC_TILT_DB
        faint = np.percentile(top - self._level[self.speech], 99) < CODEC_NOISE_DB
        return bool(
            top.max() - lasting_peak(self._level) > MIN_TOP_LEVEL_DB
            and np.ptp(np.percentile(top, [10, 99])) > MIN_TOP_RANGE_DB
            and not (white and faint)
            and not self._mirrored()
        )

    def _mirrored(self) -> bool:
        hertz = self._framing.bin_hz
        below = np.flatnonzero((hertz > 800) & (hertz < 3200))
        above = np.round((2 * MIRROR_HZ - hertz[below]) / hertz[1]).astype(int)
        sides = np.log([self._spectra[:, below], self._spectra[:, above]])
        sides -= sides.mean(axis=1, keepdims=True)
        sides -= sides.mean(axis=2, keepdims=True)
        energies = np.square(sides).sum(axis=(1, 2))
        return bool(np.vdot(*sides) > MAX_MIRROR_LIKENESS * np.sqrt(energies.prod()))

    @cached_property
    def _framing(self) -> Framing:
        return Framing.in_seconds(2 * FRAME_SECONDS, FRAME_SECONDS, self.audio.rate)

    @cached_property
    def _bands(self) -> Floats:
        """[frame, band] dB, between `EDGES_HZ`, and then at `UPPER_HZ` and `TOP_HZ`."""
        low, high = np.transpose([*pairwise(EDGES_HZ), UPPER_HZ, TOP_HZ])
        hertz = self._framing.bin_hz[:, None]
        filters = ((hertz >= low) & (hertz < high)).astype(np.float32)
        powers = log_band_powers(self.audio.samples, self._framing, filters, "hann")
        levels: Floats = _DB * powers.astype(np.float64)
        return levels

    @cached_property
    def _level(self) -> Floats:
        """[frame] dB, in the band that all speech has."""
        level: Floats = _DB * np.log(np.exp(self._bands[:, :-2] / _DB).sum(axis=1))
        return level

    @cached_property
    def _spectra(self) -> Floats:
        """[frame, bin] power, of some of the speech."""
        rows, framing = np.flatnonzero(self.speech), self._framing
        frames = framing.cut(self.audio.samples)[rows[:: -(-len(rows) // SAMPLED_FRAMES)]]
        spectra = np.fft.rfft(frames * np.hanning(framing.length), framing.fft_size)
        powers: Floats = np.abs(spectra) ** 2 + 1e-30
        return powers
