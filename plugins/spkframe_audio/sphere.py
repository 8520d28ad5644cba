"""NIST SPHERE, plain or compressed with shorten."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from spkframe.audio import Header
from spkframe.plugin import AudioError, Floats
from spkframe_audio.sndfile import SndfileReader

MAX_HEADER_BYTES = 1 << 16
MAX_SHORTEN_SAMPLES = 40_000_000
"""Over all channels: 41 minutes of a two-sided call. desphere holds them all as Python integers."""
# Pure Python gains nothing from threads, which would only multiply the memory.
ONE_AT_A_TIME = threading.Lock()


class SphereReader(SndfileReader):
    """NIST SPHERE: through desphere if its header says shorten, and soundfile if not."""

    name = "sphere"
    suffixes = (".sph", ".nist", ".wv1", ".wv2")

    def header(self, file: BinaryIO) -> Header:
        sphere = _shortened(file)
        if sphere is None:
            return super().header(file)
        if sphere.sample_count * sphere.channel_count > MAX_SHORTEN_SAMPLES:
            raise AudioError(
                f"longer than the limit for shorten, {MAX_SHORTEN_SAMPLES:,} samples over all "
                "channels. Convert it to WAV or FLAC, for example with sph2pipe."
            )
        return Header(sphere.sample_count, sphere.sample_rate, sphere.channel_count, seekable=False)

    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        if _shortened(file) is None:
            yield from super().decode(file, start, stop)
            return
        import desphere.shorten
        import soundfile

        # Its own cap lets a few bytes, under a header that lies, unpack to gigabytes.
        desphere.shorten._MAX_TOTAL_SAMPLES = MAX_SHORTEN_SAMPLES
        with ONE_AT_A_TIME, _explained():
            wav = desphere.transcode_bytes(file.read())
        yield from soundfile.blocks(io.BytesIO(wav), 1 << 16, dtype="float32", always_2d=True)


def _shortened(file: BinaryIO) -> Any:
    """The header of a compressed file, or None for a plain one."""
    head = file.read(MAX_HEADER_BYTES)
    file.seek(0)
    if b"shorten" not in head.partition(b"end_head")[0]:
        return None
    import desphere

    with _explained():
        header = desphere.SphereHeader.parse(head)
    return header if "shorten" in header.sample_coding else None


@contextmanager
def _explained() -> Iterator[None]:
    import desphere

    try:
        yield
    except desphere.DesphereError as error:
        raise AudioError(f"truncated or damaged ({error}). Copy it again.") from None
