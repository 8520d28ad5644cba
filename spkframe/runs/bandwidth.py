"""Keeps systems to the band that the audio has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median_low

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.corpora.scanning import Scan
from spkframe.data.arrays import Ints
from spkframe.data.corpus import Excerpt, Split
from spkframe.data.frames import Channels
from spkframe.data.options import required
from spkframe.data.recording import Recording
from spkframe.engine.pipeline.probe import channels_at_each_step
from spkframe.plugin.steps import ChannelSelector
from spkframe.plugin.system import Fusion, Pipeline, System

LEAST_HZ = 100
"""A channel must have this much of its band to be scored."""
SLACK = 1.1
"""Filters roll off, so a band may end this much above the audio's."""


@dataclass(frozen=True)
class LowestChannels(ChannelSelector):
    """Drops the channels that lie above the audio's bandwidth."""

    name = "lowest_channels"

    count: int = required("How many channels stay")

    def keep(self, channels: Channels) -> Ints:
        return np.arange(self.count)


def bandwidth_of(split: Split, scans: Mapping[Recording, Scan]) -> float:
    """Hz: where the sound ends in at least half of the enrolments' or the tests' recordings."""

    def usual(excerpts: Sequence[Excerpt]) -> float:
        recordings = {span.recording for each in excerpts for span in each.spans}
        known = recordings & scans.keys()
        return median_low([scans[r].bandwidth(r.info.rate) for r in known] or [np.inf])

    return float(min(usual(split.enrolments), usual(split.tests)))


def within_bandwidth(system: System, hertz: float, notes: list[str]) -> System:
    """The system without the channels above `hertz`. It is an error if it cannot do without."""
    if isinstance(system, Fusion):
        parts = tuple(within_bandwidth(part, hertz, notes) for part in system.parts)
        return replace(system, parts=parts)
    if system.sample_rate / 2 <= hertz * SLACK:
        return system
    # Up to the model, or to the first step that has yet to learn.
    known = channels_at_each_step(system)[: len(system.frontend) + 1]
    reaching = [(index, each) for index, each in enumerate(known) if each is not None]
    if not reaching:
        return system
    (analyzed, first), (_, last) = reaching[0], reaching[-1]
    low, high = last.band
    ends, lacking = (
        f"The audio has no sound above {_khz(hertz)}",
        last.edges[:, 0] > hertz - LEAST_HZ,
    )
    if not lacking.any() and high <= hertz * SLACK:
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
