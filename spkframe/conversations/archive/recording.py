"""One recording of an archive: its turns and its voices, under their people's ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from spkframe.conversations.sound import Sound
from spkframe.data.arrays import Floats
from spkframe.data.intervals import as_pairs, length, merged, overlapped, without
from spkframe.data.recording import Turn
from spkframe.data.turns import times_by_speaker
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.pipeline.diarization.diarizer import Voice

NO_CHANNEL = -1


@dataclass(frozen=True, eq=False)
class PackedTurns:
    """Turns as the file has them. An archive may hold a million, and few are read."""

    speakers: Sequence[str]
    rows: Floats
    """[turn, 4]: start, end, the number of its speaker, and its channel or `NO_CHANNEL`."""

    @classmethod
    def of(cls, turns: Iterable[Turn]) -> Self:
        numbers: dict[str, int] = {}
        rows = []
        for turn in turns:
            channel = NO_CHANNEL if turn.channel is None else turn.channel
            number = numbers.setdefault(turn.speaker, len(numbers))
            rows.append((turn.start, turn.end, number, channel))
        return cls(list(numbers), np.array(rows, float).reshape(-1, 4))

    def __iter__(self) -> Iterator[Turn]:
        for start, end, speaker, channel in self.rows.tolist():
            side = None if channel == NO_CHANNEL else int(channel)
            yield Turn(start, end, self.speakers[int(speaker)], channel=side)

    @property
    def has_sides(self) -> bool:
        return bool((self.rows[:, 3] != NO_CHANNEL).any())

    def talk(self) -> dict[str, float]:
        """Each speaker's seconds. It is many times quicker than making the turns."""
        times = {name: self.of_speaker(name).rows[:, :2] for name in self.speakers}
        return {name: round(length(merged(times[name])), 2) for name in times}

    def of_speaker(self, name: str) -> Self:
        is_theirs = np.array([speaker == name for speaker in self.speakers], bool)
        return type(self)(self.speakers, self.rows[is_theirs[self.rows[:, 2].astype(int)]])


@dataclass(frozen=True, eq=False)
class IndexedRecording:
    key: str
    """The digest that its file had when it was first indexed."""
    path: Path
    """Absolute."""
    sound: Sound
    turns: PackedTurns = field(default_factory=lambda: PackedTurns.of(()))
    voices: Mapping[str, Voiceprint] = field(default_factory=dict)
    """Each has the recording's key as its digest, and the seconds in which it speaks alone. One
    with too little speech has no features."""
    outdated: frozenset[str] = frozenset()
    """Those whose turns have changed since their voiceprint was made, or who have none yet."""
    withheld: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """[interval, 2] when people spoke who have been removed."""
    library: str = ""
    """The digest of the last library that was asked for names, if any."""

    @property
    def file(self) -> Path:
        """As short as it can be from the current folder."""
        here = Path.cwd()
        return self.path.relative_to(here) if self.path.is_relative_to(here) else self.path

    @property
    def people(self) -> list[str]:
        return list(dict.fromkeys([*self.turns.speakers, *self.voices]))

    def with_turns(self, turns: Sequence[Turn]) -> Self:
        before = voices_of_turns(self.turns, self.withheld)
        after = voices_of_turns(turns, self.withheld)
        changed = {person for person in after if after[person] != before.get(person)}
        return replace(
            self,
            turns=PackedTurns.of(turns),
            voices={person: self.voices[person] for person in self.voices if person in after},
            outdated=frozenset(changed | (self.outdated & after.keys())),
        )

    def with_voices(self, voices: Mapping[str, Voiceprint]) -> Self:
        """With voiceprints that were made from its turns as they are."""
        if not voices:  # A new object would count as a change, and be written.
            return self
        return replace(self, voices={**self.voices, **voices}, outdated=self.outdated - set(voices))


def voices_of_turns(turns: Iterable[Turn], withheld: Floats) -> dict[str, Voice]:
    """By speaker. Someone on both sides of a call is taken from the side with more of them."""
    speaking = {key: merged(times) for key, times in times_by_speaker(turns).items()}
    voices: dict[str, Voice] = {}
    for (speaker, channel), times in speaking.items():
        audible = [speech for (_, side), speech in speaking.items() if channel in (None, side)]
        alone = without(times, np.concatenate([overlapped(np.concatenate(audible)), withheld]))
        voice = Voice(as_pairs(times), as_pairs(alone), channel)
        if speaker not in voices or voice.seconds > voices[speaker].seconds:
            voices[speaker] = voice
    return voices
