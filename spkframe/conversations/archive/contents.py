"""What an archive holds: people, as a library does, and the recordings in which they speak."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from spkframe.audio import AudioFile
from spkframe.conversations.diarization import Diarization
from spkframe.data.arrays import Floats
from spkframe.data.recording import Turn
from spkframe.data.turns import joined_turns
from spkframe.data.voiceprint import Voiceprint, VoiceprintsByName, with_added
from spkframe.voices.storage.layout import StoredPeople

NO_CHANNEL = -1


@dataclass(frozen=True, eq=False)
class PackedTurns:
    """A recording's turns as the file has them. An archive may hold a million, and few are read."""

    speakers: Sequence[str]
    rows: Floats
    """[turn, 4]: start, end, the number of its speaker, and its channel or `NO_CHANNEL`."""

    @classmethod
    def of(cls, turns: Iterable[Turn], speakers: Iterable[str]) -> Self:
        """`speakers` are all who have a voice in the recording, even if they have no turn left."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(speakers))}
        rows = []
        for turn in turns:
            channel = NO_CHANNEL if turn.channel is None else turn.channel
            rows.append((turn.start, turn.end, numbers[turn.speaker], channel))
        return cls(list(numbers), np.array(rows, float).reshape(-1, 4))

    def __iter__(self) -> Iterator[Turn]:
        return self._turns(self.rows)

    def of_speaker(self, name: str) -> list[Turn]:
        numbers = [number for number, speaker in enumerate(self.speakers) if speaker == name]
        return list(self._turns(self.rows[np.isin(self.rows[:, 2], numbers)]))

    def _turns(self, rows: Floats) -> Iterator[Turn]:
        for start, end, speaker, channel in rows.tolist():
            side = None if channel == NO_CHANNEL else int(channel)
            yield Turn(start, end, self.speakers[int(speaker)], channel=side)


def relabelled(turns: Iterable[Turn], names: Mapping[str, str | None]) -> list[Turn]:
    """In order, with new names for old ones. None removes a speaker.

    If that makes two speakers one, the turns that meet are joined.
    """
    renamed, earlier_names = [], set()
    for turn in turns:
        if name := names.get(turn.speaker, turn.speaker):
            renamed.append(Turn(turn.start, turn.end, name, channel=turn.channel))
            earlier_names.add(turn.speaker)
    if len({turn.speaker for turn in renamed}) < len(earlier_names):
        renamed = joined_turns(renamed)
    return sorted(renamed, key=lambda turn: (turn.start, turn.end))


@dataclass(frozen=True, eq=False)
class IndexedRecording:
    digest: str
    """Of its audio."""
    path: Path
    """Absolute."""
    seconds: float
    turns: PackedTurns
    corrections: str = ""
    """The digest of the turns that a user gave, if any."""
    library: str = ""
    """The digest of the last library that was asked for names, if any."""

    @property
    def file(self) -> Path:
        """As short as it can be from the current folder."""
        here = Path.cwd()
        return self.path.relative_to(here) if self.path.is_relative_to(here) else self.path

    def diarization(self) -> Diarization:
        return Diarization(AudioFile(self.file), list(self.turns), known_seconds=self.seconds)


@dataclass(eq=False)
class ArchiveContents:
    stored: StoredPeople
    """Each voiceprint has the digest of its recording, and the seconds in which it speaks alone.
    One with too little speech has no features."""
    recordings: dict[str, IndexedRecording] = field(default_factory=dict)
    """By digest, in the order in which they were added."""
    last_number: int = 0
    """Of `person N`. No number is given twice, even after its person is renamed or removed."""
    revision: str = ""
    """Identifies the whole file that was last written, so that its journal is known."""
    journal_length: int = 0

    @property
    def people(self) -> VoiceprintsByName:
        """Each one's voiceprints, in the order of the recordings."""
        return self.stored.voiceprints

    def voices_in(self, digest: str) -> dict[Voiceprint, str]:
        """One recording's voiceprints, with their people's names."""
        return {
            voiceprint: name
            for name in self.recordings[digest].turns.speakers
            for voiceprint in self.people.get(name, ())
            if digest in voiceprint.digests
        }

    def put(self, recording: IndexedRecording, voices: Mapping[Voiceprint, str]) -> None:
        """Adds a recording with its voices, or replaces it."""
        earlier = self.voices_in(recording.digest) if recording.digest in self.recordings else {}
        self.recordings[recording.digest] = recording
        people = with_added(self.people, voices)
        if earlier:
            order = self._order()
            for name in {*earlier.values(), *voices.values()}:
                others = [v for v in self.people.get(name, ()) if v not in earlier]
                new = [voiceprint for voiceprint in voices if voices[voiceprint] == name]
                people[name] = tuple(sorted([*others, *new], key=order))
        self.stored = self.stored.with_voiceprints({n: people[n] for n in people if people[n]})

    def remove_recordings(self, digests: Iterable[str]) -> None:
        for digest in digests:
            del self.recordings[digest]
        names = self._names()
        self._set_people({v: names[v] for v in names if v.digests[0] in self.recordings})

    def relabel(self, names: Mapping[str, str | None]) -> None:
        """New names for old ones, where None removes a person."""
        for digest, recording in self.recordings.items():
            if not names.keys().isdisjoint(recording.turns.speakers):
                speakers = (names.get(old, old) for old in recording.turns.speakers)
                turns = PackedTurns.of(relabelled(recording.turns, names), filter(None, speakers))
                self.recordings[digest] = replace(recording, turns=turns)
        renamed = {voiceprint: names.get(old, old) for voiceprint, old in self._names().items()}
        self._set_people({voiceprint: name for voiceprint, name in renamed.items() if name})

    def _names(self) -> dict[Voiceprint, str]:
        return {voiceprint: name for name in self.people for voiceprint in self.people[name]}

    def _set_people(self, names: Mapping[Voiceprint, str]) -> None:
        in_order = {
            voiceprint: names[voiceprint] for voiceprint in sorted(names, key=self._order())
        }
        self.stored = self.stored.with_voiceprints(with_added({}, in_order))

    def _order(self) -> Callable[[Voiceprint], int]:
        """A key that sorts voiceprints as their recordings are."""
        places = {digest: place for place, digest in enumerate(self.recordings)}
        return lambda voiceprint: places[voiceprint.digests[0]]
