"""Simulated noises, added to the speech."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from spkframe.plugin import Audio, AudioFilter, Rng, option
from spkframe_frontend.ranges import check_range, draw
from spkframe_frontend.signals import below, equalize, frequencies, ripple

_SLOPES = {"white": 0.0, "pink": 1.0, "brown": 2.0}
_FLAT_BELOW_HZ = 100.0
_NOISE_RIPPLE_DB = 5.0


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
        check_range("snr_db", self.snr_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if not audio.samples.any():
            return audio
        hz = frequencies(audio.rate)
        falling = -10 * np.log10(np.maximum(hz / _FLAT_BELOW_HZ, 1))
        if self.color == "random":
            decibels = rng.uniform(0, 2) * falling + ripple(hz, _NOISE_RIPPLE_DB, rng)
        else:
            decibels = _SLOPES[self.color] * falling
        noise = equalize(rng.standard_normal(len(audio.samples), np.float32), decibels)
        noise = below(noise, audio.samples, draw(self.snr_db, rng))
        return Audio(audio.samples + noise, audio.rate)
