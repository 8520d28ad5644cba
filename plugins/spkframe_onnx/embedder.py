"""Embedding networks: those known by name, and a loaded file with the input that it takes."""

import hashlib
import math
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np

from spkframe.plugin import Floats, Network, SpkframeError, onnx_session
from spkframe_onnx.features import FULL_SCALE, POWER_FLOOR
from spkframe_onnx.inputs import Description, Features, Signature
from spkframe_onnx.prepared import LoadedGraph, Precision, load_prepared, prepare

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
_CHECK_NOISE = 0.5
"""Smooth ripples alone are so unlike speech that ResNet34's 8 bits do badly on them."""
_FINGERPRINT_SIZE = 16
_FINGERPRINT_TOLERANCE = 0.003
"""Of its length. Exports and processors differ by about 1e-5, and other weights by about 1."""
_PROBE_SAMPLES = 32_000


class EmbeddingNetwork(Network):
    features: ClassVar[Features]
    fingerprint: ClassVar[tuple[float, ...]]
    """Its first outputs on a fixed input, which every export of these weights gives."""
    copy_tolerance: ClassVar[float] = _FINGERPRINT_TOLERANCE
    """How far from that a file may be, if the user has put it under this network's name."""

    @classmethod
    def is_in(cls, file: Path, fingerprint: Sequence[float]) -> bool:
        """Whether the file surely holds these weights, and not a fine-tuned copy of them."""
        return same_outputs(cls.fingerprint, fingerprint) or (
            file.stat().st_size == cls.size
            and hashlib.sha256(file.read_bytes()).hexdigest() == cls.sha256
        )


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
    features = Features("filterbank", 16_000, scale=1, filters=80, window="povey", remove_mean=True)
    fingerprint = (
        *(-0.3557, -0.3647, 0.0823, -1.2977, 0.8511, -0.2193, 0.2211, -0.1383),
        *(0.024, 0.5407, -0.1314, 0.8478, 0.3695, -0.0585, -0.0754, -0.5742),
    )


class ResNet34(EmbeddingNetwork):
    """ResNet34, WeSpeaker's speaker embedding network, from VoxCeleb2 (Wang et al., 2023)"""

    name = "resnet34"
    address = (
        "https://huggingface.co/Wespeaker/wespeaker-voxceleb-resnet34-LM/resolve/"
        "f0c48c298fd835726c27956a5d617bad7115627e/voxceleb_resnet34_LM.onnx"
    )
    sha256 = "7bb2f06e9df17cdf1ef14ee8a15ab08ed28e8d0ef5054ee135741560df2ec068"
    size = 26_530_309
    licence = "CC BY 4.0"
    features = Features(
        "filterbank", 16_000, scale=FULL_SCALE, filters=80, window="hamming", remove_mean=True
    )
    # This is of a copy whose weights were rounded to 8 bits. Such rounding moves it by up to 0.3.
    fingerprint = (
        *(0.05058, 0.1147, 0.0482, -0.1119, 0.02685, 0.02512, 0.06082, -0.03524),
        *(0.07147, 0.1154, 0.162, 0.0781, 0.004354, -0.0401, 0.031, 0.07997),
    )
    copy_tolerance = 0.5


CATALOGUE: dict[str, type[EmbeddingNetwork]] = {cls.name: cls for cls in (CamPlusPlus, ResNet34)}


