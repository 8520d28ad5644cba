"""Embedding networks: those known by name, and a loaded file with the input that it takes."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from spkframe.plugin import Floats, Network, SpkframeError, onnx_session
from spkframe_onnx.features import FULL_SCALE, POWER_FLOOR, KaldiWindow
from spkframe_onnx.prepared import Precision, Prepared, load_prepared, prepare

Device: TypeAlias = Literal["cpu", "cuda", "coreml", "directml"]
PROVIDERS: dict[Device, str] = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
    "directml": "DmlExecutionProvider",
}

_PROBING = threading.Lock()
_FIRST_RUNTIME_WITH_CORRECT_POOLING = (1, 29)
_PROBE_FRAMES = 200
"""A whole one of CAM++'s pooling segments, since runtimes differ over a part of one."""
_CHECK_FRAMES = 290
"""A segment and a part of one, so that a prepared graph's pooling is checked."""
_FINGERPRINT_SIZE = 16
_FINGERPRINT_TOLERANCE = 0.003
"""Of its length. Exports and processors differ by about 1e-5, and other weights by about 1."""
_WINDOWS: dict[str, KaldiWindow] = {"wespeaker": "hamming", "3d-speaker": "povey"}
_FRAMEWORK_BY_OUTPUT = {"embs": "wespeaker", "embedding": "3d-speaker"}
"""The toolkits' own exports have no metadata, but each names its output in its own way."""


@dataclass(frozen=True)
class FbankSettings:
    """The Kaldi filterbank that a network was trained on."""

    rate: int
    filters: int
    window: KaldiWindow
    unit_scale: bool
    """Whether samples run to 1, and not to 32768."""


class EmbeddingNetwork(Network):
    features: ClassVar[FbankSettings]
    fingerprint: ClassVar[tuple[float, ...]]
    """Its first outputs on a fixed input, which every export of these weights gives."""


class CamPlusPlus(EmbeddingNetwork):
    """CAM++, 3D-Speaker's speaker embedding network (Wang et al., 2023)"""

    name = "campplus"
    address = (
        "https://huggingface.co/csukuangfj/speaker-embedding-models/resolve/"
        "0743f301363dec56491a490f6d6cbc9d67f9a3bf/"
        "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
    )
    sha256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"
    size = 28_281_164
    licence = "Apache 2.0"
    features = FbankSettings(16_000, 80, "povey", unit_scale=True)
    fingerprint = (
        *(-0.3557, -0.3647, 0.0823, -1.2977, 0.8511, -0.2193, 0.2211, -0.1383),
        *(0.024, 0.5407, -0.1314, 0.8478, 0.3695, -0.0585, -0.0754, -0.5742),
    )


CATALOGUE: dict[str, type[EmbeddingNetwork]] = {CamPlusPlus.name: CamPlusPlus}


