"""Intervals from a stream of samples, in bounded memory. Every check on decoded audio is here."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from math import ceil

import numpy as np

from spkframe._utils.errors import AccessError, AudioError
from spkframe.data.arrays import Floats
from spkframe.data.recording import AudioInfo, Recording
from spkframe.plugin.inputs import Header

MAX_HOURS = 6
MIN_RATE, MAX_RATE = 1_000, 768_000
MAX_CHANNELS = 64
# Some programs store 32-bit integers as floats. Anything larger is damage, and would overflow.
MAX_MAGNITUDE = 2.0**32
# Lossy encoders pad their last frames, so their headers are not exact.
LOSSY_SLACK_SECONDS = 0.25
RESAMPLER_MARGIN_SECONDS = 0.1
# Decoding through a shorter gap is quicker than opening the file again.
SEEK_GAP_SECONDS = 2.0


class Sampled(Recording):
    """Reads intervals from whatever gives a header and blocks of samples.

    Values are remembered by hand: on Python 3.11 `cached_property` holds one lock for all
    instances, which would make threads take turns. They are set through `vars`, since a subclass
    may be frozen.
    """

    channel: int | None
    _known_header: Header | None = None
    _digest = ""

    @abstractmethod
    def _read_header(self) -> Header: ...

    @abstractmethod
    def _decode(self, start: int, stop: int | None) -> Iterator[Floats]: ...

    @abstractmethod
    def _hash(self) -> str: ...

    @property
    def info(self) -> AudioInfo:
        header = self._header()
        seconds = (header.samples or 0) / header.rate
        return AudioInfo(seconds, header.rate, header.channels, header.loss)

    @property
    def seekable(self) -> bool:
        return self._header().seekable

    @property
    def digest(self) -> str:
        if not self._digest:
            self._header()  # Audio that cannot be read has no digest.
            with self._named():
                vars(self)["_digest"] = self._hash()
        return self._digest

    def read(self, intervals: Sequence[tuple[float, float]], rate: int) -> Iterator[Floats]:
        header = self._header()
        seconds = self.info.seconds
        inside = [(min(max(start, 0), seconds), min(end, seconds)) for start, end in intervals]
        with self._named():
            for run in _runs(inside, SEEK_GAP_SECONDS if header.seekable else np.inf):
                first, last = _to_decode(header, run[0][0], max(end for _, end in run), rate)
                blocks = self._mono(self._checked(header, first, last), header)
                if rate != header.rate:
                    blocks = _resample(blocks, header.rate, rate)
                offset = first * rate // header.rate
                ranges = [
                    (round(start * rate) - offset, round(end * rate) - offset) for start, end in run
                ]
                yield from _cut(blocks, ranges)

    def _header(self) -> Header:
        header = self._known_header
        if header is None:
            with self._named():
                header = self._read_header()
                _check_shape(header, self.channel)
                if header.samples is None:
                    header = replace(header, samples=sum(map(len, self._checked(header, 0, None))))
                if not header.samples:
                    raise AudioError("empty or truncated: it holds no samples.")
                _check_length(header.samples, header.rate)
            vars(self)["_known_header"] = header
        return header

    def _checked(self, header: Header, start: int, stop: int | None) -> Iterator[Floats]:
        """The decoded blocks, unless they are damaged, too long, or shorter than promised."""
        position = start
        for block in self._decode(start, stop):
            if not np.abs(block).max(initial=0) <= MAX_MAGNITUDE:
                raise AudioError(
                    f"has NaN, infinite or absurdly large samples after "
                    f"{position / header.rate:.1f} s. Export it again from its source."
                )
            position += len(block)
            _check_length(position, header.rate)
            yield block
        promised = header.samples or 0
        slack = 0 if header.seekable else LOSSY_SLACK_SECONDS * header.rate
        if position + slack < (promised if stop is None else stop):
            raise AudioError(
                f"truncated: its header promises {promised / header.rate:.2f} s, but the audio "
                f"ends by {position / header.rate:.2f} s. Copy or export it again."
            )

    def _mono(self, blocks: Iterator[Floats], header: Header) -> Iterator[Floats]:
        if self.channel is None and header.channels > 1:
            return _mix(blocks, header.rate)
        return (block[:, self.channel or 0] for block in blocks)

    @contextmanager
    def _named(self) -> Iterator[None]:
        """Puts the recording's name in front of an error."""
        try:
            yield
        except AudioError as error:
            raise type(error)(error.cause, self) from None
        except FileNotFoundError:
            raise AccessError("no such file.", self) from None
        except OSError as error:
            raise AccessError(f"cannot be read ({error.strerror or error}).", self) from None


