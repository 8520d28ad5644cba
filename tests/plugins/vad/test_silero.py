import shutil

import numpy as np
import onnxruntime
import pytest

from spkframe import SpkframeError
from spkframe.corpora import load_corpus
from spkframe.plugin import Audio, Network
from spkframe_vad import Vad

RATE, WINDOW, CONTEXT = 16_000, 512, 64


def window_by_window(samples):
    """[window] probabilities from the published graph, run as its authors run it."""
    session = onnxruntime.InferenceSession(Network.named("silero").find())
    padded = np.pad(samples, (CONTEXT, 0))
    state, found = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(samples) - WINDOW + 1, WINDOW):
        window = padded[None, start : start + CONTEXT + WINDOW]
        output, state = session.run(None, {"input": window, "state": state, "sr": np.array(RATE)})
        found.append(output.item())
    return np.array(found)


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
    found = np.searchsorted(segments.ravel(), middles) % 2 == 1
    assert np.mean(found == expected) > 0.95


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
