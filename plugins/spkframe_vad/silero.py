"""Speech detection by Silero's network."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkframe.plugin import Floats, Network
from spkframe_vad.notes import held
from spkframe_vad.silero_layers import decoded, encoded
from spkframe_vad.silero_weights import read_weights
from spkframe_vad.sound import TINY, FramedAudio, frames_in, lasting_peak, power_of

_RATE, _WINDOW, _CONTEXT = 16_000, 512, 64
_STRETCH_WINDOWS, _WARM_UP_WINDOWS = 160, 32
_LEVEL = 0.15
"""The network gets the loudest speech at this RMS, whatever the recording's gain."""
_FAINT = 0.15
_SURE, _MOST_HELD_SHARE = 0.98, 0.25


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


def by_network(sound: FramedAudio, file: Path) -> Floats:
    """[frame] the probability of speech."""
    samples = sound.samples
    if sound.audio.rate != _RATE:
        import soxr

        samples = soxr.resample(samples, sound.audio.rate, _RATE)
    padded = np.pad(samples, (_CONTEXT, -len(samples) % _WINDOW))
    windows = sliding_window_view(padded, _CONTEXT + _WINDOW)[::_WINDOW]
    levels = np.sqrt(np.vecdot(windows, windows) / windows.shape[1])
    peak = max(lasting_peak(levels), TINY)
    probabilities = _in_stretches(windows, _LEVEL / peak, file)
    heard = levels[probabilities > 0.5]
    speech_peak = lasting_peak(heard) if len(heard) else peak * _FAINT
    if speech_peak <= peak * _FAINT:
        # Another sound set the level, and may have left the speech too faint.
        probabilities = _in_stretches(windows, _LEVEL / max(speech_peak, peak * _FAINT**2), file)
    frames = (np.arange(len(sound)) + 0.5) * sound.framing.hop / sound.audio.rate
    middles = (np.arange(len(windows)) + 0.5) * _WINDOW / _RATE
    found: Floats = np.interp(frames, middles, probabilities)
    return 0 * found if _is_music(sound, found) else found


def _is_music(sound: FramedAudio, probabilities: Floats) -> bool:
    """The network is sure of some part of nearly any speech, but now and then heeds a note."""
    if not 0.5 < probabilities.max() < _SURE:
        return False
    likeliest = int(probabilities.argmax())
    rows = slice(max(0, likeliest - frames_in(0.25)), likeliest + frames_in(0.25))
    spectra = sound.spectra(rows)[:, sound.voice_bins]
    powers = power_of(spectra)
    return bool(powers[held(spectra)].sum() > _MOST_HELD_SHARE * powers.sum())


def _in_stretches(windows: Floats, gain: float, file: Path) -> Floats:
    """[window] the network's outputs. Stretches run side by side, which is faster.

    The network is recurrent, so each stretch but the first starts early, to warm its state up.
    """
    count = len(windows)
    lanes = max(1, round((count - _WARM_UP_WINDOWS) / _STRETCH_WINDOWS))
    stride = -((_WARM_UP_WINDOWS - count) // lanes)
    rows = np.minimum(
        np.arange(stride + _WARM_UP_WINDOWS)[:, None] + stride * np.arange(lanes), count - 1
    )
    weights = read_weights(file)
    outputs = decoded(weights, encoded(weights, windows, gain), rows)
    first, rest = outputs[:_WARM_UP_WINDOWS, 0], outputs[_WARM_UP_WINDOWS:].T.ravel()
    return np.concatenate([first, rest])[:count]
