"""The formats that libsndfile reads."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO, ClassVar

from spkframe.audio import Header, Reader
from spkframe.plugin import AudioError, Floats

BLOCK_VALUES = 1 << 18
UNKNOWN_LENGTH = 2**63 - 1
EXACT_SUBTYPES = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")
# libsndfile opens a file that is cut short as if it were whole, and says so only in its log.
SHORT_DATA = re.compile(r"^ *(?:data|SSND|Data Size|riff) *: (\d+) \(should be (\d+)\)", re.M)
SHORT_RF64 = re.compile(r"frame count (\d+) does not match value from 'ds64' chunk of (\d+)")
SPHERE_COUNT = re.compile(rb"\nsample_count -i (\d{1,18})\s")
OGG_PAGE = re.compile(rb"OggS\0[\0-\7].{8}(.{4})", re.DOTALL)
MAX_OGG_PAGE_BYTES = 65_307
MAX_EMPTY_WAV_BYTES = 4096


class SndfileReader(Reader):
    """WAV, FLAC, Ogg, Opus, AIFF and AU, through soundfile."""

    name = "soundfile"
    suffixes: ClassVar[tuple[str, ...]] = (
        *(".wav", ".wave", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus"),
        *(".aif", ".aiff", ".aifc", ".au"),
    )

    def header(self, file: BinaryIO) -> Header:
        with _opened(file) as sound:
            # Without an index it guesses an MP3's length, and stops decoding at its guess.
            if sound.format == "MP3":
                raise AudioError("it is an MP3 under another name. Give it the suffix .mp3.")
            if sound.format == "OGG" and _is_chained(file):
                raise AudioError("it is several Ogg streams joined together. Export it as one.")
            if _is_cut_short(sound, file):
                raise AudioError(
                    "truncated: the file ends before its audio does. Copy or export it again."
                )
            samples = None if sound.frames == UNKNOWN_LENGTH else sound.frames
            exact = samples is not None and sound.subtype.startswith(EXACT_SUBTYPES)
            return Header(samples, sound.samplerate, sound.channels, exact)

    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        with _opened(file) as sound:
            if start:
                sound.seek(start)
            left = (sound.frames if stop is None else stop) - start
            size = BLOCK_VALUES // sound.channels
            while left > 0 and len(block := sound.read(min(left, size), "float32", always_2d=True)):
                left -= len(block)
                yield block


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Any]:
    import soundfile

    message = "not audio of the kind that its suffix says, or its header is damaged or truncated"
    remedy = "Correct the suffix, or export it again."
    try:
        # Given a name, libsndfile would also look for a resource fork beside the file. It gets a
        # descriptor of its own, because it closes that when it fails, even if told not to.
        source = _UnfinishedWav(file.fileno()) if _is_unfinished(file) else os.dup(file.fileno())
        with _sequential_file()(source) as sound:
            message, remedy = "truncated or damaged", "Copy or export it again."
            yield sound
    except soundfile.LibsndfileError as error:
        detail = error.error_string.removeprefix("Error : ").rstrip(".")
        raise AudioError(f"{message} ({detail}). {remedy}") from None


@cache
def _sequential_file() -> Any:
    import soundfile

    class SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """Else each read is followed by a seek, which is slow and fails in a streamed FLAC."""
            return False

    return SequentialFile


def _is_unfinished(file: BinaryIO) -> bool:
    """A recorder that streams, or was stopped, may leave a size of 0 in front of its samples."""
    head = file.read(MAX_EMPTY_WAV_BYTES + 1)
    file.seek(0)
    if not head.startswith(b"RIFF") or len(head) <= MAX_EMPTY_WAV_BYTES:
        return False
    at = head.find(b"data")
    return (
        at > 0 and head[at + 4 : at + 8] == bytes(4) and int.from_bytes(head[4:8], "little") <= at
    )


class _UnfinishedWav(io.FileIO):
    """Shows libsndfile a RIFF size of 8, by which it knows to read to the end of the file."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(descriptor, closefd=False)

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        count = super().readinto(buffer) or 0
        for at in range(max(start, 4), min(start + count, 8)):
            memoryview(buffer)[at - start] = 8 if at == 4 else 0
        return count


def _is_cut_short(sound: Any, file: BinaryIO) -> bool:
    log = sound.extra_info
    if sound.format == "NIST":
        file.seek(0)
        promised = SPHERE_COUNT.search(file.read(1024))
        return promised is not None and int(promised[1]) > sound.frames
    if sound.format == "OGG":
        # Many voice recorders never mark the last page, so only part of a page shows a cut.
        return "lacks an end-of-stream" in log and "Junk after the last page" in log
    if counts := SHORT_RF64.search(log):
        return int(counts[1]) < int(counts[2])
    sizes = SHORT_DATA.search(log)
    return sizes is not None and int(sizes[1]) > int(sizes[2]) and not _is_open_ended(int(sizes[1]))


def _is_open_ended(size: int) -> bool:
    """A program that writes to a pipe cannot know the size, and puts one near 2 or 4 GiB."""
    return 0x7EFF_0000 <= size <= 0x8001_0000 or 0xFFFF_0000 <= size <= 0xFFFF_FFFF


def _is_chained(file: BinaryIO) -> bool:
    """Whether the last pages belong to another stream than the first, which alone would be read."""
    file.seek(0)
    serials = OGG_PAGE.findall(file.read(32))
    file.seek(max(file.seek(0, os.SEEK_END) - MAX_OGG_PAGE_BYTES, 0))
    return len({*serials, *OGG_PAGE.findall(file.read())}) > 1
