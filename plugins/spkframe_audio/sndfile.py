"""Everything that libsndfile reads."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from spkframe.audio import Header, Reader
from spkframe.plugin import AudioError, Floats

BLOCK_VALUES = 1 << 18
UNKNOWN_LENGTH = 2**63 - 1
EXACT_SUBTYPES = ("PCM_", "FLOAT", "DOUBLE", "ULAW", "ALAW")
# libsndfile opens a file that is cut short as if it were whole, and says so only in its log.
SHORT_DATA = re.compile(r"^ *(?:data|SSND|Data Size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
SPHERE_COUNT = re.compile(rb"\nsample_count -i (\d{1,18})\s")


class SndfileReader(Reader):
    """WAV, FLAC, MP3, Ogg, Opus, AIFF and their kin, through soundfile."""

    name = "soundfile"
    suffixes = (
        *(".wav", ".wave", ".rf64", ".flac", ".mp3", ".ogg", ".oga", ".opus"),
        *(".aif", ".aiff", ".aifc", ".au"),
    )

    def header(self, file: BinaryIO) -> Header:
        with _opened(file) as sound:
            samples = None if sound.frames == UNKNOWN_LENGTH else sound.frames
            exact = samples is not None and sound.subtype.startswith(EXACT_SUBTYPES)
            if _is_cut_short(sound, file):
                raise AudioError(
                    "truncated: the file ends before its audio does. Copy or export it again."
                )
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

    cause = "not audio, or its header is damaged or truncated"
    try:
        # Given a name, libsndfile would also look for a resource fork beside the file. It gets a
        # descriptor of its own, because it closes that when it fails, even if told not to.
        with soundfile.SoundFile(os.dup(file.fileno())) as sound:
            cause = "truncated or damaged"
            yield sound
    except soundfile.LibsndfileError as error:
        detail = error.error_string.removeprefix("Error : ").rstrip(".")
        raise AudioError(f"{cause} ({detail}). Copy or export it again.") from None


def _is_cut_short(sound: Any, file: BinaryIO) -> bool:
    if sound.format == "NIST":
        file.seek(0)
        promised = SPHERE_COUNT.search(file.read(1024))
        return promised is not None and int(promised[1]) > sound.frames
    if sound.format == "OGG":
        return "lacks an end-of-stream" in sound.extra_info
    sizes = SHORT_DATA.search(sound.extra_info)
    return sizes is not None and int(sizes[1]) > int(sizes[2]) and not _is_open_ended(int(sizes[1]))


def _is_open_ended(size: int) -> bool:
    """A program that writes to a pipe cannot know the size, and puts one near 2 or 4 GiB."""
    return 0x7EFF_0000 <= size <= 0x8001_0000 or 0xFFFF_0000 <= size <= 0xFFFF_FFFF
