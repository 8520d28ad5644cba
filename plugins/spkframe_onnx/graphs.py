"""Faster graphs of a network: one that computes the same, and one with 8-bit convolutions."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from spkframe.plugin import Floats

_RUNTIME_DOMAIN = "com.microsoft"
"""That of onnxruntime's own operators."""

_node = helper.make_node


class _Graph:
    """A model's nodes, of which some are being replaced."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.nodes = list(model.graph.node)
        self.tensors = {tensor.name: tensor for tensor in model.graph.initializer}
        self.replaced: dict[str, list[onnx.NodeProto]] = {}
        """By the name of the old node's output."""
        self.makers = {node.output[0]: node for node in self.nodes}
        self.users: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.users[name].append(node)

    def constant(self, name: str, value: Any, kind: Any) -> str:
        self.tensors[name] = numpy_helper.from_array(np.asarray(value, kind), name)
        return name

    def follow(self, tensor: str, *kinds: str) -> onnx.NodeProto:
        """The last of a chain of nodes of these kinds. Raises `ValueError` if there is none."""
        for kind in kinds:
            (node,) = [user for user in self.users[tensor] if user.op_type == kind]
            tensor = node.output[0]
        return node

    def terms_before_relu(self, tensor: str) -> list[str]:
        """The two tensors that are added, if this one is the ReLU of a sum. Otherwise none."""
        relu = self.makers.get(tensor)
        add = self.makers.get(relu.input[0]) if relu and relu.op_type == "Relu" else None
        return list(add.input) if add and add.op_type == "Add" else []

    def finished(self) -> onnx.ModelProto:
        """With the replacements, and without what no output needs."""
        old = self.model.graph
        needed = {output.name for output in old.output}
        nodes = [new for node in self.nodes for new in self.replaced.get(node.output[0], [node])]
        kept = []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                kept.append(node)
                needed.update(node.input)
        tensors = [tensor for name, tensor in self.tensors.items() if name in needed]
        graph = helper.make_graph(kept[::-1], old.name, old.input, old.output, tensors)
        model = helper.make_model(
            graph, opset_imports=self.model.opset_import, ir_version=self.model.ir_version
        )
        model.metadata_props.extend(self.model.metadata_props)
        return model


def with_simple_pooling(model: onnx.ModelProto) -> onnx.ModelProto:
    """Computes each layer's mask once for a segment of frames, where CAM++ does so for each frame.

    A mask depends only on its segment's mean plus the mean of all frames. One product with a matrix
    [frame, segment] gives those, and another spreads the masks over the frames.
    """
    graph = _Graph(model)
    pools = [node for node in graph.nodes if node.op_type == "AveragePool"]
    for pool in pools:
        frames = pool.input[0]
        context = graph.follow(frames, "ReduceMean", "Add").output[0]
        sigmoid = graph.follow(context, "Conv", "Relu", "Conv", "Sigmoid")
        graph.replaced[context] = [_node("MatMul", [frames, "pooling"], [context])]
        if pool is pools[0]:  # All layers have the same segments.
            (length,) = helper.get_node_attr_value(pool, "kernel_shape")
            graph.replaced[context][:0] = _segment_matrices(graph, frames, length)
        mask = sigmoid.output[0]
        graph.replaced[mask] = [
            _node("Sigmoid", sigmoid.input, [f"{mask}/segments"]),
            _node("MatMul", [f"{mask}/segments", "spreading"], [mask]),
        ]
    return graph.finished()


def _segment_matrices(graph: _Graph, frames: str, length: int) -> list[onnx.NodeProto]:
    """Nodes that give `pooling` [frame, segment] and `spreading` [segment, frame]."""
    zero, one, two = (graph.constant(f"integer {n}", n, np.int64) for n in range(3))
    off_on = graph.constant("off and on", [0, 1], np.float32)
    return [
        _node("Shape", [frames], ["shape"]),
        _node("Gather", ["shape", two], ["frame count"]),
        _node("Range", [zero, "frame count", one], ["frame numbers"]),
        _node("Div", ["frame numbers", graph.constant("length", length, np.int64)], ["segments"]),
        _node("ReduceMax", ["segments"], ["last segment"], keepdims=0),
        _node("Add", ["last segment", one], ["segment count"]),
        _node("OneHot", ["segments", "segment count", off_on], ["members"]),
        _node("Transpose", ["members"], ["spreading"]),
        _node("ReduceSum", ["members", graph.constant("axes", [0], np.int64)], ["sizes"]),
        _node("Div", ["members", "sizes"], ["segment means"]),
        _node("Cast", ["frame count"], ["frames in all"], to=onnx.TensorProto.FLOAT),
        _node("Reciprocal", ["frames in all"], ["whole mean"]),
        _node("Add", ["segment means", "whole mean"], ["pooling"]),
    ]


