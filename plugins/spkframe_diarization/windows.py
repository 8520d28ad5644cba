"""Segmenters that cut speech into short windows at its quietest moments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spkframe.plugin import Audio, Floats, OptionError, Segmenter, Stretches, option

_STEP_SECONDS = 0.01
_SMOOTHED_STEPS = 10


@dataclass(frozen=True)
class CuttingSegmenter(Segmenter):
    """Keeps stretches short, so that a change of speaker which it missed spoils little."""

    longest: float = option(1.7, "Seconds; longer speech is cut at its quietest", minimum=0.5)
    shortest: float = option(0.6, "Seconds that a cut leaves on either side", minimum=0.2)

    def check(self) -> None:
        if self.longest < 2 * self.shortest + 0.1:
            raise OptionError("longest must be 0.1 s more than twice shortest", "longest")

    def cut(self, audio: Audio, spans: Floats) -> tuple[Floats, list[int]]:
        """The windows [window, 2] of some spans [span, 2], and the span that each is from."""
        size = round(_STEP_SECONDS * audio.rate)
        steps = audio.samples[: len(audio.samples) // size * size].reshape(-1, size)
        powers = np.convolve(np.square(steps).sum(axis=1), np.ones(_SMOOTHED_STEPS), "same")

        def windows(start: float, end: float) -> Iterator[tuple[float, float]]:
            if end - start <= self.longest:
                yield start, end
                return
            first = round((start + self.shortest) / _STEP_SECONDS)
            last = round((end - self.shortest) / _STEP_SECONDS)
            quietest = (first + int(powers[first:last].argmin()) + 0.5) * _STEP_SECONDS
            yield from windows(start, quietest)
            yield from windows(quietest, end)

        times, origins = [], []
        for index, (start, end) in enumerate(spans):
            for window in windows(start, end):
                times.append(window)
                origins.append(index)
        return np.reshape(times, (-1, 2)), origins


@dataclass(frozen=True)
class Windows(CuttingSegmenter):
    """The speech that the system's detector finds, in short windows. It needs no download.

    It never finds two people at once, and gives no links.
    """

    name = "windows"
    priority = 1

    def segment(self, audio: Audio) -> Stretches:
        assert audio.speech is not None
        return Stretches(self.cut(audio, audio.speech)[0])


@dataclass(frozen=True)
class Oracle(CuttingSegmenter):
    """The true turns without their names, in short windows. It shows the clusterer's own error.

    The windows of one turn are linked as one voice. It runs only in a recipe.
    """

    name = "oracle"
    oracle = True

    def segment(self, audio: Audio) -> Stretches:
        assert audio.speech is not None
        times, turns = self.cut(audio, audio.speech)
        return Stretches(times, np.equal.outer(turns, turns).astype(np.float32))

    def notes(self) -> list[str]:
        return ["It is given the true turns, which a real system never has."]
