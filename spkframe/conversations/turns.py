"""Turns that were found before, in an archive or a file: who talks, editing, and saving."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.notes import Note, tell_once
from spkframe.conversations.clips import save_clips
from spkframe.conversations.diarization import TABLES, Diarization, save
from spkframe.conversations.editing import edits
from spkframe.conversations.editing.file_of_turns import FileContents
from spkframe.conversations.opening import archive_or_file
from spkframe.conversations.talking_times import TalkingTime, talking_times
from spkframe.conversations.turn_files import LACKS_WITHHELD
from spkframe.library.inputs import PathLike
from spkframe.lists import composed


class Turns:
    """The turns of an archive, or of an RTTM, CSV or JSON file. It yields each `Diarization`.

    `recording` keeps only the one with that path or name. An edit changes an archive at once. It
    leaves a file of turns as it is, so `save` them.
    """

    def __init__(self, path: PathLike, recording: PathLike | None = None) -> None:
        self.path = Path(path).expanduser()
        self.archive, self._store = archive_or_file(self.path)
        self._contents = self._store.read()
        self._keys = list(self._contents.files())
        self._speaker: str | None = None
        self._is_part = False
        if recording is not None:
            self._keep([self._key_of(recording)])

    def __iter__(self) -> Iterator[Diarization]:
        self._follow_changes()
        return map(self._as_written, self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"Turns({str(self.path)!r})"

    @property
    def recordings(self) -> list[Path]:
        files = self._contents.files()
        return [files[key] for key in self._keys]

    def of(self, recording: PathLike) -> Diarization:
        """The recording with this path, or else with this name, with or without its suffix."""
        self._follow_changes()
        return self._as_written(self._key_of(recording))

    def of_speaker(self, name: str) -> "Turns":
        """Only one person's turns, clips and words, in the recordings in which they speak."""
        person = self._person_called(name)
        limited = copy(self)
        limited._speaker, limited._is_part = person, True
        limited._keys = [key for key in self._keys if limited._by_person(key).turns]
        if not limited._keys:
            raise SpkframeError(f"'{person}' has no turns in these recordings.", self.path)
        return limited

    @property
    def speakers(self) -> dict[str, float]:
        """Each person's talking time in seconds, over all the recordings, with the most first."""
        return {time.speaker: time.seconds for time in self.talking_times()}

    def talking_times(self) -> list[TalkingTime]:
        """With each person's share of all the talk in these recordings, and their number."""
        self._follow_changes()
        times = talking_times(self._contents.talk(key) for key in self._keys)
        return [time for time in times if self._speaker in (None, time.speaker)]

    def as_dicts(self) -> list[dict[str, object]]:
        return [
            {"file": str(diarization.recording), **row}
            for diarization in self
            for row in diarization.as_dicts()
        ]

    def rename(self, old: str, new: str, *, merge: bool = False) -> list[str]:
        """Name a person. If someone is already called `new`, `merge` makes the two one."""
        return self.edit(renames=[(old, new)], merge=merge)

    def assign(self, recording: PathLike, start: float, end: float, name: str) -> list[str]:
        """Give a recording's time from `start` to `end` seconds to someone, who may be new."""
        return self.edit(assignments=[(recording, start, end, name)])

    def edit(
        self,
        renames: Iterable[tuple[str, str]] = (),
        assignments: Iterable[tuple[PathLike, float, float, str]] = (),
        *,
        merge: bool = False,
    ) -> list[str]:
        """Several of each as one edit: the renamings all at once, and then the assignments.

        Gives a sentence for each change. If any is refused, nothing changes.
        """
        self._follow_changes()
        renames = list(renames)
        given = [(self._key_of(file), start, end, name) for file, start, end, name in assignments]
        if self.archive is not None:
            for key in {key for key, *_ in given}:
                self._contents.diarization(key).check_audio(may_be_missing=True)
        speaker = self._speaker
        with self._editing() as contents:
            for old, new in renames:
                if self._speaker in edits.people_called(contents, old):
                    speaker = edits.checked_name(new)
            notes = edits.rename(contents, renames, merge=merge)
            for assignment in given:
                notes += edits.assign(contents, *assignment)
        self._speaker = speaker
        if given and self.archive is not None:
            self.archive.update_voices()
        return list(map(str, notes))

    def undo(self) -> list[str]:
        """Take back the last edit of an archive, or that `review` made in a file of turns.

        Gives a sentence for each change that it had made.
        """
        notes = self._store.undo()
        if self.archive is not None:
            self.archive.update_voices()
        self._read_again()
        return list(map(str, notes))

    def save(self, path: str | Path, *, overwrite: bool = False) -> list[Path]:
        """As `Diarization.save`. A format that holds one recording gets a file for each."""
        if self._is_part and Path(path).expanduser().resolve() == self.path.resolve():
            raise SpkframeError("it would lose its other turns. Choose another name.", path)
        diarizations = list(self)
        written = save(diarizations, path, overwrite=overwrite)
        if Path(path).suffix.lower() in TABLES and any(len(d.withheld) for d in diarizations):
            tell_once(Note("withheld", f"Note: {LACKS_WITHHELD}"))
        return written

    def save_clips(self, folder: str | Path) -> list[Path]:
        """Cut out what each person says alone, as `folder/person/recording/start-end.wav`."""
        self._follow_changes()
        return save_clips(list(map(self._by_person, self._keys)), Path(folder).expanduser())

    @contextmanager
    def _editing(self) -> Iterator[edits.Contents]:
        if isinstance(self._contents, FileContents):
            edited = copy(self._contents)
            yield edited
            self._contents = edited
        else:
            with self._store.editing() as contents:
                yield contents
            self._read_again()

    def _follow_changes(self) -> None:
        """Someone may have been removed or renamed since it was read."""
        if self.archive is not None:
            self._read_again()
        if self._speaker is not None:
            self._speaker = self._person_called(self._speaker)

    def _person_called(self, name: str) -> str:
        person, *others = edits.people_called(self._contents, name)
        if others:
            raise SpkframeError(f"'{name}' could be '{person}' or '{others[0]}'.", self.path)
        return person

    def _read_again(self) -> None:
        self._contents = self._store.read()
        keys = self._contents.places()
        self._keep([key for key in self._keys if key in keys] if self._is_part else list(keys))

    def _keep(self, keys: list[str]) -> None:
        self._is_part = self._is_part or len(keys) < len(self._contents.places())
        self._keys = keys
        if isinstance(self._contents, FileContents):
            self._contents = self._contents.only(keys)

    def _by_person(self, key: str) -> Diarization:
        diarization = self._contents.diarization(key)
        return diarization if self._speaker is None else diarization.limited_to(self._speaker)

    def _as_written(self, key: str) -> Diarization:
        if isinstance(self._contents, FileContents):
            return self._contents.as_written(key, self._by_person(key))
        return self._by_person(key)

    def _key_of(self, recording: PathLike) -> str:
        files = dict(zip(self._keys, self.recordings, strict=True))
        given, name = Path(recording).expanduser().resolve(), composed(os.fspath(recording))
        keys = [key for key, path in files.items() if path.resolve() == given]
        if not keys:
            spellings = {key: (path.name, path.stem) for key, path in files.items()}
            keys = [key for key in files if name in map(composed, spellings[key])]
        if not keys:
            remedy = suggest(name, [path.name for path in files.values()], "--csv lists them.")
            raise SpkframeError(f"it has no recording '{name}'. {remedy}", self.path)
        if len(keys) > 1:
            cause = f"'{name}' could be {files[keys[0]]} or {files[keys[1]]}. Give its path."
            raise SpkframeError(cause, self.path)
        return keys[0]
