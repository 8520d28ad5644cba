"""Another person, who talks over the speech."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Audio, AudioError, AudioFilter, Floats, Rng, Use, option
from spkframe_frontend.ranges import check_range, draw
from spkframe_frontend.signals import below

_SPARE_SECONDS = 2.0
"""So much more of the voice is read, so that a short intrusion need not fall in a pause."""


@dataclass(frozen=True)
class Intruder(AudioFilter):
    """Mixes in the voice of a background speaker, over the start or the end of each take.

    The intruder is never enrolled or tested, and is never the take's own speaker. `snr_db` is the
    take's mean power over the intruder's, in the stretch that the intruder covers. By default a
    louder voice covers half of each test. For a television behind all of it, set `share = 1` and
    `snr_db = 5`. It works in a run on trials, and in `augment`.
    """

    name = "intruder"

    apply_to: tuple[Use, ...] = option(("test",), "The speech that the step applies to")
    share: float = option(0.5, "How much of the take it covers", minimum=0, maximum=1)
    snr_db: tuple[float, ...] = option(
        (-6.0,), "The take over the intruder: [value] or [low, high]", minimum=-50, maximum=200
    )

    def check(self) -> None:
        check_range("snr_db", self.snr_db)

    def needs_other_voices(self) -> bool:
        return True

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if audio.other_voice is None:
            raise AudioError("there is no background speech to mix in")
        length = round(self.share * len(audio.samples))
        if not (length and audio.samples.any()):
            return audio
        start = rng.choice([0, len(audio.samples) - length])
        snr_db = draw(self.snr_db, rng)
        voice = audio.other_voice(self.share * audio.seconds + _SPARE_SECONDS, audio.rate, rng)
        mixed = audio.samples.copy()
        mixed[start : start + length] += below(_loudest(voice, length), audio.samples, snr_db)
        return Audio(mixed, audio.rate)


def _loudest(voice: Floats, length: int) -> Floats:
    """[length] the stretch with the most energy. A voice that is too short is repeated."""
    if len(voice) <= length:
        return np.resize(voice, length)
    energy = np.cumsum(np.square(voice, dtype=np.float64))
    start = np.argmax(energy[length:] - energy[:-length]) + 1
    return voice[start : start + length]
