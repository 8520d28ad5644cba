"""What limits some speech: its bandwidth, the noise under it, and clipping."""

import math

import numpy as np

from spkframe.numerics import even_step
from spkframe.plugin import Bools, Floats, Quality
from spkframe_vad.framing import (
    BLOCK_FRAMES,
    NOISE_PERCENTILE,
    TINY,
    FramedAudio,
    around,
    decibels,
    power_of,
    sustained_peak,
)

BAND_HZ = 250
MOST_SNR_DB = 60.0

CLICK_SECONDS = 0.032
"""No click shows in every frame within this of one."""
FAINTEST_DB, ABOVE_NOISE_DB = -56, 5
"""A band holds speech if it comes this near to the speech's peak, and this far above its noise."""
BASS_DB, BASS_ABOVE_NOISE_DB = -13, 8
"""The same for the lowest band, where a call's filter leaks and noise varies more."""
TELEPHONE_HZ, BEYOND_HZ = 4000, 4500
"""Resampling a call smears it a little past the first, but never as far as the second."""
CLIFF_DB, MASKING_DB = 12, -44
"""Noise may hide speech if it is within the first of the top band's peak, and above the second."""
CODEC_SPREAD_DB, CODEC_NOISE_DB = 0.9, -35
"""A codec's noise is about as strong in all upper bands, and always well below the speech."""
MOST_MIRROR_CORRELATION, SAMPLED_FRAMES = 0.8, 200

CLIPPING_BINS = 10


def measure(sound: FramedAudio, speech: Bools) -> Quality:
    """All of `SpeechDetector`'s measures but the seconds. `speech` is [frame]."""
    # Pauses nearby show the noise. What lies further off may be another sound altogether.
    rows = np.flatnonzero(around(speech, 0.3).any(axis=1))
    hertz = sound.framing.bin_hz
    starts = np.searchsorted(hertz, np.arange(0, hertz[-1] - BAND_HZ + 1, BAND_HZ))
    blocks = np.array_split(rows, math.ceil(len(rows) / BLOCK_FRAMES))
    powers = np.concatenate(  # [frame, band]
        [np.add.reduceat(power_of(sound.spectra(block)), starts, axis=1) for block in blocks]
    )
    spoken = speech[rows]
    by_frame = sound.samples[: len(speech) * sound.framing.hop].reshape(len(speech), -1)
    return {
        "bandwidth": _bandwidth(sound, speech, powers, spoken),
        "snr": _snr(powers, spoken),
        "clipping": clipped_share(by_frame[speech].ravel()),
    }


def _snr(powers: Floats, spoken: Bools) -> float:
    """dB: the speech's mean power over the noise's, which the quietest frames of each band show."""
    sounding = powers[powers.sum(axis=1) > 1e-9 * powers.max()]  # Digital silence is no pause.
    # In a band of steady noise, that percentile is about two thirds of the mean.
    noise = 1.5 * np.percentile(sounding, NOISE_PERCENTILE, axis=0).sum() + TINY
    ratio = powers[spoken].sum(axis=1).mean() / noise - 1
    return min(float(10 * np.log10(max(ratio, 0.1))), MOST_SNR_DB)


def clipped_share(samples: Floats) -> float:
    """The share of samples that are clipped, at either extreme."""
    clipped = sum(np.count_nonzero(side >= clipping_level(side)) for side in (samples, -samples))
    return int(clipped) / len(samples)


def clipping_level(samples: Floats) -> float:
    """Where samples pile up near the highest, rather than thin out. Infinite if they do not.

    A pile stays when clipped audio is later turned down, resampled or compressed.
    """
    peak = samples.max(initial=TINY)
    counts, edges = np.histogram(samples[samples > peak / 2], CLIPPING_BINS, (peak / 2, peak))
    trough = np.minimum.accumulate(counts)
    is_pile = counts > 2 * trough + 3 * np.sqrt(trough + 4)
    return float(edges[is_pile.argmax()]) if is_pile.any() else math.inf


def _bandwidth(sound: FramedAudio, speech: Bools, powers: Floats, spoken: Bools) -> float:
    """Hz: the top of the highest band that the speech reaches, whatever the sample rate says.

    Upsampled audio can have sound above that too: a floor of noise, a codec's noise that follows
    the level, clicks at joins, or the mirror image that crude interpolation leaves.
    """
    tops = (np.arange(powers.shape[1]) + 1) * BAND_HZ
    level = decibels(powers[:, (tops > BAND_HZ) & (tops < TELEPHONE_HZ)].sum(axis=1))
    bands = decibels(powers) - sustained_peak(level[spoken])
    peaks = around(bands, CLICK_SECONDS).min(axis=2)[spoken].max(axis=0)
    noise = np.percentile(bands[spoken], NOISE_PERCENTILE, axis=0)
    reached = (peaks > FAINTEST_DB) & (peaks > noise + ABOVE_NOISE_DB)

    upper = (tops > BEYOND_HZ) & (tops < 0.9 * tops[-1])
    white = upper.sum() > 4 and decibels(powers[spoken].mean(axis=0))[upper].std() < CODEC_SPREAD_DB
    narrow = (
        reached[tops > BEYOND_HZ].sum() < 2
        or (white and peaks[upper].max() < CODEC_NOISE_DB)
        or _is_mirrored(sound, speech)
    )
    if narrow:
        reached &= tops < TELEPHONE_HZ
    top = np.flatnonzero(reached).max(initial=0)
    # Speech that sinks into loud noise, with no cliff, goes on as far as the noise. But a call
    # also lacks the lowest band, and that settles it.
    masking = noise[top + 1 :] > max(peaks[top] - CLIFF_DB, MASKING_DB)
    hidden = np.logical_and.accumulate(masking).sum()  # Bands in a row, from the top one up.
    bass = peaks[0] > max(BASS_DB, noise[0] + BASS_ABOVE_NOISE_DB)
    if not narrow or (bass and top + hidden >= len(tops) * 0.75):
        top += hidden
    # Speech is too faint above the telephone band to place its edge more finely.
    step = BAND_HZ if tops[top] < TELEPHONE_HZ else 2 * BAND_HZ
    return float(min(np.ceil(tops[top] / step) * step, tops[-1]))


def _is_mirrored(sound: FramedAudio, speech: Bools) -> bool:
    """Whether the spectrum above `TELEPHONE_HZ` rises and falls with its mirror image below."""
    hertz = sound.framing.bin_hz
    below = np.flatnonzero((hertz > max(800, 2 * TELEPHONE_HZ - hertz[-2])) & (hertz < 3200))
    if not len(below):
        return False
    above = np.round((2 * TELEPHONE_HZ - hertz[below]) / hertz[1]).astype(int)
    rows = np.flatnonzero(speech)
    magnitudes = np.abs(sound.spectra(rows[:: even_step(len(rows), SAMPLED_FRAMES)])) + TINY
    sides = np.log([magnitudes[:, below], magnitudes[:, above]])  # [side, frame, bin]
    sides -= sides.mean(axis=1, keepdims=True)
    sides -= sides.mean(axis=2, keepdims=True)
    energies = np.square(sides).sum(axis=(1, 2))
    return bool(np.vdot(*sides) > MOST_MIRROR_CORRELATION * np.sqrt(energies.prod()))
