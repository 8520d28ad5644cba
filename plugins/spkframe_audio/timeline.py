"""From decoded frames to samples on a player's clock, with several tracks as the channels of one.

Timestamps may jitter, jump or be wrong.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from spkframe.plugin import Floats
from spkframe_audio.packets import Piece, as_block, coding_of

if TYPE_CHECKING:
    from av import AudioFrame, AudioLayout

TOLERANCE_SECONDS = 0.03
"""Containers round their timestamps, so sound that is this near to its time is left unbroken."""
MIN_AGREEING, MAX_AGREEING = 3, 32
"""A jump counts only if the timestamps of the frames that follow it agree."""
MAX_GAP_SECONDS, MAX_OVERLAP_SECONDS = 3600, 0.5
"""A larger jump is a new clock, as where two files were joined, and the sound goes straight on."""
BLOCK_SAMPLES = 1 << 15
MAX_LOSSY_MAGNITUDE = 4.0
"""A damaged packet that still decodes can be thousands of times louder than full scale."""
MAX_LAG_SECONDS = 0.06
SAME_SOUND_CORRELATION = 0.8


class Timeline:
    """Yields each frame with its start in seconds. Frames never overlap. It can be read once."""

    def __init__(self, pieces: Iterator[Piece], first: float | None, origin: float) -> None:
        """On the container's clock, the track starts at `first`, and the recording at `origin`."""
        self._pieces = pieces
        late = 0.0 if first is None else first - origin
        self.end = late if 0 <= late <= MAX_GAP_SECONDS else 0.0
        """Seconds into the recording at which the last piece that was read ends."""
        self._zero = self._first_zero = origin + late - self.end
        """What the container's clock reads at the recording's start. A new clock moves `_zero`."""
        self.lost = 0.0
        """Seconds of holes, gaps and overlaps. A late start loses nothing."""
        self.first_loss = 0.0

    @property
    def length(self) -> float:
        """Seconds read so far, with any jump forward of the clock, which a header counts too."""
        return self.end + max(self._zero - self._first_zero, 0)

    def __iter__(self) -> "Iterator[tuple[float, AudioFrame]]":
        ahead = deque(islice(self._pieces, MAX_AGREEING))
        while ahead:
            piece = ahead[0]
            jump = self._jump(ahead)
            if jump > 0:
                self.lose(jump)
                self.end += jump
            if jump < -piece.seconds / 2:  # It mostly repeats time that has passed, and is dropped.
                self.lose(piece.seconds)
            else:
                if piece.frame is None:
                    self.lose(piece.seconds)
                else:
                    yield self.end, piece.frame
                self.end += piece.seconds
            ahead.popleft()
            ahead.extend(islice(self._pieces, 1))

    def lose(self, seconds: float) -> None:
        """Counts sound that is missing from here on."""
        if not self.lost:
            self.first_loss = self.end
        self.lost += seconds

    def _jump(self, ahead: deque[Piece]) -> float:
        """Seconds of gap before the next piece, or of overlap if negative."""
        time = ahead[0].time
        if time is None or abs(time - self._zero - self.end) <= TOLERANCE_SECONDS:
            return 0.0
        shifts = []
        position = self.end
        for piece in ahead:
            if piece.time is not None:
                shifts.append(piece.time - self._zero - position)
            position += piece.seconds
        jump = min(shifts, key=abs)
        agree = min(shifts) > TOLERANCE_SECONDS or max(shifts) < -TOLERANCE_SECONDS
        clock_is_stopped = shifts[0] - shifts[-1] > (position - self.end) / 2
        if len(shifts) < MIN_AGREEING or not agree or (jump < 0 and clock_is_stopped):
            return 0.0
        is_first_clock_again = abs(self._zero + jump - self._first_zero) <= TOLERANCE_SECONDS
        if is_first_clock_again or not -MAX_OVERLAP_SECONDS <= jump <= MAX_GAP_SECONDS:
            self._zero += jump
            return 0.0
        return jump


def samples(
    frames: "Iterable[tuple[float, AudioFrame]]", rate: int, layout: "AudioLayout", lossy: bool
) -> Iterator[Floats]:
    """[sample, channel] blocks from time 0, with silence wherever there is no frame."""
    position = 0
    for (start, _), run in groupby(_by_run(frames), key=itemgetter(0)):
        due = round(start * rate)
        yield from silence(due - position, layout.nb_channels)
        position = max(position, due)
        for block in _converted((frame for _, frame in run), rate, layout):
            position += len(block)
            yield block.clip(-MAX_LOSSY_MAGNITUDE, MAX_LOSSY_MAGNITUDE) if lossy else block


