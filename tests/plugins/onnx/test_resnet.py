"""ResNet34 as a named network, and as the second one of the default system."""

import hashlib

import numpy as np
import onnx
import pytest
import soundfile
from onnx import numpy_helper

import spkframe
from library_support import voice, write
from spkframe import SpkframeError
from spkframe.plugin import Audio, onnx_session
from spkframe_onnx import KaldiFbank, Onnx
from spkframe_onnx.embedder import ResNet34


def test_it_gives_what_the_published_graph_does(networks, speech):
    file = min(speech.glob("LibriSpeech/dev-other/*/*/*-0000.*"))
    audio = Audio(soundfile.read(file, 32_000, 16_000, dtype="float32")[0], 16_000)
    frames = KaldiFbank(window="hamming").apply(audio)
    centred = frames.values - frames.values.mean(axis=0)
    ((expected,),) = onnx_session(ResNet34.find()).run(["embs"], {"feats": centred[None]})
    (vector,) = Onnx(network="resnet34").apply(frames, None).values
    assert vector @ expected / np.linalg.norm(vector) / np.linalg.norm(expected) > 0.985


def with_other_outputs(folder, change):
    """A copy under the published name, whose last layer has `change` of its weights."""
    model = onnx.load(ResNet34.find())
    last = next(node for node in reversed(model.graph.node) if node.op_type == "Gemm")
    (tensor,) = (tensor for tensor in model.graph.initializer if tensor.name == last.input[1])
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), tensor.name))
    onnx.save(model, folder / ResNet34.file_name())
    return folder / ResNet34.file_name()


def test_a_near_copy_passes_under_its_name_but_is_never_swapped_for_it(
    networks, tmp_path, monkeypatch
):
    copy = with_other_outputs(tmp_path, lambda weights: weights * np.float32(1.1))
    assert (Onnx(file=copy).network, Onnx(file=ResNet34.find()).network) == (None, "resnet34")
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    assert Onnx(network="resnet34").facts(None) == {"precision": "float32"}


def test_other_weights_are_refused_unless_they_have_the_published_sum(
    networks, tmp_path, monkeypatch
):
    other = with_other_outputs(tmp_path, np.negative)
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    with pytest.raises(SpkframeError, match="not the network 'resnet34'"):
        Onnx(network="resnet34").facts(None)
    monkeypatch.setattr(ResNet34, "size", other.stat().st_size)
    assert not ResNet34.is_in(other, ())
    monkeypatch.setattr(ResNet34, "sha256", hashlib.sha256(other.read_bytes()).hexdigest())
    assert ResNet34.is_in(other, ())


def test_embed_keeps_campplus(networks):
    vectors = [spkframe.Recognizer(name).embed(voice(0)) for name in (None, "everyday_campplus")]
    np.testing.assert_array_equal(*vectors)


def test_without_it_a_library_has_campplus_alone_until_it_is_rebuilt(
    networks, cli, tmp_path, monkeypatch
):
    (fewer := tmp_path / "networks").mkdir()
    for file in networks.glob("*.onnx"):
        if file.name != ResNet34.file_name():
            (fewer / file.name).symlink_to(file)
    recording = write(tmp_path / "ann.wav", voice(0))
    with monkeypatch.context() as patch:
        patch.setenv("SPKFRAME_MODELS", str(fewer))
        messages = cli("enroll", "a.h5", "--name", "ann", recording)[2]
        assert messages.count("using '") == 1
        assert "using 'everyday_campplus'" in messages and "--get resnet34" in messages
    assert "System: everyday_campplus" in cli("speakers", "a.h5")[2]
    assert cli("enroll", "a.h5", "--rebuild")[0] == 0
    assert cli("speakers", "a.h5")[2] == "System: everyday_fused\n"
    monkeypatch.setenv("SPKFRAME_MODELS", str(fewer))
    code, _, messages = cli("enroll", "a.h5", "--rebuild", tmp_path)
    assert code == 1 and "--get resnet34" in messages
