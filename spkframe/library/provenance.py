"""Which audio a stored recording came from, and what later labels of that audio leave of it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spkframe._utils.hashing import digest
from spkframe.audio import AudioArray, AudioFile
from spkframe.data.corpus import Span
from spkframe.data.recording import Recording

Interval = tuple[float, float]
"""(start, end) in seconds."""

SHORTEST_REMAINDER_SECONDS = 1.0
"""A shorter piece of a turn is left over only because the turn's boundary moved."""


@dataclass(frozen=True)
class Provenance:
    audio_digest: str
    """Of the whole recording, with all its channels."""
    path_digest: str
    """Identifies a file that has since been deleted, without naming it. Empty for an array."""
    channel: int | None
    """From 0. None is the mix of all."""
    intervals: tuple[Interval, ...]
    """In order."""
    folder: str = ""
    """A file's folder. It is kept only by a library that should be rebuilt with a better system."""

    @classmethod
    def of(cls, recording: Recording, intervals: Iterable[Interval]) -> Self:
        times = tuple((float(start), float(end)) for start, end in intervals)
        if not isinstance(recording, AudioFile):
            return cls(recording.digest, "", None, times)
        channel = recording.channel if recording.info.channels > 1 else None
        audio, folder = on_channel(recording, None).digest, recording.path.resolve().parent
        return cls(audio, path_digest(recording.path), channel, times, str(folder))

    def shares_audio(self, other: "Provenance") -> bool:
        same_channel = None in (self.channel, other.channel) or self.channel == other.channel
        return self.audio_digest == other.audio_digest and same_channel

    def spans(self, recording: Recording) -> tuple[Span, ...]:
        """Its parts of `recording`, which is any channel of the same audio."""
        own = on_channel(recording, self.channel)
        return tuple(Span(own, start, end) for start, end in self.intervals)

    def left_after(
        self, name: str, later: Iterable[tuple[str, "Provenance"]]
    ) -> tuple[Interval, ...]:
        """The intervals that the speaker `name` keeps once the `later` speakers' are enrolled.

        A speaker whose turns in a recording are given again keeps only the new ones. Otherwise a
        turn loses the time that was labelled again, and is dropped if that is most of it.
        """
        later = [(speaker, each) for speaker, each in later if each.shares_audio(self)]
        total = _seconds(self.intervals)
        for again in (each.intervals for speaker, each in later if speaker == name):
            overlap = total - sum(_seconds(_uncovered(turn, again)) for turn in self.intervals)
            if overlap > min(total, _seconds(again)) / 2:
                return ()
        labelled = sorted(turn for _, each in later for turn in each.intervals)
        kept: list[Interval] = []
        for turn in self.intervals:
            pieces = _uncovered(turn, labelled)
            if pieces == [turn]:
                kept.append(turn)
            elif _seconds(pieces) >= _seconds([turn]) / 2:
                kept += [each for each in pieces if _seconds([each]) >= SHORTEST_REMAINDER_SECONDS]
        return tuple(kept)


def path_digest(path: Path) -> str:
    return digest(os.fsencode(path.resolve()).hex())


def on_channel(recording: Recording, channel: int | None) -> Recording:
    """One channel of the same file or array, or with None their mix."""
    if isinstance(recording, AudioFile) and recording.channel != channel:
        return AudioFile(recording.path, channel)
    if isinstance(recording, AudioArray) and channel is not None:
        return AudioArray(recording.samples[:, channel], recording.rate)
    return recording


def _seconds(intervals: Iterable[Interval]) -> float:
    return sum(end - start for start, end in intervals)


def _uncovered(turn: Interval, others: Sequence[Interval]) -> list[Interval]:
    """The pieces of `turn` that none of `others` covers. Those are sorted by their start."""
    (start, end), pieces = turn, []
    for first, last in others:
        if first < end and last > start:
            pieces.append((start, first))
            start = last
    return [(first, last) for first, last in [*pieces, (start, end)] if first < last]
