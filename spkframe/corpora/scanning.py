"""The one pass over a recording's samples that finds its silences and its fingerprint."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from spkframe.data.arrays import Arrays, Bools, Floats
from spkframe.data.recording import SILENT_RANGE, Recording
from spkframe.plugin.experiments import CopyDetector

RATE = CopyDetector.sample_rate
CHUNK_SECONDS = 60
EDGE_SAMPLES = 256
"""At each end of a second, resampling smears in the sound that lies beyond it."""


@dataclass(frozen=True, eq=False)
class Scan:
    has_sound: Bools
    """[second] whether it is anything but digital silence."""
    fingerprint: Arrays
    """The copy detector's. It is empty if there is no detector."""


def chunks_of(recording: Recording, length: float = CHUNK_SECONDS) -> list[tuple[float, float]]:
    """Intervals in which to read a whole recording in little memory."""
    seconds = recording.info.seconds
    starts = np.arange(0, seconds, length).tolist()
    return [(start, min(start + length, seconds)) for start in starts]


def scan(chunks: Iterable[Floats], detector: CopyDetector | None) -> Scan:
    """From a recording's float32 samples at `RATE`, in one chunk or in chunks of whole seconds."""
    has_sound: list[bool] = []

    def measured() -> Iterator[Floats]:
        for chunk in chunks:
            has_sound.extend(_seconds_with_sound(chunk))
            yield chunk

    stream = measured()
    fingerprint = detector.fingerprint(stream) if detector else {}
    deque(stream, maxlen=0)  # Whatever the detector did not read.
    return Scan(np.array(has_sound, bool), fingerprint)


def _seconds_with_sound(chunk: Floats) -> list[bool]:
    seconds = (chunk[start : start + RATE] for start in range(0, len(chunk), RATE))
    middles = (second[EDGE_SAMPLES:-EDGE_SAMPLES] for second in seconds)
    return [len(middle) > 0 and middle.max() - middle.min() > SILENT_RANGE for middle in middles]
