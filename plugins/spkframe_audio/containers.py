"""What libsndfile does not read, through PyAV."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import chain, pairwise
from typing import TYPE_CHECKING, BinaryIO, ClassVar

from spkframe.audio import MAX_HOURS, Header, OtherFormat, Reader
from spkframe.plugin import AudioError, Floats
from spkframe_audio.integrity import is_short_mp3, parts, require_whole
from spkframe_audio.packets import Piece, format_of, joined, opened, pieces
from spkframe_audio.pipes import piped
from spkframe_audio.timeline import TOLERANCE_SECONDS, Timeline, samples, side_by_side, silence

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

# The others' lengths are guesses from the bit rate, or are those of the picture.
STATE_THEIR_LENGTH = frozenset({"mov", "ape", "tta", "wv", "flac", "nistsphere"})
PADDING_SECONDS = 0.25
"""Lossy encoders pad their last frames, so a stated length is not exact."""
MAX_TRACKS = 64
MAX_LEADING_HOLES = 10_000


@dataclass(frozen=True)
class _Track:
    container: "InputContainer"
    stream: "AudioStream"
    first: "AudioFrame"
    timeline: Timeline


class ContainerReader(Reader):
    """MP3, M4A, WebM, WMA, AMR and others, and the sound tracks of a video, through PyAV."""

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
        """Only decoding the whole file tells its length on a player's clock, and what is lost."""
        require_whole(file)
        with _tracks(file, self.demuxers) as (tracks, unread):
            seconds = max(_measure(file, track) for track in tracks)
            losses = [
                f"sound track {number} cannot be decoded, and is left out." for number in unread
            ]
            for track in tracks:
                if lost := track.timeline.lost:
                    number = track.container.streams.audio.index(track.stream) + 1
                    which = f"sound track {number}" if unread or len(tracks) > 1 else "its sound"
                    losses.append(
                        f"{lost:.2f} s of {which} is missing or damaged, first at "
                        f"{track.timeline.first_loss:.1f} s. The rest keeps its time."
                    )
            rate, channels = _shape(tracks)
            loss = " Also, ".join(losses)
            return Header(round(seconds * rate), rate, sum(channels), seekable=False, loss=loss)

    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        with _tracks(file, self.demuxers) as (tracks, _):
            rate, channels = _shape(tracks)
            blocks = [
                samples(
                    track.timeline, rate, track.first.layout, track.stream.codec_context.codec.lossy
                )
                for track in tracks
            ]
            position = 0
            for block in blocks[0] if len(tracks) == 1 else side_by_side(blocks, channels, rate):
                position += len(block)
                yield block
            # A track may end in a hole.
            end = round(max(track.timeline.end for track in tracks) * rate)
            yield from silence(end - position, sum(channels))

    def decode_pipe(self, pipe: BufferedIOBase) -> Iterator[tuple[Floats, int]]:
        return piped(pipe, f"{ContainerReader.demuxers},{RareCodecReader.demuxers}")


class RareCodecReader(ContainerReader):
    """The codecs in WAV, Ogg, CAF and SPHERE that soundfile lacks, through PyAV."""

    # It is a reader of its own, tried last, so that no name can take a file from soundfile.
    name = "pyav_codecs"
    suffixes = ()
    demuxers = "wav,w64,ogg,flac,aiff,caf,au,voc,nistsphere"


def is_plain_ogg(file: BinaryIO) -> bool:
    """Whether it is one stream with no gap, such as a damaged page leaves. It decodes nothing."""
    with opened(file, parts(file)[0], "ogg") as container:
        if len(container.streams) != 1:
            return False
        [stream] = container.streams
        times = (
            (packet.pts, packet.duration or 0)
            for packet in container.demux(stream)
            if packet.pts is not None
        )
        skipped = sum(later - start - length for (start, length), (later, _) in pairwise(times))
        return abs(skipped * float(stream.time_base or 0)) <= TOLERANCE_SECONDS


