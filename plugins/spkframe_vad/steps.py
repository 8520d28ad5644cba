"""The steps that find speech, and that require it to be wideband."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from spkframe.numerics import merged, runs
from spkframe.plugin import (
    Audio,
    AudioError,
    AudioFilter,
    Bools,
    Floats,
    Quality,
    Rng,
    SpeechDetector,
    SpkframeError,
    option,
)
from spkframe_vad.framing import FramedAudio, frames_in
from spkframe_vad.quality import measure
from spkframe_vad.rules import rule_probabilities
from spkframe_vad.silero import Silero, silero_probabilities

LEAST_SECONDS = 0.25
_LEAST_RATE = 8000
_SHORTEST_SECONDS = 0.08
_HYSTERESIS = 0.7
"""Speech goes on until its probability falls to this share of the threshold."""


@dataclass(frozen=True)
class Vad(SpeechDetector):
    """Finds the speech, and measures its bandwidth, signal-to-noise ratio and clipping.

    Later steps get frames of the speech alone. Ringing, beeps, music and room tone do not count,
    and audio with under 0.25 s of speech is refused. The gain of the recording does not matter.
    """

    name = "vad"

    method: Literal["auto", "silero", "rules"] = option(
        "auto",
        "`silero` fetches that network, `auto` uses it if it is here, and `rules` needs none",
    )
    threshold: float = option(0.5, "The probability at which speech starts", minimum=0, maximum=1)
    min_pause: float = option(0.15, "Seconds; a shorter pause counts as speech", minimum=0)
    padding: float = option(0.03, "Seconds added to each end of a segment", minimum=0)
    lowering: float = option(
        1.5,
        "Where Silero finds little speech, it listens again at a pitch so many times lower",
        minimum=1,
        maximum=3,
    )

    def check(self) -> None:
        if self.method == "auto":
            # Settled once, so that workers, cache keys and stored systems all keep this choice.
            vars(self)["method"] = "silero" if Silero.find() else "rules"
        self._network()

    @classmethod
    def migrate(cls, options: dict[str, Any]) -> dict[str, Any]:
        """A stored `auto` does not say which detector ran. Only the rules run on every machine."""
        return options | {"method": "rules"} if options.get("method") == "auto" else options

    def outside_key(self) -> str:
        file = self._network()
        return "rules" if file is None else hashlib.sha256(file.read_bytes()).hexdigest()

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        speech, quality = self._detect(FramedAudio(audio))
        return replace(audio, speech=speech, quality={**audio.quality, **quality})

    def _network(self) -> Path | None:
        return Silero.fetch() if self.method == "silero" else None

    def _detect(self, sound: FramedAudio) -> tuple[Floats, Quality]:
        audio = sound.audio
        if audio.rate < _LEAST_RATE:
            raise SpkframeError(f"vad needs a sample_rate of at least {_LEAST_RATE} Hz.")
        if audio.seconds < LEAST_SECONDS:
            raise AudioError(f"too short to judge: it has under {LEAST_SECONDS:g} s of sound")
        if self.method == "silero":
            probabilities = silero_probabilities(sound, self.lowering)
        else:
            probabilities = rule_probabilities(sound)
        speech = self._speech_frames(probabilities)
        hop = sound.framing.hop / audio.rate
        if not speech.any():
            raise AudioError("it has steady noise, tones or music, but no speech")
        if speech.sum() * hop < LEAST_SECONDS:
            raise AudioError(f"too short to judge: it has under {LEAST_SECONDS:g} s of speech")
        padded = np.clip(runs(speech) * hop + [-self.padding, self.padding], 0, audio.seconds)
        segments = merged(padded)
        return segments, {"seconds": float(np.diff(segments).sum()), **measure(sound, speech)}

    def _speech_frames(self, probabilities: Floats) -> Bools:
        """[frame] which are speech."""
        speech = np.zeros(len(probabilities), bool)
        for start, stop in runs(probabilities > _HYSTERESIS * self.threshold):
            speech[start:stop] = probabilities[start:stop].max() > self.threshold
        pauses = runs(speech).ravel()[1:-1].reshape(-1, 2)
        for start, stop in pauses:
            speech[start:stop] = stop - start < frames_in(self.min_pause)
        for start, stop in runs(speech):
            speech[start:stop] = stop - start >= frames_in(_SHORTEST_SECONDS)
        return speech


@dataclass(frozen=True)
class Wideband(AudioFilter):
    """Refuses speech of too narrow a band, such as a telephone call's. Put `vad` before it.

    In a `fallback` of systems, the next one then judges that speech.
    """

    name = "wideband"

    least_hz: float = option(6000.0, "The bandwidth that the speech must have", minimum=0)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        if "bandwidth" not in audio.quality:
            raise SpkframeError("wideband needs the speech's bandwidth. Put vad before it.")
        if audio.quality["bandwidth"] < self.least_hz:
            raise AudioError("narrow band")
        return audio

    def for_export(self) -> None:
        """Vectors must share one space, so narrow audio goes to no other system."""
