"""Speech detection with no network.

Tones and musical notes have partials of constant frequency, and noise has no pitch. So steady
partials are removed first. Speech is what then stands above the noise, near voiced frames whose
pitch glides.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe.plugin import Bools, Floats
from spkframe_vad.framing import (
    BLOCK_FRAMES,
    NOISE_PERCENTILE,
    TINY,
    FramedAudio,
    around,
    decibels,
    frames_in,
    long_runs,
    power_of,
    sustained_peak,
)

_MARGIN_FRAMES = 16
"""A block is measured with these neighbours, so that where it was cut does not matter."""
_BANDS_HZ = (0, 240, 360, 550, 810, 1170, 1680, 2400)
"""Where each band starts. Noise is measured in each, so that its colour does not matter."""

_PITCH_HZ, _PITCHES = (65, 500), 410
_RESOLVED_HZ = 1000
"""Above this, a gliding pitch smears its harmonics."""
_LEAST_PITCH_STRENGTH = 0.35
_LEAST_RESIDUAL_SHARE = 0.5
"""Of a voiced frame's power, what must remain once steady partials are removed."""
_VOICED_FRAMES, _LEAST_VOICED_SHARE = 3, 0.06
"""A vowel lasts so many frames, and vowels take up that share of the time around them."""
_CONSONANT_SECONDS = 0.3
_WORD_SECONDS, _WORD_DB, _LEAST_WORD_STRENGTH = 1.5, 10.0, 0.21
"""A lone word, so long and so far above the noise, need not glide, and its pitch may be faint."""
_WORD_PITCH_STEP = 0.06
"""From one frame to the next. The best pitch of a burst of noise jumps about."""

_ABOVE_NOISE_DB, _WITHIN_PEAK_DB, _WITHIN_STEADY_DB = 4.0, 35.0, 12.0
"""Speech is this far above the noise, and within this of its peak and of any steady partials."""
_SIGMOID_DB = 4.0
"""The scale of the sigmoid that turns the margin over those limits into a probability."""

_STEADY_RADIANS, _STEADY_FRAMES = 0.1, 3
"""A partial is steady if its phase advance changes by less than this, for so many frames."""
_ONSET_FRAMES = 4
"""So many frames overlap a note's start or end, where its phase cannot be followed."""
_TONE_BINS, _TONE_SHARE = 12, 0.995
"""One or two tones put that share of a frame's power in so many bins."""
_LEAST_GLIDE, _MOST_GLIDE = 0.012, 0.055
"""Relative change of pitch over two frames. Less is a light vibrato, and more is a new note."""
_GLIDE_SECONDS, _LEAST_GLIDING_SHARE = 1.5, 0.1


def rule_probabilities(sound: FramedAudio) -> Floats:
    """[frame] from 0 to 1, how likely speech is."""
    blocks = [_measure(sound, start) for start in range(0, len(sound), BLOCK_FRAMES)]
    bands, residual, strengths, pitches = map(np.concatenate, zip(*blocks, strict=True))
    # In a band of steady noise, that percentile is about half of the mean.
    noise = 2 * np.percentile(bands, NOISE_PERCENTILE, axis=0)
    above_noise = decibels(np.mean(residual / (noise + TINY), axis=1)) - _ABOVE_NOISE_DB

    strengths = strengths * (above_noise > 0)
    voiced = long_runs(strengths > _LEAST_PITCH_STRENGTH, _VOICED_FRAMES)
    voiced &= _pitch_glides(pitches, voiced)
    voiced &= around(voiced, 0.75).mean(axis=1) > _LEAST_VOICED_SHARE
    sounding = decibels(np.mean(bands / (noise + TINY), axis=1)) > _WORD_DB
    if not voiced.any() and sounding.sum() < frames_in(_WORD_SECONDS):
        steady = np.abs(np.diff(np.log(pitches), prepend=0)) < _WORD_PITCH_STEP
        voiced = long_runs(sounding & steady & (strengths > _LEAST_WORD_STRENGTH), _VOICED_FRAMES)
    if not voiced.any():
        return np.zeros(len(sound))

    level = decibels(residual.sum(axis=1))
    near_peak = level - sustained_peak(level[voiced]) + _WITHIN_PEAK_DB
    over_steady = level - decibels(bands.sum(axis=1)) + _WITHIN_STEADY_DB
    margin = np.minimum.reduce([above_noise, near_peak, over_steady])
    near_vowel = around(voiced, _CONSONANT_SECONDS).any(axis=1)
    likely: Floats = near_vowel * (1 + np.tanh(margin / _SIGMOID_DB)) / 2
    return likely


def _measure(sound: FramedAudio, start: int) -> tuple[Floats, Floats, Floats, Floats]:
    """[frame, band] power with and without steady partials; [frame] pitch strength, and Hz."""
    first = max(0, start - _MARGIN_FRAMES)
    inside = slice(start - first, start - first + BLOCK_FRAMES)
    hertz = sound.framing.bin_hz[sound.voice_bins]
    with_margins = slice(first, start + BLOCK_FRAMES + _MARGIN_FRAMES)
    spectra = sound.spectra(with_margins)[:, sound.voice_bins]
    powers = power_of(spectra)
    residual = powers * ~steady_partials(spectra)
    pitches, strengths = _pitches(residual, hertz)
    mostly_unsteady = residual.sum(axis=1) > _LEAST_RESIDUAL_SHARE * powers.sum(axis=1)
    strengths *= mostly_unsteady & ~_pure_tones(powers)
    starts = np.searchsorted(hertz, _BANDS_HZ)
    return (
        np.add.reduceat(powers[inside], starts, axis=1),
        np.add.reduceat(residual[inside], starts, axis=1),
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


def steady_partials(spectra: NDArray[Any]) -> Bools:
    """[frame, bin] where the phase advances evenly, which it does not in a voice."""
    advance = spectra[1:] * spectra[:-1].conj()
    change = advance[1:] * advance[:-1].conj()
    even = np.pad(np.abs(change.imag) < _STEADY_RADIANS * change.real, ((1, 1), (0, 0)))
    return long_runs(even, _STEADY_FRAMES, _ONSET_FRAMES)


def _pure_tones(powers: Floats) -> Bools:
    """[frame] which are one or two sine waves, such as a siren, however they glide."""
    strongest = np.partition(powers, -_TONE_BINS)[:, -_TONE_BINS:].sum(axis=1)
    return np.asarray(strongest > _TONE_SHARE * powers.sum(axis=1))


def _pitch_glides(pitches: Floats, voiced: Bools) -> Bools:
    """[frame] whether the pitch glides nearby, as in speech. In music it holds or jumps."""
    steps = np.abs(np.log(pitches[2:] / pitches[:-2]))
    followed = np.pad(voiced[2:] & voiced[:-2] & (steps < _MOST_GLIDE), 1)
    glides = followed & np.pad(steps > _LEAST_GLIDE, 1)
    glides_nearby = around(glides, _GLIDE_SECONDS).sum(axis=1)
    followed_nearby = around(followed, _GLIDE_SECONDS).sum(axis=1)
    return np.asarray(glides_nearby > _LEAST_GLIDING_SHARE * followed_nearby)
