"""Which of an archive's recordings a file is, after it has been moved, tagged or converted."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from spkframe._utils.errors import AudioError
from spkframe._utils.notes import Note
from spkframe.audio import AudioFile
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.recording import IndexedRecording
from spkframe.conversations.sound import Listener
from spkframe.data.voiceprint import ID_LENGTH


class Identifier:
    """For one call of `index`. It keeps the recordings' paths up to date."""

    def __init__(self, contents: ArchiveContents, notes: list[Note]) -> None:
        self._contents, self._notes = contents, notes
        self._keys_by_path: dict[Path, str | None] = {}
        """What each file that was given is now. None if it is none of the recordings."""
        self._by_digest: dict[str, str] = {}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._guarded = list(contents.removed)
        """What was removed must not come back, so these are known under any name and format."""
        for recording in (*contents.removed.values(), *contents.recordings.values()):
            self.learn(recording)

    def learn(self, recording: IndexedRecording) -> None:
        for digest in (recording.key, recording.sound.file_digest, recording.sound.samples_digest):
            self._by_digest[digest] = recording.key
        self._by_stem[recording.path.stem].append(recording.key)
        if len(recording.withheld):
            self._guarded.append(recording.key)
        if recording.path in self._keys_by_path:
            self._keys_by_path[recording.path] = self._keys_by_path[recording.path] or recording.key

    def key_of(self, listener: Listener) -> str | None:
        """Of the recording that it is, which may have been removed."""
        key = self._by_digest.get(listener.file_digest)
        key = key or self._by_digest.get(listener.sound.samples_digest)
        place = listener.audio.path.resolve()
        for candidate in () if key else (*self._by_stem[place.stem], *self._guarded):
            known = self._contents.recordings.get(candidate) or self._contents.removed[candidate]
            if listener.hears(known.sound, has_sides=known.turns.has_sides):
                key = candidate
                break
        self._keys_by_path[place] = key
        return key

    def has_other_audio_at(self, audio: AudioFile) -> bool:
        """Whether the archive has a recording under this path that the file no longer is."""
        place = audio.path.resolve()
        namesakes = filter(None, map(self._contents.recordings.get, self._by_stem[place.stem]))
        return any(recording.path == place for recording in namesakes)

    def follow(self, key: str, listener: Listener) -> None:
        """Makes this file the recording's, unless it is a copy of one that is still there."""
        recording, audio = self._contents.recordings[key], listener.audio
        place = audio.path.resolve()
        if recording.path != place:
            if _is_still_there(recording):
                self._note("copy", "{new} is a copy of {old}.", new=audio, old=recording.file)
                return
            self._note("moved", "{old} has moved to {new}.", old=recording.file, new=audio)
            recording = replace(recording, path=place)
        # An older archive has only the digest of each file.
        known = recording.sound
        if known.file_digest != listener.file_digest or not known.samples_digest:
            recording = replace(recording, sound=listener.sound)
        self._contents.recordings[key] = recording

    def set_changed_aside(self) -> None:
        """A path that has other audio now cannot stay that of an earlier recording."""
        for key, recording in self._contents.recordings.items():
            if self._keys_by_path.get(recording.path) in (None, key):
                continue
            short_id = key[:ID_LENGTH]
            gone = recording.path.with_stem(f"{recording.path.stem} (earlier {short_id})")
            self._contents.recordings[key] = replace(recording, path=gone)
            wording = (
                "{file} has changed. Its earlier turns are kept under '{name}'. "
                "Index that audio where it is now, or use --remove-recording {id}"
            )
            self._note("changed", wording, file=recording.file, name=gone.name, id=short_id)
            if len(recording.withheld):
                wording = "Someone was removed from {file} before it changed. Remove them again."
                self._note("withheld", wording, file=recording.file)

    def _note(self, kind: str, wording: str, **fields: object) -> None:
        self._notes.append(Note(kind, wording, **fields))


def _is_still_there(recording: IndexedRecording) -> bool:
    with suppress(AudioError):
        listener = Listener(AudioFile(recording.path))
        return listener.hears(recording.sound, has_sides=recording.turns.has_sides)
    return False
