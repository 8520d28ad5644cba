"""One sound track's packets, decoded with PyAV. A packet that fails leaves a hole of its length."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from spkframe.audio import OtherFormat
from spkframe.plugin import AudioError, Floats
from spkframe_audio.integrity import DAMAGED, bytes_at

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet
    from av.container import InputContainer

# In the others, FFmpeg makes timestamps up by counting the packets that it finds.
STORE_TIMESTAMPS = frozenset(
    {"mov", "matroska", "asf", "avi", "flv", "mpeg", "mpegts", "mxf", "nut", "rm", "wtv"}
    | {"ogg", "flac"}
)
# Frames end to end, between which FFmpeg passes over whatever it does not recognise.
BARE_FRAMES = frozenset({"mp3", "aac", "ac3", "eac3"})
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
MAX_READ_FAILURES = 100
AMR_RATES = {"amrnb": 8000, "amrwb": 16000}
AMR_FRAME_SECONDS = 0.02
MAX_AMR_PAUSE_BYTES = 6


class Piece(NamedTuple):
    time: float | None
    """Seconds on the container's clock, if the file says."""
    seconds: float
    frame: "AudioFrame | None"
    """None where the sound could not be decoded."""


class _Cursor(io.RawIOBase):
    """Part of a file, with a position of its own so that tracks can be read side by side."""

    def __init__(self, file: BinaryIO, part: range) -> None:
        self._file, self._part = file, part
        self._position = 0
        self.name = getattr(file, "name", "")

    def read(self, size: int = -1) -> bytes:
        left = self._part[self._position :]
        data = bytes_at(self._file, left.start, len(left if size < 0 else left[:size]))
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: len(self._part)}
        position = origins[whence] + offset
        if position < 0:
            return -1  # FFmpeg's sign of failure. PyAV would keep an exception and raise it later.
        self._position = position
        return position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def format_of(container: "InputContainer") -> str:
    return container.format.name.partition(",")[0]


def coding_of(frame: "AudioFrame") -> tuple[int, str, str]:
    """What one resampler needs all of its frames to share."""
    return frame.rate, frame.layout.name, frame.format.name


def as_block(frame: "AudioFrame") -> Floats:
    """[sample, channel] from a frame of interleaved floats."""
    return np.asarray(frame.to_ndarray(), np.float32).reshape(frame.samples, -1)


@contextmanager
def opened(file: BinaryIO, part: range, demuxers: str) -> "Iterator[InputContainer]":
    container = open_container(_Cursor(file, part), demuxers)
    if format_of(container) == "aac":
        # Its packets are whole frames already, and the parser would hide where bytes were skipped.
        container.close()
        container = open_container(_Cursor(file, part), demuxers, fflags="+noparse+nofillin")
    with explained(container):
        yield container


@contextmanager
def explained(container: "InputContainer") -> "Iterator[InputContainer]":
    """Closes the container, and words FFmpeg's errors for the user."""
    import av

    try:
        with container:
            yield container
    except av.error.PatchWelcomeError:
        raise AudioError(
            "it uses a part of its codec that FFmpeg lacks. Export it as WAV."
        ) from None
    except av.FFmpegError as error:
        raise AudioError(
            "truncated or damaged, or coded in a way that FFmpeg cannot follow "
            f"({error.strerror}). Copy or export it again."
        ) from None


def open_container(source: Any, demuxers: str, **options: str) -> "InputContainer":
    import av

    # With no protocol at all, the one open file is all that FFmpeg sees.
    options |= {"format_whitelist": demuxers, "protocol_whitelist": "none"}
    # Before version 19, a title that is not UTF-8 was an error unless this was given.
    old = int(av.__version__.partition(".")[0]) < 19
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if old else {}
    try:
        container: InputContainer = av.open(source, "r", container_options=options, **lenient)
    except av.FFmpegError:
        raise OtherFormat(DAMAGED) from None
    return container


