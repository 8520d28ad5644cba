"""Who talks at a given time."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from spkframe.conversations.transcripts.lines import WITHHELD
from spkframe.data.arrays import Floats
from spkframe.data.intervals import merged
from spkframe.data.recording import Turn
from spkframe.data.turns import joined_turns, times_of, to_the_ms

STRAY_SECONDS = 0.3
"""How far the times of words and of turns are expected to disagree."""
INSTANT_SECONDS = 0.001
"""The length of a word whose start and end are the same."""
REACH_SECONDS = 3.0
"""Words in a pause go to the nearest turn, if it is this near."""
TIED_SHARE = 0.9
"""Of the most that anybody talks during a word. Whoever talks this much may have said it."""
WHOLE_TURN_SHARE = 0.4
"""Of a turn. A word that fills this much may be all that was said in it."""


class Speech:
    """Turns, arranged so that those near a moment are found quickly."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        self._speakers_by_times = {to_the_ms(turn.start, turn.end): turn.speaker for turn in turns}
        self._has_withheld = any(turn.speaker == WITHHELD for turn in turns)
        self._turns = joined_turns(replace(turn, channel=None) for turn in turns)
        self._turns.sort(key=lambda turn: (turn.start, turn.end, turn.speaker))
        self._starts = [turn.start for turn in self._turns]
        self._latest_ends = list(accumulate((turn.end for turn in self._turns), max))

    def _near(self, start: float, end: float, reach: float) -> list[Turn]:
        first = bisect_left(self._latest_ends, start - reach)
        stop = bisect_right(self._starts, end + reach)
        return [turn for turn in self._turns[first:stop] if turn.end >= start - reach]

    def between(self, start: float, end: float) -> Floats:
        """[interval, 2] when anybody talks."""
        return merged(times_of(self._near(start, end, 0)).clip(start, end))

    def is_whole_turn(self, start: float, end: float) -> bool:
        return any(
            _overlap(turn, start, end) > WHOLE_TURN_SHARE * (turn.end - turn.start)
            for turn in self._near(start, end, 0)
        )

    def settled_speaker(self, start: float, end: float) -> str | None:
        """Who has a word whatever its sentence suggests: `WITHHELD`, or else the speaker of a turn
        that has exactly the word's times. That is how a correction of single words is stored.
        """
        end = max(end, start + INSTANT_SECONDS)
        if self._has_withheld:
            withheld = [turn for turn in self._near(start, end, 0) if turn.speaker == WITHHELD]
            seconds = sum(_overlap(turn, start, end) for turn in withheld)
            if seconds > min(STRAY_SECONDS, (end - start) / 2):
                return WITHHELD
        first, last = to_the_ms(start, end)
        # A word of no length that begins with it may have taken its first millisecond.
        exact = self._speakers_by_times
        return exact.get((first, last)) or exact.get((first + 1, last))

    def speakers_near(self, start: float, end: float, reach: float) -> set[str]:
        return {turn.speaker for turn in self._near(start, end, reach)}

    def candidates(self, start: float, end: float) -> list[str]:
        """Who may have spoken then. The first is the one whose turn fits it most tightly."""
        end = max(end, start + INSTANT_SECONDS)  # At the moment of a change, it is whoever begins.
        near = self._near(start, end, REACH_SECONDS)
        talk: dict[str, float] = defaultdict(float)
        lengths: dict[str, float] = defaultdict(float)
        for turn in near:
            if (seconds := _overlap(turn, start, end)) > 0:
                talk[turn.speaker] += seconds
                lengths[turn.speaker] += turn.end - turn.start
        if not talk:
            nearest = max((_overlap(turn, start, end) for turn in near), default=0)
            return [turn.speaker for turn in near if _overlap(turn, start, end) == nearest]
        least = TIED_SHARE * max(talk.values())
        return sorted((name for name in talk if talk[name] >= least), key=lengths.__getitem__)


def _overlap(turn: Turn, start: float, end: float) -> float:
    """In seconds. A gap between them is negative."""
    return min(end, turn.end) - max(start, turn.start)
