"""Operations on a stream of sample blocks, each in bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from spkframe.data.arrays import Floats


def cut(blocks: Iterator[Floats], ranges: Iterable[tuple[int, int]]) -> Iterator[Floats]:
    """A copy of each (start, stop) range of the stream. Ranges start in order and may overlap."""
    held: deque[tuple[int, Floats]] = deque()
    end = 0
    for start, stop in ranges:
        while held and held[0][0] + len(held[0][1]) <= start:
            held.popleft()
        while end < stop and (block := next(blocks, None)) is not None:
            if end + len(block) > start:
                held.append((end, block))
            end += len(block)
        parts = [block[max(start - at, 0) : stop - at] for at, block in held if at < stop]
        yield np.concatenate(parts) if parts else np.empty(0, np.float32)


def between(blocks: Iterator[Floats], start: int, stop: int | None) -> Iterator[Floats]:
    """The stream from sample `start` to `stop`, or to its end."""
    position = 0
    for block in blocks:
        if stop is not None and position >= stop:
            return
        if position + len(block) > start:
            yield block[max(start - position, 0) : None if stop is None else stop - position]
        position += len(block)


def mix(blocks: Iterator[Floats], rate: int) -> Iterator[Floats]:
    """The mean of the channels, with any that would cancel the others turned over first.

    Polarity is judged on each whole second, so that a part of a file mixes as the whole does.
    """
    for second in cut(blocks, ((start, start + rate) for start in count(0, rate))):
        if not len(second):
            return
        total, *others = second.T
        for channel in others:
            added, subtracted = total + channel, total - channel
            # A 6 dB margin leaves alone unrelated channels, and the faint echo in a call.
            cancels = 4 * added.var(dtype=np.float64) < subtracted.var(dtype=np.float64)
            total = subtracted if cancels else added
        yield total / np.float32(second.shape[1])


def resample(blocks: Iterator[Floats], source_rate: int, rate: int) -> Iterator[Floats]:
    import soxr

    stream = soxr.ResampleStream(source_rate, rate, 1, dtype="float32")
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block))
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)
