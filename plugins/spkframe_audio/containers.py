"""MP3, and the MP4 and Matroska containers, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from spkframe.audio import Header, Reader
from spkframe.plugin import AudioError, Floats

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

# FFmpeg goes by content, so a playlist named `a.m4a` would have it fetch whatever that lists.
# It may use these demuxers only, and no protocol at all: the one open file is all that it sees.
CONFINED = {"format_whitelist": "mp3,aac,mov,matroska", "protocol_whitelist": "none"}
MP3_PADDING_SECONDS = 0.25


class ContainerReader(Reader):
    """MP3, AAC, and the first sound track of M4A, MP4, WebM and Matroska, through PyAV."""

    name = "pyav"
    suffixes = (".mp3", ".aac", ".m4a", ".mp4", ".mov", ".3gp", ".webm", ".mka", ".mkv")

    def header(self, file: BinaryIO) -> Header:
        with _opened(file) as (container, stream):
            # The first frame knows better than the container, which HE-AAC leaves at half rate.
            frame = next(_frames(container, stream), None)
            if frame is None:
                raise AudioError("empty or truncated: it holds no samples.")
            seconds = _seconds(container, stream, frame)
            samples = round(seconds * frame.rate) if seconds else None
            return Header(samples, frame.rate, frame.layout.nb_channels, seekable=False)

    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        import av

        with _opened(file) as (container, stream):
            to_floats = av.AudioResampler(format="flt")
            shapes = set()
            for frame in _frames(container, stream):
                shapes.add((frame.rate, frame.layout.name, frame.format.name))
                if len(shapes) > 1:
                    raise AudioError("its rate or channels change part way. Export it as WAV.")
                for floats in to_floats.resample(frame):
                    samples = np.asarray(floats.to_ndarray(), np.float32)
                    yield samples.reshape(-1, frame.layout.nb_channels)


@contextmanager
def _opened(file: BinaryIO) -> "Iterator[tuple[InputContainer, AudioStream]]":
    import av

    message = "not audio of the kind that its suffix says, or truncated"
    remedy = "Correct the suffix, or export it again."
    try:
        with av.open(file, "r", container_options=CONFINED, metadata_errors="replace") as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise AudioError("not audio: it has no sound track that can be decoded.")
            message, remedy = "truncated or damaged", "Copy or export it again."
            stream = container.streams.audio[0]
            stream.codec_context.thread_count = 1
            yield container, stream
    except av.FFmpegError as error:
        raise AudioError(f"{message} ({error.strerror}). {remedy}") from None


def _frames(container: "InputContainer", stream: "AudioStream") -> "Iterator[AudioFrame]":
    import av

    # An MP3's tags can pass for packets. If real ones are lost, the audio comes out too short.
    tolerated = (av.InvalidDataError,) if container.format.name == "mp3" else ()
    for packet in container.demux(stream):
        with suppress(*tolerated):
            yield from stream.decode(packet)


def _seconds(
    container: "InputContainer", stream: "AudioStream", first: "AudioFrame"
) -> float | None:
    """None where the file gives only a guess, or the length of some other track."""
    unit = float(stream.time_base or 0)
    stated = (stream.duration or 0) * unit
    if container.format.name == "mp3":
        packets = sum(packet.duration or 0 for packet in container.demux(stream))
        counted = first.samples / first.rate + packets * unit
        # Only an encoder that also noted its delay has stated the length; else that is a guess.
        is_stated = stream.start_time and counted < stated + MP3_PADDING_SECONDS
        return stated if is_stated else counted
    if container.format.name == "aac":
        return None
    if not stated and container.duration and len(container.streams) == 1:
        return (container.duration - max(container.start_time or 0, 0)) / 1e6
    return stated or None
