import pickle

import numpy as np
import pytest

import spkframe
from made_up_embeddings import applied
from spkframe.plugin import Audio, SpkframeError
from spkframe.testing import check_step
from spkframe_onnx.features import KaldiFbank
from spkframe_onnx.network import Onnx

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")


def save_network(path, seed=0, filters=80, takes="feats"):
    """`embs` is the mean over time of `relu(feats @ weights)`. Returns the weights."""
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    weights = np.random.default_rng(seed).normal(size=(filters, 32)).astype(np.float32)
    graph = make.make_graph(
        [
            make.make_node("MatMul", [takes, "weights"], ["linear"]),
            make.make_node("Relu", ["linear"], ["hidden"]),
            make.make_node("ReduceMean", ["hidden"], ["embs"], axes=[1], keepdims=0),
        ],
        "small",
        [make.make_tensor_value_info(takes, real, ["batch", "frame", filters])],
        [make.make_tensor_value_info("embs", real, ["batch", 32])],
        [onnx.numpy_helper.from_array(weights, "weights")],
    )
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 14)], ir_version=8), path)
    return weights


@pytest.mark.parametrize(("rate", "filters"), [(16_000, 80), (8000, 40)])
def test_features_match_kaldi_native_fbank(rate, filters):
    knf = pytest.importorskip("kaldi_native_fbank")
    samples = (0.05 + 0.1 * np.random.default_rng(0).normal(size=rate + 77)).astype(np.float32)
    samples[3000:4000] = 0
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, "hamming"
    options.frame_opts.samp_freq, options.mel_opts.num_bins = rate, filters
    peer = knf.OnlineFbank(options)
    peer.accept_waveform(rate, (samples * 32768).tolist())
    peer.input_finished()
    expected = [peer.get_frame(index) for index in range(peer.num_frames_ready)]
    ours = KaldiFbank(filters=filters).apply(Audio(samples, rate)).values
    np.testing.assert_allclose(ours, expected, atol=2e-3)


def test_each_chunk_goes_through_the_network_without_its_mean(tmp_path):
    weights = save_network(tmp_path / "net.onnx")
    values = np.random.default_rng(1).normal(10, 1, (200, 80))
    step = pickle.loads(pickle.dumps(Onnx(file=tmp_path / "net.onnx", chunk_frames=100)))
    expected = [np.maximum((x - x.mean(0)) @ weights, 0).mean(0) for x in np.split(values, 2)]
    frames = KaldiFbank().apply(Audio(np.ones(32_240), 16_000)).with_values(values)
    np.testing.assert_allclose(step.apply(frames, None).values, expected, atol=1e-4)
    assert len(step.apply(frames[:19], None)) == 0


def test_it_conforms(tmp_path):
    save_network(tmp_path / "net.onnx")
    check_step(Onnx(file=tmp_path / "net.onnx"), frontend=[KaldiFbank()])


def test_a_recipe_follows_changed_weights(tmp_path):
    (tmp_path / "net.toml").write_text("""
        corpus = "synthetic:speakers=4,sessions=2,seconds=6"
        protocol = { name = "nist96", train_seconds = 6, background_share = 0, impostor_share = 0 }
        [systems.network]
        frontend = ["kaldi_fbank", "onnx", "length_norm"]
        onnx.file = "net.onnx"
        model = "centroid"
    """)
    scores = []
    for seed in (0, 1):
        save_network(tmp_path / "net.onnx", seed)
        spkframe.run_recipe(tmp_path / "net.toml", out=tmp_path / str(seed), jobs=1)
        scores.append((tmp_path / str(seed) / "scores/default/network.txt").read_text())
    assert scores[0] != scores[1]
    assert "inf" not in scores[0]


def test_mistakes_name_their_cause(tmp_path):
    (tmp_path / "text.onnx").write_text("not a network")
    save_network(tmp_path / "net.onnx")
    for options, message in [
        ({"file": tmp_path / "absent.onnx"}, "no such file"),
        ({"file": tmp_path / "text.onnx"}, "not an ONNX network"),
    ]:
        with pytest.raises(SpkframeError, match=message):
            Onnx(**options)
    with pytest.raises(SpkframeError, match="24 filters"):
        applied(Onnx(file=tmp_path / "net.onnx"), np.ones((50, 24)), "filterbank")
