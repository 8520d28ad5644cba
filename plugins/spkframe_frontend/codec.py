"""Lossy coding: audio is written to a file in memory, and read back as any recording is."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from spkframe.audio import AudioArray, AudioBytes
from spkframe.plugin import Audio, AudioFilter, Floats, OptionError, Recording, Rng, option

_PADDING_SECONDS = 0.2
"""Of silence at the end, since coders drop or fade their last frame."""


class _Format(NamedTuple):
    encoder: str
    container: str
    usual_kbps: int
    kbps: dict[int, Sequence[int]]
    """The bit rates that it offers at each sample rate in Hz."""
    delay: int = 0
    """Samples of delay that its file does not state, and so readers leave in."""


# PyAV's MP3 encoder fails at some of the higher bit rates, which lose nothing that matters.
_MP3_KBPS: dict[int, Sequence[int]] = {
    8000: (8, 16, 24, 32, 40, 48, 56, 64),
    **dict.fromkeys((16_000, 22_050, 24_000), (8, 16, 24, 32, 40, 48, 56, 64, 80, 96)),
    **dict.fromkeys((32_000, 44_100, 48_000), (32, 40, 48, 56, 64, 80, 96)),
}
_FORMATS = {
    "mp3": _Format("libmp3lame", "mp3", 24, _MP3_KBPS, delay=1105),
    # AAC holds at most 6 bits for each sample.
    "aac": _Format("aac", "mp4", 20, {hz: range(8, 6 * hz // 1000 + 1) for hz in _MP3_KBPS}),
    "opus": _Format("libopus", "ogg", 12, dict.fromkeys((8000, 16_000, 48_000), range(6, 257))),
    "g711": _Format("pcm_mulaw", "wav", 64, {8000: (64,)}),
    "g726": _Format("g726", "wav", 32, {8000: (16, 24, 32, 40)}),
    "gsm": _Format("GSM610", "wav", 13, {8000: (13,)}),
}


@dataclass(frozen=True)
class Codec(AudioFilter):
    """Codes the audio and decodes it again. It keeps its length and rate, and is not delayed.

    G.711 (mu-law), G.726 and GSM (06.10) work at 8 kHz, so they remove all above 4 kHz. The usual
    bit rates are 24 kbit/s for MP3, 20 for AAC, 12 for Opus, 64 for G.711, 32 for G.726 and 13 for
    GSM. AAC and Opus only aim at theirs. MP3 takes at least 32 above 24 kHz. Audio beyond
    full scale is not clipped.
    """

    name = "codec"

    format: Literal["mp3", "aac", "opus", "g711", "g726", "gsm"] = option("mp3", "The codec")
    kbps: int | None = option(None, "The bit rate in kbit/s; by default the codec's usual one")

    def check(self) -> None:
        if self.kbps is not None:
            offered = {kbps for each in _FORMATS[self.format].kbps.values() for kbps in each}
            self._check_among(self.kbps, sorted(offered), self.format)

    def apply(self, audio: Audio, rng: Rng) -> Audio:
        coding = _FORMATS[self.format]
        rate = min((hz for hz in coding.kbps if hz >= audio.rate), default=max(coding.kbps))
        kbps = self.kbps or max(coding.usual_kbps, coding.kbps[rate][0])
        self._check_among(kbps, coding.kbps[rate], f"{self.format} at {rate:,} Hz")
        if not audio.samples.any():
            return audio
        padded = np.pad(audio.samples, (0, round(_PADDING_SECONDS * audio.rate)))
        seconds = len(padded) / audio.rate
        samples = _read(AudioArray(padded, audio.rate), seconds, rate)
        scale = max(np.float32(1), np.abs(samples).max())
        content = _encoded(samples / scale, rate, coding, kbps)
        coded = AudioBytes(content, f"{self.format}.{coding.container}")
        heard = _read(coded, seconds, audio.rate)[round(coding.delay * audio.rate / rate) :]
        return Audio(heard[: len(audio.samples)] * scale, audio.rate)

    @staticmethod
    def _check_among(kbps: int, offered: Sequence[int], coder: str) -> None:
        if kbps not in offered:
            is_range = len(offered) == offered[-1] - offered[0] + 1 > 1
            rates = f"{offered[0]} to {offered[-1]}" if is_range else ", ".join(map(str, offered))
            raise OptionError(f"{coder} takes {rates} kbit/s, not {kbps}", "kbps")


def _read(recording: Recording, seconds: float, rate: int) -> Floats:
    return next(recording.read([(0, seconds)], rate))


def _encoded(samples: Floats, rate: int, coding: _Format, kbps: int) -> bytes:
    import av
    import soundfile

    file = io.BytesIO()
    if coding.encoder == "GSM610":  # PyAV cannot write it.
        soundfile.write(file, samples, rate, coding.encoder, format=coding.container)
        return file.getvalue()
    # The delay that FFmpeg would state for MP3 is wrong in some versions, so it states none.
    options = {"write_xing": "0"} if coding.container == "mp3" else {}
    with av.open(file, "w", format=coding.container, container_options=options) as container:
        stream = container.add_stream(coding.encoder, rate, layout="mono", bit_rate=1000 * kbps)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()
