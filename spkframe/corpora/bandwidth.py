"""How far up the spectrum some recordings' speech reaches, and what counts as narrow-band."""

import math
from collections.abc import Iterable
from contextlib import suppress
from statistics import median_low
from typing import Literal, TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.frames import Audio
from spkframe.data.recording import Recording
from spkframe.plugin.registry import usual_detector

Band: TypeAlias = Literal["wide", "narrow"]

WIDE_HZ = 6000
"""Speech or features that end below this are narrow-band, as a telephone's are."""
ROLL_OFF = 1.1
"""Filters roll off, so a band may end this many times higher than the sound in it."""
TELEPHONE_NYQUIST_HZ = 4000

MEASURED_RECORDINGS, MEASURED_SECONDS = 11, 6.0
RATE = 16_000


def band_of(hertz: float) -> Band:
    """Of speech or features that end at this frequency."""
    return "wide" if hertz >= WIDE_HZ else "narrow"


def measured_sample(recordings: Iterable[Recording]) -> list[Recording]:
    """The few readable recordings that stand for all. They are chosen by content, not by order."""
    by_digest = {}
    for recording in recordings:
        with suppress(AudioError):
            if recording.frames() is None:
                by_digest[recording.digest] = recording
    return [by_digest[key] for key in sorted(by_digest)[:MEASURED_RECORDINGS]]


def usual_bandwidth(recordings: Iterable[Recording]) -> float:
    """Hz: where the sound of the median recording ends. It is infinite if none has audio."""
    found = []
    for recording in measured_sample(recordings):
        with suppress(AudioError):
            found.append(min(_speech_bandwidth(recording), recording.info.rate / 2))
    return float(median_low(found or [math.inf]))


def _speech_bandwidth(recording: Recording) -> float:
    """Hz, as the speech detector measures it in the middle of the recording.

    Wide-band speech merely fades towards the top, so it is taken to go on, as other sounds are.
    """
    seconds = recording.info.seconds
    start = max(0.0, (seconds - MEASURED_SECONDS) / 2) if recording.seekable else 0.0
    samples = next(recording.read([(start, min(start + MEASURED_SECONDS, seconds))], RATE))
    try:
        detected = usual_detector().apply(Audio(samples, RATE), np.random.default_rng(0))
    except AudioError:
        return math.inf
    hertz = detected.quality["bandwidth"]
    if hertz < TELEPHONE_NYQUIST_HZ <= hertz * ROLL_OFF:
        return TELEPHONE_NYQUIST_HZ
    return hertz if band_of(hertz) == "narrow" else math.inf
