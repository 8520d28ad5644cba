"""Whether a turn's latest speech is of another voice."""

from typing import TYPE_CHECKING

import numpy as np

from spkframe.plugin import Decision, Floats, LiveAudio
from spkframe_live.speech import Look

if TYPE_CHECKING:
    from spkframe_live.rule import RepeatedLooks

_PAUSE_REACH = 1.4
"""A pause up to so many times as far back is a likelier place for a change than a fixed one."""


def likeliest_change(stretches: Floats, seconds_back: float, shortest: float) -> float:
    """Where another voice would have begun, within about the last so many seconds of a turn.

    That is after the longest pause, if there is one. `stretches` [stretch, 2] s are its speech.
    """
    starts, end = stretches[1:, 0], float(stretches[-1, 1])
    pauses = starts - stretches[:-1, 1]
    is_near = (starts > end - _PAUSE_REACH * seconds_back) & (starts < end - shortest)
    return float(starts[is_near][pauses[is_near].argmax()]) if is_near.any() else end - seconds_back


class Doubt:
    """The evidence for a change of voice, summed over successive looks (Page's CUSUM test)."""

    def __init__(self, options: "RepeatedLooks") -> None:
        self._options = options
        self._total = 0.0
        self.since: float | None = None
        """The second at which the other voice would have begun. None while nothing suggests one."""

    @property
    def is_change(self) -> bool:
        return self._total > self._options.change

    def forget_before(self, time: float) -> None:
        if self.since is not None and self.since < time:
            self.since = None

    def add(self, audio: LiveAudio, earlier: Look, latest: Look) -> None:
        """`earlier` is of the turn before the doubt began. Both were scored on the same people."""
        if self.since is None:
            self._total, self.since = 0.0, latest.decision.start
        if latest.decision.probability is None:
            self._total += self._vote(earlier.decision, latest.decision)
        else:
            self._total += self._ratio(audio, earlier, latest)
        if self._total <= 0:
            self.since = None

    def _ratio(self, audio: LiveAudio, earlier: Look, latest: Look) -> float:
        """The log-likelihood ratio of another voice, enrolled or not, against the turn's own."""
        turn, ratios = earlier.decision, latest.decision.scores
        if turn.score > self._options.hold:  # Their enrolment says more than the turn so far.
            own, rivals = float(ratios[turn.row]), np.delete(ratios, turn.row)
        elif (direct := audio.compare(earlier.window, latest.window)) is not None:
            own, rivals = direct, ratios
        else:
            return 0.0
        return float(np.logaddexp.reduce(rivals, initial=0.0)) - own  # A stranger's ratio is 0.

    def _vote(self, turn: Decision, latest: Decision) -> float:
        """Uncalibrated scores have no scale, so it takes `patience` looks in a row that differ."""
        is_same_person = latest.row == turn.row
        if turn.accepted:
            differs = not is_same_person or latest.score <= self._options.hold
        else:
            differs = latest.accepted and not is_same_person
        return self._options.change / (self._options.patience - 0.5) if differs else -np.inf
