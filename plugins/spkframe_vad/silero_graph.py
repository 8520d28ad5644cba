"""Silero's network as a graph that takes all the windows of some audio in one call.

The published graph takes one window a call, and spends most of its time on getting started.
"""

from typing import Any

import numpy as np

from spkframe.plugin import Floats

_PADDED, _FFT, _HOP = 640, 256, 128
_STRIDES = (1, 2, 2, 1)
_ONNX_GATES = [0, 3, 1, 2]
"""PyTorch's order of an LSTM's gates is input, forget, cell, output."""


def for_whole_audio(model: Any) -> None:
    """It then takes `windows` [window, sample], and gives `output` [step, section].

    `rows` [step, section] says which window each section of the recurrent layer gets at each step.
    Raises `LookupError` for a graph that is not Silero's of version 5 or 6.
    """
    from onnx import TensorProto, helper, numpy_helper

    branches = [each for node in model.graph.node for each in node.attribute]
    at_16_khz = {each.name: each.g for each in branches}["then_branch"]
    weights = {
        node.output[0].rpartition("__")[2]: numpy_helper.to_array(node.attribute[0].t)
        for node in at_16_khz.node
        if node.op_type == "Constant"
    }
    nodes: list[Any] = []
    tensors = []

    def add(kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [
            each if isinstance(each, str) else f"tensor {len(nodes)}.{n}"
            for n, each in enumerate(inputs)
        ]
        for name, each in zip(names, inputs, strict=True):
            if not isinstance(each, str):
                tensors.append(numpy_helper.from_array(np.ascontiguousarray(each), name))
        nodes.append(helper.make_node(kind, names, [f"node {len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    padded = add("Pad", "windows", np.array([0, 0, 0, _PADDED - 576]), mode="reflect")
    starts = range(0, _PADDED - _FFT + 1, _HOP)
    cuts = [add("Slice", padded, *np.array([[at], [at + _FFT], [1]])) for at in starts]
    frames = add("Reshape", add("Concat", *cuts, axis=1), np.array([-1, _FFT]))
    parts = [
        add("MatMul", frames, each.T)
        for each in np.split(weights["stft.forward_basis_buffer"][:, 0], 2)
    ]
    values = add("Sqrt", add("Add", *(add("Mul", each, each) for each in parts)))
    values, length = (
        add("Reshape", values, np.array([-1, len(starts) * (_FFT // 2 + 1)])),
        len(starts),
    )
    for layer, stride in enumerate(_STRIDES):
        kernel, bias = (
            weights[f"encoder.{layer}.reparam_conv.{each}"] for each in ("weight", "bias")
        )
        matrix, length = _as_matrix(kernel, length, stride), -(-length // stride)
        values = add("Relu", add("Gemm", values, matrix, np.tile(bias, length)))

    def gates(name: str) -> Floats:
        return np.concatenate(np.array(np.split(weights[f"decoder.rnn.{name}"], 4))[_ONNX_GATES])[
            None
        ]

    biases = np.hstack([gates("bias_ih"), gates("bias_hh")])
    recurrent = gates("weight_ih"), gates("weight_hh"), biases
    states = add(
        "LSTM", add("Gather", values, "rows"), *recurrent, hidden_size=recurrent[1].shape[2]
    )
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
