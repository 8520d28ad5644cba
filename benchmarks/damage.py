"""What recording and transmission do to speech at 16 kHz. Each call draws its own settings."""

import io
from collections.abc import Callable

import av
import numpy as np
import soundfile
import soxr
from scipy.signal import butter, fftconvolve, sosfilt

from spkframe.plugin import Floats, Rng

RATE, LINE_RATE = 16_000, 8_000
Damage = Callable[[Floats, Rng], Floats]


def none(samples: Floats, rng: Rng) -> Floats:
    return samples


def noise(samples: Floats, rng: Rng, least_db: float = 5, most_db: float = 20) -> Floats:
    """Steady noise, from white to brown, so far below the speech."""
    return _mixed(samples, _hiss(len(samples), rng), rng.uniform(least_db, most_db))


def room(samples: Floats, rng: Rng) -> Floats:
    """An RT60 of 0.2 to 0.8 s, with the direct sound from 6 dB below the echoes to 6 dB above."""
    length = round(rng.uniform(0.2, 0.8) * RATE)
    tail = rng.normal(size=length) * 1000.0 ** -np.linspace(0, 1, length)
    tail = sosfilt(butter(1, rng.uniform(3000, 7500), fs=RATE, output="sos"), tail)
    tail[: rng.integers(16, 160)] = 0
    tail[0] = np.linalg.norm(tail) * _gain(rng.uniform(-6, 6))
    return _as_loud(fftconvolve(samples, tail)[: len(samples)], samples)


def clipping(samples: Floats, rng: Rng) -> Floats:
    """Recorded 8 to 24 dB too loud."""
    return np.clip(samples / np.abs(samples).max() * _gain(rng.uniform(8, 24)), -1, 1)


def microphone(samples: Floats, rng: Rng) -> Floats:
    """An uneven response, weak in the bass, with a little noise of its own."""
    bass = butter(2, rng.uniform(50, 250), "highpass", fs=RATE, output="sos")
    coloured = sosfilt(bass, _uneven(samples, 6, rng))
    return _mixed(coloured, _hiss(len(samples), rng), rng.uniform(20, 40))


