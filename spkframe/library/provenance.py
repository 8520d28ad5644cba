"""Which audio an enrolled recording came from, and how to know that audio again."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from spkframe._utils.hashing import digest
from spkframe.audio import AudioArray, AudioFile
from spkframe.data.corpus import Span
from spkframe.data.recording import Recording

Intervals = tuple[tuple[float, float], ...]
"""(start, end) in seconds, in order."""


@dataclass(frozen=True)
class Provenance:
    audio: str
    """The digest of the whole recording, with all its channels."""
    place: str
    """The digest of a file's path, by which it is known once it is gone. Empty for an array."""
    channel: int | None
    """From 0. None is the mix of all."""
    intervals: Intervals
    folder: str = ""
    """A file's folder. Only a library that waits to be rebuilt keeps it."""

    @classmethod
    def of(cls, recording: Recording, intervals: Iterable[tuple[float, float]]) -> Self:
        times = tuple((float(start), float(end)) for start, end in intervals)
        if not isinstance(recording, AudioFile):
            return cls(recording.digest, "", None, times)
        channel = recording.channel if recording.info.channels > 1 else None
        audio, folder = on_channel(recording, None).digest, recording.path.resolve().parent
        return cls(audio, place_digest(recording.path), channel, times, str(folder))

    def shares_audio(self, other: "Provenance") -> bool:
        channels = (self.channel, other.channel)
        return self.audio == other.audio and (None in channels or self.channel == other.channel)

    def spans(self, recording: Recording) -> tuple[Span, ...]:
        """Its parts of `recording`, which is any channel of the same audio."""
        own = on_channel(recording, self.channel)
        return tuple(Span(own, start, end) for start, end in self.intervals)


def place_digest(path: Path) -> str:
    return digest(os.fsencode(path.resolve()).hex())


def on_channel(recording: Recording, channel: int | None) -> Recording:
    """One channel of the same file or array, or with None their mix."""
    if isinstance(recording, AudioFile) and recording.channel != channel:
        return AudioFile(recording.path, channel)
    if isinstance(recording, AudioArray) and channel is not None:
        return AudioArray(recording.samples[:, channel], recording.rate)
    return recording
