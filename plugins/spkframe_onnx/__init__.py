"""Neural embeddings: any network in WeSpeaker's ONNX form, and the features that it takes."""

from spkframe.plugin import Step, hookimpl
from spkframe_onnx.features import KaldiFbank
from spkframe_onnx.network import Onnx


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [KaldiFbank, Onnx]
