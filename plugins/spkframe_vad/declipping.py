"""Restores the peaks that clipping has cut off."""

from dataclasses import dataclass, replace

import numpy as np

from spkframe.numerics import Framing
from spkframe.plugin import Audio, AudioFilter, Floats, Rng, option
from spkframe_vad.framing import TINY, power_of
from spkframe_vad.quality import clipped_share, clipping_level

_MOMENTUM = 0.9
"""The share of each round's change that the next starts with. It saves most of the rounds."""
_BLOCK_HOPS = 256
"""Audio is restored in blocks of so many hops, which stay in the processor's cache."""


@dataclass(frozen=True)
class Declip(AudioFilter):
    """Restores clipped peaks, from the few strong harmonics of speech.

    Clipping spreads weak distortion over the whole spectrum. Each round removes what is weak from
    the short-time spectra, and puts back all that is known: the samples that were not clipped, and
    that the others were at least as large (after Siedenburg et al., 2014). What counts as weak
    falls from round to round. Audio that is not clipped stays as it is. After `vad`, only the
    speech shows where it was clipped.
    """

    name = "declip"

    least_share: float = option(
        0.002, "Of the speech's samples, that must be clipped", minimum=0, maximum=1
    )
    frame_seconds: float = option(0.064, "The length of a frame", minimum=0.004, maximum=1)
    rounds: int = option(25, "How many rounds", minimum=1)
    first_db: float = option(-30.0, "What is weak in the first, relative to the peak", maximum=0)
    last_db: float = option(-80.0, "What is weak in the last", maximum=0)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        speech = _speech_of(audio)
        if not len(speech) or clipped_share(speech) <= self.least_share:
            return audio
        peak = np.abs(speech).max()
        samples = (audio.samples / peak).astype(np.float32)
        least = np.where(-audio.samples >= clipping_level(-speech), -np.inf, samples)
        most = np.where(audio.samples >= clipping_level(speech), np.inf, samples)

        hop = round(self.frame_seconds * audio.rate / 2)
        framing, size = Framing(2 * hop, hop, audio.rate), _BLOCK_HOPS * hop
        # A block has a whole frame on each side, and a whole number of hops.
        margin = framing.length
        known = np.pad([samples, least, most], [(0, 0), (margin, margin + -len(samples) % hop)])
        blocks = [
            self._restored(known[:, start : start + size + 2 * margin], framing)[margin:-margin]
            for start in range(0, len(samples), size)
        ]
        return replace(audio, samples=np.concatenate(blocks)[: len(samples)] * peak)

    def _restored(self, known: Floats, framing: Framing) -> Floats:
        """[sample] from `known` [3, sample]: the samples, and the least and most that each was."""
        samples: Floats = known[0]
        least, most = known[1:]
        if np.array_equal(least, most):
            return samples
        estimate = start = samples
        for weak_db in np.linspace(self.first_db, self.last_db, self.rounds).tolist():
            earlier = estimate
            estimate = np.clip(_without_weak(start, framing, 10 ** (weak_db / 10)), least, most)
            start = estimate + _MOMENTUM * (estimate - earlier)
        return estimate


def _without_weak(samples: Floats, framing: Framing, weak_power: float) -> Floats:
    """[sample] after a Wiener filter of frames that overlap by half."""
    # Its squares add up to one, so that tapering twice and adding the frames changes nothing.
    taper = np.sin(np.linspace(0, np.pi, framing.length, endpoint=False, dtype=np.float32))
    spectra = np.fft.rfft(framing.cut(samples) * taper, norm="forward")
    spectra *= np.maximum(1 - weak_power / (power_of(spectra) + TINY), 0)
    frames = np.fft.irfft(spectra, norm="forward") * taper
    added = np.zeros((len(frames) + 1, framing.hop), np.float32)
    added[:-1] += frames[:, : framing.hop]
    added[1:] += frames[:, framing.hop :]
    return added.ravel()


def _speech_of(audio: Audio) -> Floats:
    """[sample] where it is marked. A click or a ring tone may be louder than the clipped speech."""
    if audio.speech is None:
        return audio.samples
    ranges = np.round(audio.speech * audio.rate).astype(int)
    return np.concatenate([audio.samples[:0], *(audio.samples[a:b] for a, b in ranges)])
