"""The phones of a made-up language, and random sentences in it."""

from typing import NamedTuple

import numpy as np

from spkframe.plugin import Floats, Ints, Rng


class Phoneme(NamedTuple):
    """The targets of one phone, for a vocal tract of 17.5 cm."""

    phone_class: str
    formants: tuple[float, float, float]
    """Hz."""
    seconds: float
    voicing: float = 1.0
    friction: float = 0.0
    """Amplitudes of the two sources, relative to a vowel."""
    friction_hz: float = 4000.0
    damping: float = 1.0
    """Multiplies the formants' bandwidths."""
    glides_to: tuple[float, float, float] | None = None


SOUNDS = (
    Phoneme("silence", (500, 1500, 2500), 0.2, voicing=0),
    Phoneme("vowel", (280, 2250, 2950), 0.11),
    Phoneme("vowel", (400, 1950, 2550), 0.08),
    Phoneme("vowel", (540, 1800, 2500), 0.10),
    Phoneme("vowel", (680, 1680, 2420), 0.14),
    Phoneme("vowel", (720, 1120, 2480), 0.13),
    Phoneme("vowel", (570, 880, 2450), 0.13),
    Phoneme("vowel", (440, 1080, 2280), 0.08),
    Phoneme("vowel", (310, 920, 2250), 0.11),
    Phoneme("vowel", (520, 1400, 2450), 0.06, voicing=0.7),
    Phoneme("vowel", (480, 1350, 1720), 0.12),
    Phoneme("diphthong", (700, 1200, 2500), 0.17, glides_to=(400, 1950, 2600)),
    Phoneme("diphthong", (700, 1280, 2450), 0.17, glides_to=(430, 950, 2350)),
    Phoneme("diphthong", (500, 1850, 2500), 0.14, glides_to=(330, 2150, 2750)),
    Phoneme("diphthong", (540, 880, 2450), 0.17, glides_to=(380, 1850, 2500)),
    Phoneme("approximant", (300, 650, 2200), 0.07, voicing=0.7),
    Phoneme("approximant", (270, 2100, 3000), 0.07, voicing=0.7),
    Phoneme("approximant", (330, 1100, 1450), 0.07, voicing=0.7),
    Phoneme("approximant", (340, 1050, 2850), 0.07, voicing=0.7),
    Phoneme("nasal", (250, 1050, 2200), 0.08, voicing=0.7, damping=2.5),
    Phoneme("nasal", (250, 1500, 2600), 0.07, voicing=0.7, damping=2.5),
    Phoneme("nasal", (250, 1950, 2750), 0.08, voicing=0.7, damping=2.5),
    Phoneme("fricative", (320, 1450, 2600), 0.11, voicing=0, friction=1.0, friction_hz=5200),
    Phoneme("fricative", (300, 1850, 2700), 0.11, voicing=0, friction=1.2, friction_hz=2900),
    Phoneme("fricative", (340, 1100, 2150), 0.10, voicing=0, friction=0.3, friction_hz=6200),
    Phoneme("fricative", (240, 1450, 2600), 0.08, voicing=0.3, friction=0.6, friction_hz=5000),
    Phoneme("fricative", (230, 1100, 2150), 0.06, voicing=0.4, friction=0.2, friction_hz=6000),
    Phoneme("stop", (350, 950, 2150), 0.09, voicing=0, friction=0.6, friction_hz=900),
    Phoneme("stop", (350, 1700, 2650), 0.09, voicing=0, friction=0.9, friction_hz=4000),
    Phoneme("stop", (300, 1950, 2500), 0.09, voicing=0, friction=0.9, friction_hz=1900),
    Phoneme("stop", (200, 950, 2150), 0.07, voicing=0.25, friction=0.4, friction_hz=900),
    Phoneme("stop", (200, 1700, 2650), 0.07, voicing=0.25, friction=0.6, friction_hz=3800),
)
SILENCE = 0
CLASSES = np.array([sound.phone_class for sound in SOUNDS])

_SECONDS = np.array([sound.seconds for sound in SOUNDS])
_NUCLEI = np.flatnonzero(np.isin(CLASSES, ["vowel", "diphthong"]))
_CONSONANTS = np.flatnonzero(np.isin(CLASSES, ["approximant", "nasal", "fricative", "stop"]))


def sentence(seconds: float, rng: Rng) -> tuple[Ints, Floats]:
    """Syllables between two silences: [phone] rows of `SOUNDS`, and [phone + 1] their edges (s)."""
    syllables = max(1, round((seconds - 0.4) / 0.25))
    slots = np.full((syllables, 4), SILENCE)  # onset, nucleus, coda, pause
    slots[:, [0, 2]] = _CONSONANTS[rng.integers(len(_CONSONANTS), size=(syllables, 2))]
    slots[:, 1] = _NUCLEI[rng.integers(len(_NUCLEI), size=syllables)]
    filled = rng.random(slots.shape) < [0.9, 1.0, 0.5, 0.06]
    filled[-1, -1] = False
    phones = np.concatenate([[SILENCE], slots[filled], [SILENCE]])
    ends = np.cumsum(_SECONDS[phones] * rng.lognormal(0, 0.25, len(phones)))
    return phones, np.concatenate([[0.0], ends / ends[-1] * seconds])
