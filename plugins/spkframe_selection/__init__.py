"""Choosing frames and channels before the model sees them (Besacier et al., section 3)."""

from spkframe.plugin import Analysis, ChannelSelector, FrameSelector, hookimpl
from spkframe_selection.analyses import SelectionCurve, StabilityCorrelation
from spkframe_selection.channels import Ascendant, FixedChannels, KnockOut
from spkframe_selection.frames import Phones, RandomFrames, Stability


@hookimpl
def register_selectors() -> list[type[FrameSelector | ChannelSelector]]:
    return [FixedChannels, KnockOut, Ascendant, Stability, RandomFrames, Phones]


@hookimpl
def register_analyses() -> list[type[Analysis]]:
    return [SelectionCurve, StabilityCorrelation]
