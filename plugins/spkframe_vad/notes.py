"""Signs of tones and music: partials that hold their frequency, and a pitch that never glides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe.plugin import Bools, Floats
from spkframe_vad.sound import around, lasting

_HELD_RADIANS, _HELD_FRAMES = 0.1, 3
_ONSET_FRAMES = 4
"""So many frames overlap a note's start or end, where its phase cannot be followed."""
_TONE_BINS, _TONE_SHARE = 12, 0.995
"""One or two tones put that share of a frame's power in so many bins."""
_GLIDE = (0.012, 0.055)
"""Relative change of pitch over two frames. Less is a light vibrato, and more is a new note."""
_GLIDE_SECONDS, _LEAST_GLIDING_SHARE = 1.5, 0.1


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


def gliding(pitches: Floats, voiced: Bools) -> Bools:
    """[frame] whether the pitch glides nearby, as a voice's does, and not only holds or jumps."""
    steps = np.abs(np.log(pitches[2:] / pitches[:-2]))
    followed = np.pad(voiced[2:] & voiced[:-2] & (steps < _GLIDE[1]), 1)
    glides = followed & np.pad(steps > _GLIDE[0], 1)
    some, all_ = (around(each, _GLIDE_SECONDS).sum(axis=1) for each in (glides, followed))
    found: Bools = some > _LEAST_GLIDING_SHARE * all_
    return found
