"""Speech detection by Silero's network."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkframe.plugin import Floats, Network, SpkframeError, onnx_session
from spkframe_vad.sound import TINY, Sound, around, lasting_peak

_RATE, _WINDOW, _CONTEXT, _STATE = 16_000, 512, 64, 128
_STRETCH_WINDOWS, _WARM_UP_WINDOWS = 160, 32
_LEVEL, _MOST_BOOST = 0.15, 10.0
"""The network hears loud speech at this RMS, and quieter passages raised up to so many times."""


class Silero(Network):
    """Silero's speech detector, version 6.2"""

    name = "silero"
    address = (
        "https://raw.githubusercontent.com/snakers4/silero-vad/"
        "7e30209a3e901f9842f81b225f3e93d8199902b1/src/silero_vad/data/silero_vad.onnx"
    )
    sha256 = "1a153a22f4509e292a94e67d6f9b85e8deb25b4988682b7e174c65279d8788e3"
    size = 2_327_524
    licence = "MIT"


def by_network(sound: Sound, file: Path) -> Floats:
    """[frame] the probability of speech."""
    samples = sound.samples
    if sound.audio.rate != _RATE:
        import soxr

        samples = soxr.resample(samples, sound.audio.rate, _RATE)
    padded = np.pad(samples, (_CONTEXT, -len(samples) % _WINDOW))
    windows = sliding_window_view(padded, _CONTEXT + _WINDOW)[::_WINDOW]
    probabilities = _in_stretches(windows, _gains(windows), file)
    frames = (np.arange(len(sound)) + 0.5) * sound.framing.hop / sound.audio.rate
    found: Floats = np.interp(
        frames, (np.arange(len(windows)) + 0.5) * _WINDOW / _RATE, probabilities
    )
    return found


def _gains(windows: Floats) -> Floats:
    """[window] so that neither the recording's gain nor a loud sound elsewhere hides speech."""
    levels = np.sqrt(np.vecdot(windows, windows) / windows.shape[1])
    nearby = around(around(levels, 0.25).max(axis=1), 0.25).mean(axis=1)
    peak = max(lasting_peak(levels), TINY)
    gains: Floats = (_LEVEL / np.clip(nearby, peak / _MOST_BOOST, peak)).astype(np.float32)
    return gains


def _in_stretches(windows: Floats, gains: Floats, file: Path) -> Floats:
    """[window] the network's outputs. Stretches run side by side, which is three times as fast.

    The network is recurrent, so each stretch but the first starts early, to warm its state up.
    """
    count = len(windows)
    lanes = max(1, round((count - _WARM_UP_WINDOWS) / _STRETCH_WINDOWS))
    stride = -((_WARM_UP_WINDOWS - count) // lanes)
    rows = np.minimum(
        np.arange(stride + _WARM_UP_WINDOWS)[:, None] + stride * np.arange(lanes), count - 1
    )
    session, state = onnx_session(file), np.zeros((2, lanes, _STATE), np.float32)
    outputs, rate = np.empty(rows.shape, np.float32), np.array(_RATE, np.int64)
    try:
        for step, chosen in enumerate(rows):
            feed = {"input": windows[chosen] * gains[chosen, None], "state": state, "sr": rate}
            output, state = session.run(["output", "stateN"], feed)
            outputs[step] = output[:, 0]
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise SpkframeError(
            f"{file}: this is not Silero's network of version 5 or 6. Remove it, and run "
            f"`spkframe models --get silero`. It said: {error}"
        ) from None
    first, rest = outputs[:_WARM_UP_WINDOWS, 0], outputs[_WARM_UP_WINDOWS:].T.ravel()
    return np.concatenate([first, rest])[:count]
