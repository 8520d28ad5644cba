import hashlib
import json
import pickle
from dataclasses import replace

import numpy as np
import onnx
import pytest

import spkframe
from file_server import serving
from library_support import voice
from spkframe.plugin import Audio, Network, SpkframeError
from spkframe.testing import check_step
from spkframe_frontend import Filterbank
from spkframe_onnx import KaldiFbank, Onnx
from spkframe_onnx.embedder import CamPlusPlus

knf = pytest.importorskip("kaldi_native_fbank")


def save_network(path, seed=0, filters=80, names=("feats", "embs"), **metadata):
    """Its output is the mean over time of `relu(input @ weights)`. Returns the weights."""
    make, real = onnx.helper, onnx.TensorProto.FLOAT
    weights = np.random.default_rng(seed).normal(size=(filters, 32)).astype(np.float32)
    graph = make.make_graph(
        [
            make.make_node("MatMul", [names[0], "weights"], ["linear"]),
            make.make_node("Relu", ["linear"], ["hidden"]),
            make.make_node("ReduceMean", ["hidden"], [names[1]], axes=[1], keepdims=0),
        ],
        "small",
        [make.make_tensor_value_info(names[0], real, ["batch", "frame", filters])],
        [make.make_tensor_value_info(names[1], real, ["batch", 32])],
        [onnx.numpy_helper.from_array(weights, "weights")],
    )
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 14)], ir_version=8)
    make.set_model_props(model, metadata)
    onnx.save(model, path)
    return weights


def with_kaldi(samples, rate, filters, window):
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, window
    options.frame_opts.samp_freq, options.mel_opts.num_bins = rate, filters
    peer = knf.OnlineFbank(options)
    peer.accept_waveform(rate, samples.tolist())
    peer.input_finished()
    return np.array([peer.get_frame(index) for index in range(peer.num_frames_ready)])


def embedded(step, samples, rate=16_000):
    [analyzer] = step.prepare([KaldiFbank()], rate)
    return step.apply(analyzer.apply(Audio(samples, rate)), None).values


@pytest.mark.parametrize(
    ("rate", "filters", "window"),
    [(16_000, 80, "povey"), (8000, 40, None), (8000, 40, "hanning"), (8000, 40, "rectangular")],
)
def test_features_match_kaldi_native_fbank(rate, filters, window):
    samples = (0.05 + 0.1 * np.random.default_rng(0).normal(size=3 * rate + 77)).astype(np.float32)
    samples[3000:4000] = 0
    ours = KaldiFbank(filters=filters, window=window).apply(Audio(samples, rate)).values
    expected = with_kaldi(samples * 32768, rate, filters, window or "hamming")
    np.testing.assert_allclose(ours, expected, atol=5e-3)


