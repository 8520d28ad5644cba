"""Neural embeddings: pretrained ONNX networks, and the features that they take."""

from spkframe.plugin import Network, Step, hookimpl
from spkframe_onnx.embedder import CATALOGUE
from spkframe_onnx.features import KaldiFbank, Waveform
from spkframe_onnx.network import Onnx


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [KaldiFbank, Waveform, Onnx]


@hookimpl
def register_networks() -> list[type[Network]]:
    return list(CATALOGUE.values())