def music(samples: Floats, rng: Rng) -> Floats:
    """Three synthetic instruments, 5 to 18 dB below the speech."""
    tune, key = np.zeros(len(samples)), rng.uniform(80, 160)
    for octave in range(3):
        times = np.arange(round(rng.uniform(0.15, 0.8) * RATE)) / RATE
        partials = np.arange(1, rng.integers(4, 16))
        timbre = rng.uniform(0.3, 1, len(partials)) / partials ** rng.uniform(0.5, 1.5)
        decay = np.exp(-rng.uniform(0, 6) * times)
        notes = []
        for step in (0, 2, 3, 5, 7, 8, 10):
            hertz = partials * key * 2 ** (octave + step / 12)
            waves = np.sin((2 * np.pi * np.outer(hertz, times)).astype(np.float32))
            notes.append(decay * ((timbre * (hertz < RATE / 2)) @ waves))
        tune += rng.choice(notes, len(samples) // len(times) + 1).ravel()[: len(samples)]
    return _mixed(samples, tune, rng.uniform(5, 18))


def codec(samples: Floats, rng: Rng) -> Floats:
    """MP3, AAC or Opus at a low bit rate."""
    name, bits = [("libmp3lame", 24_000), ("aac", 20_000), ("libopus", 12_000)][rng.integers(3)]
    return _coded(samples, name, RATE, bits)


def band(samples: Floats, rng: Rng) -> Floats:
    """The telephone's band, and nothing else of a call."""
    edges = rng.uniform(200, 350), rng.uniform(3300, 3700)
    narrow = sosfilt(butter(6, edges, "bandpass", fs=RATE, output="sos"), samples)
    return soxr.resample(soxr.resample(narrow, RATE, LINE_RATE), LINE_RATE, RATE)


def call(samples: Floats, rng: Rng) -> Floats:
    """Noise, a handset that colours and compresses, and G.711, G.726, GSM or Opus at 8 kHz."""
    heard = band(
        _mixed(_uneven(samples, 5, rng), _hiss(len(samples), rng), rng.uniform(15, 40)), rng
    )
    line = soxr.resample(heard, RATE, LINE_RATE)
    line = np.tanh(rng.uniform(0.3, 2.5) * line / np.abs(line).max()) * rng.uniform(0.2, 0.9)
    codecs = [("pcm_mulaw", 64_000), ("g726", 24_000), ("gsm", 0), ("libopus", 8_000)]
    name, bits = codecs[rng.integers(len(codecs))]
    return soxr.resample(_coded(line, name, LINE_RATE, bits), LINE_RATE, RATE)


def brief(samples: Floats, rng: Rng) -> Floats:
    """One second from the middle."""
    return samples[max(0, (len(samples) - RATE) // 2) :][:RATE]


def ringing(samples: Floats, rng: Rng) -> Floats:
    """Two double rings, as on a British line, and then the speech."""
    times = np.arange(6 * RATE) / RATE
    sounding = np.isin(times % 3 // 0.2, (0, 1, 3, 4))
    rings = sounding * (np.sin(2 * np.pi * 400 * times) + np.sin(2 * np.pi * 450 * times))
    return np.concatenate([_as_loud(rings, samples) / 2, samples])


def waiting(samples: Floats, rng: Rng) -> Floats:
    """Six seconds of room tone on each side of the speech, and under it, 15 to 25 dB down."""
    padded = np.pad(samples, 6 * RATE)
    return padded + _as_loud(_hiss(len(padded), rng), samples) / _gain(rng.uniform(15, 25))


def _gain(db: float) -> float:
    return float(10 ** (db / 20))


def _as_loud(sound: Floats, other: Floats) -> Floats:
    return sound * (other.std() / sound.std())


def _mixed(samples: Floats, sound: Floats, snr_db: float) -> Floats:
    return samples + _as_loud(sound, samples) / _gain(snr_db)


def _shaped(samples: Floats, gain_db: Callable[[Floats], Floats]) -> Floats:
    size = 1 << len(samples).bit_length()
    gains = 10 ** (gain_db(np.fft.rfftfreq(size, 1 / RATE)) / 20)
    return np.fft.irfft(np.fft.rfft(samples, size) * gains)[: len(samples)]


def _hiss(length: int, rng: Rng) -> Floats:
    slope = rng.uniform(0, 20)
    return _shaped(rng.normal(size=length), lambda hertz: -slope * np.log10(hertz + 100))


def _uneven(samples: Floats, deviation_db: float, rng: Rng) -> Floats:
    knots, gains = np.geomspace(100, RATE / 2, 14), rng.normal(0, deviation_db, 14)
    return _as_loud(_shaped(samples, lambda hertz: np.interp(hertz, knots, gains)), samples)


def _coded(samples: Floats, name: str, rate: int, bits_per_second: int) -> Floats:
    samples, file = (samples / max(1, np.abs(samples).max())).astype(np.float32), io.BytesIO()
    if name == "gsm":  # PyAV has no encoder for it.
        soundfile.write(file, samples, rate, "GSM610", format="WAV")
        file.seek(0)
        return soundfile.read(file)[0][: len(samples)]
    container = "wav" if name in ("g726", "pcm_mulaw") else "matroska"
    with av.open(file, "w", format=container) as packed:
        stream = packed.add_stream(name, rate, layout="mono", bit_rate=bits_per_second)
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.rate, frame.pts = rate, 0
        packed.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    resampler = av.AudioResampler("flt", "mono", rate)
    with av.open(file) as packed:
        frames = [new for old in packed.decode(audio=0) for new in resampler.resample(old)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])[: len(samples)]