@pytest.mark.parametrize(
    ("names", "metadata", "rate", "scale", "window"),
    [
        (("feats", "embs"), {}, 16_000, 32768, "hamming"),
        (("feature", "embedding"), {}, 16_000, 1, "povey"),
        (("a", "b"), {"framework": "wespeaker", "sample_rate": "8000"}, 8000, 32768, "hamming"),
        (("x", "y"), {"framework": "3d-speaker", "normalize_samples": "0"}, 16_000, 32768, "povey"),
    ],
)
def test_each_publishers_network_gets_its_own_input(tmp_path, names, metadata, rate, scale, window):
    weights = save_network(tmp_path / "net.onnx", names=names, **metadata)
    step = pickle.loads(pickle.dumps(Onnx(file=tmp_path / "net.onnx", chunk_frames=100)))
    # It fades far enough for the scale to matter.
    length = round(2.015 * rate)
    samples = np.float32(np.random.default_rng(1).normal(size=length) * np.logspace(-1, -6, length))
    chunks = np.split(with_kaldi(samples * scale, rate, 80, window), 2)
    expected = [np.maximum((x - x.mean(0)) @ weights, 0).mean(0) for x in chunks]
    np.testing.assert_allclose(embedded(step, samples, rate), expected, atol=2e-3)
    assert len(embedded(step, samples[: rate // 5], rate)) == 0


def save_graph(path, text):
    header = '<ir_version: 8, opset_import: ["" : 14]>'
    onnx.save(onnx.parser.parse_model(f"{header} small {text}"), path)
    return path


@pytest.mark.parametrize(
    ("shape", "scale", "remove_mean"),
    [("B, T, 80", 1, False), ("B, 80, T", 32768, False), ("B, 1, F, T", 1, True)],
)
def test_a_described_filterbank(tmp_path, shape, scale, remove_mean):
    axis = shape.split(", ").index("T")
    file = save_graph(
        tmp_path / "net.onnx",
        f"(float[{shape}] x) => (float[B, 80] output) "
        f"{{ top = ReduceMax<axes=[{axis}]>(x) output = Flatten(top) }}",
    )
    layout = "filters_first" if "F" in shape else None
    step = Onnx(file=file, window="hanning", scale=scale, remove_mean=remove_mean, layout=layout)
    samples = np.float32(np.random.default_rng(1).normal(size=16_000) / 10)
    values = with_kaldi(samples * scale, 16_000, 80, "hanning")
    expected = values.max(0) - remove_mean * values.mean(0)
    np.testing.assert_allclose(embedded(step, samples), [expected], atol=5e-3)


PEAK_AND_LENGTH = """(float[{}] x, {}[B] n) => (float[B, 2] output, float[B, 1] peak) {{
    flat = Flatten(x) peak = ReduceMax<axes=[1]>(flat) real = Cast<to=1>(n) length = Flatten(real)
    output = Concat<axis=1>(peak, length) }}"""


@pytest.mark.parametrize(
    ("shape", "kind", "options", "expected"),
    [
        ("B, T", "int64", {}, [0.5, 16_000]),
        ("B, 1, T", "float", {"lengths": "relative", "scale": 32768}, [16_384, 1]),
        ("1, 8000", "int32", {}, [0.375, 8000]),
    ],
)
def test_a_described_waveform(tmp_path, shape, kind, options, expected):
    file = save_graph(tmp_path / "net.onnx", PEAK_AND_LENGTH.format(shape, kind))
    step = Onnx(file=file, input="waveform", output="output", **options)
    [analyzer] = step.prepare([], 16_000)
    frames = analyzer.apply(Audio(np.linspace(0, 0.5, 16_000, dtype=np.float32), 16_000))
    np.testing.assert_allclose(step.apply(frames, None).values, [expected], rtol=1e-3)
    for earlier, rate in [([KaldiFbank()], 16_000), ([], 8000)]:
        with pytest.raises(SpkframeError, match="not trained on"):
            step.prepare(earlier, rate)


def test_a_waveform_network_serves_a_library(tmp_path):
    file = save_graph(tmp_path / "net.onnx", PEAK_AND_LENGTH.format("B, T", "float"))
    options = {"file": str(file), "input": "waveform", "output": "output", "lengths": "relative"}
    system = {"frontend": ["vad", "onnx"], "model": "centroid", "onnx": options}
    library = spkframe.Library(tmp_path / "voices.h5", recipe={"systems": {"mine": system}})
    library.enroll("ann", voice(0))
    assert spkframe.Library(tmp_path / "voices.h5", trust=True).identify(voice(0)).closest == "ann"


def test_a_description_that_is_lacking_or_contradicted_is_refused(tmp_path):
    wave = save_graph(tmp_path / "wave.onnx", PEAK_AND_LENGTH.format("B, T", "float"))
    grows = save_graph(tmp_path / "grows.onnx", "(float[B, T] x) => (float[B, T] y) { y = Abs(x) }")
    metadata = {"sample_rate": "8000", "normalize_samples": "0", "framework": "wespeaker"}
    save_network(told := tmp_path / "told.onnx", feature_normalize_type="global-mean", **metadata)
    for file, options, message in [
        (wave, {}, "set onnx.output"),
        (wave, {"output": "absent"}, "set onnx.output"),
        (wave, {"output": "output"}, "set onnx.lengths"),
        (grows, {}, 'set onnx.input = "waveform"'),
        (grows, {"input": "waveform"}, "grows with the audio"),
        (grows, {"input": "waveform", "remove_mean": False}, "no effect"),
        (told, {"input": "waveform"}, "is no waveform"),
        (told, {"rate": 16_000}, "must be 8000"),
        (told, {"scale": 1}, "must be 32768"),
        (told, {"window": "povey"}, "must be 'hamming'"),
        (told, {"remove_mean": False}, "must be True"),
        (told, {"filters": 40}, "must be 80"),
        (told, {"layout": "filters_first"}, "must be 'frames_first'"),
        (told, {"lengths": "count"}, "no input for a length"),
    ]:
        with pytest.raises(SpkframeError, match=message):
            Onnx(file=file, **options)


def test_a_subband_hides_the_other_filters(tmp_path):
    weights = save_network(tmp_path / "net.onnx")
    frames = KaldiFbank().apply(Audio(*voice(0)))
    inside = np.flatnonzero(np.abs(frames.channels.edges.mean(axis=1) - 2000) <= 1000)
    values = frames.values[:, inside] - frames.values[:, inside].mean(0)
    step = Onnx(file=tmp_path / "net.onnx", low_hz=1000, high_hz=3000)
    expected = np.maximum(values @ weights[inside], 0).mean(0)
    np.testing.assert_allclose(step.apply(frames, None).values[0], expected, atol=1e-3)
    with pytest.raises(SpkframeError, match="no filter"):
        replace(step, high_hz=500).apply(frames, None)


def test_a_frontend_that_does_not_match_is_refused(tmp_path):
    save_network(tmp_path / "net.onnx")
    step = Onnx(file=tmp_path / "net.onnx")
    for analyzer, rate, cause in [
        (KaldiFbank(), 8000, "at 8000 Hz"),
        (KaldiFbank(filters=40), 16_000, "40 filters"),
        (KaldiFbank(window="povey"), 16_000, "window 'povey'"),
        (Filterbank(), 16_000, "'filterbank'"),
    ]:
        with pytest.raises(SpkframeError, match=f"not trained on .*{cause}"):
            step.prepare([analyzer], rate)
    # A filter may change the rate on the way.
    with pytest.raises(SpkframeError, match="not trained on 80 filters from 20 to 4000 Hz"):
        step.apply(KaldiFbank().apply(Audio(voice(0)[0], 8000)), None)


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


def test_a_stored_step_knows_its_network_by_what_it_computes(tmp_path):
    save_network(tmp_path / "net.onnx")
    step = Onnx(file=tmp_path / "net.onnx")
    save_network(tmp_path / "net.onnx", comment="the same weights in other bytes")
    assert replace(step) == step
    save_network(tmp_path / "net.onnx", seed=1)
    with pytest.raises(SpkframeError, match="computes something else"):
        replace(step)


def test_another_network_under_a_known_name_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    with pytest.raises(SpkframeError, match="'campplus' is not on this machine"):
        Onnx()
    save_network(tmp_path / CamPlusPlus.file_name())
    with pytest.raises(SpkframeError, match="not the network 'campplus'"):
        embedded(Onnx(), voice(0)[0])


@pytest.mark.parametrize("version", [None, "1.23.2"])
def test_campplus_averages_a_partial_window_over_its_own_length(
    networks, tmp_path, monkeypatch, version
):
    import onnxruntime

    # Told to count no padding, every runtime agrees with PyTorch.
    model = onnx.load(networks / CamPlusPlus.file_name())
    onnx.save(model, tmp_path / CamPlusPlus.file_name())
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name == "count_include_pad":
            attribute.i = 0
    del model.metadata_props[:]
    onnx.save(model, users_copy := tmp_path / "own.onnx")
    samples = voice(0, seconds=2.5)[0]
    features = np.float32(with_kaldi(samples, 16_000, 80, "povey"))
    session = onnxruntime.InferenceSession(users_copy)
    [direct] = session.run(None, {"x": (features - features.mean(0))[None]})
    assert direct.min() < 0

    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "__version__", version or onnxruntime.__version__)
    np.testing.assert_allclose(embedded(Onnx(precision="float32"), samples), direct, atol=2e-3)
    assert (
        Onnx(file=users_copy) == Onnx(file=users_copy, window="povey") == Onnx(network="campplus")
    )
    with pytest.raises(SpkframeError, match="must be 'povey'"):
        Onnx(window="hamming")


def test_a_plugins_network_serves_a_library_by_name(tmp_path, monkeypatch, register):
    described = {"address": "https://huggingface.co/a/mine.onnx", "sha256": "", "size": 1}
    register(type("Mine", (Network,), {"name": "mine", "licence": "MIT", **described}))
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    save_network(tmp_path / "mine.onnx")
    system = {"frontend": ["kaldi_fbank", "onnx"], "model": "centroid", "onnx": {"network": "mine"}}
    library = spkframe.Library(tmp_path / "voices.h5", recipe={"systems": {"mine": system}})
    library.enroll("ann", voice(0))
    assert spkframe.Library(tmp_path / "voices.h5").identify(voice(0)).closest == "ann"
    assert Onnx(network="mine").fingerprint == Onnx(file=tmp_path / "mine.onnx").fingerprint
    with pytest.raises(SpkframeError, match="Did you mean 'mine'"):
        Onnx(network="mines")
    with pytest.raises(SpkframeError, match="cannot go with file"):
        Onnx(network="mine", file=tmp_path / "mine.onnx")
    save_network(tmp_path / "mine.onnx", seed=1)
    with pytest.raises(SpkframeError, match="computes something else"):
        spkframe.Library(tmp_path / "voices.h5").identify(voice(0))


def test_by_hugging_face_name(tmp_path, monkeypatch):
    save_network(tmp_path / "net.onnx")
    weights = (tmp_path / "net.onnx").read_bytes()
    entry = {"rfilename": "a/b.onnx", "lfs": {"sha256": hashlib.sha256(weights).hexdigest()}}
    listing = "/api/models/some/net/revision/v1?blobs=true"
    with serving(monkeypatch, tmp_path / "cache") as server:
        server.files["/some/net/resolve/c0ffee/a/b.onnx"] = weights
        for files, cause in [
            (None, "404"),
            ([{"rfilename": "README.md"}], r"has 0 \.onnx files"),
            ([entry, entry], r"has 2 \.onnx files"),
            ("odd", "not a list of files"),
        ]:
            server.files[listing] = files and json.dumps({"siblings": files}).encode()
            with pytest.raises(SpkframeError, match=f"Could not get 'some/net'.*{cause}"):
                Onnx(hub="some/net", revision="v1")
        server.files[listing] = json.dumps({"sha": "c0ffee", "siblings": [entry]}).encode()
        step = Onnx(hub="some/net", revision="v1")
    monkeypatch.setenv("SPKFRAME_OFFLINE", "1")
    assert replace(step).file is None
    assert step.fingerprint == Onnx(file=tmp_path / "net.onnx").fingerprint


def test_mistakes_name_their_cause(tmp_path):
    (tmp_path / "text.onnx").write_text("not a network")
    save_network(tmp_path / "named.onnx", names=("input", "logits"))
    save_network(tmp_path / "nemo.onnx", framework="nemo")
    save_network(tmp_path / "scaled.onnx", feature_normalize_type="per_feature")
    for options, message in [
        ({"hub": "../up"}, "OWNER/NAME"),
        ({"file": tmp_path / "absent.onnx"}, "no such file"),
        ({"file": tmp_path / "text.onnx"}, "not an ONNX network"),
        ({"file": tmp_path / "named.onnx"}, "set onnx.window .*onnx.scale .*onnx.remove_mean"),
        ({"file": tmp_path / "nemo.onnx"}, "'nemo' features"),
        ({"file": tmp_path / "scaled.onnx"}, "per_feature"),
    ]:
        with pytest.raises(SpkframeError, match=message):
            Onnx(**options)


def test_windows_and_overlapping_chunks_are_embeddings_of_their_own_frames(tmp_path):
    save_network(tmp_path / "small.onnx")
    plain = Onnx(file=tmp_path / "small.onnx")
    [analyzer] = plain.prepare([KaldiFbank()], 16_000)
    frames = analyzer.apply(Audio(*voice(0)))[:310]
    stretches = [frames[start : start + 100] for start in (0, 52, 105, 158, 210)]
    expected = [plain.apply(part, None).values[0] for part in (frames, *stretches)]

    windowed = replace(plain, window_frames=100)
    test = windowed.apply(frames, None)
    np.testing.assert_allclose(test.values, expected, atol=1e-5)
    assert test.is_window.tolist() == [False] + [True] * 5
    np.testing.assert_array_equal(test.times[1:, 0], [part.times[0, 0] for part in stretches])
    assert not windowed.apply(frames[:120], None).has_windows
    assert windowed.without_windows() == plain

    chunks = replace(plain, chunk_frames=100, hop_frames=50).apply(frames, None)
    np.testing.assert_allclose(chunks.values, expected[1:], atol=1e-5)
    assert not chunks.has_windows


def test_two_networks_for_different_speech_make_a_whole_run(tmp_path):
    save_network(tmp_path / "small.onnx")
    network = {"step": "onnx", "file": str(tmp_path / "small.onnx")}
    one = {"frontend": ["kaldi_fbank", "long"], "long": network, "model": "centroid"}
    two = one | {
        "frontend": ["kaldi_fbank", "long", "short"],
        "long": network | {"apply_to": ["background", "enroll"]},
        "short": network | {"apply_to": ["test", "tuning_test"], "window_frames": 100},
    }
    protocol = {"name": "nist96", "fit_durations": True, "train_seconds": 4, "max_tests": 2}
    recipe = {"protocol": protocol, "systems": {"one": one, "two": two}}
    corpus = "synthetic:speakers=6,sessions=2,seconds=6"
    report = spkframe.run_recipe(recipe, corpus, cache=tmp_path / "cache", jobs=1)
    with_one, with_two = (result.scores for result in report.experiment.results)
    np.testing.assert_allclose(with_two, with_one, atol=1e-5)
