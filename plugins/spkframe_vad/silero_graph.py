"""Silero's network as a graph that takes all the windows of some audio in one call.

The published graph takes one window a call, and spends most of its time on getting started.
"""

import math
from typing import Any

import numpy as np

from spkframe.plugin import Floats

_GIVEN, _PADDED = 576, 640
"""Samples in a window with its context, and once its end has been reflected."""
_FFT, _HOP = 256, 128
_STRIDES = (1, 2, 2, 1)
_ONNX_GATES = [0, 3, 1, 2]
"""PyTorch's order of an LSTM's gates is input, forget, cell, output."""


def for_whole_audio(model: Any) -> None:
    """It then takes `windows` [window, sample], and gives `output` [step, section].

    `rows` [step, section] says which window each section of the recurrent layer gets at each step.
    Raises `LookupError` for a graph that is not Silero's of version 5 or 6.
    """
    from onnx import TensorProto, helper, numpy_helper

    branches = {branch.name: branch.g for node in model.graph.node for branch in node.attribute}
    at_16_khz = branches["then_branch"]
    weights = {
        node.output[0].rpartition("__")[2]: numpy_helper.to_array(node.attribute[0].t)
        for node in at_16_khz.node
        if node.op_type == "Constant"
    }
    nodes: list[Any] = []
    tensors = []

    def add(kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Adds a node, and names its output. An input is an earlier output, or else a constant."""
        names = []
        for place, given in enumerate(inputs):
            if isinstance(given, str):
                names.append(given)
            else:
                names.append(f"tensor {len(nodes)}.{place}")
                tensors.append(numpy_helper.from_array(np.ascontiguousarray(given), names[-1]))
        nodes.append(helper.make_node(kind, names, [f"node {len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    padded = add("Pad", "windows", np.array([0, 0, 0, _PADDED - _GIVEN]), mode="reflect")
    starts = range(0, _PADDED - _FFT + 1, _HOP)
    cuts = [add("Slice", padded, *np.array([[at], [at + _FFT], [1]])) for at in starts]
    frames = add("Reshape", add("Concat", *cuts, axis=1), np.array([-1, _FFT]))
    cosines_and_sines = np.split(weights["stft.forward_basis_buffer"][:, 0], 2)
    parts = [add("MatMul", frames, basis.T) for basis in cosines_and_sines]
    magnitudes = add("Sqrt", add("Add", *(add("Mul", part, part) for part in parts)))

    length = len(starts)
    values = add("Reshape", magnitudes, np.array([-1, length * (_FFT // 2 + 1)]))
    for layer, stride in enumerate(_STRIDES):
        matrix = _as_matrix(weights[f"encoder.{layer}.reparam_conv.weight"], length, stride)
        length = math.ceil(length / stride)
        bias = np.tile(weights[f"encoder.{layer}.reparam_conv.bias"], length)
        values = add("Relu", add("Gemm", values, matrix, bias))

    def gates(name: str) -> Floats:
        by_gate = np.split(weights[f"decoder.rnn.{name}"], 4)
        return np.concatenate([by_gate[gate] for gate in _ONNX_GATES])[None]

    from_input, from_state = gates("weight_ih"), gates("weight_hh")
    biases = np.hstack([gates("bias_ih"), gates("bias_hh")])
    sections = add("Gather", values, "rows")
    states = add("LSTM", sections, from_input, from_state, biases, hidden_size=from_state.shape[2])
    logits = add("MatMul", add("Relu", states), weights["decoder.decoder.2.weight"].ravel())
    probabilities = add("Sigmoid", add("Add", logits, weights["decoder.decoder.2.bias"]))
    add("Squeeze", probabilities, np.array([1]))
    nodes[-1].output[0] = "output"
    declare = helper.make_tensor_value_info
    inputs = declare("windows", TensorProto.FLOAT, None), declare("rows", TensorProto.INT64, None)
    output = declare("output", TensorProto.FLOAT, None)
    model.graph.CopyFrom(helper.make_graph(nodes, "silero", inputs, [output], tensors))


def _as_matrix(kernel: Floats, length: int, stride: int) -> Floats:
    """[time and input, time and output] a convolution [output, input, 3] with a padding of 1.

    Over so few steps, one product for all windows is far faster than a convolution for each.
    """
    outputs, inputs, size = kernel.shape
    centres = range(0, length, stride)
    matrix = np.zeros((length + 2, inputs, len(centres), outputs), np.float32)
    for index, centre in enumerate(centres):
        matrix[centre : centre + size, :, index] = kernel.T
    return matrix[1:-1].reshape(length * inputs, -1)
