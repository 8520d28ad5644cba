"""Signs of tones and music: partials that hold their frequency, and spectra that stay the same."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe.plugin import Bools, Floats
from spkframe_vad.sound import TINY, frames_in, lasting

_HELD_RADIANS, _HELD_FRAMES = 0.1, 3
_ONSET_FRAMES = 4
"""So many frames overlap a note's start or end, where its phase cannot be followed."""
_TONE_BINS, _TONE_SHARE = 12, 0.995
"""One or two tones put that share of a frame's power in so many bins."""
_VIBRATO_SECONDS, _ENVELOPE_BINS, _SUSTAINED_LIKENESS = 0.176, 13, 0.8


def held(spectra: NDArray[Any]) -> Bools:
    """[frame, bin] where the phase advances evenly, as a steady partial's does and no voice's."""
    advance = spectra[1:] * spectra[:-1].conj()
    change = advance[1:] * advance[:-1].conj()
    even = np.pad(np.abs(change.imag) < _HELD_RADIANS * change.real, ((1, 1), (0, 0)))
    return lasting(even, _HELD_FRAMES, _ONSET_FRAMES)


def tones(powers: Floats) -> Bools:
    """[frame] which are one or two sine waves, such as a siren, however they glide."""
    strongest = np.partition(powers, -_TONE_BINS)[:, -_TONE_BINS:].sum(axis=1)
    found: Bools = strongest > _TONE_SHARE * powers.sum(axis=1)
    return found


def sustained(powers: Floats) -> Bools:
    """[frame] whose harmonics recur one cycle of vibrato away, when a syllable would be over."""
    roots, bins = np.sqrt(np.sqrt(powers)), np.arange(powers.shape[1])
    nearby = np.abs(bins - bins[:, None]) <= _ENVELOPE_BINS // 2
    ripples = roots - roots @ (nearby / nearby.sum(axis=0)).astype(np.float32)
    ripples /= np.linalg.norm(ripples, axis=1, keepdims=True) + TINY
    lag = frames_in(_VIBRATO_SECONDS)
    alike = np.pad(np.vecdot(ripples[lag:], ripples[:-lag]) > _SUSTAINED_LIKENESS, lag)
    found: Bools = alike[lag:] | alike[:-lag]
    return found
