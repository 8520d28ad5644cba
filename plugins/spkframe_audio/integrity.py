"""Finds truncated and concatenated files from their bytes, since the decoders report neither."""

import io
import mmap
import os
import re
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import BinaryIO

from spkframe.plugin import AudioError

CUT_SHORT = "truncated: the file ends before its audio does. Copy or export it again."
DAMAGED = "truncated or damaged. Copy or export it again."
MATROSKA = b"\x1a\x45\xdf\xa3"
MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
OGG_PAGE = b"OggS\0"
OGG_HEADER_BYTES = 27
MAX_OGG_PAGE_BYTES = 65_307
MP3_SIZE = re.compile(rb"(?:Xing|Info)\0\0\0.{5}(.{4})", re.DOTALL)
STREAM_STARTS = {b"OggS": re.compile(b"OggS\0\2"), b"fLaC": re.compile(b"fLaC[\0\x80]\0\0\x22")}


def bytes_at(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def parts(file: BinaryIO) -> list[range]:
    """The bytes of each Ogg or FLAC file that was joined into this one. Any other is one part."""
    kind = bytes_at(file, 0, 4)
    starts = [0]
    if kind in STREAM_STARTS:
        with _whole(file) as content:
            streams = [match.start() for match in STREAM_STARTS[kind].finditer(content)]
            # Ogg streams that play together have their first pages side by side.
            starts += [
                start
                for before, start in pairwise(streams)
                if kind == b"fLaC" or content.find(OGG_PAGE, before + 1, start) >= 0
            ]
    return [range(*ends) for ends in pairwise([*starts, file.seek(0, os.SEEK_END)])]


def _whole(file: BinaryIO) -> AbstractContextManager[bytes | mmap.mmap]:
    """All of its bytes, without a copy."""
    if isinstance(file, io.BytesIO):
        return nullcontext(file.getvalue())
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def require_whole(file: BinaryIO) -> None:
    """By the sizes that MP4, Matroska and Ogg state. A duration cannot tell a cut from a gap."""
    size = file.seek(0, os.SEEK_END)
    head = bytes_at(file, 0, 256)
    if head.startswith(MATROSKA) and _matroska_size(head) > size:
        raise AudioError(CUT_SHORT)
    if head[4:8] in MP4_FIRST_BOXES and _mp4_size(file, size) > size:
        raise AudioError(CUT_SHORT)
    if head.startswith(OGG_PAGE):
        # Many voice recorders never mark the last page, so only part of a page shows a cut.
        tail = bytes_at(file, max(size - MAX_OGG_PAGE_BYTES, 0), MAX_OGG_PAGE_BYTES)
        last_page = tail[tail.rfind(OGG_PAGE) :]
        if OGG_PAGE in tail and _ogg_page_size(last_page) > len(last_page):
            raise AudioError(CUT_SHORT)


def is_short_mp3(file: BinaryIO) -> bool:
    """Whether an MP3 has fewer bytes than its encoder noted in the first frame."""
    head = bytes_at(file, 0, 10)
    start = 0
    if head.startswith(b"ID3"):
        # The tag's size is in the last four bytes of its header, at seven bits a byte.
        start = len(head) + sum(byte * 128**place for place, byte in enumerate(reversed(head[6:])))
    noted = MP3_SIZE.search(bytes_at(file, start, 2048))
    return noted is not None and start + int.from_bytes(noted[1]) > file.seek(0, os.SEEK_END)


def _matroska_size(head: bytes) -> int:
    """0 if it is not stated, as in a live recording."""
    before, marker, after = head.partition(MATROSKA_SEGMENT)
    if not after:
        return 0
    # Leading zeros give the number's width in bytes, and a value of all ones means unknown.
    width = 9 - after[0].bit_length()
    unknown = 128**width - 1
    size = int.from_bytes(after[:width]) & unknown
    return 0 if size == unknown else len(before + marker) + width + size


def _mp4_size(file: BinaryIO, limit: int) -> int:
    """Where the last box of media that starts before `limit` ends."""
    position = end = 0
    while position + 8 <= limit:
        box = bytes_at(file, position, 16)
        size = int.from_bytes(box[:4])
        if size == 1:  # A size of 64 bits follows the box's type.
            size = int.from_bytes(box[8:])
        if size < 8:
            break
        position += size
        if box[4:8] == b"mdat":
            end = position
    return end


def _ogg_page_size(page: bytes) -> int:
    segments = int.from_bytes(page[OGG_HEADER_BYTES - 1 : OGG_HEADER_BYTES])
    return OGG_HEADER_BYTES + segments + sum(page[OGG_HEADER_BYTES:][:segments])
