"""The formats that libsndfile reads."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO

from spkframe.audio import Header, OtherFormat, Reader
from spkframe.plugin import AudioError, Floats
from spkframe_audio.containers import is_plain_ogg
from spkframe_audio.integrity import CUT_SHORT, DAMAGED, parts, require_whole

BLOCK_VALUES = 1 << 18
UNKNOWN_LENGTH = 2**63 - 1
EXACT_SUBTYPES = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")
# libsndfile opens a file that is cut short as if it were whole, and says so only in its log.
SHORT_DATA = re.compile(r"(?m)^ *(?:data|SSND|Data Size|riff) *: (\d+) \(should be (\d+)\)")
RF64_SIZES = re.compile(r"Data size : (\d+).*?Block Align *: (\d+)", re.DOTALL)
SPHERE_COUNT = re.compile(rb"\nsample_count -i (\d{1,18})\s")
MAX_EMPTY_WAV_BYTES = 4096


class SndfileReader(Reader):
    """WAV, FLAC, Ogg, Opus, AIFF, CAF, AU and plain SPHERE, through soundfile."""

    name = "soundfile"
    by_content = True
    suffixes = (
        *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".spx"),
        *(".aif", ".aiff", ".aifc", ".au", ".caf", ".voc", ".sph", ".nist", ".wv1", ".wv2"),
    )

    def header(self, file: BinaryIO) -> Header:
        with _opened(file) as sound:
            require_whole(file)
            if _is_cut_short(sound, file):
                raise AudioError(CUT_SHORT)
            # It would stop early: at its guess of an MP3's length, or after the first joined part.
            if sound.subtype.startswith("MPEG") or len(parts(file)) > 1:
                raise OtherFormat
            # It would close up a gap, which moves all that follows, and read only one stream.
            if sound.format == "OGG" and not is_plain_ogg(file):
                raise OtherFormat
            samples = None if sound.frames == UNKNOWN_LENGTH else sound.frames
            exact = samples is not None and sound.subtype.startswith(EXACT_SUBTYPES)
            return Header(samples, sound.samplerate, sound.channels, seekable=exact)

    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        with _opened(file) as sound:
            if start:
                sound.seek(start)
            left = (sound.frames if stop is None else stop) - start
            size = BLOCK_VALUES // sound.channels
            while left > 0:
                block = sound.read(min(left, size), "float32", always_2d=True)
                if not len(block):
                    break
                left -= len(block)
                yield block
            if left > 0 and sound.format == "FLAC" and sound.frames != UNKNOWN_LENGTH:
                raise OtherFormat(DAMAGED)


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Any]:
    import soundfile

    try:
        sound = _sequential_file()(_source(file))
    except soundfile.LibsndfileError:
        raise OtherFormat(DAMAGED) from None
    try:
        with sound:
            yield sound
    except soundfile.LibsndfileError as error:
        detail = error.error_string.removeprefix("Error : ").rstrip(".")
        raise OtherFormat(f"truncated or damaged ({detail}). Copy or export it again.") from None


def _source(file: BinaryIO) -> object:
    """The file without its name, by which libsndfile would guess a format and look beside it."""
    if _is_unfinished(file):
        return _UnfinishedWav(file)
    # A descriptor spares calls back into Python, which hold up other threads. It must be its own,
    # because libsndfile closes it on failure. On Windows it would never be freed.
    if isinstance(file, io.FileIO) and os.name == "posix":
        return os.dup(file.fileno())
    return _Nameless(file)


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
    data_at = head.find(b"data")
    riff_size = int.from_bytes(head[4:8], "little")
    return riff_size <= data_at and head[data_at + 4 : data_at + 8] == bytes(4)


class _Nameless:
    def __init__(self, file: Any) -> None:
        self._file, self.seek, self.tell = file, file.seek, file.tell

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(buffer) or 0


class _UnfinishedWav(_Nameless):
    """Shows libsndfile a RIFF size of 8, by which it knows to read to the end of the file."""

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        count = super().readinto(buffer)
        for at in range(max(start, 4), min(start + count, 8)):
            memoryview(buffer)[at - start] = 8 if at == 4 else 0
        return count


def _is_cut_short(sound: Any, file: BinaryIO) -> bool:
    log = sound.extra_info
    if sound.format == "NIST":
        file.seek(0)
        promised = SPHERE_COUNT.search(file.read(1024))
        return promised is not None and int(promised[1]) > sound.frames
    if sound.format == "RF64" and (rf64 := RF64_SIZES.search(log)):
        # Its count of samples is optional, and recorders leave anything there.
        data_bytes, frame_bytes = map(int, rf64.groups())
        return bool(data_bytes >= (sound.frames + 1) * frame_bytes)
    if sizes := SHORT_DATA.search(log):
        stated, actual = map(int, sizes.groups())
        return stated > actual and not _is_open_ended(stated)
    return False


def _is_open_ended(size: int) -> bool:
    """A program that writes to a pipe cannot know the size, and puts one near 2 or 4 GiB."""
    return 0x7EFF_0000 <= size <= 0x8001_0000 or 0xFFFF_0000 <= size <= 0xFFFF_FFFF
