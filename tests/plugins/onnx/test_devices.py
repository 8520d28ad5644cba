"""GPUs are emulated on the processor, with the habits that onnxruntime documents."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

from spkframe.plugin import Audio, Network
from spkframe_onnx import KaldiFbank, Onnx
from spkframe_onnx.embedder import PROVIDERS

ROUNDING = 1.009
"""As far off as CUDA's TF32."""
FRAMES = KaldiFbank(window="povey").apply(
    Audio(np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32), 16_000)
)


@pytest.fixture
def events(monkeypatch):
    """Offers every device. It notes each preload, each session on a GPU, and runs that collide."""
    noted, running, real_session = [], threading.Lock(), onnxruntime.InferenceSession

    class Gpu(real_session):
        def __init__(self, model, options, providers):
            super().__init__(model, options, [PROVIDERS["cpu"]])
            self.claimed = providers
            noted.append(providers[0])

        def get_providers(self):
            return self.claimed

        def run(self, *arguments):
            if running.locked():
                noted.append("collision")
            with running:
                time.sleep(0.01)
                return [output * ROUNDING for output in super().run(*arguments)]

    def session(model, options, providers):
        kind = real_session if providers == [PROVIDERS["cpu"]] else Gpu
        return kind(model, options, providers)

    def preload_dlls():
        print("Skip loading")
        noted.append("preload")

    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [*PROVIDERS.values()])
    monkeypatch.setattr(onnxruntime, "preload_dlls", preload_dlls, raising=False)
    return noted


@pytest.fixture
def file(tmp_path):
    text = """<ir_version: 8, opset_import: ["" : 14]>
    small (float[B, T, 80] feature) => (float[B, 80] embedding)
    { embedding = ReduceMax<axes=[1], keepdims=0>(feature) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


@pytest.mark.parametrize("device", ["cuda", "coreml", "directml"])
@pytest.mark.usefixtures("events")
def test_a_network_is_known_by_the_processors_outputs_and_runs_on_the_device(file, device):
    on_processor, on_device = Onnx(file=file), Onnx(file=file, device=device)
    assert on_device.fingerprint == on_processor.fingerprint
    expected = on_processor.apply(FRAMES, None).values * ROUNDING
    np.testing.assert_allclose(on_device.apply(FRAMES, None).values, expected, rtol=1e-5)


@pytest.mark.usefixtures("networks", "events")
def test_campplus_is_not_refused_on_a_gpu(tmp_path, monkeypatch):
    shutil.copy(Network.named("campplus").find(), tmp_path)  # A copy has no session yet.
    monkeypatch.setenv("SPKFRAME_MODELS", str(tmp_path))
    assert Onnx(device="cuda").apply(FRAMES, None).values.shape == (1, 192)


def test_directml_has_one_thread_in_run(file, events):
    step = Onnx(file=file, device="directml")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: step.apply(FRAMES, None), range(12)))
    assert events == [PROVIDERS["directml"]]


def test_cudas_libraries_are_loaded_first_and_results_stay_clean(file, events, capsys):
    Onnx(file=file, device="cuda")
    assert events == ["preload", PROVIDERS["cuda"]]
    assert capsys.readouterr().out == ""


def test_cuda_starts_on_a_runtime_that_cannot_preload(file, events, monkeypatch):
    monkeypatch.delattr(onnxruntime, "preload_dlls")
    Onnx(file=file, device="cuda")
    assert events == [PROVIDERS["cuda"]]
