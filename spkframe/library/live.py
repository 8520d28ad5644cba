"""Who is speaking now, as a library's users see it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkframe._utils.errors import AudioError
from spkframe.audio import AudioArray
from spkframe.audio.sampled import MAX_CHANNELS, MAX_MAGNITUDE
from spkframe.library.results import Identification
from spkframe.plugin.people import LiveRule
from spkframe.plugin.registry import usual_step
from spkframe.voices.live import LiveFeed


def LiveOptions(**options: Any) -> LiveRule:
    """The usual rule of a stream, with some of its options changed."""
    return replace(usual_step(LiveRule), **options)


class Change(NamedTuple):
    time: float
    """Seconds into the stream at which the answer was reached."""
    answer: Identification


class Stream:
    """Audio as it arrives, from `Library.stream`. It keeps a few seconds, in memory only."""

    def __init__(self, feed: LiveFeed) -> None:
        self.rate = feed.rate
        self.answer: Identification | None = None
        """Of the turn in hand or, in a silence, of the last one. None until somebody has spoken."""
        self._feed = feed

    def feed(self, samples: ArrayLike) -> Identification | None:
        """The answer if it is first known or has changed, and otherwise None.

        `samples` are [sample] or [sample, channel], as integers or floats. If a long chunk holds
        several changes, this is the last, and `changes` gives them all.
        """
        changes = self.changes(samples)
        return changes[-1].answer if changes else None

    def changes(self, samples: ArrayLike) -> list[Change]:
        """As `feed`, but gives every change with its time."""
        changes = []
        for time, decision in self._feed.add(self._checked(samples)):
            self.answer = Identification.of([decision])
            changes.append(Change(time, self.answer))
        return changes

    def _checked(self, samples: ArrayLike) -> NDArray[Any]:
        """[sample, channel] unscaled, since one short chunk does not show a wide integer's bits."""
        chunk, held = AudioArray.checked(samples), self._feed.held
        if not chunk.size:
            return chunk[:0]
        if not np.abs(chunk).max() <= MAX_MAGNITUDE:
            raise AudioError("The chunk has NaN, infinite or absurdly large samples.")
        if chunk.shape[1] > MAX_CHANNELS:
            raise AudioError(f"A chunk is [sample, channel], not shaped {list(chunk.shape)}.")
        if held and _form(chunk) != _form(held[0]):
            raise AudioError(
                f"The stream began with {_form(held[0])}, but this chunk has {_form(chunk)}. "
                "Start another stream."
            )
        return chunk


def _form(chunk: NDArray[Any]) -> str:
    kind = "floats" if chunk.dtype.kind == "f" else chunk.dtype.name
    return f"{chunk.shape[1]}-channel {kind}"
