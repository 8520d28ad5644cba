"""How long each person talks, over some recordings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class TalkingTime:
    speaker: str
    seconds: float
    share: float
    """Of all the talk."""
    recordings: int


def talking_times(recordings: Iterable[Mapping[str, float]]) -> list[TalkingTime]:
    """From each recording's seconds by speaker. Whoever talks most comes first."""
    totals: dict[str, float] = defaultdict(float)
    counts: Counter[str] = Counter()
    for speakers in recordings:
        counts.update(speakers.keys())
        for name, seconds in speakers.items():
            totals[name] += seconds
    all_talk = sum(totals.values()) or 1
    return [
        TalkingTime(name, round(totals[name], 2), round(totals[name] / all_talk, 4), counts[name])
        for name in sorted(totals, key=lambda name: -totals[name])
    ]
