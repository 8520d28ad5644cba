"""CAM++'s prepared graphs, against the published one."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import soundfile

import spkframe
from library_support import voice
from spkframe.plugin import Audio
from spkframe_onnx import KaldiFbank, Onnx, prepared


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
    assert precision_in_a_new_process(tmp_path, monkeypatch) == "float32"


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


def test_8_bits_from_a_processor_that_adds_differently_are_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path))
    network, probe = tmp_path / "net.onnx", np.float32([1, 2])
    network.touch()

    def loaded(output):
        model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 14]>
            small (float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }""")
        stored = {"precision": "int8", "fingerprint": [1], "output": output}
        model.metadata_props.add(key="spkframe", value=json.dumps(stored))
        prepared._kept_graph(network, "int8").prepare(model.SerializeToString)
        return prepared.load_prepared(network, "int8", probe)

    assert loaded([-1, -2]).precision == "int8"
    assert loaded([-1, -0.5]) is None