@contextmanager
def _tracks(file: BinaryIO, demuxers: str) -> Iterator[tuple[list[_Track], list[int]]]:
    """The sound tracks that decode, and the numbers of those that do not.

    Each has a demuxer of its own, so that memory does not depend on how they are interleaved.
    """
    part, *later = parts(file)
    with ExitStack() as stack:
        container = stack.enter_context(opened(file, part, demuxers))
        streams = container.streams.audio
        if not streams:
            raise AudioError("not audio: it has no sound track.")
        if len(streams) > MAX_TRACKS:
            raise AudioError(f"it has {len(streams):,} sound tracks; the limit is {MAX_TRACKS}.")
        picture_starts = [
            float(picture.start_time * picture.time_base)
            for picture in container.streams.video
            if picture.start_time is not None and picture.time_base
        ]
        readable, unread = [], []
        for index in range(len(streams)):
            if index > 0:
                container = stack.enter_context(opened(file, part, demuxers))
            stream = container.streams.audio[index]
            rest = pieces(file, container, stream)
            if later:
                rest = joined(rest, file, later, demuxers, index)
            head = _up_to_a_frame(rest)
            if head and (frame := head[-1].frame):
                readable.append((container, stream, frame, chain(head, rest), head[0].time))
            elif head or not stream.codec_context:
                unread.append(index + 1)
        if not readable:
            raise _why_unreadable(streams[0], has_packets=bool(unread))
        sound_starts = [start for *_, start in readable if start is not None]
        origin = min(picture_starts + sound_starts, default=0.0)
        tracks = [
            _Track(container, stream, frame, Timeline(all_pieces, start, origin))
            for container, stream, frame, all_pieces, start in readable
        ]
        yield tracks, unread


def _up_to_a_frame(track: Iterator[Piece]) -> list[Piece]:
    head = []
    for piece in track:
        head.append(piece)
        if piece.frame or len(head) > MAX_LEADING_HOLES:
            break
    return head


def _why_unreadable(stream: "AudioStream", has_packets: bool) -> AudioError:
    if stream.codec_context is None:
        return AudioError("its codec cannot be decoded. Export it as WAV or FLAC.")
    if not stream.codec_context.sample_rate:
        return OtherFormat()  # FFmpeg went by the name alone.
    if has_packets:
        return AudioError(
            "truncated or damaged, or coded in a way that FFmpeg cannot follow. "
            "Copy or export it again."
        )
    return AudioError("empty or truncated: it holds no samples.")


def _shape(tracks: list[_Track]) -> tuple[int, list[int]]:
    """The rate, and each track's channels. A frame knows better than a container of HE-AAC."""
    rate = max(track.first.rate for track in tracks)
    return rate, [track.first.layout.nb_channels for track in tracks]


def _measure(file: BinaryIO, track: _Track) -> float:
    """Decodes the track, and gives its end in seconds."""
    timeline = track.timeline
    start = timeline.end
    for time, _ in timeline:
        if time > MAX_HOURS * 3600:
            return timeline.end
    stated = _stated_seconds(track)
    missing = stated - timeline.length
    kind = format_of(track.container)
    if kind in ("mov", "matroska"):  # Their sizes have shown that they are not cut short.
        timeline.lose(missing if missing > PADDING_SECONDS else 0)
    # FFmpeg guesses the length of MP3s that were joined, and a hole's length is an estimate.
    elif missing > PADDING_SECONDS and (kind != "mp3" or is_short_mp3(file)):
        raise AudioError(
            f"truncated: its header promises {stated:.2f} s, but the audio ends by "
            f"{timeline.end:.2f} s. Copy or export it again."
        )
    is_padded = 0 < timeline.end - (start + stated) < PADDING_SECONDS
    return start + stated if stated and is_padded else timeline.end


def _stated_seconds(track: _Track) -> float:
    """0 where the file gives only a guess, or the length of some other track."""
    container, stream = track.container, track.stream
    kind = format_of(container)
    if kind == "matroska" and len(container.streams) == 1:
        return ((container.duration or 0) - max(container.start_time or 0, 0)) / 1e6
    # Only an MP3 encoder that also noted its delay has stated the length.
    if kind in STATE_THEIR_LENGTH or (kind == "mp3" and stream.start_time):
        return float((stream.duration or 0) * (stream.time_base or 0))
    return 0.0
