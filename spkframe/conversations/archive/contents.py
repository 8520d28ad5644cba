"""What an archive holds: people, the recordings in which they speak, and its past edits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioFile
from spkframe.conversations.archive.recording import IndexedRecording, PackedTurns
from spkframe.conversations.archive.roster import NUMBERED, Person, Roster
from spkframe.conversations.diarization import Diarization
from spkframe.data.recording import Turn
from spkframe.data.turns import without_own_overlaps
from spkframe.data.voiceprint import Voiceprint, VoiceprintsByName


@dataclass(frozen=True, eq=False)
class Edit:
    """What is needed to take an edit back. It holds no voiceprint, since those follow the turns."""

    people: Mapping[str, Person] = field(default_factory=dict)
    """Those whom it changed, as they were before, by id."""
    turns: Mapping[str, tuple[PackedTurns, PackedTurns]] = field(default_factory=dict)
    """The turns that it took out and those that it put in, by recording."""
    is_removal: bool = False


@dataclass(eq=False)
class ArchiveContents:
    """Its methods take and give today's labels. Only its fields hold ids."""

    system: Document
    roster: Roster = field(default_factory=lambda: Roster({}))
    recordings: dict[str, IndexedRecording] = field(default_factory=dict)
    """By key, in the order in which they were added."""
    removed: dict[str, IndexedRecording] = field(default_factory=dict)
    """Recordings that were taken out. Each has only its sound and its withheld time."""
    history: tuple[Edit, ...] = ()
    version: str = ""
    """Changes with every edit, and not when recordings are added."""

    def copy(self) -> "ArchiveContents":
        return replace(
            self,
            roster=self.roster.copy(),
            recordings=dict(self.recordings),
            removed=dict(self.removed),
        )

    @property
    def can_undo(self) -> bool:
        return bool(self.history)

    def files(self) -> dict[str, Path]:
        return {key: recording.file for key, recording in self.recordings.items()}

    def places(self) -> dict[str, str]:
        return {key: str(recording.path) for key, recording in self.recordings.items()}

    def talk(self, key: str) -> dict[str, float]:
        packed = self.recordings[key].turns
        return PackedTurns(list(map(self.roster.label_of, packed.speakers)), packed.rows).talk()

    def turns(self, key: str, of: str | None = None) -> list[Turn]:
        """A recording's, or only those `of` one person."""
        packed = self.recordings[key].turns
        labels = list(map(self.roster.label_of, packed.speakers))
        labelled = PackedTurns(labels, packed.rows)
        turns = list(labelled if of is None else labelled.of_speaker(of))
        has_merged = len(set(labels)) < len(labels)
        return without_own_overlaps(turns) if has_merged else turns

    def diarization(self, key: str) -> Diarization:
        recording = self.recordings[key]
        return Diarization(
            AudioFile(recording.file),
            self.turns(key),
            known_seconds=recording.sound.seconds,
            sound=recording.sound,
            withheld=recording.withheld,
        )

    def cast(self, key: str) -> set[str]:
        """Who speaks in a recording."""
        return set(map(self.roster.label_of, self.recordings[key].people))

    def names(self) -> set[str]:
        """Of everyone who speaks. Someone whose turns have all gone to others has none."""
        return {label for key in self.recordings for label in self.cast(key)}

    def called(self, name: str) -> list[str]:
        """A number still leads to its person. A name that was given up is free for someone else."""
        if name in self.roster.ids_by_label():
            return [name]
        return self.roster.once_called(name)[:1] if NUMBERED.fullmatch(name) else []

    def voiceprints(self, except_in: str | None = None) -> VoiceprintsByName:
        """Each person's, in the order of the recordings."""
        by_label: dict[str, list[Voiceprint]] = defaultdict(list)
        for key, recording in self.recordings.items():
            if key != except_in:
                for person_id, voiceprint in recording.voices.items():
                    by_label[self.roster.label_of(person_id)].append(voiceprint)
        return {label: tuple(voiceprints) for label, voiceprints in by_label.items()}

    def rename(self, renaming: Mapping[str, str]) -> None:
        self.roster.rename(renaming)

    def set_turns(self, key: str, turns: Sequence[Turn]) -> None:
        """The voiceprints that this outdates are made again when they are next needed."""
        ids = self.roster.ids_of(turn.speaker for turn in turns)
        recording = self.recordings[key]
        # Time that stays with someone who was merged keeps their id, so the merge can be undone.
        merged_away = {p for p in recording.turns.speakers if self.roster.today(p) != p}
        theirs = [turn for turn in recording.turns if turn.speaker in merged_away]
        stored = []
        for turn in turns:
            person, middle = ids[turn.speaker], (turn.start + turn.end) / 2
            for earlier in theirs:
                is_there = (
                    earlier.start <= middle <= earlier.end and earlier.channel == turn.channel
                )
                if is_there and self.roster.today(earlier.speaker) == ids[turn.speaker]:
                    person = earlier.speaker
            stored.append(replace(turn, speaker=person))
        self.recordings[key] = recording.with_turns(stored)
