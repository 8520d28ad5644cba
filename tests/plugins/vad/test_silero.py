import shutil

import numpy as np
import onnxruntime
import pytest
import soundfile
import soxr

from spkframe import AudioError, SpkframeError
from spkframe.corpora import load_corpus
from spkframe.plugin import Audio, Network
from spkframe_vad import Vad

RATE, WINDOW, CONTEXT = 16_000, 512, 64


def window_by_window(samples):
    """[window] probabilities from the published graph, run as its authors run it."""
    session = onnxruntime.InferenceSession(Network.named("silero").find())
    padded = np.pad(samples, (CONTEXT, 0))
    state, probabilities = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(samples) - WINDOW + 1, WINDOW):
        window = padded[None, start : start + CONTEXT + WINDOW]
        output, state = session.run(None, {"input": window, "state": state, "sr": np.array(RATE)})
        probabilities.append(output.item())
    return np.array(probabilities)


@pytest.mark.parametrize("repeats", [1, 4])
def test_sections_in_a_batch_find_what_one_pass_does(networks, speech, repeats):
    utterance = load_corpus(speech / "LibriSpeech/dev-clean").utterances[0]
    spoken = next(utterance.recording.read([(0.5, 3.5)], RATE))
    pause = np.random.default_rng(0).normal(0, 1e-3, 2 * RATE)
    samples = np.tile(np.r_[spoken, pause], repeats).astype(np.float32)
    expected = window_by_window(samples) > 0.5
    assert 0.3 < expected.mean() < 0.7

    segments = Vad(method="silero", padding=0).apply(Audio(samples, RATE), None).speech
    middles = (np.arange(len(expected)) + 0.5) * WINDOW / RATE
    actual = np.searchsorted(segments.ravel(), middles) % 2 == 1
    assert np.mean(actual == expected) > 0.95


@pytest.mark.parametrize("kept", [0, 1000, -1, "another network"])
def test_a_cut_file_or_another_network_is_refused(networks, tmp_path, monkeypatch, kept):
    file = Network.named("silero").find()
    if isinstance(kept, int):
        (tmp_path / file.name).write_bytes(file.read_bytes()[:kept])
    else:
        shutil.copy(Network.named("campplus").find(), tmp_path / file.name)
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
    with pytest.raises(SpkframeError, match="not Silero's network"):
        Vad(method="silero").apply(Audio(noise, RATE), None)


def test_speech_an_octave_up_is_found_by_listening_again(networks, speech):
    def seconds(samples, **options):
        try:
            detected = Vad(method="silero", **options).apply(Audio(samples, RATE), None)
        except AudioError:
            return 0
        return detected.quality["seconds"]

    plain = [
        soundfile.read(f, dtype="float32")[0]
        for f in sorted(speech.glob("speechocean762/0*/*"))[:60:2]
    ]
    usual = np.array([*map(seconds, plain)])
    assert usual.tolist() == [seconds(samples, lowering=1) for samples in plain]
    high = [an_octave_up(samples) for samples in plain]
    once = np.array([seconds(samples, lowering=1) for samples in high])
    twice = np.array([*map(seconds, high)])
    missed_once, missed_twice = np.sum(once < usual / 3), np.sum(twice < usual / 3)
    assert missed_once >= 5
    assert missed_twice <= missed_once / 3


def an_octave_up(samples):
    """At the same tempo: each 40 ms is played twice as fast, and overlaps its neighbours."""
    size, result = 640, np.zeros_like(samples)
    faster = soxr.resample(samples, RATE, RATE // 2)
    for start in range(0, len(samples) - 2 * size, size // 2):
        result[start : start + size] += np.hanning(size) * faster[start // 2 :][:size]
    return result