def pieces(file: BinaryIO, container: "InputContainer", stream: "AudioStream") -> Iterator[Piece]:
    """The track's frames and holes, in the file's order."""
    if stream.codec_context is None:
        return
    stream.codec_context.thread_count = 1
    if format_of(container) in BARE_FRAMES:
        yield from _bare_pieces(file, container, stream)
        return
    unit = float(stream.time_base or 0)
    is_timed = format_of(container) in STORE_TIMESTAMPS
    seconds = 0.0
    for packet in packets_of(container, stream):
        time = packet.pts * unit if is_timed and packet.pts is not None else None
        frames = decoded(stream, packet)
        if frames is None and packet.size:
            yield Piece(time, seconds or (packet.duration or 0) * unit, None)
        for index, frame in enumerate(frames or ()):
            # The frame's own time is after the encoder's delay. Later frames follow the first.
            time = frame.pts * unit if is_timed and index == 0 and frame.pts is not None else None
            seconds = frame.samples / frame.rate
            yield Piece(time, seconds, frame)


def joined(
    first: Iterator[Piece], file: BinaryIO, parts: list[range], demuxers: str, track: int
) -> Iterator[Piece]:
    """A track's `first` pieces and then those in each later part of the file, on one clock."""
    end = 0.0
    for piece in first:
        end = (end if piece.time is None else piece.time) + piece.seconds
        yield piece
    for part in parts:
        with opened(file, part, demuxers) as container:
            shift = None
            for stream in container.streams.audio[track : track + 1]:
                for time, seconds, frame in pieces(file, container, stream):
                    if time is not None:
                        shift = end - time if shift is None else shift
                        end = time + shift
                    yield Piece(end, seconds, frame)
                    end += seconds


def _bare_pieces(
    file: BinaryIO, container: "InputContainer", stream: "AudioStream"
) -> Iterator[Piece]:
    """With no timestamps, a hole is as long as its bytes would play at the mean bit rate so far."""
    good_packets = good_bytes = good_end = 0
    seconds = 0.0
    ends_in_failure = False
    for packet in packets_of(container, stream):
        frames = decoded(stream, packet)
        if frames is None and packet.size:
            ends_in_failure = True
        if not frames:
            continue
        if packet.size:
            # The MP3 decoder silently skips zeros in front of a frame.
            size = len(bytes(packet).lstrip(b"\0"))
            end = (packet.pos or 0) + packet.size
            skipped_bytes = end - size - good_end
            missing = round(skipped_bytes * good_packets / good_bytes) if good_packets else 0
            if missing > 0 and not bytes_at(file, good_end, 8).startswith(TAGS):
                yield Piece(None, missing * seconds, None)
            good_packets += 1
            good_bytes += size
            good_end = end
            ends_in_failure = False
        for frame in frames:
            seconds = frame.samples / frame.rate
            yield Piece(None, seconds, frame)
    # Programs append all manner of things to an MP3.
    may_be_appended = format_of(container) == "mp3" or bytes_at(file, good_end, 8).startswith(TAGS)
    if ends_in_failure and not may_be_appended:
        yield Piece(None, seconds, None)


def packets_of(container: "InputContainer", stream: "AudioStream") -> "Iterator[Packet[Any]]":
    """Most demuxers find their place again after an error."""
    import av

    failures = 0
    while True:
        try:
            for packet in container.demux(stream):
                failures = 0
                yield packet
        except av.FFmpegError:
            failures += 1
            if failures > MAX_READ_FAILURES:
                raise
        except IndexError:  # PyAV's, at the end of a file in which a new stream appeared part way.
            return
        else:
            return


def decoded(stream: "AudioStream", packet: "Packet[Any]") -> "list[AudioFrame] | None":
    """None if the packet cannot be decoded."""
    import av

    try:
        if stream.codec_context.name in AMR_RATES:
            return list(_amr_frames(stream, packet))
        return [frame for frame in stream.decode(packet) if frame.rate and frame.samples]
    except av.FFmpegError:
        return None


def _amr_frames(stream: "AudioStream", packet: "Packet[Any]") -> "Iterator[AudioFrame]":
    """A phone sends no speech in a pause. Most FFmpegs fail there, so the pause is made silence."""
    import av

    rate = AMR_RATES[stream.codec_context.name]
    sample_format = stream.codec_context.format
    assert sample_format is not None  # The decoder sets it when the file is opened.
    for part in stream.codec_context.parse(bytes(packet) if packet.size else None):
        if part.size > MAX_AMR_PAUSE_BYTES:
            [frame] = stream.decode(part)
        else:
            silence = np.zeros((1, round(AMR_FRAME_SECONDS * rate)), np.float32)
            frame = av.AudioFrame.from_ndarray(silence, sample_format.name, "mono")
            frame.rate = rate
        frame.pts = packet.pts
        yield frame