class Embedder:
    def __init__(self, file: Path, session: Any, prepared: Prepared | None = None) -> None:
        self.file, self._session = file, session
        inputs, outputs = session.get_inputs(), [each.name for each in session.get_outputs()]
        metadata = session.get_modelmeta().custom_metadata_map
        self._output = next((name for name in outputs if name in _FRAMEWORK_BY_OUTPUT), outputs[0])
        framework = metadata.get("framework") or _FRAMEWORK_BY_OUTPUT.get(self._output)
        if len(inputs) != 1 or len(inputs[0].shape) != 3 or framework not in _WINDOWS:
            raise SpkframeError(
                f"{file}: not a speaker embedding network as WeSpeaker or 3D-Speaker export them. "
                "Those take one filterbank [batch, frame, filter] and give 'embs' or 'embedding', "
                f"but this takes {[each.name for each in inputs]} and gives {outputs}."
            )
        self._input, filters = inputs[0].name, inputs[0].shape[2]
        filters = filters if isinstance(filters, int) else 80

        self.precision = prepared.precision if prepared else "float32"
        if prepared:
            outcome: Floats = np.array(prepared.fingerprint)
        else:
            outcome = self._run(_probe(filters))[:_FINGERPRINT_SIZE]
        self.fingerprint = tuple(float(f"{value:.5g}") for value in outcome)
        self.known: type[EmbeddingNetwork] | None = None
        for network in CATALOGUE.values():
            if same_outputs(network.fingerprint, outcome):
                self.known = network
        self.features = (
            self.known.features if self.known else self._declared(metadata, framework, filters)
        )

    def embed(self, chunks: Sequence[Floats]) -> Floats:
        """[chunk, dimension] from `kaldi_fbank`'s chunks, each [frame, filter]."""
        if self.features.unit_scale:
            # Once the mean is removed, the samples' scale shows only in where the floor lies.
            floor = np.float32(np.log(POWER_FLOOR * FULL_SCALE**2))
            chunks = [np.maximum(chunk, floor) for chunk in chunks]
        # One at a time: a batch falls out of the processor's cache, and is slower.
        return np.stack([self._run(chunk - chunk.mean(axis=0)) for chunk in chunks])

    def _run(self, values: Floats) -> Floats:
        try:
            feed = {self._input: np.asarray(values, np.float32)[None]}
            embedding: Floats = self._session.run([self._output], feed)[0].ravel()
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SpkframeError(
                f"{self.file} refused {len(values)} frames of {values.shape[1]} filters. Export "
                f"it for any number of frames. It said: {error}"
            ) from None
        return embedding

    def _declared(self, metadata: dict[str, str], framework: str, filters: int) -> FbankSettings:
        """By sherpa-onnx's metadata, or else by what the toolkit always does."""
        rate = metadata.get("sample_rate", "16000")
        normalization = metadata.get("feature_normalize_type") or "global-mean"
        if not rate.isdecimal() or int(rate) < 4000 or normalization != "global-mean":
            raise SpkframeError(
                f"{self.file}: its metadata ask for the sample rate {rate!r} and the "
                f"normalization {normalization!r}, which onnx cannot give."
            )
        unit_scale = metadata.get("normalize_samples", "0" if framework == "wespeaker" else "1")
        return FbankSettings(int(rate), filters, _WINDOWS[framework], unit_scale != "0")


def load_embedder(file: Path, precision: Precision = "float32", device: Device = "cpu") -> Embedder:
    """On the processor, CAM++ runs as a prepared graph wherever one can be had."""
    with _PROBING:
        try:
            status = file.stat()
        except OSError as error:
            raise SpkframeError(f"{error.strerror}.", file) from None
        return _loaded(file, (status.st_mtime_ns, status.st_size), precision, device)


@lru_cache(maxsize=4)
def _loaded(file: Path, version: object, precision: Precision, device: Device) -> Embedder:
    """`version` is part of the cache's key, so that a replaced file is loaded anew."""
    import onnxruntime

    probe = _probe(CamPlusPlus.features.filters, _CHECK_FRAMES).astype(np.float32)
    if device == "cpu" and (found := load_prepared(file, precision, probe)):
        return Embedder(file, found.session, found)
    runtime = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
    edit = _correct_pooling if runtime < _FIRST_RUNTIME_WITH_CORRECT_POOLING else None
    original = Embedder(file, session := onnx_session(file, edit, provider=PROVIDERS[device]))
    if device == "cpu" and original.known is CamPlusPlus:
        prepare(file, precision, probe, Prepared(session, "float32", original.fingerprint))
        if found := load_prepared(file, precision, probe):
            return Embedder(file, found.session, found)
    return original


def _correct_pooling(model: Any) -> None:
    """Older runtimes divide the sum of a last, partial pooling window by a whole one's length.

    They do not when told to leave padding out of the count, which changes nothing else in a node
    that has no padding.
    """
    for node in model.graph.node:
        if node.op_type == "AveragePool":
            given = {each.name: each for each in node.attribute}
            padded = ("pads" in given and any(given["pads"].ints)) or (
                "auto_pad" in given and given["auto_pad"].s.startswith(b"SAME")
            )
            if "count_include_pad" in given and not padded:
                given["count_include_pad"].i = 0


def same_outputs(fingerprint: Sequence[float], outputs: Sequence[float] | Floats) -> bool:
    if len(fingerprint) != len(outputs):
        return False
    distance = np.linalg.norm(np.subtract(fingerprint, outputs))
    return bool(distance <= _FINGERPRINT_TOLERANCE * np.linalg.norm(fingerprint))


def _probe(filters: int, frames: int = _PROBE_FRAMES) -> Floats:
    """[frame, filter] moving ripples. Stored fingerprints depend on it, so it must never change."""
    frame, band = np.ogrid[:frames, :filters]
    spacing = 0.9 + np.sin(frame / 17) / 4
    ripples: Floats = 2 * np.sin(frame / 5 + band / 9) + np.cos(band * spacing)
    return ripples
