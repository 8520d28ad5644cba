"""Speech detection by Silero's network."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spkframe.plugin import Floats, Network, SpkframeError, onnx_session
from spkframe_vad.framing import TINY, FramedAudio, frames_in, power_of, sustained_peak
from spkframe_vad.rules import steady_partials
from spkframe_vad.silero_graph import for_whole_audio

_RATE, _WINDOW, _CONTEXT = 16_000, 512, 64
"""The network takes a window of so many samples at a time, after so many of the window before."""
_SECTION_WINDOWS, _WARM_UP_WINDOWS = 160, 32
_TARGET_RMS = 0.15
"""The network gets the loudest speech at this level, whatever the recording's gain."""
_FAINT_RATIO = 0.15
"""Speech whose RMS is under this share of the loudest sound's is detected again at more gain."""
_CONFIDENT_PROBABILITY, _MOST_STEADY_SHARE = 0.98, 0.25
_LOWERED_SPEECH_RATIO = 2
"""Lowered audio counts only if it has so many times as much speech as the original."""
_LOWERED_LOUD_SHARE, _LOWERED_PROBABILITY = 0.25, 0.9
"""Its speech must also fill this share of the loud time, and reach this probability. What the
network takes for speech in music is brief or unsure."""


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


def silero_probabilities(sound: FramedAudio, lowering: float) -> Floats:
    """[frame] the probability of speech.

    The network misses voices far above the usual pitch, such as shouting and crying. So if most of
    the loud sound is not speech, it listens again with all frequencies divided by `lowering`.
    """
    probabilities, loud_share = _listen(sound, 1)
    if _is_music(sound, probabilities):
        probabilities = np.zeros_like(probabilities)
    speech_share = np.mean(probabilities > 0.5)
    if lowering == 1 or _LOWERED_SPEECH_RATIO * speech_share >= loud_share:
        return probabilities
    lowered, _ = _listen(sound, lowering)
    least_share = max(_LOWERED_SPEECH_RATIO * speech_share, _LOWERED_LOUD_SHARE * loud_share)
    if np.mean(lowered > 0.5) > least_share and lowered.max() > _LOWERED_PROBABILITY:
        return lowered
    return probabilities


def _listen(sound: FramedAudio, lowering: float) -> tuple[Floats, float]:
    """[frame] the probability of speech, and the share of the time that is loud."""
    # Audio at a higher rate than the network's sounds lower and slower to it. Spacing the windows
    # further apart restores the tempo.
    rate = _RATE * lowering
    hop = round(_WINDOW * lowering)
    samples = sound.samples
    if sound.audio.rate != rate:
        import soxr

        samples = soxr.resample(samples, sound.audio.rate, rate)
    padded = np.pad(samples, (_CONTEXT, -len(samples) % hop))
    windows = sliding_window_view(padded, _CONTEXT + _WINDOW)[::hop]
    levels = np.sqrt(np.vecdot(windows, windows) / windows.shape[1])
    peak = max(sustained_peak(levels), TINY)
    by_window = _run_network(windows, _TARGET_RMS / peak)
    speech_levels = levels[by_window > 0.5]
    speech_peak = sustained_peak(speech_levels) if len(speech_levels) else peak * _FAINT_RATIO
    if speech_peak <= peak * _FAINT_RATIO:
        # Another sound set the level, and may have left the speech too faint.
        gain = _TARGET_RMS / max(speech_peak, peak * _FAINT_RATIO**2)
        by_window = _run_network(windows, gain)
    frame_times = (np.arange(len(sound)) + 0.5) * sound.framing.hop / sound.audio.rate
    window_times = (np.arange(len(windows)) * hop + _WINDOW / 2) / rate
    by_frame: Floats = np.interp(frame_times, window_times, by_window)
    return by_frame, float(np.mean(levels > peak * _FAINT_RATIO))


def _is_music(sound: FramedAudio, probabilities: Floats) -> bool:
    """Whether the network's best detection is an unsure one, and consists of steady partials.

    It is confident somewhere in nearly any speech, but a musical note sometimes passes 0.5.
    """
    if not 0.5 < probabilities.max() < _CONFIDENT_PROBABILITY:
        return False
    likeliest = int(probabilities.argmax())
    rows = slice(max(0, likeliest - frames_in(0.25)), likeliest + frames_in(0.25))
    spectra = sound.spectra(rows)[:, sound.voice_bins]
    powers = power_of(spectra)
    return bool(powers[steady_partials(spectra)].sum() > _MOST_STEADY_SHARE * powers.sum())


def _run_network(windows: Floats, gain: float) -> Floats:
    """[window] the probability of speech in each of `windows` [window, sample].

    The network is recurrent, and takes one step at a time. For speed, long audio is cut into
    sections that run as one batch. Each section but the first starts early, to warm its state up.
    """
    count = len(windows)
    sections = max(1, round((count - _WARM_UP_WINDOWS) / _SECTION_WINDOWS))
    stride = math.ceil((count - _WARM_UP_WINDOWS) / sections)
    steps = np.arange(stride + _WARM_UP_WINDOWS)
    rows = np.minimum(steps[:, None] + stride * np.arange(sections), count - 1)
    (outputs,) = _session().run(None, {"windows": windows * np.float32(gain), "rows": rows})
    first, rest = outputs[:_WARM_UP_WINDOWS, 0], outputs[_WARM_UP_WINDOWS:].T.ravel()
    return np.concatenate([first, rest])[:count]


def _session() -> Any:
    file = Silero.fetch()
    with suppress(SpkframeError):
        return onnx_session(file, for_whole_audio, keep=True)
    raise SpkframeError(
        "this is not Silero's network of version 5 or 6. Remove it, and run "
        "`spkframe models --get silero`.",
        file,
    )
