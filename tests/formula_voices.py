"""Voices from a closed formula, for the stored libraries. Never change it."""

import numpy as np

RATE = 16_000


def formula_voice(speaker, take, seconds=4, top_hz=7600):
    """Harmonics of a wandering pitch under three wandering resonances, in syllables."""
    t = np.arange(round(seconds * RATE)) / RATE + 10 * take
    pitch = (100 + 17 * speaker) * (1 + 0.12 * np.sin(4.1 * t) + 0.05 * np.sin(11.3 * t))
    phase, size = 2 * np.pi * np.cumsum(pitch) / RATE, 0.8 + 0.09 * speaker
    resonances = [
        size * (centre + swing * np.sin(speed * t + centre))
        for centre, swing, speed in [
            (550, 220, 17),
            (1500, 450, 13),
            (2700, 300, 7),
            (5600, 900, 19),
        ]
    ]
    samples = np.zeros(len(t))
    for harmonic in range(1, 80):
        hertz = harmonic * pitch
        gain = sum(1 / (1 + ((hertz - each) / 110) ** 2) for each in resonances) + 0.01
        samples += (hertz < top_hz) * gain / harmonic**0.6 * np.sin(harmonic * phase)
    syllables = np.maximum(np.sin(21 * t) + 0.4 * np.sin(8 * t) + 0.6, 0.03)
    hiss = np.sin(np.arange(len(t)) ** 2 % 9973 * 2 * np.pi / 9973)
    return (0.05 * samples * syllables + 2e-4 * hiss * (top_hz > 4000)).astype(np.float32), RATE
