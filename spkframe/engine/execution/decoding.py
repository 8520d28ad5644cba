"""Reading samples. Audio that is slow to decode is decoded once, and then read from the cache."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioFile
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import PHONE_CLASSES, UNLABELLED
from spkframe.data.recording import Recording
from spkframe.engine.execution.sources import readers_key
from spkframe.engine.execution.store import Shelf, Store

PIECE_SECONDS = 120
_FULL_SCALE = np.float32(2**15)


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
        if self._store.folder is None or (
            recording.seekable and not _is_held(self._store, recording, rate)
        ):
            yield from recording.read(intervals, rate)
            return
        size, count = PIECE_SECONDS * rate, _piece_count(recording)
        for start, end in intervals:
            first, last = round(start * rate), round(end * rate)
            parts = []
            for index in range(first // size, min(math.ceil(last / size), count)):
                piece, at = self._piece(recording, rate, index), index * size
                parts.append(_as_floats(piece[max(first - at, 0) : last - at]))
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


def _piece(store: Store, recording: Recording, rate: int, index: int) -> NDArray[Any]:
    if (document := store.load(_shelf(recording), _key(recording, rate, index))) is not None:
        return document.arrays["samples"]
    if recording.seekable:
        return next(recording.read([_pieces_of(recording)[index]], rate))
    for number, samples in enumerate(decode(store, recording, rate)):
        if number == index:
            wanted = samples
    return wanted


def is_decoded(store: Store, recording: Recording, rate: int) -> bool:
    return recording.seekable or _is_held(store, recording, rate)


def is_compressed_as_is(recording: Recording, rate: int) -> bool:
    """Whether it is a file such as FLAC whose samples need no resampling or mixing.

    A copy of them reads five times as fast, and any part of it is exactly what the file gives.
    """
    if not isinstance(recording, AudioFile) or not recording.seekable:
        return False
    info = recording.info
    with suppress(OSError):  # Reading it will say why.
        is_compressed = recording.path.stat().st_size < 2 * info.seconds * rate
        return is_compressed and (info.rate, info.channels) == (rate, 1)
    return False


def decode(store: Store, recording: Recording, rate: int) -> Iterator[Floats]:
    """The whole recording in pieces, each of which is cached."""
    intervals = _pieces_of(recording)
    for index, samples in enumerate(recording.read(intervals, rate)):
        settings = {"rate": rate, "start": intervals[index][0]}
        arrays = {"samples": _compact(samples) if recording.seekable else samples}
        store.save(_shelf(recording), _key(recording, rate, index), Document(settings, arrays))
        yield samples


def _pieces_of(recording: Recording) -> list[tuple[float, float]]:
    starts = [index * PIECE_SECONDS for index in range(_piece_count(recording))]
    return [(start, min(start + PIECE_SECONDS, recording.info.seconds)) for start in starts]


def _compact(samples: Floats) -> NDArray[Any]:
    """As 16-bit integers, if that loses nothing."""
    scaled = samples * _FULL_SCALE
    with np.errstate(invalid="ignore"):
        integers = scaled.astype(np.int16)
    return integers if np.array_equal(integers, scaled) else samples


def _as_floats(stored: NDArray[Any]) -> Floats:
    return stored * (1 / _FULL_SCALE) if stored.dtype == np.int16 else stored


def _is_held(store: Store, recording: Recording, rate: int) -> bool:
    return store.has(_shelf(recording), _key(recording, rate, _piece_count(recording) - 1))


def _shelf(recording: Recording) -> Shelf:
    """Only lossy audio is slow enough to be worth its room after the run."""
    return "audio" if isinstance(recording, AudioFile) and not recording.seekable else "scratch"


def _piece_count(recording: Recording) -> int:
    return max(1, math.ceil(recording.info.seconds / PIECE_SECONDS))


def _key(recording: Recording, rate: int, piece: int) -> str:
    return digest("audio", readers_key(), recording.digest, rate, piece)
