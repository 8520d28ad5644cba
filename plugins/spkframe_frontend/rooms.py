"""The echoes of a room."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Audio, AudioFilter, Rng, option
from spkframe_frontend.ranges import check_range, draw
from spkframe_frontend.signals import convolve

_FIRST_ECHO_SECONDS = 0.001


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
        check_range("rt60", self.rt60)
        check_range("direct_db", self.direct_db)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        length = round(draw(self.rt60, rng) * audio.rate)
        response = rng.standard_normal(length) * np.logspace(0, -3, length)
        response[: max(1, round(_FIRST_ECHO_SECONDS * audio.rate))] = 0
        response[0] = np.linalg.norm(response) * 10 ** (draw(self.direct_db, rng) / 20)
        return Audio(convolve(audio.samples, response / np.linalg.norm(response)), audio.rate)
