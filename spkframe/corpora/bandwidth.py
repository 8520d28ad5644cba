"""How far up the spectrum some recordings' speech reaches, and what counts as narrow-band."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from statistics import median_low
from typing import TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Floats
from spkframe.data.decision import Band
from spkframe.data.frames import Audio
from spkframe.data.recording import Recording
from spkframe.plugin.registry import usual_detector

Read: TypeAlias = Callable[[Recording, Sequence[tuple[float, float]], int], Iterator[Floats]]
"""Stands in for `Recording.read`, as a run's cache of decoded audio does."""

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
        if len(by_digest) > MEASURED_RECORDINGS:
            del by_digest[max(by_digest)]
    return [by_digest[key] for key in sorted(by_digest)]


def usual_bandwidth(recordings: Iterable[Recording], read: Read | None = None) -> float:
    """Hz: where the sound of the median recording ends. It is infinite if none has audio."""
    bandwidths = []
    for recording in measured_sample(recordings):
        with suppress(AudioError):
            bandwidths.append(min(_speech_bandwidth(recording, read), recording.info.rate / 2))
    return float(median_low(bandwidths or [math.inf]))


def _speech_bandwidth(recording: Recording, read: Read | None) -> float:
    """Hz, as the speech detector measures it in the middle of the recording.

    Wide-band speech merely fades towards the top, so it is taken to have no limit. So is audio
    without speech.
    """
    seconds = recording.info.seconds
    start = max(0.0, (seconds - MEASURED_SECONDS) / 2) if recording.seekable else 0.0
    intervals = [(start, min(start + MEASURED_SECONDS, seconds))]
    samples = next(read(recording, intervals, RATE) if read else recording.read(intervals, RATE))
    try:
        detected = usual_detector().apply(Audio(samples, RATE), np.random.default_rng(0))
    except AudioError:
        return math.inf
    hertz = detected.quality["bandwidth"]
    if hertz < TELEPHONE_NYQUIST_HZ <= hertz * ROLL_OFF:
        return TELEPHONE_NYQUIST_HZ
    return hertz if band_of(hertz) == "narrow" else math.inf
