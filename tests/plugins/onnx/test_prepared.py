"""CAM++'s prepared graphs, against the published one."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile

import spkframe
from library_support import voice
from spkframe.plugin import Audio, Network
from spkframe_onnx import KaldiFbank, Onnx, graphs, prepared
from spkframe_onnx.embedder import load_embedder


def cosine(one, other):
    return float(one @ other / np.linalg.norm(one) / np.linalg.norm(other))


def embedding(samples, **options):
    frames = KaldiFbank(window="povey").apply(Audio(samples, 16_000))
    return Onnx(**options).apply(frames, None).values[0]


def test_8_bits_stay_close_to_float32_on_real_speech(networks, speech):
    files = sorted(speech.glob("LibriSpeech/dev-other/*/*/*-0000.*"))[:8]
    clips = [soundfile.read(file, 48_000, dtype="float32")[0] for file in files]
    for high_hz in (None, 3500):
        cosines = [
            cosine(*(embedding(clip, precision=p, high_hz=high_hz) for p in ("int8", "float32")))
            for clip in clips
        ]
        assert np.mean(cosines) > 0.985
        assert min(cosines) > 0.96


def precision_in_a_new_process(cache, monkeypatch):
    monkeypatch.setenv("SPKFRAME_CACHE", str(cache))
    code = "import json, spkframe, spkframe_onnx as o; print(json.dumps(o.Onnx().facts(None)))"
    return json.loads(subprocess.check_output([sys.executable, "-c", code]))["precision"]


def test_a_damaged_graph_is_made_again_and_none_is_needed(networks, tmp_path, monkeypatch):
    precision_in_a_new_process(tmp_path, monkeypatch)
    (graph,) = (tmp_path / "downloads" / "prepared").iterdir()
    graph.write_bytes(b"damaged")
    precision_in_a_new_process(tmp_path, monkeypatch)
    assert graph.stat().st_size > 1e6
    graph.unlink()
    graph.parent.rmdir()
    graph.parent.write_text("Nothing can be kept here.")
    assert precision_in_a_new_process(tmp_path, monkeypatch) == "int8"


def test_the_default_system_takes_a_precision_and_a_library_keeps_it(networks, tmp_path):
    library = spkframe.Library(tmp_path / "voices.h5", settings={"onnx.precision": "float32"})
    library.enroll("ann", voice(0))
    steps = spkframe.Library(library.path).recognizer.system.steps
    assert {step.precision for step in steps if step.name == "onnx"} == {"float32"}
    with pytest.raises(spkframe.SpkframeError, match="no step 'onnx'"):
        spkframe.Recognizer("everyday", settings={"onnx.precision": "float32"}).embed(voice(0))


def test_a_device_that_is_absent_is_an_error(networks, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(spkframe.SpkframeError, match="no CUDAExecutionProvider"):
        spkframe.Recognizer(settings={"onnx.device": "cuda"}).embed(voice(0))


@pytest.mark.parametrize("name", ["campplus", "resnet34"])
def test_no_8_bit_convolution_gets_a_signed_input(networks, name):
    """Those overflow without VNNI, which took ResNet34's cosine with float32 down to 0.88."""
    (_, model), _ = prepared._candidates(Network.named(name).find(), name, "int8")
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    zeros = [tensors[node.input[2]] for node in model.graph.node if node.op_type == "QLinearConv"]
    assert len(zeros) > 30
    assert not any(map(onnx.numpy_helper.to_array, zeros))


def test_8_bits_that_disagree_with_the_original_are_not_used(networks, tmp_path, monkeypatch):
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path))
    real = graphs.with_8_bits
    monkeypatch.setattr(graphs, "with_8_bits", lambda model, ranges: real(model, ranges / 20))
    copy = shutil.copy(Network.named("campplus").find(), tmp_path)
    assert load_embedder(Path(copy), {}, "int8").precision == "float32"
