"""What an archive holds: each recording's turns and voices, and the system that embedded them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioFile
from spkframe.conversations.diarization import Diarization
from spkframe.data.intervals import merged
from spkframe.data.recording import Turn
from spkframe.engine.pipeline.enrolled import FramesByPipeline

TurnRow = tuple[float, float, str, int | None]
"""Start, end, speaker and channel. An archive may hold a million, and most commands use few."""


@dataclass(frozen=True, eq=False)
class StoredVoice:
    speaker: str
    seconds: float
    """Of speaking alone."""
    features: FramesByPipeline
    """All None if there was too little speech to embed."""


@dataclass(frozen=True, eq=False)
class IndexedRecording:
    digest: str
    """Of its audio."""
    path: Path
    """Absolute."""
    seconds: float
    rows: Sequence[TurnRow]
    voices: Sequence[StoredVoice]
    corrections: str = ""
    """The digest of the turns that a user gave, if any."""
    library: str = ""
    """The digest of the last library that was asked for names, if any."""

    @property
    def file(self) -> Path:
        """As short as it can be from the current folder."""
        here = Path.cwd()
        return self.path.relative_to(here) if self.path.is_relative_to(here) else self.path

    def turns(self, speaker: str | None = None) -> list[Turn]:
        """Everyone's, or one speaker's."""
        return [
            Turn(start, end, name, channel=channel)
            for start, end, name, channel in self.rows
            if speaker in (None, name)
        ]

    def diarization(self) -> Diarization:
        return Diarization(AudioFile(self.file), self.turns(), known_seconds=self.seconds)

    def relabelled(self, names: Mapping[str, str | None]) -> Self:
        """With new names for old ones, where None removes a speaker. Turns that meet are joined."""
        if not any(each.speaker in names for each in self.voices):
            return self
        voices = [
            replace(each, speaker=name)
            for each in self.voices
            if (name := names.get(each.speaker, each.speaker))
        ]
        times: dict[tuple[str, int | None], list[tuple[float, float]]] = {}
        for start, end, old, channel in self.rows:
            if name := names.get(old, old):
                times.setdefault((name, channel), []).append((start, end))
        joined = len({v.speaker for v in voices}) < len(
            {v.speaker for v in self.voices if names.get(v.speaker, v.speaker)}
        )
        rows = [
            (start, end, name, channel)
            for (name, channel), own in times.items()
            for start, end in (merged(np.array(own)).tolist() if joined else own)
        ]
        return replace(self, rows=sorted(rows, key=lambda row: row[:2]), voices=voices)


@dataclass(eq=False)
class ArchiveContents:
    system: Document
    """A library with nobody in it. Only scoring needs its plugins and networks."""
    recordings: dict[str, IndexedRecording] = field(default_factory=dict)
    """By digest, in the order in which they were added."""
    last_number: int = 0
    """Of `person N`. No number is given twice, even after its person is renamed or removed."""
    revision: str = ""
    """Identifies the whole file that was last written, so that its journal is known."""
    journal_length: int = 0

    def people(self) -> dict[str, list[StoredVoice]]:
        voices: dict[str, list[StoredVoice]] = {}
        for recording in self.recordings.values():
            for each in recording.voices:
                voices.setdefault(each.speaker, []).append(each)
        return voices

    def relabel(self, names: Mapping[str, str | None]) -> None:
        self.recordings = {key: each.relabelled(names) for key, each in self.recordings.items()}
