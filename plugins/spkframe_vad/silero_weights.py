"""Silero's weights, out of its ONNX file."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from spkframe.plugin import Arrays, SpkframeError

SHAPES = {
    "stft.forward_basis_buffer": (258, 1, 256),
    "encoder.0.reparam_conv.weight": (128, 129, 3),
    "encoder.0.reparam_conv.bias": (128,),
    "encoder.1.reparam_conv.weight": (64, 128, 3),
    "encoder.1.reparam_conv.bias": (64,),
    "encoder.2.reparam_conv.weight": (64, 64, 3),
    "encoder.2.reparam_conv.bias": (64,),
    "encoder.3.reparam_conv.weight": (128, 64, 3),
    "encoder.3.reparam_conv.bias": (128,),
    "decoder.rnn.weight_ih": (512, 128),
    "decoder.rnn.weight_hh": (512, 128),
    "decoder.rnn.bias_ih": (512,),
    "decoder.rnn.bias_hh": (512,),
    "decoder.decoder.2.weight": (1, 128, 1),
    "decoder.decoder.2.bias": (1,),
}
"""Of the network for 16 kHz in versions 5 and 6, by how each name ends."""

# Field numbers of ONNX's protocol buffers.
_MODEL_GRAPH = 7
_GRAPH_NODE, _GRAPH_INITIALIZER = 1, 5
_NODE_OUTPUT, _NODE_ATTRIBUTE = 2, 5
_ATTRIBUTE_TENSOR, _ATTRIBUTE_GRAPH = 5, 6
_TENSOR_NAME, _TENSOR_BYTES = 8, 9
_MOST_CONSTANT_BYTES = 64
"""A graph's other tensors are shapes and indices."""


def read_weights(file: Path) -> Arrays:
    try:
        status = file.stat()
        return _read(file, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise SpkframeError(f"{file}: {error.strerror}.") from None


@lru_cache(maxsize=1)
def _read(file: Path, modified: int, size: int) -> Arrays:
    """`modified` and `size` notice a new file."""
    from google.protobuf.message import DecodeError

    model = file.read_bytes()
    with suppress(DecodeError, LookupError, TypeError, ValueError):
        for tensors in _graphs(_fields(model)[_MODEL_GRAPH][0]):
            found = {
                end: np.frombuffer(data, "<f4").reshape(shape)
                for name, data in tensors.items()
                for end, shape in SHAPES.items()
                if name.endswith(end) and len(data) == 4 * prod(shape)
            }
            # Any further weights would make it another network.
            others = [name for name, data in tensors.items() if len(data) > _MOST_CONSTANT_BYTES]
            if len(found) == len(SHAPES) and all(name.endswith((*SHAPES,)) for name in others):
                return found
    raise SpkframeError(
        f"{file}: this is not Silero's network of version 5 or 6. Remove it, and run "
        "`spkframe models --get silero`."
    )


def _graphs(encoded: bytes) -> Iterator[dict[str, bytes]]:
    """The tensors of a graph, and then of each of its branches, by name."""
    graph, branches = _fields(encoded), []
    named = [(each[_TENSOR_NAME][0], each) for each in map(_fields, graph[_GRAPH_INITIALIZER])]
    for node in map(_fields, graph[_GRAPH_NODE]):
        for attribute in map(_fields, node[_NODE_ATTRIBUTE]):
            named += [(node[_NODE_OUTPUT][0], _fields(t)) for t in attribute[_ATTRIBUTE_TENSOR]]
            branches += attribute[_ATTRIBUTE_GRAPH]
    yield {name.decode(): b"".join(tensor[_TENSOR_BYTES]) for name, tensor in named}
    for branch in branches:
        yield from _graphs(branch)


def _fields(message: bytes) -> dict[int, list[Any]]:
    """Each field's values, by its number."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(message)):
        fields[field.field_number].append(field.data)
    return fields