def _check_shape(header: Header, channel: int | None) -> None:
    if not MIN_RATE <= header.rate <= MAX_RATE:
        raise AudioError(
            f"its sample rate of {header.rate:,} Hz is not between {MIN_RATE:,} and {MAX_RATE:,}."
        )
    if not 1 <= header.channels <= MAX_CHANNELS:
        raise AudioError(f"it has {header.channels:,} channels; the limit is {MAX_CHANNELS}.")
    if channel is not None and not 0 <= channel < header.channels:
        raise AudioError(f"no such channel: the file has {header.channels}.")


def _check_length(samples: int, rate: int) -> None:
    if samples > MAX_HOURS * 3600 * rate:
        raise AudioError(f"longer than the limit of {MAX_HOURS} hours. Cut it into parts.")


def _runs(intervals: list[tuple[float, float]], gap: float) -> list[list[tuple[float, float]]]:
    """Groups of intervals that one pass of the decoder serves."""
    runs: list[list[tuple[float, float]]] = []
    reached = 0.0
    for start, end in intervals:
        if not runs or start > reached + gap or start < runs[-1][-1][0]:
            runs.append([])
        runs[-1].append((start, end))
        reached = max(reached, end)
    return runs


def _to_decode(header: Header, start: float, end: float, rate: int) -> tuple[int, int | None]:
    """The file's samples that give the same `start` to `end` seconds as decoding it all would."""
    if not header.seekable:
        return 0, None
    if header.rate == rate and header.channels == 1:
        return round(start * rate), round(max(start, end) * rate)
    # Whole seconds are where the two rates' samples coincide, and where mixing decides.
    first = max(int(start - RESAMPLER_MARGIN_SECONDS), 0) * header.rate
    last = ceil(max(start, end) + RESAMPLER_MARGIN_SECONDS) * header.rate
    return first, min(last, header.samples or 0)


def _cut(blocks: Iterator[Floats], ranges: Iterable[tuple[int, int]]) -> Iterator[Floats]:
    """A copy of each (start, stop) range of the stream. Ranges start in order and may overlap."""
    held: deque[tuple[int, Floats]] = deque()  # Blocks, each after the number of its first sample.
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
            end = len(block) if stop is None else stop - position
            yield block[max(start - position, 0) : end]
        position += len(block)


def _mix(blocks: Iterator[Floats], rate: int) -> Iterator[Floats]:
    """The mean of the channels, with any that would cancel the others turned over first.

    Polarity is judged on each whole second, so that a part of a file mixes as the whole does.
    """
    for second in _cut(blocks, ((start, start + rate) for start in count(0, rate))):
        if not len(second):
            return
        total, *others = second.T
        for channel in others:
            added, subtracted = total + channel, total - channel
            # A 6 dB margin leaves alone unrelated channels, and the faint echo in a call.
            cancels = 4 * added.var(dtype=np.float64) < subtracted.var(dtype=np.float64)
            total = subtracted if cancels else added
        yield total / np.float32(second.shape[1])


def _resample(blocks: Iterator[Floats], source_rate: int, rate: int) -> Iterator[Floats]:
    import soxr

    stream = soxr.ResampleStream(source_rate, rate, 1, dtype="float32")
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block))
    yield stream.resample_chunk(np.empty(0, np.float32), last=True)
