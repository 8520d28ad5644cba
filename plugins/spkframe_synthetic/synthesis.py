"""A source-filter synthesiser. It filters short-time spectra, a whole sentence at once."""

import numpy as np

from spkframe.plugin import Floats, Ints, Rng
from spkframe_synthetic import voice
from spkframe_synthetic.phones import CLASSES, SOUNDS
from spkframe_synthetic.voice import HZ, RATE, WINDOW, SessionVoice, resonance

HOP = WINDOW // 2
LEVEL = 0.028
"""Puts speech near -35 dB of full scale, where the peaks do not clip."""
_TAPER = np.sin(np.pi * (np.arange(WINDOW) + 0.5) / WINDOW).astype(np.float32)
_SOURCES = np.array([(sound.voicing, sound.friction) for sound in SOUNDS])
_IS_STOP = CLASSES == "stop"
_BANDWIDTHS = np.array([80, 100, 150, 220], np.float32)


def speak(setting: SessionVoice, phones: Ints, edges: Floats, rng: Rng) -> Floats:
    """[sample] float32 at `RATE`, for `phones` that start and end at `edges` (s)."""
    length = round(edges[-1] * RATE)
    count = length // HOP + 2  # frame i is centred on sample i * HOP
    articulation, sources = _tracks(setting, phones, edges, np.arange(count) * HOP / RATE, rng)
    voiced, power = _filters(setting, articulation, sources)

    pulses = _pulses(setting.pitch, count + 1, rng).reshape(-1, HOP)
    # Unless it scales the result, numpy transforms in float64.
    spectra = np.fft.rfft(np.hstack([pulses[:-1], pulses[1:]]) * (WINDOW * _TAPER), norm="forward")
    spectra *= voiced
    # Independent noises add in power, so one draw serves for breath, friction and the room.
    power += np.square(voiced * setting.breath)
    power += np.square(setting.room)
    white = rng.random((count, 2 * len(HZ)), np.float32)
    white -= 0.5
    spectra += white.view(np.complex64) * np.sqrt(6 * WINDOW * power)
    spectra *= LEVEL * setting.channel

    frames = np.fft.irfft(spectra)
    frames *= _TAPER
    samples: Floats = (frames[:-1, HOP:] + frames[1:, :HOP]).ravel()[:length]
    return samples.clip(-1, 1)


def _tracks(
    setting: SessionVoice, phones: Ints, edges: Floats, times: Floats, rng: Rng
) -> tuple[Floats, Floats]:
    """[frame, column] the articulation, and [frame, 2] the amplitudes of voicing and friction."""
    position = np.interp(times, edges, np.arange(len(edges)))
    token = np.minimum(position.astype(int), len(phones) - 1)
    phone = phones[token]
    progress = position - token

    misses = voice.TOKEN.draw(rng, len(phones)) + voice.SENTENCE.draw(rng)
    glide = progress[:, None] * (setting.ends - setting.starts)[phone]
    targets = setting.starts[phone] + glide + misses[token]

    sources = _SOURCES[phone] * rng.lognormal(0, 0.3, len(phones))[token, None]
    sources[_IS_STOP[phone] & (progress < 0.6), 1] = 0  # the closure before the burst
    articulation = _smooth(_smooth(targets, 0.3), 0.3)
    return articulation.astype(np.float32), _smooth(sources, 0.1).astype(np.float32)


def _smooth(tracks: Floats, weight: float) -> Floats:
    """Mix each frame with `weight` of either neighbour."""
    padded = np.concatenate([tracks[:1], tracks, tracks[-1:]])
    return (1 - 2 * weight) * tracks + weight * (padded[:-2] + padded[2:])


def _filters(setting: SessionVoice, articulation: Floats, sources: Floats) -> tuple[Floats, Floats]:
    """[frame, bin] the amplitude that the pulses get, and the power of the friction."""
    centres = np.exp(articulation[:, voice.FORMANTS])
    bandwidths = np.exp(articulation[:, voice.DAMPING, None]) * _BANDWIDTHS
    loss = resonance(HZ, centres[:, :1], bandwidths[:, :1])
    for formant in range(1, centres.shape[1]):
        loss *= resonance(HZ, centres[:, formant, None], bandwidths[:, formant, None])
    colour = np.exp(articulation[:, voice.COLOUR] @ voice.RIPPLES)
    voiced = sources[:, :1] * setting.glottis * colour / np.sqrt(loss)

    peak = np.exp(articulation[:, voice.FRICTION_HZ, None])
    hiss = np.square(0.2 * sources[:, 1:] / peak * HZ * colour) / resonance(HZ, peak, 0.35 * peak)
    return voiced, hiss


def _pulses(pitch: float, hops: int, rng: Rng) -> Floats:
    """[hops * HOP] glottal pulses of unit mean power, with intonation, jitter and shimmer."""
    accents = rng.normal(0, 0.1, hops // 14 + 2)
    accents += np.linspace(0.08, -0.08, len(accents)) + rng.normal(0, 0.04)
    steps = np.arange(hops)
    contour = pitch * np.exp(np.interp(steps / 14, np.arange(len(accents)), accents))
    cycles = np.cumsum(contour) * HOP / RATE
    cycle = np.arange(1, int(cycles[-1]))
    instants = np.interp(cycle + rng.normal(0, 0.004, len(cycle)), cycles, steps * HOP)
    heights = np.sqrt(RATE / pitch) * rng.lognormal(0, 0.05, len(cycle))

    # A pulse that falls between two samples is shared by them.
    before = instants.astype(int)
    pulses = np.zeros(hops * HOP, np.float32)
    pulses[before] = heights * (before + 1 - instants)
    pulses[before + 1] = heights * (instants - before)
    return pulses
