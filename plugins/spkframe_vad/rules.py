"""Speech detection with no network.

Tones and the notes of music hold their frequencies, and noise has no pitch. So speech is what
stands above the noise once held partials are removed, near frames where that remainder has a pitch
that glides.
"""

import numpy as np

from spkframe.plugin import Floats
from spkframe_vad.notes import gliding, held, tones
from spkframe_vad.sound import (
    BLOCK_FRAMES,
    NOISE_PERCENTILE,
    TINY,
    FramedAudio,
    around,
    decibels,
    frames_in,
    lasting,
    lasting_peak,
    power_of,
)

_MARGIN_FRAMES = 16
"""A block is measured with these neighbours, so that where it was cut does not matter."""
_BANDS_HZ = (0, 240, 360, 550, 810, 1170, 1680, 2400)
"""Where each band starts. Noise is measured in each, so that its colour does not matter."""

_PITCH_HZ, _PITCHES = (65, 500), 410
_RESOLVED_HZ = 1000
"""Above this, a gliding pitch smears its harmonics."""
_LEAST_PITCH_STRENGTH = 0.35
_LEAST_MOVING_SHARE = 0.5
_VOICED_FRAMES, _LEAST_VOICED_SHARE = 3, 0.06
"""A vowel lasts so many frames, and vowels take up that share of the time around them."""
_CONSONANT_SECONDS = 0.3
_WORD_SECONDS, _WORD_DB, _LEAST_WORD_STRENGTH = 1.5, 10.0, 0.21
"""A lone word, so long and so far above the noise, need not glide, and its pitch may be faint."""
_WORD_PITCH_STEP = 0.06
"""From one frame to the next. The best pitch of a burst of noise jumps about."""

_ABOVE_NOISE_DB, _WITHIN_PEAK_DB, _WITHIN_HELD_DB = 4.0, 35.0, 12.0
"""Speech is this far above the noise, and within this of its own peak and of any held partials."""
_SOFTNESS_DB = 4.0


def by_rules(sound: FramedAudio) -> Floats:
    """[frame] from 0 to 1, how likely speech is."""
    blocks = [_measure(sound, start) for start in range(0, len(sound), BLOCK_FRAMES)]
    bands, moving, strengths, pitches = (np.concatenate(each) for each in zip(*blocks, strict=True))
    # In a band of steady noise, that percentile is about half of the mean.
    noise = 2 * np.percentile(bands, NOISE_PERCENTILE, axis=0)
    above_noise = decibels(np.mean(moving / (noise + TINY), axis=1)) - _ABOVE_NOISE_DB

    strengths = strengths * (above_noise > 0)
    voiced = lasting(strengths > _LEAST_PITCH_STRENGTH, _VOICED_FRAMES)
    voiced &= gliding(pitches, voiced)
    voiced &= around(voiced, 0.75).mean(axis=1) > _LEAST_VOICED_SHARE
    sounding = decibels(np.mean(bands / (noise + TINY), axis=1)) > _WORD_DB
    if not voiced.any() and sounding.sum() < frames_in(_WORD_SECONDS):
        steady = np.abs(np.diff(np.log(pitches), prepend=0)) < _WORD_PITCH_STEP
        voiced = lasting(sounding & steady & (strengths > _LEAST_WORD_STRENGTH), _VOICED_FRAMES)
    if not voiced.any():
        return np.zeros(len(sound))

    level = decibels(moving.sum(axis=1))
    near_peak = level - lasting_peak(level[voiced]) + _WITHIN_PEAK_DB
    over_held = level - decibels(bands.sum(axis=1)) + _WITHIN_HELD_DB
    margin = np.minimum.reduce([above_noise, near_peak, over_held])
    near_vowel = around(voiced, _CONSONANT_SECONDS).any(axis=1)
    likely: Floats = near_vowel * (1 + np.tanh(margin / _SOFTNESS_DB)) / 2
    return likely


def _measure(sound: FramedAudio, start: int) -> tuple[Floats, Floats, Floats, Floats]:
    """[frame, band] all power and that not held; [frame] the pitch's strength, and its Hz."""
    first = max(0, start - _MARGIN_FRAMES)
    inside = slice(start - first, start - first + BLOCK_FRAMES)
    hertz = sound.framing.bin_hz[sound.voice_bins]
    spectra = sound.spectra(slice(first, start + BLOCK_FRAMES + _MARGIN_FRAMES))[
        :, sound.voice_bins
    ]
    powers = power_of(spectra)
    moving = powers * ~held(spectra)
    pitches, strengths = _pitches(moving, hertz)
    strengths *= (moving.sum(axis=1) > _LEAST_MOVING_SHARE * powers.sum(axis=1)) & ~tones(powers)
    starts = np.searchsorted(hertz, _BANDS_HZ)
    return (
        np.add.reduceat(powers[inside], starts, axis=1),
        np.add.reduceat(moving[inside], starts, axis=1),
        strengths[inside],
        pitches[inside],
    )


def _pitches(powers: Floats, hertz: Floats) -> tuple[Floats, Floats]:
    """[frame] the pitch in Hz whose harmonics fit best, and how well: from 0, for noise, to 1."""
    candidates = np.geomspace(*_PITCH_HZ, _PITCHES)
    combs = np.cos(2 * np.pi * hertz[:, None] / candidates, dtype=np.float32)
    magnitudes = np.sqrt(powers) / (1 + np.square(hertz / _RESOLVED_HZ, dtype=np.float32))
    fits = magnitudes @ combs
    return candidates[fits.argmax(axis=1)], fits.max(axis=1) / (magnitudes.sum(axis=1) + TINY)
