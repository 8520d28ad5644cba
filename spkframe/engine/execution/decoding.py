"""Reading samples. Audio that is slow to decode is decoded once, and then read from the cache."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioFile
from spkframe.corpora.scanning import chunks_of
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import PHONE_CLASSES, UNLABELLED
from spkframe.data.recording import Recording
from spkframe.engine.execution.keys import readers_key
from spkframe.engine.execution.store import DiskStore, Store

PIECE_SECONDS = 120


class Decoder:
    """Remembers the last pieces that it read, as neighbouring excerpts often share a recording."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._piece = lru_cache(maxsize=2)(partial(_piece, store))
        self._track = lru_cache(maxsize=4)(_phone_track)

    def read(
        self, recording: Recording, intervals: Sequence[tuple[float, float]], rate: int
    ) -> Iterator[Floats]:
        """As `Recording.read`."""
        if recording.seekable or not isinstance(self._store, DiskStore):
            yield from recording.read(intervals, rate)
            return
        size = PIECE_SECONDS * rate
        count = max(1, math.ceil(recording.info.seconds / PIECE_SECONDS))
        for start, end in intervals:
            first, last = round(start * rate), round(end * rate)
            parts = []
            for index in range(first // size, min(math.ceil(last / size), count)):
                piece = self._piece(recording, rate, index)
                offset = index * size
                parts.append(piece[max(first - offset, 0) : last - offset])
            yield np.concatenate(parts) if parts else np.empty(0, np.float32)

    def phones(self, recording: Recording, times: Floats) -> Ints:
        """[time] the phone class at each of these seconds into the recording."""
        starts, ends, classes = self._track(recording)
        index = np.searchsorted(starts, times, side="right") - 1
        return np.where(times < ends[index], classes[index], np.int8(UNLABELLED))


class OnceDecoder(Decoder):
    """For one task. It decodes the recordings that it is told to `hold` only once."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._whole: dict[tuple[Recording, int], Floats] = {}

    def hold(self, recording: Recording, rate: int) -> None:
        # A part that is resampled alone differs in its last digits, and features must not.
        if recording.info.rate == rate or not recording.seekable:
            (samples,) = super().read(recording, [(0.0, recording.info.seconds)], rate)
            self._whole[recording, rate] = samples

    def read(
        self, recording: Recording, intervals: Sequence[tuple[float, float]], rate: int
    ) -> Iterator[Floats]:
        if (samples := self._whole.get((recording, rate))) is None:
            return super().read(recording, intervals, rate)
        return (samples[round(start * rate) : round(end * rate)] for start, end in intervals)


def _phone_track(recording: Recording) -> tuple[Floats, Floats, Ints]:
    """Starts, ends and classes, after an empty phone that comes before any time."""
    phones = recording.phones()
    starts = [-np.inf] + [phone.start for phone in phones]
    ends = [-np.inf] + [phone.end for phone in phones]
    classes = [UNLABELLED] + [PHONE_CLASSES.index(phone.phone_class) for phone in phones]
    return np.array(starts), np.array(ends), np.array(classes, np.int8)


def _piece(store: Store, recording: Recording, rate: int, index: int) -> Floats:
    """If it is not cached, the whole recording is decoded and each of its pieces is saved."""
    if (document := store.load(_key(recording, rate, index))) is not None:
        return document.arrays["samples"]
    intervals = chunks_of(recording, PIECE_SECONDS) or [(0.0, 0.0)]
    is_generated = not isinstance(recording, AudioFile)
    for number, samples in enumerate(recording.read(intervals, rate)):
        piece = Document({"rate": rate, "start": intervals[number][0]}, {"samples": samples})
        store.save(_key(recording, rate, number), piece, intermediate=is_generated)
        if number == index:
            wanted = samples
    return wanted


def _key(recording: Recording, rate: int, piece: int) -> str:
    return digest("audio", readers_key(), recording.digest, rate, piece)
