"""The voices in a recording, without their names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.diarization.counting import (
    JOINED_SESSIONS,
    ONE_SITTING,
    TAKING_TURNS,
    Bar,
    Counter,
)
from spkframe.engine.pipeline.diarization.labelling import label, voices_in
from spkframe.engine.pipeline.diarization.listening import Heard, listen
from spkframe.engine.pipeline.diarization.passages import Window
from spkframe.engine.pipeline.diarization.sides import Side
from spkframe.engine.pipeline.embeddings import span_embedders
from spkframe.engine.pipeline.enrolled import EnrolledSystem

SHORT_SECONDS = 8.0
LEAST_SECONDS = 2.5
"""Of a second voice, for `voices` to be sure of it."""
CONVERSATION_CHANGES = 3
"""With so many more changes than voices, the voices take turns."""
BRIDGED_SECONDS = 0.5
"""A shorter pause between two stretches of one voice is part of the turn."""


@dataclass(frozen=True)
class Voice:
    intervals: Sequence[tuple[float, float]]
    """(start, end) in seconds, in order."""

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.intervals)

    def sampled(self, most_seconds: float) -> Sequence[tuple[float, float]]:
        """Its intervals or, if those are too long, stretches from all over them."""
        if self.seconds <= most_seconds:
            return self.intervals
        stretches = [
            stretch
            for start, end in self.intervals
            for stretch in pairwise(np.linspace(start, end, int(end - start) // 8 + 2).tolist())
        ]
        count = math.ceil(len(stretches) * most_seconds / self.seconds)
        return [stretches[index] for index in np.linspace(0, len(stretches) - 1, count, dtype=int)]


def voices(
    enrolled: EnrolledSystem, recording: Recording, *, workers: Workers | None = None
) -> list[Voice]:
    """Those that are surely different people, whoever speaks most first.

    The whole recording is given as one voice if it is short, has no speech or no second person, or
    if the system has no embeddings.
    """
    whole = [Voice([(0.0, recording.info.seconds)])]
    parts = span_embedders(enrolled)
    if recording.info.seconds < SHORT_SECONDS or not parts:
        return whole
    heard = listen(Side(recording), parts, workers or Workers(), finely=False)
    found = _voices(enrolled, heard, bar=TAKING_TURNS)
    if len(found) > 1 and _changes(found) < CONVERSATION_CHANGES + len(found):
        found = _voices(enrolled, heard, bar=JOINED_SESSIONS)
    if sum(voice.seconds >= LEAST_SECONDS for voice in found) < 2:
        return whole
    return sorted(found, key=lambda voice: -voice.seconds)


def _changes(found: Sequence[Voice]) -> int:
    """How often the speaker changes, not counting turns of under a second."""
    turns = sorted((a, n) for n, voice in enumerate(found) for a, b in voice.intervals if b - a > 1)
    return sum(before[1] != after[1] for before, after in pairwise(turns))


def separate(
    enrolled: EnrolledSystem, sides: Sequence[Heard], count: int | None
) -> list[list[Voice]]:
    """The voices of each side, which are `count` in all if that is given."""
    if count is None:
        return [_voices(enrolled, side) for side in sides]
    first, *others = sides
    if not others:
        return [_voices(enrolled, first, count)]
    # The side with fewer voices keeps them if it can, and the other has the rest.
    own = [len(_voices(enrolled, side)) for side in sides]
    fewer = max(1, min(*own, count // 2))
    counts = (fewer, count - fewer) if own[0] <= own[1] else (count - fewer, fewer)
    return [_voices(enrolled, side, each) for side, each in zip(sides, counts, strict=True)]


def _voices(
    enrolled: EnrolledSystem, heard: Heard, count: int | None = None, *, bar: Bar = ONE_SITTING
) -> list[Voice]:
    counter = Counter(enrolled, heard, bar)
    clusters = voices_in(heard.windows, counter.settle, count)
    return _joined(label(heard.windows, clusters, count))


def _joined(labelled: Sequence[tuple[Window, int]]) -> list[Voice]:
    found: dict[int, list[tuple[float, float]]] = {}
    last = None
    for window, voice in labelled:
        own, start = found.setdefault(voice, []), window.start
        if voice == last and start - own[-1][1] < BRIDGED_SECONDS:
            start = own.pop()[0]
        own.append((round(start, 2), round(window.end, 2)))
        last = voice
    return [Voice(intervals) for intervals in found.values()]
