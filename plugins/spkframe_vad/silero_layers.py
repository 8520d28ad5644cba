"""Silero's network in numpy.

Its ONNX graph takes one 32 ms window a call. Here all that is not recurrent runs on many windows at
once, which is four times as fast.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkframe.plugin import Arrays, Floats, Ints

_REFLECTED, _SPECTRUM_HOP = 64, 128
_STRIDES = (1, 2, 2, 1)
_UNITS = 128
_BLOCK_WINDOWS = 128
_GATE_SCALES = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), _UNITS)
"""For the input, forget, cell and output gates: sigmoid(x) is tanh(x / 2) / 2 + 1 / 2."""


def encoded(weights: Arrays, windows: Floats, gain: float) -> Floats:
    """[window, gate] what each of `windows` [window, sample] gives the LSTM."""
    basis = weights["stft.forward_basis_buffer"][:, 0]
    gates = np.empty((len(windows), 4 * _UNITS), np.float32)
    for start in range(0, len(windows), _BLOCK_WINDOWS):
        block = windows[start : start + _BLOCK_WINDOWS] * np.float32(gain)
        padded = np.hstack([block, block[:, -2 : -2 - _REFLECTED : -1]])
        frames = sliding_window_view(padded, basis.shape[1], axis=1)[:, ::_SPECTRUM_HOP]
        squares = np.square(frames.reshape(-1, basis.shape[1]) @ basis.T)
        values = np.sqrt(np.add(*np.hsplit(squares, 2))).reshape(*frames.shape[:2], -1)
        for layer, stride in enumerate(_STRIDES):
            name = f"encoder.{layer}.reparam_conv"
            values = _convolved(values, weights[f"{name}.weight"], weights[f"{name}.bias"], stride)
        gates[start : start + _BLOCK_WINDOWS] = values[:, 0] @ weights["decoder.rnn.weight_ih"].T
    gates += weights["decoder.rnn.bias_ih"] + weights["decoder.rnn.bias_hh"]
    gates *= _GATE_SCALES
    return gates


def _convolved(values: Floats, kernel: Floats, bias: Floats, stride: int) -> Floats:
    """[window, frame, output] by a `kernel` [output, input, 3] over frames, and rectified."""
    count, frames, channels = values.shape
    padded = np.zeros((count, frames + 2, channels), np.float32)
    padded[:, 1:-1] = values
    taps = sliding_window_view(padded.reshape(count, -1), 3 * channels, axis=1)
    rows = taps[:, :: stride * channels].reshape(-1, 3 * channels)
    outputs: Floats = np.maximum(rows @ kernel.T.reshape(-1, len(kernel)) + bias, 0)
    return outputs.reshape(count, -1, len(kernel))


def decoded(weights: Arrays, gates: Floats, rows: Ints) -> Floats:
    """[step, lane] the probability of speech, where each lane follows its own `rows` of `gates`."""
    recurrent = np.ascontiguousarray(weights["decoder.rnn.weight_hh"].T * _GATE_SCALES)
    states = np.zeros((len(rows) + 1, rows.shape[1], _UNITS), np.float32)
    memory, opened = np.zeros_like(states[0]), np.empty((rows.shape[1], 4 * _UNITS), np.float32)
    taking, keeping, proposed, giving = np.hsplit(opened, 4)
    offsets = 1 - _GATE_SCALES
    for chosen, before, after in zip(rows, states, states[1:], strict=False):
        np.dot(before, recurrent, out=opened)
        opened += gates.take(chosen, axis=0)
        np.tanh(opened, out=opened)
        opened *= _GATE_SCALES
        opened += offsets
        memory *= keeping
        memory += taking * proposed
        np.multiply(np.tanh(memory), giving, out=after)
    odds = np.maximum(states[1:], 0) @ weights["decoder.decoder.2.weight"].ravel()
    probabilities: Floats = (1 + np.tanh((odds + weights["decoder.decoder.2.bias"]) / 2)) / 2
    return probabilities
