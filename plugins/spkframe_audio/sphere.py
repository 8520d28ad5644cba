"""NIST SPHERE in µ-law compressed with shorten, which neither libsndfile nor FFmpeg reads."""

import io
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from spkframe.audio import Header, OtherFormat, Reader
from spkframe.plugin import AudioError, Floats

MAX_HEADER_BYTES = 1 << 16
MAX_SHORTEN_SAMPLES = 40_000_000
"""Over all channels: 41 minutes of a two-sided call. desphere holds them all as Python integers."""
UNPACKER = Path(__file__).with_name("unshorten.py")


class SphereReader(Reader):
    """Telephone calls in NIST SPHERE, as µ-law compressed with shorten, through desphere."""

    name = "sphere"
    by_content = True
    suffixes = ()

    def header(self, file: BinaryIO) -> Header:
        import desphere

        try:
            sphere = desphere.SphereHeader.parse(file.read(MAX_HEADER_BYTES))
        except desphere.DesphereError:
            raise OtherFormat("truncated or damaged. Copy it again.") from None
        coding, _, compression = sphere.sample_coding.lower().partition(",")
        if not compression or (coding == "pcm" and "shorten" in compression):
            raise OtherFormat
        if sphere.sample_count * sphere.channel_count > MAX_SHORTEN_SAMPLES:
            raise AudioError(
                f"longer than the limit for shorten in µ-law, {MAX_SHORTEN_SAMPLES:,} samples over "
                "all channels. Convert it to WAV or FLAC, for example with sph2pipe."
            )
        return Header(sphere.sample_count, sphere.sample_rate, sphere.channel_count, seekable=False)

    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        import soundfile

        header = self.header(file)
        file.seek(0)
        samples = (header.samples or 0) * header.channels
        command = [sys.executable, "-P", str(UNPACKER), str(samples)]
        done = subprocess.run(command, input=file.read(), capture_output=True, check=False)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise AudioError(cause or "its decoder was stopped.")
        wav = io.BytesIO(done.stdout)
        yield from soundfile.blocks(wav, 1 << 16, dtype="float32", always_2d=True)
