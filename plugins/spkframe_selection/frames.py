"""Frames chosen by their stability, by their phone class, or at random."""

from dataclasses import dataclass

import numpy as np

from spkframe.plugin import (
    PHONE_CLASSES,
    UNLABELLED,
    Bools,
    Floats,
    Frames,
    FrameSelector,
    OptionError,
    Rng,
    SpkframeError,
    option,
    suggest,
)


def check_window(window: int) -> None:
    if window % 2 == 0:
        raise OptionError(f"window must be odd, to be centred on a frame, not {window}", "window")


def deviations(frames: Frames, window: int) -> Floats:
    """[frame] mean squared distance from the mean of the window around it (equations 6 and 7)."""
    by_take = []
    for take in frames.by_take():
        values = take.values - take.values[0].astype(np.float64)
        sums = np.concatenate([np.zeros_like(values[:1]), values.cumsum(axis=0)])
        start = np.maximum(np.arange(len(take)) - window // 2, 0)
        stop = np.minimum(np.arange(len(take)) + window // 2 + 1, len(take))
        means = (sums[stop] - sums[start]) / (stop - start)[:, None]
        by_take.append(np.square(values - means).mean(axis=1))
    return np.concatenate(by_take)


def _lowest(keys: Floats, count: int) -> Bools:
    kept = np.zeros(len(keys), bool)
    kept[np.argsort(keys, kind="stable")[:count]] = True
    return kept


@dataclass(frozen=True)
class Stability(FrameSelector):
    """Keeps the most stable frames of an excerpt, or the least stable (Besacier et al., 3.2).

    A frame's deviation is its mean squared distance, over channels, from the mean of a window
    centred on it. Our reading: the paper gives no window length, and the window is cut short at
    the ends of a take. An excerpt with fewer than `count` frames keeps them all.
    """

    name = "stability"
    per_take = False

    count: int = option(150, "Frames kept", minimum=1)
    window: int = option(5, "Frames in the window; an odd number", minimum=3)
    least_stable: bool = option(False, "Keep the least stable frames instead")

    def check(self) -> None:
        check_window(self.window)

    def keep(self, frames: Frames, rng: Rng) -> Bools:
        deviation = deviations(frames, self.window)
        return _lowest(-deviation if self.least_stable else deviation, self.count)


@dataclass(frozen=True)
class RandomFrames(FrameSelector):
    """Keeps frames drawn at random from an excerpt: the control for any other choice of frames.

    They stay in their order. An excerpt with fewer than `count` frames keeps them all.
    """

    name = "random_frames"
    per_take = False

    count: int = option(150, "Frames kept", minimum=1)

    def keep(self, frames: Frames, rng: Rng) -> Bools:
        return _lowest(rng.random(len(frames)), self.count)


@dataclass(frozen=True)
class Phones(FrameSelector):
    """Keeps the frames of chosen phone classes (Besacier et al., 3.1).

    It needs a corpus with time-aligned phone labels, such as TIMIT or the built-in voices.
    """

    name = "phones"
    per_take = False

    classes: tuple[str, ...] = option(("vowel", "diphthong"), f"Any of: {', '.join(PHONE_CLASSES)}")

    def check(self) -> None:
        if not self.classes:
            raise OptionError(
                f"classes is empty. Choose from: {', '.join(PHONE_CLASSES)}.", "classes"
            )
        for name in self.classes:
            if name not in PHONE_CLASSES:
                raise SpkframeError(f"'{name}' is no phone class. {suggest(name, PHONE_CLASSES)}")

    def keep(self, frames: Frames, rng: Rng) -> Bools:
        if (frames.phones == UNLABELLED).all():
            raise SpkframeError(
                "The step 'phones' needs time-aligned phone labels, and this audio has none. "
                "Use a corpus that has them: TIMIT with its .PHN files, or the built-in voices."
            )
        return np.isin(frames.phones, [PHONE_CLASSES.index(name) for name in self.classes])