def silence(count: int, channels: int) -> Iterator[Floats]:
    for at in range(0, count, BLOCK_SAMPLES):
        yield np.zeros((min(BLOCK_SAMPLES, count - at), channels), np.float32)


def _by_run(
    frames: "Iterable[tuple[float, AudioFrame]]",
) -> "Iterator[tuple[tuple[float, object], AudioFrame]]":
    """Each frame's run, and the frame. A run is unbroken, and is known by its start and coding."""
    end = 0.0
    run: tuple[float, object] = (0.0, None)
    for start, frame in frames:
        coding = coding_of(frame)
        if start != end or coding != run[1]:
            run = start, coding
        end = start + frame.samples / frame.rate
        yield run, frame


def _converted(
    frames: "Iterator[AudioFrame]", rate: int, layout: "AudioLayout"
) -> Iterator[Floats]:
    """[sample, channel] blocks at this rate and layout, from frames that are all coded alike."""
    import av

    first = next(frames)
    given, wanted = first.layout.nb_channels, layout.nb_channels
    # FFmpeg would change the level by 3 dB on the way to or from mono.
    remixes = given != wanted and min(given, wanted) > 1
    resampler = av.AudioResampler("flt", layout if remixes else None, rate)
    batches = _batches(chain([first], frames))
    for batch in chain(batches, [None]):  # None flushes the resampler.
        for floats in resampler.resample(batch):
            block = as_block(floats)
            if block.shape[1] != wanted:
                block = block.mean(axis=1, keepdims=True).repeat(wanted, axis=1)
            yield block


def _batches(frames: "Iterator[AudioFrame]") -> "Iterator[AudioFrame]":
    """Converting each short frame by itself would take longer than decoding it."""
    import av

    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        queue.write(frame)
        if queue.samples >= BLOCK_SAMPLES and (batch := queue.read()):
            yield batch
    if batch := queue.read():
        yield batch


class _TrackBuffer:
    def __init__(self, blocks: Iterator[Floats], channels: int) -> None:
        self._blocks = blocks
        self._held: Floats = np.empty((0, channels), np.float32)

    def peek(self, count: int) -> Floats:
        """The next `count` samples, with silence past the track's end."""
        while len(self._held) < count and (block := next(self._blocks, None)) is not None:
            self._held = np.concatenate([self._held, block])
        part = self._held[:count]
        return np.pad(part, ((0, count - len(part)), (0, 0)))

    def advance(self, count: int) -> None:
        """A negative count delays the track."""
        self._held = self._held[count:] if count >= 0 else np.pad(self._held, ((-count, 0), (0, 0)))

    def has_ended(self) -> bool:
        self.peek(1)
        return not len(self._held)


def side_by_side(
    blocks: Sequence[Iterator[Floats]], channels: Sequence[int], rate: int
) -> Iterator[Floats]:
    """The channels of all tracks, a second at a time, until the last track ends.

    A copy or a mix of other tracks is often a few milliseconds off, which would colour the voices
    when channels are averaged. So a track is lined up once it shares its sound with an earlier one.
    """
    tracks = list(map(_TrackBuffer, blocks, channels))
    unaligned = set(tracks[1:])
    while not all(track.has_ended() for track in tracks):
        parts: list[Floats] = []
        for track in tracks:
            if track in unaligned:
                earlier = np.hstack(parts).sum(axis=1)
                if (lag := _lag(track.peek(rate).sum(axis=1), earlier, rate)) is not None:
                    track.advance(lag)
                    unaligned.remove(track)
            parts.append(track.peek(rate))
            track.advance(rate)
        yield np.hstack(parts)


def _lag(sound: Floats, reference: Floats, rate: int) -> int | None:
    """By how many samples `sound` is later, if the two are the same sound."""
    # Differences leave out offsets and mains hum, which unrelated tracks share.
    sound, reference = np.diff(sound), np.diff(reference)
    scale = np.linalg.norm(sound) * np.linalg.norm(reference)
    if not scale:
        return None
    reach = round(MAX_LAG_SECONDS * rate)
    size = rate * 5 // 4  # A second, padded so that the correlation does not wrap round.
    products = np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(reference, size).conj(), size)
    near = np.abs(np.roll(products, reach)[: 2 * reach + 1])
    return int(near.argmax()) - reach if near.max() > SAME_SOUND_CORRELATION * scale else None
