"""Frames to frames: the DCT, deltas, stacking, channel compensation, and an energy threshold."""

from dataclasses import dataclass, replace

import numpy as np

from spkframe.numerics import dct_matrix
from spkframe.plugin import (
    Bools,
    Channels,
    Floats,
    FrameFilter,
    Frames,
    FrameSelector,
    Ints,
    Rng,
    SpkframeError,
    option,
)

_SMALLEST_DEVIATION = 1e-3
_RASTA_SLOPE = (0.2, 0.1, 0.0, -0.1, -0.2)
_SILENCE_DB = -200


def _runs(frames: Frames) -> tuple[Ints, Ints]:
    """[frame] the first and the last frame of the unbroken run that each frame is in."""
    steps = np.diff(frames.times[:, 0])
    hop = steps.min(initial=np.inf, where=steps > 0)
    breaks = np.flatnonzero((steps > 1.5 * hop) | (np.diff(frames.takes) != 0)) + 1
    starts, stops = np.r_[0, breaks], np.r_[breaks, len(frames)]
    return np.repeat(starts, stops - starts), np.repeat(stops - 1, stops - starts)


@dataclass(frozen=True)
class Dct(FrameFilter):
    """Cepstra of a filterbank, or of one subband of it: its orthonormal DCT."""

    name = "dct"
    needs = ("filterbank",)
    gives = "cepstra"

    coefficients: int | None = option(None, "How many, from c1 up; by default all", minimum=1)
    c0: bool = option(False, "Also give c0, which follows loudness, as the first channel")

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        size = len(frames.channels)
        first_order = 0 if self.c0 else 1
        # By default all there are, but without c0 at least c1, so that some channel is left.
        wanted = self.coefficients or max(size - 1, first_order)
        if wanted >= size:
            raise SpkframeError(
                f"dct needs at least {wanted + 1} channels for {wanted} coefficients, but gets "
                f"{size}. Ask for fewer, or use a wider band."
            )
        basis = dct_matrix(size, first_order, wanted + 1 - first_order)
        channels = Channels.spanning("cepstra", basis.shape[1], *frames.channels.band)
        return frames.with_values(frames.values @ basis, channels)


@dataclass(frozen=True)
class Deltas(FrameFilter):
    """Appends each channel's slope over time.

    The slope at frame t is `sum(n * (x[t+n] - x[t-n])) / (2 * sum(n**2))` for n = 1..width. At
    either end, and where frames were dropped, the last frame is repeated; so put it before
    `speech` to use the true neighbours.
    """

    name = "deltas"
    gives = "dynamic"

    order: int = option(1, "1 for slopes, 2 to add their slopes too", minimum=1, maximum=3)
    width: int = option(2, "Frames on each side", minimum=1, maximum=50)

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        first, last = _runs(frames)
        here = np.arange(len(frames))
        lags = range(1, self.width + 1)
        scale = 2 * sum(lag**2 for lag in lags)
        parts: list[Floats] = [frames.values]
        for _ in range(self.order):
            slope = np.zeros_like(frames.values)
            for lag in lags:
                later, earlier = np.minimum(here + lag, last), np.maximum(here - lag, first)
                slope += lag / scale * (parts[-1].take(later, 0) - parts[-1].take(earlier, 0))
            parts.append(slope)
        edges = np.tile(frames.channels.edges, (len(parts), 1))
        return frames.with_values(np.hstack(parts), Channels("dynamic", edges))


@dataclass(frozen=True)
class Cmn(FrameFilter):
    """Subtracts each take's mean, which removes a fixed channel (cepstral mean normalisation).

    Put it after `speech`, so that the mean is that of speech alone.
    """

    name = "cmn"

    variance: bool = option(False, "Also divide by the standard deviation (at least 0.001)")

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        values = frames.values - frames.values.mean(axis=0, dtype=np.float64).astype(np.float32)
        if self.variance:
            values /= np.maximum(values.std(axis=0, dtype=np.float64), _SMALLEST_DEVIATION)
        return frames.with_values(values)


@dataclass(frozen=True)
class Stack(FrameFilter):
    """Joins each frame and those that follow it into one vector (Besacier et al., section 3.4).

    With c channels, column `f * c + k` is channel k of frame f, both counted from 0. A vector's
    time covers all its frames, and its energy and phone are those of the middle one.
    """

    name = "stack"
    gives = "stacked"

    frames: int = option(10, "How many frames make a vector", minimum=1, maximum=100)
    across_gaps: bool = option(True, "Also join frames between which some were dropped")

    def apply(self, frames: Frames, rng: Rng) -> Frames:
        starts = np.arange(len(frames) - self.frames + 1)
        ends = starts + self.frames - 1
        if self.across_gaps:
            whole = frames.takes[starts] == frames.takes[ends]
        else:
            _, last_in_run = _runs(frames)
            whole = ends <= last_in_run[starts]
        starts, ends = starts[whole], ends[whole]
        edges = np.tile(frames.channels.edges, (self.frames, 1))
        values = frames.values[starts[:, None] + np.arange(self.frames)]
        return replace(
            frames[starts + self.frames // 2],
            values=values.reshape(len(starts), len(edges)),
            channels=Channels("stacked", edges),
            times=np.column_stack([frames.times[starts, 0], frames.times[ends, 1]]),
        )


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

        values = frames.values
        lead = np.zeros(values.shape, np.int16)  # neighbours below, less those above
        for lag in range(1, min(self.width + 1, len(values))):
            earlier, later = values[:-lag], values[lag:]
            rises = (later > earlier).view(np.int8) - (later < earlier).view(np.int8)
            lead[lag:] += rises
            lead[:-lag] -= rises
        neighbours_before = np.minimum(np.arange(len(values)), self.width)
        sizes = neighbours_before + 1 + neighbours_before[::-1]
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


@dataclass(frozen=True)
class Speech(FrameSelector):
    """Keeps the frames whose energy is near that of the take's loudest frame.

    The threshold is relative, so gain does not matter. Digital silence is never kept.
    """

    name = "speech"

    within_db: float = option(30.0, "How far below the loudest frame speech may be", minimum=0)

    def keep(self, frames: Frames, rng: Rng) -> Bools:
        return frames.energy >= max(frames.energy.max() - self.within_db, _SILENCE_DB)
