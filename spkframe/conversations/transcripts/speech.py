"""Who talks at a given time."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.intervals import merged
from spkframe.data.recording import Turn

REACH_SECONDS = 3.0
"""Words in a pause go to the nearest turn, if it is this near."""
TIED_SHARE = 0.9
"""Of the most that anybody talks during a word. Whoever talks this much may have said it."""
WHOLE_TURN_SHARE = 0.4
"""Of a turn. A word that fills this much may be all that was said in it."""


class Speech:
    """Turns, arranged so that those near a moment are found quickly."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        own = defaultdict(list)
        for turn in turns:
            own[turn.speaker].append((turn.start, turn.end))
        self._turns = sorted(
            (start, end, name)
            for name, times in own.items()
            for start, end in merged(np.array(times, float)).tolist()
        )
        self._latest_ends = list(accumulate((end for _, end, _ in self._turns), max))

    def _near(self, start: float, end: float, reach: float) -> list[tuple[float, float, str]]:
        first = bisect_left(self._latest_ends, start - reach)
        stop = bisect_right(self._turns, end + reach, key=lambda turn: turn[0])
        return [turn for turn in self._turns[first:stop] if turn[1] >= start - reach]

    def between(self, start: float, end: float) -> Floats:
        """[interval, 2] when anybody talks."""
        turns = np.array([turn[:2] for turn in self._near(start, end, 0)]).reshape(-1, 2)
        return merged(turns.clip(start, end))

    def is_whole_turn(self, start: float, end: float) -> bool:
        return any(
            min(end, last) - max(start, first) > WHOLE_TURN_SHARE * (last - first)
            for first, last, _ in self._near(start, end, 0)
        )

    def speakers_near(self, start: float, end: float, reach: float) -> set[str]:
        return {name for _, _, name in self._near(start, end, reach)}

    def candidates(self, start: float, end: float) -> list[str]:
        """Who may have said it. The first is the one whose turn fits it most tightly."""
        end = max(end, start + 0.001)  # At the very moment of a change, it is whoever begins.
        near = self._near(start, end, REACH_SECONDS)
        shared = [min(end, turn[1]) - max(start, turn[0]) for turn in near]  # A gap is negative.
        talk: dict[str, float] = defaultdict(float)
        lengths: dict[str, float] = defaultdict(float)
        for (first, last, name), seconds in zip(near, shared, strict=True):
            if seconds > 0:
                talk[name] += seconds
                lengths[name] += last - first
        if not talk:
            best = max(shared, default=0)
            return [turn[2] for turn, each in zip(near, shared, strict=True) if each == best]
        least = TIED_SHARE * max(talk.values())
        return sorted((name for name in talk if talk[name] >= least), key=lengths.__getitem__)
