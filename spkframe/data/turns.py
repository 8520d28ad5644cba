"""A recording's turns, by speaker."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.intervals import merged
from spkframe.data.recording import Turn


def times_of(turns: Iterable[Turn]) -> Floats:
    """[turn, 2] their starts and ends."""
    return np.array([(turn.start, turn.end) for turn in turns], float).reshape(-1, 2)


def to_the_ms(start: float, end: float) -> tuple[int, int]:
    """In milliseconds, so that times compare as equal after any file has held them."""
    return round(start * 1000), round(end * 1000)


def times_by_speaker(turns: Iterable[Turn]) -> dict[tuple[str, int | None], Floats]:
    """[turn, 2] s for each speaker and channel, in the order in which they were given."""
    times = defaultdict(list)
    for turn in turns:
        times[turn.speaker, turn.channel].append((turn.start, turn.end))
    return {key: np.array(intervals, float) for key, intervals in times.items()}


def without_own_overlaps(turns: Iterable[Turn]) -> list[Turn]:
    """In order, with a speaker's turns joined where they overlap. Those that only meet stay two."""
    joined: list[Turn] = []
    latest: dict[tuple[str, int | None], int] = {}
    for turn in sorted(turns, key=lambda turn: (turn.start, turn.end)):
        at = latest.get((turn.speaker, turn.channel))
        if at is not None and turn.start < joined[at].end:
            joined[at] = replace(joined[at], end=max(joined[at].end, turn.end))
        else:
            latest[turn.speaker, turn.channel] = len(joined)
            joined.append(turn)
    return joined


def joined_turns(turns: Iterable[Turn], pause: float = 0.0) -> list[Turn]:
    """In order, with a speaker's turns joined where they meet or are under `pause` s apart."""
    joined = [
        Turn(start, end, speaker, channel=channel)
        for (speaker, channel), times in times_by_speaker(turns).items()
        for start, end in merged(times, pause).tolist()
    ]
    return sorted(joined, key=lambda turn: turn.start)
