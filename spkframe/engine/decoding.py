"""Reading samples. Audio that is slow to decode is decoded once, and then read from the cache."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioFile
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import PHONE_CLASSES, UNLABELLED
from spkframe.data.recording import Recording
from spkframe.engine.sources import readers_key
from spkframe.engine.store import Shelf, Store

PIECE_SECONDS = 120


class Decoder:
    """Remembers the last little that it read, as neighbouring excerpts often share a recording."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._piece = lru_cache(maxsize=2)(partial(_piece, store))
        self._track = lru_cache(maxsize=4)(_phone_track)

    def read(
        self, recording: Recording, intervals: Sequence[tuple[float, float]], rate: int
    ) -> Iterator[Floats]:
        """As `Recording.read`."""
        if recording.seekable or self._store.folder is None:
            yield from recording.read(intervals, rate)
            return
        size, count = PIECE_SECONDS * rate, _piece_count(recording)
        for start, end in intervals:
            first, last = round(start * rate), round(end * rate)
            parts = [
                self._piece(recording, rate, index)[
                    max(first - index * size, 0) : last - index * size
                ]
                for index in range(first // size, min(math.ceil(last / size), count))
            ]
            yield np.concatenate(parts) if parts else np.empty(0, np.float32)

    def phones(self, recording: Recording, times: Floats) -> Ints:
        """[time] the phone class at each of these seconds into the recording."""
        starts, ends, classes = self._track(recording)
        index = np.searchsorted(starts, times, side="right") - 1
        return np.where(times < ends[index], classes[index], np.int8(UNLABELLED))


def _phone_track(recording: Recording) -> tuple[Floats, Floats, Ints]:
    """Starts, ends and classes, after an empty phone that comes before any time."""
    phones = recording.phones()
    return (
        np.array([-np.inf, *(phone.start for phone in phones)]),
        np.array([-np.inf, *(phone.end for phone in phones)]),
        np.array(
            [UNLABELLED, *(PHONE_CLASSES.index(each.phone_class) for each in phones)], np.int8
        ),
    )


def _piece(store: Store, recording: Recording, rate: int, index: int) -> Floats:
    if (document := store.load(_shelf(recording), _key(recording, rate, index))) is not None:
        return document.arrays["samples"]
    return decode(store, recording, rate, wanted=index)


def is_decoded(store: Store, recording: Recording, rate: int) -> bool:
    last = _piece_count(recording) - 1
    return recording.seekable or store.has(_shelf(recording), _key(recording, rate, last))


def decode(store: Store, recording: Recording, rate: int, wanted: int = 0) -> Floats:
    """Cache the whole recording, and return one piece of it."""
    seconds = recording.info.seconds
    starts = [index * PIECE_SECONDS for index in range(_piece_count(recording))]
    intervals = [(start, min(start + PIECE_SECONDS, seconds)) for start in starts]
    for index, samples in enumerate(recording.read(intervals, rate)):
        settings = {"rate": rate, "start": starts[index]}
        store.save(
            _shelf(recording),
            _key(recording, rate, index),
            Document(settings, {"samples": samples}),
        )
        if index == wanted:
            result = samples
    return result


def _shelf(recording: Recording) -> Shelf:
    return "audio" if isinstance(recording, AudioFile) else "generated"


def _piece_count(recording: Recording) -> int:
    return max(1, math.ceil(recording.info.seconds / PIECE_SECONDS))


def _key(recording: Recording, rate: int, piece: int) -> str:
    return digest("audio", readers_key(), recording.digest, rate, piece)
