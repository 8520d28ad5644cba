"""Audio from a pipe, decoded as it arrives: blocks [sample, channel], each with its rate."""

import io
import re
import wave
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import numpy as np

from spkframe.audio import OtherFormat
from spkframe.plugin import AudioError, Floats
from spkframe_audio.packets import (
    as_block,
    coding_of,
    decoded,
    explained,
    open_container,
    packets_of,
)

WAV_16_BIT = re.compile(rb"RIFF.{4}WAVEfmt .{4}\x01\0.{12}\x10\0", re.DOTALL)
HEAD_BYTES = 36
BLOCK_SAMPLES = 512
# FFmpeg would otherwise study seconds of sound first.
EAGER = {"max_probe_packets": "1", "analyzeduration": "100000"}


def piped(pipe: io.BufferedIOBase, demuxers: str) -> Iterator[tuple[Floats, int]]:
    head = pipe.read(HEAD_BYTES)
    heard = False
    blocks = _wav(head, pipe) if WAV_16_BIT.match(head) else _first_track(head, pipe, demuxers)
    with suppress(OtherFormat, wave.Error, EOFError):
        for block in blocks:
            heard = True
            yield block
    if not heard:
        raise AudioError(
            "empty, or not audio that can be read as it arrives. Send WAV, for example with "
            "`ffmpeg -i SOURCE -f wav -`."
        )


def _wav(head: bytes, pipe: io.BufferedIOBase) -> Iterator[tuple[Floats, int]]:
    """FFmpeg would wait for 64 KB, which is seconds of speech. The stated sizes are guesses."""
    start = io.BytesIO(b"RIFF\xff\xff\xff\xff" + head[8:])

    def read(size: int) -> bytes:
        data = start.read(size)
        return data + pipe.read(size - len(data))

    source: Any = SimpleNamespace(read=read)
    with wave.open(source, "rb") as header:
        rate, channels = header.getframerate(), header.getnchannels()
    sample_bytes = 2 * channels
    while len(data := pipe.read(sample_bytes * BLOCK_SAMPLES)) >= sample_bytes:
        values = np.frombuffer(data, "<i2", count=len(data) // sample_bytes * channels)
        yield values.reshape(-1, channels) / np.float32(2**15), rate


def _first_track(
    head: bytes, pipe: io.BufferedIOBase, demuxers: str
) -> Iterator[tuple[Floats, int]]:
    import av

    start = io.BytesIO(head)
    source = SimpleNamespace(read=lambda size: start.read(size) or pipe.read1(size))
    options = dict(EAGER)
    if head[8:12] == b"WAVE":  # Its size is a guess. Other formats do not have this option.
        options["ignore_length"] = "1"
    with explained(open_container(source, demuxers, **options)) as container:
        if not container.streams.audio or not container.streams.audio[0].codec_context:
            return
        stream = container.streams.audio[0]
        packets = packets_of(container, stream)
        frames = (frame for packet in packets for frame in decoded(stream, packet) or ())
        for _, run in groupby(frames, coding_of):
            to_floats = av.AudioResampler("flt")
            for frame in run:
                for floats in to_floats.resample(frame):
                    yield as_block(floats), floats.rate
