"""Audio from a pipe, decoded as it arrives: blocks [sample, channel], each with its rate."""

import io
import re
import wave
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from spkframe.audio import OtherFormat
from spkframe.plugin import AudioError, Floats
from spkframe_audio.packets import decoded, explained, open_container, packets_of

WAV_16_BIT = re.compile(rb"RIFF.{4}WAVEfmt .{4}\x01\0.{12}\x10\0", re.DOTALL)
HEAD_BYTES, BLOCK_SAMPLES = 36, 512
# FFmpeg would otherwise study seconds of sound first, and stop at the size that a WAV guessed.
EAGER = {"max_probe_packets": "1", "analyzeduration": "100000", "ignore_length": "1"}


def piped(pipe: io.BufferedIOBase, demuxers: str) -> Iterator[tuple[Floats, int]]:
    head, heard = pipe.read(HEAD_BYTES), False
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
    source: Any = SimpleNamespace(read=lambda n: (a := start.read(n)) + pipe.read(n - len(a)))
    with wave.open(source, "rb") as header:
        rate, channels = header.getframerate(), header.getnchannels()
    while len(data := pipe.read(2 * channels * BLOCK_SAMPLES)) >= 2 * channels:
        values = np.frombuffer(data, "<i2", len(data) // (2 * channels) * channels)
        yield values.reshape(-1, channels) / np.float32(2**15), rate


def _first_track(
    head: bytes, pipe: io.BufferedIOBase, demuxers: str
) -> Iterator[tuple[Floats, int]]:
    import av

    start = io.BytesIO(head)
    source = SimpleNamespace(read=lambda size: start.read(size) or pipe.read1(size))
    with explained(open_container(source, demuxers, **EAGER)) as container:
        for stream in container.streams.audio[:1]:
            to_floats, before = av.AudioResampler("flt"), None
            for packet in packets_of(container, stream) if stream.codec_context else ():
                for frame in decoded(stream, packet) or ():
                    if (form := (frame.format.name, frame.layout.name, frame.rate)) != before:
                        to_floats, before = av.AudioResampler("flt"), form
                    for each in to_floats.resample(frame):
                        block = np.asarray(each.to_ndarray(), np.float32)
                        yield block.reshape(each.samples, -1), each.rate
