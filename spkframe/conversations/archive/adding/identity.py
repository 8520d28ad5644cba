"""Which of an archive's recordings a file is, after it has been moved, tagged or converted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.notes import Note
from spkframe.audio import AudioFile
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.recording import IndexedRecording
from spkframe.conversations.sound import Listener
from spkframe.conversations.timeline import CHANGED
from spkframe.data.arrays import Floats
from spkframe.data.intervals import merged
from spkframe.data.recording import Turn
from spkframe.data.turns import to_the_ms
from spkframe.data.voiceprint import ID_LENGTH


class Identifier:
    """For one call of `index`. It keeps the recordings' paths up to date."""

    def __init__(self, contents: ArchiveContents, notes: list[Note]) -> None:
        self._contents, self._notes = contents, notes
        self._keys_by_path: dict[Path, str | None] = {}
        """What each file that was given is now. None if it is none of the recordings."""
        self._by_digest: dict[str, str] = {}
        for recording in (*contents.removed.values(), *contents.recordings.values()):
            self.learn(recording)

    def learn(self, recording: IndexedRecording) -> None:
        for digest in (recording.key, recording.sound.file_digest, recording.sound.samples_digest):
            self._by_digest[digest] = recording.key
        if recording.path in self._keys_by_path:
            self._keys_by_path[recording.path] = self._keys_by_path[recording.path] or recording.key

    def key_of(self, listener: Listener) -> str | None:
        """Of the recording that it is, which may have been removed."""
        key = self._by_digest.get(listener.file_digest)
        key = key or self._by_digest.get(listener.sound.samples_digest)
        place = listener.audio.path.resolve()
        if key is None:
            heard = (
                known.key
                for known in self._candidates(listener.audio)
                if listener.hears(known.sound, has_sides=known.turns.has_sides)
            )
            key = next(heard, None)
        self._keys_by_path[place] = key
        return key

    def _candidates(self, audio: AudioFile) -> Iterator[IndexedRecording]:
        """Those that it may be a conversion of, or that a removal must hold for under any name."""
        yield from self._contents.removed.values()
        stem, seconds = audio.path.resolve().stem, audio.info.seconds
        for known in self._contents.recordings.values():
            if known.sound.lasts_about(seconds) and (
                known.path.stem == stem or len(known.withheld) or not known.path.exists()
            ):
                yield known

    def withheld_in(self, listener: Listener) -> Floats:
        """[interval, 2] for a recording that is added. It may be a call's mix, or one that was
        removed and is now given by name.
        """
        known = (*self._contents.removed.values(), *self._contents.recordings.values())
        times = [r.withheld for r in known if len(r.withheld) and listener.hears(r.sound)]
        return merged(np.concatenate([np.empty((0, 2)), *times]))

    def check_turns_fit(self, audio: AudioFile, turns: Sequence[Turn], key: str | None) -> None:
        """Refuses turns that are of the audio which this path had earlier."""
        place = audio.path.resolve()
        times = {to_the_ms(turn.start, turn.end) for turn in turns}
        for other in self._contents.recordings.values():
            if key is None and other.path == place:
                raise AudioError(CHANGED)
            if other.key != key and other.path.name.startswith(f"{place.stem} (earlier "):
                same = times & {to_the_ms(turn.start, turn.end) for turn in other.turns}
                if len(same) > len(times) / 2:
                    raise AudioError("these turns are of its audio before that was changed.")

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
