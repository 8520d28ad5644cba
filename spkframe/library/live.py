"""Who is speaking now, as a library's users see it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spkframe._utils.errors import AudioError
from spkframe.audio import AudioArray
from spkframe.audio.sampled import MAX_CHANNELS, MAX_MAGNITUDE
from spkframe.data.decision import Decision
from spkframe.library.results import LiveAnswer
from spkframe.plugin.people import LiveRule
from spkframe.plugin.registry import usual_step
from spkframe.voices.live import LiveFeed


def LiveOptions(**options: Any) -> LiveRule:
    """The usual rule of a stream, with some of its options changed."""
    return replace(usual_step(LiveRule), **options)


class Change(NamedTuple):
    time: float
    """Seconds into the stream at which the answer was reached."""
    answer: LiveAnswer


class Stream:
    """Audio as it arrives, from `Library.stream`. It keeps the turn in hand, in memory only."""

    def __init__(self, new_feed: Callable[[], LiveFeed]) -> None:
        self._new_feed, self._feed = new_feed, new_feed()
        self.rate = self._feed.rate
        self._form: str | None = None
        """That of the first chunk."""

    @property
    def answer(self) -> LiveAnswer | None:
        """Of the turn in hand or, until that has one, of the last. None until somebody speaks."""
        latest = self._feed.latest
        return None if latest is None else LiveAnswer.of_turn(latest)

    def feed(self, samples: ArrayLike) -> LiveAnswer | None:
        """A turn's answer if it is first known, has changed or is now final, and otherwise None.

        `samples` are [sample] or [sample, channel], as integers or floats. If a long chunk holds
        several changes, this is the last, and `changes` gives them all.
        """
        changes = self.changes(samples)
        return changes[-1].answer if changes else None

    def changes(self, samples: ArrayLike) -> list[Change]:
        """As `feed`, but gives every change with its time."""
        return _as_changes(self._feed.add(self._checked(samples)))

    def reset(self) -> list[Change]:
        """Ends the turn in hand, and gives the changes that this brings.

        The stream is then as new: it has no audio and no `answer`, and its seconds start at 0.
        """
        ended, self._feed, self._form = self._feed, self._new_feed(), None
        return _as_changes(ended.end())

    def _checked(self, samples: ArrayLike) -> NDArray[Any]:
        """[sample, channel] unscaled, since one short chunk does not show a wide integer's bits."""
        chunk = AudioArray.checked(samples)
        if not chunk.size:
            return chunk[:0]
        if not np.abs(chunk).max() <= MAX_MAGNITUDE:
            raise AudioError("The chunk has NaN, infinite or absurdly large samples.")
        if chunk.shape[1] > MAX_CHANNELS:
            raise AudioError(f"A chunk is [sample, channel], not shaped {list(chunk.shape)}.")
        self._form = self._form or _form(chunk)
        if _form(chunk) != self._form:
            raise AudioError(
                f"The stream began with {self._form}, but this chunk has {_form(chunk)}. "
                "Reset it, or start another stream."
            )
        return chunk


def _as_changes(decisions: Iterable[tuple[float, Decision]]) -> list[Change]:
    return [Change(time, LiveAnswer.of_turn(decision)) for time, decision in decisions]


def _form(chunk: NDArray[Any]) -> str:
    kind = "floats" if chunk.dtype.kind == "f" else chunk.dtype.name
    return f"{chunk.shape[1]}-channel {kind}"