class Embedder:
    """A loaded network, with what it takes, and which of the `CATALOGUE` it is, if any."""

    def __init__(self, file: Path, described: Description, graph: LoadedGraph) -> None:
        self.file = file
        self.session = graph.session
        self.precision = graph.precision
        self.signature = Signature(file, graph.session, described)
        self.fingerprint = tuple(graph.fingerprint) or self._take_fingerprint(bool(described))
        held = (network for network in CATALOGUE.values() if network.is_in(file, self.fingerprint))
        self.known = CATALOGUE.get(graph.known_as) or next(held, None)
        self.features = self.signature.features(self.known.features if self.known else None)

    def embed(self, chunks: Sequence[Floats]) -> Floats:
        """[chunk, dimension] from chunks of `kaldi_fbank` or `waveform`, each [frame, channel]."""
        # One at a time: a batch falls out of the processor's cache, and is slower.
        return np.stack([self._run(self._as_trained(chunk)) for chunk in chunks])

    def _take_fingerprint(self, check_pooling: bool) -> tuple[float, ...]:
        if self.signature.waveform:
            probe = self.signature.features(None).scale * _probe_samples()
        else:
            probe = _probe(self.signature.filters)
        outputs = self._run(probe)
        if check_pooling and len(self._run(probe[: len(probe) // 2])) != len(outputs):
            raise SpkframeError(
                f"{self.file}: {self.signature.output!r} grows with the audio, so it is no "
                "embedding. Set onnx.output to another, or export the network with its pooling."
            )
        return tuple(float(f"{value:.5g}") for value in outputs[:_FINGERPRINT_SIZE])

    def _as_trained(self, chunk: Floats) -> Floats:
        features = self.features
        if self.signature.waveform:
            return chunk.ravel() * features.scale
        # Smaller samples lower every log power alike, down to the same floor.
        gain = (FULL_SCALE / features.scale) ** 2
        chunk = np.maximum(chunk, np.float32(np.log(POWER_FLOOR * gain)))
        values: Floats = chunk - (chunk.mean(axis=0) if features.remove_mean else np.log(gain))
        return values

    def _run(self, values: Floats) -> Floats:
        """For a network of one fixed length, the mean over windows; the last wraps round."""
        length = self.signature.length or len(values)
        windows = np.resize(values, (math.ceil(len(values) / length), length, *values.shape[1:]))
        try:
            feeds = map(self.signature.feed, windows)
            outputs = [self.session.run([self.signature.output], feed)[0] for feed in feeds]
            embedding: Floats = np.mean(outputs, axis=0).ravel()
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise SpkframeError(
                f"{self.file} refused an input of shape {[*values.shape]}. If it takes samples, "
                'set onnx.input = "waveform". For a filterbank, check onnx.layout and '
                f"onnx.filters. It said: {error}"
            ) from None
        return embedding


def load_embedder(
    file: Path, described: Description, precision: Precision = "float32", device: Device = "cpu"
) -> Embedder:
    """On the processor, a known network runs as a prepared graph wherever one can be had."""
    with _PROBING:
        status = file.stat()
        version = status.st_mtime_ns, status.st_size
        return _loaded(file, version, tuple(described.items()), precision, device)


@lru_cache(maxsize=4)
def _loaded(
    file: Path,
    version: object,
    options: tuple[tuple[str, Any], ...],
    precision: Precision,
    device: Device,
) -> Embedder:
    """`version` is part of the cache's key, so that a replaced file is loaded anew."""
    import onnxruntime

    described = dict(options)
    if device == "cpu" and (prepared := load_prepared(file, precision)):
        return Embedder(file, described, prepared)
    runtime = tuple(int(number) for number in onnxruntime.__version__.split(".")[:2])
    edit = _correct_pooling if runtime < _FIRST_RUNTIME_WITH_CORRECT_POOLING else None
    # The fingerprint is taken on the processor, since a GPU rounds by more than its tolerance.
    original = Embedder(file, described, LoadedGraph(onnx_session(file, edit)))
    if device != "cpu":
        original.session = onnx_session(file, edit, provider=PROVIDERS[device])
    elif original.known and original.signature.plain:
        ripples = _probe(original.features.filters, _CHECK_FRAMES)
        probe = np.random.default_rng(0).normal(ripples, _CHECK_NOISE).astype(np.float32)
        graph = LoadedGraph(original.session, "float32", original.fingerprint, original.known.name)
        if prepared := prepare(file, graph, precision, probe):
            return Embedder(file, described, prepared)
    return original


def _correct_pooling(model: Any) -> None:
    """Older runtimes divide the sum of a last, partial pooling window by a whole one's length.

    They do not when told to leave padding out of the count, which changes nothing else in a node
    that has no padding.
    """
    for node in model.graph.node:
        if node.op_type == "AveragePool":
            attributes = {attribute.name: attribute for attribute in node.attribute}
            has_pads = "pads" in attributes and any(attributes["pads"].ints)
            pads_itself = "auto_pad" in attributes and attributes["auto_pad"].s.startswith(b"SAME")
            if "count_include_pad" in attributes and not (has_pads or pads_itself):
                attributes["count_include_pad"].i = 0


def same_outputs(
    fingerprint: Sequence[float],
    outputs: Sequence[float],
    tolerance: float = _FINGERPRINT_TOLERANCE,
) -> bool:
    if len(fingerprint) != len(outputs):
        return False
    distance = np.linalg.norm(np.subtract(fingerprint, outputs))
    return bool(distance <= tolerance * np.linalg.norm(fingerprint))


def _probe(filters: int, frames: int = _PROBE_FRAMES) -> Floats:
    """[frame, filter] moving ripples. Stored fingerprints depend on it, so it must never change."""
    frame, band = np.ogrid[:frames, :filters]
    spacing = 0.9 + np.sin(frame / 17) / 4
    ripples: Floats = 2 * np.sin(frame / 5 + band / 9) + np.cos(band * spacing)
    return ripples


def _probe_samples() -> Floats:
    """[sample] a wavering sweep through all frequencies. It must never change either."""
    sample = np.arange(_PROBE_SAMPLES)
    sweep: Floats = np.sin(sample**2 / 21_000) * (2 + np.sin(sample / 500)) / 20
    return sweep
