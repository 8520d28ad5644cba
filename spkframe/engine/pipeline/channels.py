"""The channels that reach each step of a system, and keeping them to the band of the audio."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.corpora.bandwidth import ROLL_OFF, band_of
from spkframe.data.arrays import Ints
from spkframe.data.decision import Band
from spkframe.data.frames import Audio, Channels, Frames
from spkframe.data.options import required
from spkframe.plugin.steps import (
    Analyzer,
    AudioFilter,
    ChannelSelector,
    FrameSelector,
    FrameStep,
    FrontStep,
    SpeechDetector,
    Use,
)
from spkframe.plugin.system import Fusion, Pipeline, System, pipelines

PROBE_SECONDS = 0.6
LEAST_HZ = 100
"""A channel must have this much of its band to be scored."""


def channels_at_each_step(pipeline: Pipeline) -> list[Channels | None]:
    """For each of `pipeline.steps`, those of a test. A step that skips tests has other speech's."""
    reaching = channels_in_use(pipeline, "test")
    for index, step in enumerate(pipeline.frontend):
        if index not in reaching and step.apply_to:
            reaching = channels_in_use(pipeline, step.apply_to[0]) | reaching
    return [reaching.get(index) for index in range(len(pipeline.steps))]


def channels_in_use(pipeline: Pipeline, use: Use) -> dict[int, Channels | None]:
    """Those that reach each step that this speech meets, by its place in `pipeline.steps`.

    They are found by passing a little noise through the frontend. None is audio, or is unknown
    until an earlier step learns.
    """
    noise = np.random.default_rng(0).normal(0, 0.1, round(PROBE_SECONDS * pipeline.sample_rate))
    signal: Audio | Frames | None = Audio(noise.astype(np.float32), pipeline.sample_rate)
    reaching = {}
    for index, step in enumerate(pipeline.steps):
        if isinstance(step, FrontStep) and use not in step.apply_to:
            continue
        reaching[index] = signal.channels if isinstance(signal, Frames) else None
        try:
            if isinstance(step, FrontStep):
                signal = _through(step, signal)
            elif index == len(pipeline.frontend) and isinstance(signal, Frames):
                pipeline.model.bands(signal.channels)
        except AudioError:
            signal = None
        except SpkframeError as error:
            raise SpkframeError(f"{step.name}: {error}") from error
    return reaching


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
            signal = step.apply(replace(signal, quality=quality), rng)
        return signal
    if isinstance(step, Analyzer) and isinstance(signal, Audio):
        return None if step.stored else step.apply(signal)
    if isinstance(step, FrameStep) and isinstance(signal, Frames) and len(signal):
        return step.apply(signal, rng)
    return None


@dataclass(frozen=True)
class LowestChannels(ChannelSelector):
    """Drops the channels that lie above the audio's bandwidth."""

    name = "lowest_channels"

    count: int = required("How many channels stay")

    def keep(self, channels: Channels) -> Ints:
        return np.arange(self.count)


def within_bandwidth(system: System, hertz: float, notes: list[str]) -> System:
    """The system without the channels above `hertz`. It is an error if it cannot do without."""
    if isinstance(system, Fusion):
        parts = tuple(within_bandwidth(part, hertz, notes) for part in system.parts)
        return replace(system, parts=parts)
    if system.sample_rate / 2 <= hertz * ROLL_OFF:
        return system
    # Up to the model, or to the first step that has yet to learn.
    known = channels_at_each_step(system)[: len(system.frontend) + 1]
    reaching = [(index, channels) for index, channels in enumerate(known) if channels is not None]
    if not reaching:
        return system
    (analyzed, first), (_, last) = reaching[0], reaching[-1]
    low, high = last.band
    ends = f"The audio has no sound above {_khz(hertz)}"
    lacking = last.edges[:, 0] > hertz - LEAST_HZ
    if not lacking.any() and high <= hertz * ROLL_OFF:
        return system
    refusal = f"{ends}, and this system scores {low / 1000:.2g}-{_khz(high)}."
    if lacking.any() and not any(step.state for step in system.steps):
        if (limited := _limited(system, analyzed, first, hertz)) is None:
            raise SpkframeError(refusal)
        notes.append(f"{ends}, so the channels above that were left out.")
        return limited
    if low >= hertz / 2:
        raise SpkframeError(refusal)
    notes.append(f"{ends}, so these are not wideband figures, though the features reach higher.")
    return system


def without_channel_limit(system: System) -> System:
    """As it was before `within_bandwidth`."""
    if isinstance(system, Fusion):
        return replace(system, parts=tuple(map(without_channel_limit, system.parts)))
    kept = tuple(step for step in system.frontend if not isinstance(step, LowestChannels))
    return replace(system, frontend=kept)


def widest_band(system: System) -> Band:
    """That of the channels which reach its models."""

    def top_hz(pipeline: Pipeline) -> float:
        known = [channels for channels in channels_at_each_step(pipeline) if channels is not None]
        return known[-1].band[1] if known else pipeline.sample_rate / 2

    # One wide pipeline settles it, and the others' networks need not be loaded.
    bands = (band_of(top_hz(pipeline)) for pipeline in pipelines(system))
    return "wide" if "wide" in bands else "narrow"


def _limited(
    pipeline: Pipeline, analyzed: int, channels: Channels, hertz: float
) -> Pipeline | None:
    """With as many of the channels that exist as its other steps accept, which may be none."""
    existing = int(np.cumprod(channels.edges[:, 0] <= hertz - LEAST_HZ).sum())
    before, after = pipeline.frontend[:analyzed], pipeline.frontend[analyzed:]
    for count in range(existing, existing // 2, -1):
        limited = replace(pipeline, frontend=(*before, LowestChannels(count=count), *after))
        try:
            channels_at_each_step(limited)
        except SpkframeError:
            continue
        return limited
    return None


def _khz(hertz: float) -> str:
    return f"{round(hertz / 1000, 2):g} kHz"
