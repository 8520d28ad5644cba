"""What libsndfile does not read, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

import numpy as np

from spkframe.audio import Header, OtherFormat, Reader
from spkframe.plugin import AudioError, Floats

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet
    from av.container import InputContainer

# The others' lengths are guesses from the bit rate, or are those of the picture.
STATE_THEIR_LENGTH = frozenset({"mov", "matroska", "ape", "tta", "wv", "flac", "nistsphere"})
MP3_PADDING_SECONDS = 0.25
AMR_RATES = {"amrnb": 8000, "amrwb": 16000}
AMR_FRAME_SECONDS = 0.02
MAX_AMR_PAUSE_BYTES = 6


class ContainerReader(Reader):
    """MP3, M4A, WebM, WMA, AMR and others, and the first sound track of a video, through PyAV."""

    name = "pyav"
    by_content = True
    suffixes: ClassVar[tuple[str, ...]] = (
        *(".mp3", ".mp2", ".mpga", ".aac", ".m4a", ".m4b", ".m4r", ".weba", ".mka", ".wma"),
        *(".amr", ".awb", ".3ga", ".gsm", ".g722", ".dss", ".qcp", ".ra", ".oma", ".ac3"),
        *(".eac3", ".dts", ".ape", ".wv", ".tta", ".shn", ".mp4", ".m4v", ".mov", ".3gp", ".3g2"),
        *(".webm", ".mkv", ".wmv", ".asf", ".avi", ".flv", ".mpg", ".mpeg", ".mts", ".m2ts"),
    )
    demuxers: ClassVar[str] = (
        "mp3,aac,loas,mov,matroska,asf,xwma,avi,flv,mpeg,mpegts,mxf,nut,rm,dv,wtv,ac3,eac3,dts,"
        "truehd,amr,gsm,g722,g723_1,g729,ilbc,qcp,dss,act,codec2,nsp,oma,ape,wv,tta,tak,shn,mpc,"
        "mpc8,dsf,qoa,sox"
    )
    """Only those that hold their own audio. A playlist would have FFmpeg fetch what it lists."""

    def header(self, file: BinaryIO) -> Header:
        with _opened(file, self.demuxers) as (container, stream):
            # The first frame knows better than the container, which HE-AAC leaves at half rate.
            frame = next(_frames(container, stream), None)
            if frame is None and not stream.codec_context.sample_rate:
                raise OtherFormat  # FFmpeg went by the name alone.
            if frame is None:
                raise AudioError("empty or truncated: it holds no samples.")
            seconds = _seconds(container, stream, frame)
            samples = round(seconds * frame.rate) if seconds else None
            return Header(samples, frame.rate, frame.layout.nb_channels, seekable=False)

    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        import av

        with _opened(file, self.demuxers) as (container, stream):
            to_floats = av.AudioResampler(format="flt")
            shapes = set()
            for frame in _frames(container, stream):
                shapes.add((frame.rate, frame.layout.name, frame.format.name))
                if len(shapes) > 1:
                    raise AudioError("its rate or channels change part way. Export it as WAV.")
                for floats in to_floats.resample(frame):
                    samples = np.asarray(floats.to_ndarray(), np.float32)
                    yield samples.reshape(-1, frame.layout.nb_channels)


class RareCodecReader(ContainerReader):
    """The codecs in WAV, Ogg, CAF and SPHERE that soundfile lacks, through PyAV."""

    # It is a reader of its own, tried last, so that no name can take a file from soundfile.
    name = "pyav_codecs"
    suffixes = ()
    demuxers = "wav,w64,ogg,flac,aiff,caf,au,voc,nistsphere"


@contextmanager
def _opened(file: BinaryIO, demuxers: str) -> "Iterator[tuple[InputContainer, AudioStream]]":
    import av

    # With no protocol at all, the one open file is all that FFmpeg sees.
    confined = {"format_whitelist": demuxers, "protocol_whitelist": "none"}
    # Before version 19, a title that is not UTF-8 was an error unless this was given.
    old = int(av.__version__.partition(".")[0]) < 19
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if old else {}
    try:
        container = av.open(file, "r", container_options=confined, **lenient)
    except av.FFmpegError:
        raise OtherFormat("truncated or damaged. Copy or export it again.") from None
    try:
        with container:
            if not container.streams.audio:
                raise AudioError("not audio: it has no sound track.")
            stream = container.streams.audio[0]
            if stream.codec_context is None:
                raise AudioError("its codec cannot be decoded. Export it as WAV or FLAC.")
            stream.codec_context.thread_count = 1
            yield container, stream
    except av.error.PatchWelcomeError:
        raise AudioError(
            "it uses a part of its codec that FFmpeg lacks. Export it as WAV."
        ) from None
    except av.FFmpegError as error:
        raise AudioError(
            "truncated or damaged, or coded in a way that FFmpeg cannot follow "
            f"({error.strerror}). Copy or export it again."
        ) from None


def _frames(container: "InputContainer", stream: "AudioStream") -> "Iterator[AudioFrame]":
    import av

    # An MP3's tags can pass for packets. If real ones are lost, the audio comes out too short.
    tolerated = (av.InvalidDataError,) if container.format.name == "mp3" else ()
    is_amr = stream.codec_context.name in AMR_RATES
    for packet in container.demux(stream):
        with suppress(*tolerated):
            yield from _amr_frames(stream, packet) if is_amr else stream.decode(packet)


def _amr_frames(stream: "AudioStream", packet: "Packet[Any]") -> "Iterator[AudioFrame]":
    """A phone sends no speech in a pause. Most FFmpegs fail there, so the pause is made silence."""
    import av

    rate = AMR_RATES[stream.codec_context.name]
    for part in stream.codec_context.parse(bytes(packet) if packet.size else None):
        if part.size > MAX_AMR_PAUSE_BYTES:
            yield from stream.decode(part)
        else:
            silence = np.zeros((1, round(AMR_FRAME_SECONDS * rate)), np.float32)
            pause = av.AudioFrame.from_ndarray(silence, stream.codec_context.format.name, "mono")
            pause.rate = rate
            yield pause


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
    if container.format.name.partition(",")[0] not in STATE_THEIR_LENGTH:
        return None
    if not stated and container.duration and len(container.streams) == 1:
        return (container.duration - max(container.start_time or 0, 0)) / 1e6
    return stated or None
