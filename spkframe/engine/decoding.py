"""Reading samples. Audio that is slow to decode is decoded once, and then read from the cache."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from spkframe.arrays import Floats
from spkframe.engine.hashing import digest
from spkframe.engine.store import Store
from spkframe.hdf5 import Document
from spkframe.recording import Recording

PIECE_SECONDS = 120
# Raise this when a change to a reader alters the samples that a file decodes to.
DECODER_VERSION = 1


def read(
    store: Store, recording: Recording, intervals: Sequence[tuple[float, float]], rate: int
) -> Iterator[Floats]:
    """As `Recording.read`."""
    if recording.seekable or store.folder is None:
        yield from recording.read(intervals, rate)
        return

    @lru_cache(maxsize=2)
    def piece(index: int) -> Floats:
        key = _key(recording, rate, index)
        if (document := store.load("audio", key)) is not None:
            return document.arrays["samples"]
        return decode(store, recording, rate, wanted=index)

    size, count = PIECE_SECONDS * rate, _piece_count(recording)
    for start, end in intervals:
        first, last = round(start * rate), round(end * rate)
        indices = range(first // size, min(math.ceil(last / size), count))
        parts = [piece(i)[max(first - i * size, 0) : last - i * size] for i in indices]
        yield np.concatenate(parts) if parts else np.empty(0, np.float32)


def is_decoded(store: Store, recording: Recording, rate: int) -> bool:
    last = _piece_count(recording) - 1
    return recording.seekable or store.has("audio", _key(recording, rate, last))


def decode(store: Store, recording: Recording, rate: int, wanted: int = 0) -> Floats:
    """Cache the whole recording, and return one piece of it."""
    seconds = recording.info.seconds
    starts = [index * PIECE_SECONDS for index in range(_piece_count(recording))]
    intervals = [(start, min(start + PIECE_SECONDS, seconds)) for start in starts]
    for index, samples in enumerate(recording.read(intervals, rate)):
        settings = {"rate": rate, "start": starts[index]}
        store.save("audio", _key(recording, rate, index), Document(settings, {"samples": samples}))
        if index == wanted:
            result = samples
    return result


def _piece_count(recording: Recording) -> int:
    return max(1, math.ceil(recording.info.seconds / PIECE_SECONDS))


def _key(recording: Recording, rate: int, piece: int) -> str:
    return digest("audio", DECODER_VERSION, recording.digest, rate, piece)
