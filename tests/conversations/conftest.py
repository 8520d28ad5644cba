import os
import shutil
from dataclasses import dataclass, replace

import numpy as np
import pytest
import soundfile

from made_up_archives import SYSTEM, Steep
from spkframe import Archive, AudioError, Recognizer
from spkframe.numerics import embed_chunks
from spkframe.plugin import Audio, AudioFilter, FrameFilter, SpeechDetector

RATE = 16_000
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@dataclass(frozen=True)
class Loud(SpeechDetector):
    """Every sound is speech."""

    name = "loud"

    def apply(self, audio, rng):
        frames = audio.samples[: len(audio.samples) // 160 * 160].reshape(-1, 160)
        edges = np.flatnonzero(np.diff(frames.std(axis=1) > 1e-3, prepend=False, append=False))
        if not len(edges):
            raise AudioError("it is quiet")
        speech = edges.reshape(-1, 2) / 100
        quality = {"seconds": np.diff(speech).sum(), "bandwidth": 8000, "snr": 40, "clipping": 0}
        return replace(audio, speech=speech, quality=quality)


@dataclass(frozen=True)
class Gentle(AudioFilter):
    """Refuses audio with a sample past 0.9."""

    name = "gentle"

    def apply(self, audio: Audio, rng):
        if np.abs(audio.samples).max() > 0.9:
            raise AudioError("too loud")
        return audio


@dataclass(frozen=True)
class Timbre(FrameFilter):
    """The shape of the mean spectrum."""

    name = "timbre"
    gives = "embedding"

    def apply(self, frames, rng):
        return embed_chunks(
            frames, 300, lambda chunks: np.array([c.mean(axis=0) - c.mean() for c in chunks])
        )


@pytest.fixture
def hum(register):
    """A system that tells the hums of `talk` apart."""
    register(Loud, Gentle, Timbre)
    system = {
        "frontend": ["loud", "filterbank", "timbre"],
        "model": "centroid",
        "segmenter": "windows",
    }
    return Recognizer({"systems": {"hum": system}}, jobs=1)


@pytest.fixture
def talk():
    """Samples of (voice, seconds) in turn. A voice is noise with a peak of its own, or None."""

    def samples(*turns):
        rng, parts = np.random.default_rng(0), []
        for voice, seconds in turns:
            size = round(seconds * RATE)
            hertz = np.fft.rfftfreq(size, 1 / RATE)
            gains = 1 + 30 * np.exp(-np.square(np.log1p(hertz / 700) / 0.2 - 2 - 2 * (voice or 0)))
            sound = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * gains, size)
            parts.append(sound / sound.std() * (1e-4 if voice is None else 0.05))
        return np.concatenate(parts).astype(np.float32)

    return samples


@pytest.fixture
def archive(hum, register, tmp_path, monkeypatch):
    register(Steep)
    monkeypatch.chdir(tmp_path)
    return Archive("archive.h5", recognizer=Recognizer({"systems": {"hum": SYSTEM}}), jobs=1)


@pytest.fixture
def record(talk):
    """Writes `NAME.wav`, in which each voice speaks for 6 s."""

    def write(name, *voices):
        turns = [turn for voice in voices for turn in ((None, 0.5), (voice, 6))]
        ending = (None, 0.1 + ord(name[0]) % 8 / 2)  # So that no two files are the same.
        soundfile.write(f"{name}.wav", talk(*turns, ending), RATE)
        return f"{name}.wav"

    return write


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("SPKFRAME_NEEDS_BROWSER") else pytest.skip
        stop("put Chromium or Chrome on PATH to run the tests of the web pages")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Playwright's own flags already turn off the browser's background requests.
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-quic"]
        )
