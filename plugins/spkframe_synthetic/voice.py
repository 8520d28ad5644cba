"""What sets one speaker, session and handset apart from another."""

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Literal

import numpy as np

from spkframe.plugin import Floats, Rng
from spkframe_synthetic.phones import CLASSES, SOUNDS

RATE = 16_000
WINDOW = 512
HZ = np.fft.rfftfreq(WINDOW, 1 / RATE).astype(np.float32)

FORMANTS = slice(0, 4)
FRICTION_HZ, DAMPING = 4, 5
COLOUR = slice(6, 30)
"""Columns of an articulation: log frequencies, log damping, and the weights of `RIPPLES`."""

_ORDERS = np.arange(1, COLOUR.stop - COLOUR.start + 1)
_WARPED = np.log1p(HZ / 1500) / np.log1p(HZ[-1] / 1500)
_RIPPLES = np.cos(np.pi * _ORDERS[:, None] * _WARPED) / np.sqrt(_ORDERS + 3)[:, None]
RIPPLES = (_RIPPLES / np.sqrt((_RIPPLES**2).sum(axis=0).mean()) / 8.686).astype(np.float32)
"""[ripple, bin] log amplitude. Standard normal weights give a smooth curve of 1 dB RMS."""


@dataclass(frozen=True)
class Spread:
    """Standard deviations of one source of variation."""

    formants: float
    """Relative."""
    colour_db: float

    def draw(self, rng: Rng, rows: int = 1) -> Floats:
        """[row, column] offsets to an articulation."""
        scale = np.full(COLOUR.stop, self.colour_db)
        scale[FORMANTS], scale[FRICTION_HZ] = self.formants, 2 * self.formants
        scale[DAMPING] = 3 * self.formants
        offsets: Floats = rng.standard_normal((rows, COLOUR.stop)) * scale
        return offsets


# The ratios between these set how hard the corpus is.
SPEAKER = Spread(0.015, 1.2)
SPEAKER_CLASS = Spread(0.01, 1.2)
SPEAKER_PHONE = Spread(0.03, 1.3)
SESSION = Spread(0.008, 0.6)
SESSION_PHONE = Spread(0.013, 0.5)
SENTENCE = Spread(0.015, 1.7)
TOKEN = Spread(0.045, 2.4)
HANDSET_DB = 1.6
HANDSETS = 4


@dataclass(frozen=True, eq=False)
class SessionVoice:
    """One speaker as heard in one session."""

    starts: Floats
    ends: Floats
    """[sound, column] the articulation at the start and at the end of each of `SOUNDS`."""
    pitch: float
    """Hz."""
    glottis: Floats
    """[bin] amplitude of the voiced source, through the resonances above the fourth."""
    breath: Floats
    """[bin] amplitude of aspiration, relative to the voiced source."""
    channel: Floats
    """[bin] amplitude response of the handset."""
    room: Floats
    """[bin] amplitude of the background noise."""


class Draw(IntEnum):
    """What a random stream decides. It comes first in the stream's path."""

    SPEAKER, SESSION, HANDSET, LENGTHS, SCRIPT, SOUND = range(6)


def stream(seed: int, *path: int) -> Rng:
    """Independent random numbers for each path, so that no voice depends on the corpus's size."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=path))


def sex_of(speaker: int) -> Literal["f", "m"]:
    return "m" if speaker % 2 else "f"


def handset_of(speaker: int, session: int) -> int:
    """Speakers share a few handsets, so a handset gives nobody away.

    A speaker's sessions use A, A, B, A, C, A and so on.
    """
    usual = speaker // 2
    return usual % HANDSETS if session % 2 else (usual + session // 2) % HANDSETS


def resonance(hz: Floats, centre: Floats, bandwidth: Floats) -> Floats:
    """1 / power gain of a two-pole resonator with unit gain at 0 Hz."""
    # (1 - r)^2 + r (bandwidth / centre)^2 with r = (hz / centre)^2, in few passes over the array.
    ratio = np.square(hz) * centre**-2
    loss: Floats = ratio + (np.square(bandwidth / centre) - 2)
    loss *= ratio
    loss += 1
    return loss


@lru_cache(maxsize=16)
def setting(seed: int, speaker: int, session: int) -> SessionVoice:
    person = stream(seed, Draw.SPEAKER, speaker)
    day = stream(seed, Draw.SESSION, speaker, session)
    handset = stream(seed, Draw.HANDSET, handset_of(speaker, session))
    female = sex_of(speaker) == "f"
    scale = (1.15 if female else 1.0) * person.lognormal(0, 0.03)  # 17.5 cm / tract length

    classes, class_of_sound = np.unique(CLASSES, return_inverse=True)
    starts = (
        SPEAKER.draw(person)
        + SPEAKER_CLASS.draw(person, len(classes))[class_of_sound]
        + SPEAKER_PHONE.draw(person, len(SOUNDS))
        + SESSION.draw(day)
        + SESSION_PHONE.draw(day, len(SOUNDS))
    )
    starts[:, :DAMPING] += np.log([(*s.formants, 3500, s.friction_hz) for s in SOUNDS])
    starts[:, :DAMPING] += np.log(scale)
    starts[:, DAMPING] += np.log([sound.damping for sound in SOUNDS])
    ends = starts.copy()
    ends[:, :3] += np.log([np.divide(s.glides_to or s.formants, s.formants) for s in SOUNDS])

    # A uniform tube resonates at odd multiples of 500 Hz. Those far above the band still lift it.
    upper = np.arange(4500, 200_000, 1000.0)[:, None] * scale
    upper[:4] *= person.lognormal(0, 0.01, (4, 1))
    tube = np.exp(-0.5 * np.log(resonance(HZ, upper, 0.12 * upper)).sum(axis=0))
    corner = 350 * person.lognormal(0, 0.2) * day.lognormal(0, 0.1)
    source = HZ / np.hypot(HZ, 80) * corner / np.hypot(HZ, corner) * np.sqrt(350 / corner)
    breath = (0.5 if female else 0.35) * person.lognormal(0, 0.3) * HZ / np.hypot(HZ, 4000)

    channel = np.exp(HANDSET_DB * handset.standard_normal(len(RIPPLES)) @ RIPPLES)
    room = 10 ** (day.uniform(-46, -38) / 20) * np.sqrt(500 / np.hypot(HZ, 200))
    return SessionVoice(
        starts=starts.astype(np.float32),
        ends=ends.astype(np.float32),
        pitch=(205 if female else 115) * person.lognormal(0, 0.1) * day.lognormal(0, 0.03),
        glottis=(source * tube).astype(np.float32),
        breath=breath.astype(np.float32),
        channel=(channel * day.lognormal(0, 0.15)).astype(np.float32),
        room=room.astype(np.float32),
    )
