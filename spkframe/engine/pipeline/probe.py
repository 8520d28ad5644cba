"""Finds what channels reach each step, by passing a little noise through the frontend."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.frames import Audio, Channels, Frames
from spkframe.plugin.steps import (
    Analyzer,
    AudioFilter,
    FrameSelector,
    FrameStep,
    FrontStep,
    SpeechDetector,
)
from spkframe.plugin.system import Pipeline

PROBE_SECONDS = 0.6


def channels_at_each_step(pipeline: Pipeline) -> list[Channels | None]:
    """For each of `pipeline.steps`. None is audio, or is unknown until an earlier step learns."""
    noise = np.random.default_rng(0).normal(0, 0.1, round(PROBE_SECONDS * pipeline.sample_rate))
    signal: Audio | Frames | None = Audio(noise.astype(np.float32), pipeline.sample_rate)
    found = []
    for index, step in enumerate(pipeline.steps):
        found.append(signal.channels if isinstance(signal, Frames) else None)
        try:
            if isinstance(step, FrontStep):
                signal = _through(step, signal)
            elif index == len(pipeline.frontend) and isinstance(signal, Frames):
                pipeline.model.bands(signal.channels)
        except AudioError:
            signal = None
        except SpkframeError as error:
            raise SpkframeError(f"{step.name}: {error}") from error
    return found


def _through(step: FrontStep, signal: Audio | Frames | None) -> Audio | Frames | None:
    rng = np.random.default_rng(0)
    # These change no channels, and might keep none of the noise.
    if isinstance(step, FrameSelector | SpeechDetector):
        return signal
    if step.learns_from() and not step.state:
        return None
    if isinstance(step, AudioFilter) and isinstance(signal, Audio):
        # Filters may read what a detector would have measured.
        quality = {"seconds": 1.0, "bandwidth": signal.rate / 2, "snr": 30.0, "clipping": 0.0}
        with suppress(AudioError):
            return step.apply(replace(signal, quality=quality), rng)
        return signal
    if isinstance(step, Analyzer) and isinstance(signal, Audio):
        return None if step.stored else step.apply(signal)
    if isinstance(step, FrameStep) and isinstance(signal, Frames) and len(signal):
        return step.apply(signal, rng)
    return None
