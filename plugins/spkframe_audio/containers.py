"""MP4 and Matroska containers, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from spkframe.audio import Header, Reader
from spkframe.plugin import AudioError, Floats

if TYPE_CHECKING:
    from av import AudioStream
    from av.container import InputContainer

# FFmpeg goes by content, so a playlist named `a.m4a` would have it fetch whatever that lists.
# It may use these demuxers only, and no protocol at all: the one open file is all that it sees.
CONFINED = {"format_whitelist": "mov,matroska,aac", "protocol_whitelist": "none"}


class ContainerReader(Reader):
    """The first audio track of M4A, MP4, WebM, Matroska and AAC files, through PyAV."""

    name = "pyav"
    suffixes = (".m4a", ".mp4", ".mov", ".3gp", ".aac", ".webm", ".mka", ".mkv")

    def header(self, file: BinaryIO) -> Header:
        with _opened(file) as (container, stream):
            # The first frame knows better than the container, which HE-AAC leaves at half rate.
            frame = next(container.decode(stream), None)
            if frame is None:
                raise AudioError("empty or truncated: it holds no samples.")
            seconds = _stated_seconds(container, stream)
            samples = round(seconds * frame.rate) if seconds else None
            return Header(samples, frame.rate, frame.layout.nb_channels, seekable=False)

    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        import av

        with _opened(file) as (container, stream):
            to_floats = av.AudioResampler(format="flt")
            shapes = set()
            for frame in container.decode(stream):
                shapes.add((frame.rate, frame.layout.name, frame.format.name))
                if len(shapes) > 1:
                    raise AudioError("its rate or channels change part way. Export it as WAV.")
                for floats in to_floats.resample(frame):
                    samples = np.asarray(floats.to_ndarray(), np.float32)
                    yield samples.reshape(-1, frame.layout.nb_channels)


@contextmanager
def _opened(file: BinaryIO) -> "Iterator[tuple[InputContainer, AudioStream]]":
    import av

    cause = "not audio of this kind, or truncated"
    try:
        with av.open(file, "r", container_options=CONFINED, metadata_errors="replace") as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise AudioError("not audio: it has no sound track that can be decoded.")
            cause = "truncated or damaged"
            stream = container.streams.audio[0]
            stream.codec_context.thread_count = 1
            yield container, stream
    except av.FFmpegError as error:
        raise AudioError(f"{cause} ({error.strerror}). Copy or export it again.") from None


def _stated_seconds(container: "InputContainer", stream: "AudioStream") -> float | None:
    """None where the file gives only a guess, or the length of some other track."""
    if container.format.name == "aac":
        return None
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if container.duration and len(container.streams) == 1:
        return container.duration / 1e6
    return None
