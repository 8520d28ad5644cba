"""Where a stream has had speech, and looks at parts of that. Times are seconds of the stream."""

from dataclasses import dataclass, replace

import numpy as np

from spkframe.numerics import merged
from spkframe.plugin import Decision, Floats, LiveAudio, Quality, Strictness, Window

_SURROUNDING_SECONDS = 0.3
"""So much of the silence around some speech is judged with it, since that shows the noise."""
CONTEXT_SECONDS = 10.0
"""A segmenter gets so much audio, since it tells voices apart better after hearing each alone."""


@dataclass(frozen=True)
class Look:
    window: Window
    decision: Decision
    """At the library's own threshold. Its `start` and `end` are those of the speech."""


class Speech:
    """The stretches of speech in a stream's latest audio."""

    def __init__(self, window_seconds: float) -> None:
        self._window_seconds = window_seconds
        self._stretches: Floats = np.empty((0, 2))
        self._quality: Quality = {}
        """Of the latest speech."""
        self._heard_until = 0.0

    def listen(self, audio: LiveAudio) -> None:
        """Adds the speech in the audio that has come since the last call."""
        now = audio.seconds
        if now == self._heard_until:
            return
        window = audio.between(now - self._window_seconds, now)
        heard = audio.speech(window)
        if heard is not None and heard.speech is not None:
            # The detector is surest late in a window, where it knows what came before.
            since = min(self._heard_until, now - self._window_seconds / 2)
            found = np.clip(heard.speech + (now - window.seconds), since, now)
            self._stretches = merged(np.concatenate([self._stretches, found]))
            self._quality = heard.quality
        self._heard_until = now

    def forget_before(self, time: float) -> None:
        """The last stretch before it stays, to show where a long pause began."""
        earlier = int(np.sum(self._stretches[:, 1] < time))
        self._stretches = self._stretches[max(0, earlier - 1) :]

    def within(self, start: float, end: float = np.inf) -> Floats:
        """[stretch, 2]."""
        return merged(np.clip(self._stretches, start, end))

    def seconds(self, start: float, end: float) -> float:
        return float(np.diff(self.within(start, end)).sum())

    def seconds_at_once(self, audio: LiveAudio, start: float, end: float) -> float:
        """In which several people speak."""
        overlap = audio.overlap(audio.between(audio.seconds - CONTEXT_SECONDS, audio.seconds))
        return float(np.diff(np.clip(overlap, start, end)).sum())

    def look(self, audio: LiveAudio, start: float, end: float, strictness: Strictness) -> Look:
        earliest, latest = start - _SURROUNDING_SECONDS, end + _SURROUNDING_SECONDS
        before, after = self.within(earliest, start), self.within(end, latest)
        window = audio.between(before.max(initial=earliest), after.min(initial=latest))
        quality = {**self._quality, "seconds": self.seconds(start, end)}
        decision = audio.judge(window, quality, strictness)
        return Look(window, replace(decision, start=start, end=end))
