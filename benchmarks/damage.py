"""Situations for speech at 16 kHz, made of audio filters. Each call draws its own settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from spkframe.plugin import Audio, AudioFilter, Floats, OtherVoice, Rng
from spkframe_frontend import (
    Clipping,
    Codec,
    Intruder,
    Level,
    Microphone,
    Music,
    Noise,
    Reverb,
    Telephone,
)

RATE = 16_000
Damage = Callable[[Floats, Rng], Floats]

LOW_BIT_RATES = (
    Codec(format="mp3", kbps=24),
    Codec(format="aac", kbps=20),
    Codec(format="opus", kbps=12),
)
LINE_CODECS = (
    Codec(format="g711"),
    Codec(format="g726", kbps=24),
    Codec(format="gsm"),
    Codec(format="opus", kbps=8),
)


def through(
    samples: Floats, rng: Rng, *filters: AudioFilter, other_voice: OtherVoice | None = None
) -> Floats:
    """[sample] float32 after each filter in turn, as many as were given."""
    audio = Audio(np.asarray(samples, np.float32), RATE, other_voice=other_voice)
    for step in filters:
        audio = step.apply(audio, rng)
    if audio.rate == RATE:
        return audio.samples
    return soxr.resample(audio.samples, audio.rate, RATE)[: len(samples)]


def none(samples: Floats, rng: Rng) -> Floats:
    return samples


def noise(samples: Floats, rng: Rng, least_db: float = 5, most_db: float = 20) -> Floats:
    """Steady noise, from white to brown, so far below the speech."""
    return through(samples, rng, _hiss(least_db, most_db))


def room(samples: Floats, rng: Rng) -> Floats:
    return through(samples, rng, Reverb(rt60=(0.2, 0.8), direct_db=(-8, 4)))


def clipping(samples: Floats, rng: Rng) -> Floats:
    return through(samples, rng, Clipping(peak_db=(8, 24)))


def microphone(samples: Floats, rng: Rng) -> Floats:
    """An uneven response, weak in the bass, with a little noise of its own."""
    return through(samples, rng, Microphone(deviation_db=6, low_hz=(50, 250)), _hiss(20, 40))


def music(samples: Floats, rng: Rng) -> Floats:
    return through(samples, rng, Music(snr_db=(5, 18)))


def codec(samples: Floats, rng: Rng) -> Floats:
    return through(samples, rng, rng.choice(LOW_BIT_RATES))


def band(samples: Floats, rng: Rng) -> Floats:
    """The telephone's band, and nothing else of a call."""
    return through(samples, rng, _telephone(rng))


def call(samples: Floats, rng: Rng) -> Floats:
    """Noise, a handset that colours and compresses, and a codec at 8 kHz."""
    compression = Clipping(peak_db=(20 * np.log10(rng.uniform(0.3, 2.5)),), soft=True)
    handset = Microphone(deviation_db=5), _hiss(15, 40), _telephone(rng), compression, Level()
    return through(samples, rng, *handset, rng.choice(LINE_CODECS))


# These three change the duration, which no audio filter may do.


def brief(samples: Floats, rng: Rng) -> Floats:
    """One second from the middle."""
    return samples[max(0, (len(samples) - RATE) // 2) :][:RATE]


def ringing(samples: Floats, rng: Rng) -> Floats:
    """Two double rings, as on a British line, and then the speech."""
    times = np.arange(6 * RATE) / RATE
    sounding = np.isin(times % 3 // 0.2, (0, 1, 3, 4))
    rings = sounding * (np.sin(2 * np.pi * 400 * times) + np.sin(2 * np.pi * 450 * times))
    return np.concatenate([rings * (samples.std() / rings.std()) / 2, samples])


def waiting(samples: Floats, rng: Rng) -> Floats:
    """Six seconds of room tone on each side of the speech, and under it, 15 to 25 dB down."""
    padded = np.pad(samples, 6 * RATE)
    quieter_db = 10 * np.log10(len(padded) / len(samples))  # The padding lowers the mean power.
    return noise(padded, rng, 15 - quieter_db, 25 - quieter_db)


@dataclass(frozen=True, eq=False)
class Intrusions:
    """One of some other `voices`, each [sample], spoils a part of the speech."""

    voices: Sequence[Floats]

    def over_half(self, samples: Floats, rng: Rng) -> Floats:
        """6 dB louder than the speech."""
        return through(samples, rng, Intruder(), other_voice=self._voice)

    def television(self, samples: Floats, rng: Rng) -> Floats:
        """5 dB below the speech throughout, and alone for a second before and after it."""
        padded = np.pad(samples, RATE)
        behind = Intruder(share=1, snr_db=(5 - 10 * np.log10(len(padded) / len(samples)),))
        return through(padded, rng, behind, other_voice=self._voice)

    def speaks_first(self, samples: Floats, rng: Rng) -> Floats:
        """For 1.5 s, as loud as the 2 s of speech that follow."""
        first = self._voice(1.5, RATE, rng)
        return np.concatenate([first * (samples.std() / first.std()), samples[: 2 * RATE]])

    def _voice(self, seconds: float, rate: int, rng: Rng) -> Floats:
        """From its second second on, since a recording starts with a pause."""
        return self.voices[rng.integers(len(self.voices))][rate:][: round(seconds * rate)]


def _hiss(least_db: float, most_db: float) -> Noise:
    return Noise(snr_db=(least_db, most_db), ripple_db=0)


def _telephone(rng: Rng) -> Telephone:
    return Telephone(low_hz=rng.uniform(200, 350), high_hz=rng.uniform(3300, 3700), downsample=True)
