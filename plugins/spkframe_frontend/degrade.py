"""Several audio filters as one."""

from dataclasses import dataclass, replace

from spkframe.plugin import Audio, AudioFilter, Rng, option
from spkframe_frontend.channel import Microphone
from spkframe_frontend.noises import Noise
from spkframe_frontend.rooms import Reverb


@dataclass(frozen=True)
class Degrade(AudioFilter):
    """Several audio filters in turn, so that one entry of `augment` can apply them all.

    Its own `apply_to` holds for all of them, and theirs is not read.
    """

    name = "degrade"

    filters: tuple[AudioFilter, ...] = option(
        (Microphone(), Reverb(), Noise()), "The filters, in order"
    )

    def needs_other_voices(self) -> bool:
        return any(step.enabled and step.needs_other_voices() for step in self.filters)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        other_voice = audio.other_voice
        for step in self.filters:
            if step.enabled:
                audio = step.apply(replace(audio, other_voice=other_voice), rng)
        return audio