def convolutions_to_quantise(model: onnx.ModelProto) -> Iterable[tuple[onnx.NodeProto, str]]:
    """Each in order, with its output, which is that of its ReLU if it has one.

    CAM++'s masks and last layer stay as they are: they see few columns, and so would gain nothing.
    So does the first layer, whose input alone is signed. In 8 bits that would centre on half of the
    range, where processors without VNNI overflow. What a ReLU gives is too small for that.
    """
    graph = _Graph(model)
    convolutions = [node for node in graph.nodes if node.op_type == "Conv"]
    left_out = {convolutions[0].output[0]}
    if graph.users["pooling"]:
        left_out.add(convolutions[-1].output[0])
    for pool in graph.users["pooling"]:
        left_out.add(graph.follow(pool.output[0], "Conv").output[0])
        left_out.add(graph.follow(pool.output[0], "Conv", "Relu", "Conv").output[0])
    for node in convolutions:
        if node.output[0] not in left_out:
            users = graph.users[node.output[0]]
            has_relu = [user.op_type for user in users] == ["Relu"]
            yield node, users[0].output[0] if has_relu else node.output[0]


def with_8_bits(model: onnx.ModelProto, ranges: Floats) -> onnx.ModelProto:
    """Static quantisation of the result of `with_simple_pooling`, with a scale for each channel.

    `ranges` is [convolution, input or output, lowest or highest].
    """
    graph = _Graph(model)
    quantised: dict[str, tuple[str, str, str]] = {}

    def declare(name: str, low: float, high: float) -> tuple[str, str, str]:
        """The names of a tensor in 8 bits, of its scale and of its zero."""
        scale = (max(high, 0) - min(low, 0)) / 255
        zero = graph.constant(f"{name}/zero", round(-min(low, 0) / scale), np.uint8)
        quantised[name] = f"{name}/8", graph.constant(f"{name}/scale", scale, np.float32), zero
        return quantised[name]

    convolutions = convolutions_to_quantise(model)
    for (node, output), (before, after) in zip(convolutions, ranges, strict=True):
        nodes = []
        if node.input[0] not in quantised:
            values, *scaling = declare(node.input[0], *before)
            terms = graph.terms_before_relu(node.input[0])
            if terms and all(term in quantised for term in terms):  # It closes a residual block.
                operands = [*quantised[terms[0]], *quantised[terms[1]], *scaling]
                graph.replaced[node.input[0]] = [
                    _node("QLinearAdd", operands, [values], domain=_RUNTIME_DOMAIN),
                    _node("DequantizeLinear", [values, *scaling], [node.input[0]]),
                ]
            else:
                nodes.append(_node("QuantizeLinear", [node.input[0], *scaling], [values]))
        inputs = quantised[node.input[0]]
        weights, *bias = (numpy_helper.to_array(graph.tensors[name]) for name in node.input[1:])
        scales = np.maximum(np.abs(weights).reshape(len(weights), -1).max(axis=1), 1e-12) / 127
        sum_scales = scales * numpy_helper.to_array(graph.tensors[inputs[1]])
        # A channel whose weights are all but zero needs a larger scale, for its bias to fit.
        widening = np.maximum(np.abs(bias[0]) / sum_scales / 2**30, 1) if bias else 1
        scales, sum_scales = scales * widening, sum_scales * widening
        kernel = [
            graph.constant(f"{output}/weights", np.round(weights.T / scales).T, np.int8),
            graph.constant(f"{output}/scales", scales, np.float32),
            graph.constant(f"{output}/zeros", np.zeros(len(scales)), np.int8),
        ]
        biases = []
        if bias:
            biases = [graph.constant(f"{output}/bias", np.round(bias[0] / sum_scales), np.int32)]
        # Its range starts at 0 if a ReLU follows, and so rounding does the ReLU's work.
        values, *scaling = declare(output, *after)
        nodes.append(_node("QLinearConv", [*inputs, *kernel, *scaling, *biases], [values]))
        nodes[-1].attribute.extend(node.attribute)
        graph.replaced[output] = [*nodes, _node("DequantizeLinear", [values, *scaling], [output])]
    finished = graph.finished()
    finished.opset_import.append(helper.make_opsetid(_RUNTIME_DOMAIN, 1))
    return finished
