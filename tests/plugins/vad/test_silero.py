import numpy as np
import onnx
import onnxruntime
import pytest

from spkframe import SpkframeError
from spkframe.corpora import load_corpus
from spkframe_vad.silero import Silero
from spkframe_vad.silero_layers import decoded, encoded
from spkframe_vad.silero_weights import read_weights


@pytest.fixture
def file(networks):
    return Silero.find()


@pytest.mark.parametrize(("lanes", "gain"), [(1, 4.0), (3, 0.1), (2, 30.0)])
def test_it_computes_what_onnx_runtime_does(file, lanes, gain):
    recording = load_corpus("synthetic:speakers=1,sessions=1,seconds=5").utterances[0].recording
    samples = next(recording.read([(0, 9)], 16_000))
    samples[40_000:70_000] = np.random.default_rng(0).normal(0, 0.002, 30_000)
    windows = np.lib.stride_tricks.sliding_window_view(samples, 576)[::512][:270]
    rows = np.arange(270).reshape(lanes, -1).T
    session = onnxruntime.InferenceSession(file)
    state, expected = np.zeros((2, lanes, 128), np.float32), []
    for chosen in rows:
        feed = {"input": windows[chosen] * np.float32(gain), "state": state, "sr": np.array(16_000)}
        output, state = session.run(None, feed)
        expected.append(output[:, 0])
    assert np.ptp(expected) > 0.5

    weights = read_weights(file)
    found = decoded(weights, encoded(weights, windows, gain), rows)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_network_with_further_weights_is_refused(file, tmp_path):
    model = onnx.load(file)
    extra = onnx.numpy_helper.from_array(np.ones((64, 64), np.float32), "encoder.4.weight")
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                attribute.g.initializer.append(extra)
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(SpkframeError, match="not Silero's network"):
        read_weights(tmp_path / "other.onnx")


@pytest.mark.parametrize("kept", [0, 1, 1000, 1_000_000, -1])
def test_a_file_that_is_cut_short_is_refused(file, tmp_path, kept):
    (tmp_path / "short.onnx").write_bytes(file.read_bytes()[:kept])
    with pytest.raises(SpkframeError, match="not Silero's network"):
        read_weights(tmp_path / "short.onnx")
