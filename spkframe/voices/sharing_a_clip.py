"""Enrolled people who speak in one clip, where no diarizer has set them apart."""

from dataclasses import replace
from functools import cache

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.decision import USUAL, Decision, Strictness
from spkframe.data.intervals import Interval, as_pairs, length, shared, without
from spkframe.engine.pipeline.clip import Clip
from spkframe.voices.judging import judge, judge_if_possible
from spkframe.voices.parts import spoken, turns_in
from spkframe.voices.people import People

MOST_SHARED = 2 / 3
"""Of someone's part, with another person's. Windows overlap, even where the people take turns."""


def judge_each_person(people: People, clip: Clip, strictness: Strictness = USUAL) -> list[Decision]:
    """As `judge`. But if several people each match another part of the clip, one for each."""
    closest = judge(people, clip, strictness)
    parts = _separate_parts(people, clip, strictness, _passing(people, closest, clip))
    if len(parts) < 2:
        return [closest]
    total = sum(map(length, parts.values()))
    decisions = []
    for row, part in parts.items():
        # They are no rivals, so each is judged alone, at the threshold for the whole library.
        decision = judge(people, clip, strictness, people.names[row], candidates=len(people.names))
        quality = {
            **decision.quality,
            "seconds": decision.quality["seconds"] * length(part) / total,
        }
        decisions.append(replace(decision, quality=quality, parts={**decision.parts, **parts}))
    return decisions


def _passing(people: People, closest: Decision, clip: Clip) -> dict[int, Floats]:
    """The part [interval, 2] of each row whose ratio passes the threshold, best first.

    Someone who passes on the whole clip gets what the best of the others' parts leaves.
    """
    if not closest.accepted or closest.threshold is None or closest.probability is None:
        return {}
    above = np.flatnonzero(closest.scores > closest.threshold).tolist()
    rows = sorted(above, key=lambda row: -closest.scores[row])
    parts = [closest.parts[row] for row in rows if row in closest.parts]
    if len(rows) < 2 or not parts:
        return {}
    rest = spoken(without(np.array(clip.intervals), parts[0]), turns_in(people.system, clip))
    return {row: closest.parts.get(row, rest) for row in rows}


def _separate_parts(
    people: People, clip: Clip, strictness: Strictness, parts: dict[int, Floats]
) -> dict[int, Floats]:
    """Those that are nobody else's. Someone may pass just by resembling a person who speaks."""

    @cache
    def named_alone(*intervals: Interval) -> str | None:
        decision = judge_if_possible(people, Clip(clip.recording, intervals), strictness)
        return None if decision is None else decision.speaker

    separate: dict[int, Floats] = {}
    for row, part in parts.items():
        shares = [length(shared(part, other)) for other in separate.values()]
        is_new = max(shares, default=0) < MOST_SHARED * length(part)
        if is_new and named_alone(*as_pairs(part)) == people.names[row]:
            separate[row] = part
    return separate
