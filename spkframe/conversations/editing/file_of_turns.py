"""An RTTM, CSV or JSON file as something to edit."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import (
    OWNER_ONLY,
    OWNER_ONLY_FOLDER,
    file_state,
    replacing,
    reported_as_unwritten,
)
from spkframe._utils.hashing import digest, file_digest
from spkframe._utils.notes import Note
from spkframe._utils.outputs import Output
from spkframe.conversations.diarization import KIND, TABLES, Diarization
from spkframe.conversations.editing.edits import NOTHING_TO_UNDO, Outdated, turn_notes
from spkframe.conversations.editing.overlay import are_same
from spkframe.conversations.turn_files import recording_names
from spkframe.conversations.turn_reading import read_turns
from spkframe.data.recording import Recording, Turn
from spkframe.lists import column_key, head, local_labels, numbered_lines
from spkframe.lists.table import opened

COLUMNS = {"file", "path", "start", "end", "duration", "speaker", "channel", ""}
PLAIN_RTTM = re.compile(r"SPEAKER\s.*\s<NA>\s+(?!<NA>)\S+(\s+<NA>){1,2}\s*")
"""A turn with no speaker type and no confidence."""


class FileContents:
    """A diarizer's label such as `speaker 1` is someone else in each recording. Where several have
    it, their people are `speaker 1 of monday` and so on, but the file keeps the short labels.
    """

    def __init__(
        self, written: Sequence[Diarization], version: str = "", *, can_undo: bool = False
    ) -> None:
        self.version, self.can_undo = version, can_undo
        self._written = {digest(str(turns.recording)): turns for turns in written}
        self._find_people()

    def _find_people(self) -> None:
        labels = [{turn.speaker for turn in written} for written in self._written.values()]
        uses = Counter(label for used in labels for label in used)
        local = local_labels(set(uses))
        recordings = recording_names(list(self.files().values()))
        self._people: dict[str, dict[str, str]] = {}
        """For each recording, the person whom each label stands for."""
        self._by_full_label: dict[str, str] = {}
        """A full label still leads to its person when no other recording has the short one."""
        for key, used, name in zip(self._written, labels, recordings, strict=True):
            people = self._people[key] = {label: label for label in used}
            for label in used & local:
                if uses[label] > 1:
                    people[label] = f"{label} of {name}"
                else:
                    self._by_full_label[f"{label} of {name}"] = label

    def files(self) -> dict[str, Path]:
        return {key: Path(str(written.recording)) for key, written in self._written.items()}

    def places(self) -> dict[str, str]:
        return {key: str(written.recording) for key, written in self._written.items()}

    def only(self, keys: Sequence[str]) -> "FileContents":
        return FileContents([self._written[key] for key in keys])

    def talk(self, key: str) -> dict[str, float]:
        return self.diarization(key).speakers

    def diarization(self, key: str) -> Diarization:
        return _renamed(self._written[key], self._people[key])

    def as_written(self, key: str, diarization: Diarization) -> Diarization:
        """One of its diarizations, with the labels that the file has for the people."""
        labels = {person: label for label, person in self._people[key].items()}
        only = diarization.only_speaker and labels.get(diarization.only_speaker)
        return replace(_renamed(diarization, labels), only_speaker=only)

    def names(self) -> list[str]:
        return sorted({person for people in self._people.values() for person in people.values()})

    def called(self, name: str) -> list[str]:
        """A plain label means its people in all the recordings."""
        labelled = [pair for people in self._people.values() for pair in people.items()]
        people = [person for label, person in labelled if name in (label, person)]
        if not people and name in self._by_full_label:
            return [self._by_full_label[name]]
        return list(dict.fromkeys(people))

    def rename(self, renaming: Mapping[str, str]) -> None:
        self._set({key: _renamed(self.diarization(key), renaming) for key in self._written})

    def set_turns(self, key: str, turns: Sequence[Turn]) -> None:
        diarizations = {other: self.diarization(other) for other in self._written}
        self._set(diarizations | {key: replace(self._written[key], turns=turns)})

    def _set(self, diarizations: Mapping[str, Diarization]) -> None:
        """Someone who now speaks in several recordings is written in full, to stay one person."""
        casts = {key: {turn.speaker for turn in turns} for key, turns in diarizations.items()}
        counts = Counter(person for cast in casts.values() for person in cast)
        written = {}
        for key, diarization in diarizations.items():
            short = {
                person: label
                for label, person in self._people[key].items()
                if counts[person] == 1 and label not in casts[key]
            }
            written[key] = _renamed(diarization, short)
        self._written = written
        self._find_people()

    def written(self) -> list[Diarization]:
        return list(self._written.values())


def _renamed(diarization: Diarization, names: Mapping[str, str]) -> Diarization:
    if all(old == new for old, new in names.items()):
        return diarization
    turns = [replace(turn, speaker=names.get(turn.speaker, turn.speaker)) for turn in diarization]
    return replace(diarization, turns=turns)


@dataclass(eq=False)
class FileOfTurns:
    """Each edit rewrites the file, and keeps its earlier text in a hidden folder beside it."""

    path: Path
    _cached: FileContents | None = None
    _audio: dict[object, Recording] = field(default_factory=dict)
    """By each file's state. They remember their length, which takes seconds to find in an MP3."""

    def read(self) -> FileContents:
        version = file_digest(self.path) if self.path.is_file() else ""
        cached = self._cached
        if cached is None or cached.version != version:
            can_undo = self._earlier_text(version) is not None
            written = list(map(self._with_known_audio, read_turns(self.path)))
            cached = self._cached = FileContents(written, version, can_undo=can_undo)
        return cached

    def _with_known_audio(self, diarization: Diarization) -> Diarization:
        state = file_state(Path(str(diarization.recording)))
        recording = self._audio.setdefault((diarization.recording, state), diarization.recording)
        return replace(diarization, recording=recording)

    def check_editable(self) -> None:
        """Refuses a file that would lose something if it were written from its turns."""
        if not _holds_only_turns(self.path):
            raise SpkframeError(
                "it holds more than turns, or has a layout that saving an edit would lose. Edit a "
                f"copy of its turns, which `spkframe turns {self.path} --out turns.csv` makes.",
                self.path,
            )

    @contextmanager
    def editing(self, version: str | None = None) -> Iterator[FileContents]:
        with self._locked(version) as before:
            self.check_editable()
            contents = copy(before)
            yield contents
            if all(map(are_same, before.written(), contents.written())):
                return
            text = TABLES[self.path.suffix.lower()](contents.written(), self.path.parent)
            with Output(self.path, KIND, overwrite=True).writing() as partial:
                partial.write_bytes(text.encode())
                # Its name has the digest of the new text, which alone it may be put back over.
                kept = self._history / f"{len(self._kept()):06}-{file_digest(partial)}"
                with replacing(kept, mode=OWNER_ONLY) as earlier:
                    earlier.write_bytes(self.path.read_bytes())
            self._cached = None

    def undo(self, version: str | None = None) -> list[Note]:
        self.read()
        if not self._history.exists():
            raise SpkframeError(NOTHING_TO_UNDO, self.path)
        with self._locked(version) as edited:
            earlier = self._earlier_text(edited.version)
            if earlier is None:
                raise SpkframeError(NOTHING_TO_UNDO, self.path)
            Output(self.path, KIND, overwrite=True).write(earlier.read_bytes())
            earlier.unlink()
            self._cached = None
            restored = self.read()
        notes = []
        for before, after in zip(restored.written(), edited.written(), strict=False):
            if not are_same(before, after):
                notes += turn_notes(before, after)
        return notes

    @contextmanager
    def _locked(self, version: str | None) -> Iterator[FileContents]:
        with reported_as_unwritten(self.path):
            self._history.mkdir(OWNER_ONLY_FOLDER, exist_ok=True)
        with FileLock(self._history / "lock"):
            contents = self.read()
            if version not in (None, contents.version):
                raise Outdated
            yield contents

    @property
    def _history(self) -> Path:
        real = self.path.resolve()
        return real.with_name(f".{real.name}.spkframe-history")

    def _kept(self) -> list[Path]:
        return sorted(self._history.glob("*-*[0-9a-f]"))

    def _earlier_text(self, version: str) -> Path | None:
        """None if there was no edit, or if another program has changed the file since."""
        kept = self._kept()
        return kept[-1] if kept and kept[-1].name.endswith(version) else None


def _holds_only_turns(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".rttm":
        return all(PLAIN_RTTM.fullmatch(line) for _, line in numbered_lines(path))
    if suffix == ".csv":
        titles = re.split(r"[,;\t]", head(path).partition("\n")[0])
        return {"start", "speaker"} <= set(map(column_key, titles)) <= COLUMNS
    if suffix == ".json" and head(path).lstrip().startswith("["):
        with opened(path) as file:
            return all(set(map(column_key, row)) <= COLUMNS for row in json.load(file))
    return False
