"""Frontends for mismatched channels: linear-frequency cepstra, feature warping and RASTA."""

from dataclasses import dataclass

import numpy as np

from spkframe.numerics import Spacing
from spkframe.plugin import FrameFilter, Frames, Rng, option
from spkframe_frontend.analyzers import Mfcc

_RASTA_SLOPE = (0.2, 0.1, 0.0, -0.1, -0.2)


@dataclass(frozen=True)
class Lfcc(Mfcc):
    """Linear-frequency cepstral coefficients: `mfcc` with filters of equal width.

    They resolve the upper spectrum, where the mel scale has few filters.
    """

    name = "lfcc"

    filters: int = option(40, "How many filters share the band", minimum=2, maximum=512)
    spacing: Spacing = option("linear", "The scale: log(1 + f/700), log(1 + f/1000) or f")


@dataclass(frozen=True)
class Warp(FrameFilter):
    """Feature warping: gives each channel a standard normal distribution over a sliding window.

    A value of rank r (from 0; ties share their mean rank) among the n frames around it becomes
    the normal quantile of `(r + 1/2) / n`. Windows are cut short at the ends of a take. Put it
    after `speech`.
    """

    name = "warp"

    width: int = option(150, "Frames on each side", minimum=1, maximum=5000)

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        from scipy.special import ndtri

        values, here = frames.values, np.arange(len(frames))
        lead = np.zeros(values.shape, np.int16)  # neighbours below, less those above
        for lag in range(1, min(self.width + 1, len(values))):
            earlier, later = values[:-lag], values[lag:]
            rises = (later > earlier).view(np.int8) - (later < earlier).view(np.int8)
            lead[lag:] += rises
            lead[:-lag] -= rises
        sizes = 1 + np.minimum(here, self.width) + np.minimum(here[::-1], self.width)
        return frames.with_values(ndtri(0.5 + lead / (2 * sizes[:, None])))


@dataclass(frozen=True)
class Rasta(FrameFilter):
    """RASTA filtering: removes what changes much more slowly or quickly than speech.

    Each channel goes through `0.1 z^2 (2 + z^-1 - z^-3 - 2 z^-4) / (1 - pole z^-1)`, which is
    meant for 100 frames a second. The first and last frames of a take are repeated beyond its
    ends, so a constant gives exactly 0. Put it before `speech`.
    """

    name = "rasta"

    pole: float = option(0.98, "Nearer 1 keeps slower changes", minimum=0, maximum=0.9999)

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        from scipy.signal import lfilter

        padded = np.pad(frames.values - frames.values[0], ((0, 2), (0, 0)), "edge")
        return frames.with_values(lfilter(_RASTA_SLOPE, (1, -self.pole), padded, axis=0)[2:])
