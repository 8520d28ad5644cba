"""Speech detection with no network.

Tones and the notes of music hold their frequencies, and noise has no pitch. So speech is what
stands above the noise once held partials are removed, near frames where that remainder has a pitch.
"""

import numpy as np
from numpy.typing import NDArray

from spkframe.plugin import Bools, Floats
from spkframe_vad.sound import TINY, VOICE_HZ, Sound, around, decibels, lasting_peak

BLOCK_FRAMES, MARGIN_FRAMES = 512, 16
BANDS = 8
HELD_FRAMES, HELD_RADIANS, HELD_SPREAD = 3, 0.1, 4
PITCH_HZ = (65, 500)
RESOLVED_HZ = 1000
LEAST_PITCH_STRENGTH = 0.35
LEAST_MOVING_SHARE = 0.5
TONE_BINS, TONE_SHARE = 12, 0.995
VOICED_FRAMES = 3
LEAST_VOICED_SHARE = 0.06
ABOVE_NOISE_DB, WITHIN_DB = 4.0, 35.0
LEAK_DB = 12


def by_rules(sound: Sound) -> Floats:
    """[frame] from 0 to 1, how likely speech is."""
    blocks = [_measure(sound, start) for start in range(0, len(sound), BLOCK_FRAMES)]
    bands, moving, total, pitched = (np.concatenate(each) for each in zip(*blocks, strict=True))
    above = _above_noise(bands, moving)
    voiced = pitched & (above > ABOVE_NOISE_DB) & (moving.sum(axis=1) > LEAST_MOVING_SHARE * total)
    voiced = _lasting(voiced, VOICED_FRAMES)
    voiced &= around(voiced, 0.75).mean(axis=1) > LEAST_VOICED_SHARE
    if not voiced.any():
        return np.zeros(len(sound))
    level = decibels(moving.sum(axis=1))
    margin = np.minimum.reduce(
        [
            above - ABOVE_NOISE_DB,
            level - lasting_peak(level[voiced]) + WITHIN_DB,
            level - decibels(total) + LEAK_DB,
        ]
    )
    likely: Floats = (1 + np.tanh(margin / 4)) / 2 * around(voiced, 0.3).any(axis=1)
    return likely


def _measure(sound: Sound, start: int) -> tuple[Floats, Floats, Floats, Bools]:
    first = max(0, start - MARGIN_FRAMES)
    hertz = sound.framing.bin_hz
    low, high = np.searchsorted(hertz, VOICE_HZ)
    spectra = sound.spectra(slice(first, start + BLOCK_FRAMES + MARGIN_FRAMES))[:, low:high]
    inside = slice(start - first, start - first + BLOCK_FRAMES)
    powers = (spectra.real**2 + spectra.imag**2)[inside]
    moving = powers * ~_held(spectra)[inside]
    starts = np.geomspace(12, high - low + 12, BANDS + 1)[:-1].astype(int) - 12
    total = powers.sum(axis=1)
    tone = np.partition(powers, -TONE_BINS)[:, -TONE_BINS:].sum(axis=1) > TONE_SHARE * total
    pitched = (_pitch_strength(moving, hertz[low:high]) > LEAST_PITCH_STRENGTH) & ~tone
    return np.add.reduceat(powers, starts, 1), np.add.reduceat(moving, starts, 1), total, pitched


def _held(spectra: NDArray[np.complex64]) -> Bools:
    """[frame, bin] where the phase advances evenly, as that of a steady partial does."""
    advance = spectra[1:] * spectra[:-1].conj()
    change = advance[1:] * advance[:-1].conj()
    even = np.pad(np.abs(change.imag) < HELD_RADIANS * change.real, ((1, 1), (0, 0)))
    return _lasting(even, HELD_FRAMES, HELD_SPREAD)


def _lasting(marked: Bools, frames: int, spread: int = 0) -> Bools:
    """Runs of at least so many `frames`, widened by `spread` at each end."""
    padded = np.pad(marked, [(frames + spread - 1,) * 2] + [(0, 0)] * (marked.ndim - 1))
    count = len(padded) - frames + 1
    whole = np.logical_and.reduce([padded[shift : shift + count] for shift in range(frames)])
    shifts = range(frames + 2 * spread)
    lasting: Bools = np.logical_or.reduce([whole[each : each + len(marked)] for each in shifts])
    return lasting


def _pitch_strength(powers: Floats, hertz: Floats) -> Floats:
    """[frame] how well a comb of harmonics fits the magnitudes: 0 for noise, and up to 1."""
    periods = np.arange(1 / PITCH_HZ[1], 1 / PITCH_HZ[0], 1 / 8000)
    combs = np.cos(2 * np.pi * np.outer(hertz, periods)).astype(np.float32)
    magnitudes = np.sqrt(powers)
    # A gliding pitch smears the higher harmonics.
    magnitudes /= 1 + np.square(hertz / RESOLVED_HZ, dtype=np.float32)
    strength: Floats = (magnitudes @ combs).max(axis=1) / (magnitudes.sum(axis=1) + TINY)
    return strength


def _above_noise(bands: Floats, moving: Floats) -> Floats:
    noise = np.percentile(bands, 10, axis=0)
    return decibels(np.mean(moving / (2 * noise + TINY), axis=1))
