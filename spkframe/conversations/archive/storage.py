"""An archive's file, which is a library's with the recordings added.

Writing it whole after each recording would take quadratic time. So each goes to a small journal
file beside it, and the next whole write takes those in. Readers see both.
"""

import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hdf5 import Document
from spkframe.conversations.archive.contents import ArchiveContents, IndexedRecording, PackedTurns
from spkframe.data.voiceprint import Voiceprint, with_added
from spkframe.voices.storage.file import VoiceFile
from spkframe.voices.storage.layout import StoredPeople, pack_voiceprints, unpack_voiceprints
from spkframe.voices.storage.lists import combined


def read(file: VoiceFile) -> ArchiveContents:
    # The journal comes first: if a writer takes it in meanwhile, the file will have it all.
    journal: list[Document] = []
    for entry in _journal(file):
        try:
            journal.append(file.read(entry))
        except (OSError, SpkframeError):
            if entry.exists():
                raise
    whole = file.read()
    with file.unpacking():
        recordings = {recording.digest: recording for recording in _recordings(whole, file)}
        last_number, revision = int(whole.meta["last_number"]), whole.meta["revision"]
        contents = ArchiveContents(StoredPeople.unpack(whole), recordings, last_number, revision)
        for document in takewhile(lambda entry: entry.meta["revision"] == revision, journal):
            (recording,) = _recordings(document, file)
            people = unpack_voiceprints(document, contents.stored.feature_names)
            contents.put(recording, {v: name for name in people for v in people[name]})
            contents.last_number = int(document.meta["last_number"])
            contents.journal_length += 1
    return contents


def write(file: VoiceFile, contents: ArchiveContents) -> None:
    """Call it while the file is locked."""
    revision = secrets.token_hex(8)
    recordings = _pack(list(contents.recordings.values()), contents.last_number, revision, file)
    file.write(combined(contents.stored.pack(), recordings))
    contents.revision, contents.journal_length = revision, 0
    clear_old_journal(file, contents)


def append(
    file: VoiceFile,
    contents: ArchiveContents,
    recording: IndexedRecording,
    voices: Mapping[Voiceprint, str],
) -> None:
    """Add one recording with its voices, or replace it. Call it while the file is locked."""
    contents.put(recording, voices)
    if not contents.revision:
        write(file, contents)
        return
    people = pack_voiceprints(with_added({}, voices), contents.stored.feature_names)
    listed = _pack([recording], contents.last_number, contents.revision, file)
    file.write(combined(people, listed), companion=_journal_entry(file, contents.journal_length))
    contents.journal_length += 1


def clear_old_journal(file: VoiceFile, contents: ArchiveContents) -> None:
    """The last goes first, so that what a kill leaves can still be found."""
    for entry in reversed(_journal(file)[contents.journal_length :]):
        entry.unlink()


def _journal(file: VoiceFile) -> list[Path]:
    return list(takewhile(Path.exists, (_journal_entry(file, number) for number in count())))


def _journal_entry(file: VoiceFile, number: int) -> Path:
    return file.beside(f"-{number}.spkframe-journal")


def _pack(
    recordings: Sequence[IndexedRecording], last_number: int, revision: str, file: VoiceFile
) -> Document:
    """The array `turns` has the rows of every recording's `PackedTurns`, one after another."""
    listed = [
        {
            "digest": recording.digest,
            "path": str(recording.path),
            "seconds": recording.seconds,
            "turns": len(recording.turns.rows),
            "speakers": recording.turns.speakers,
            "corrections": recording.corrections,
            "library": recording.library,
        }
        for recording in recordings
    ]
    turns = np.concatenate([np.empty((0, 4)), *(recording.turns.rows for recording in recordings)])
    folder = str(file.path.resolve().parent)
    meta = {
        "recordings": listed,
        "folder": folder,
        "last_number": last_number,
        "revision": revision,
    }
    return Document(meta, {"turns": turns})


def _recordings(document: Document, file: VoiceFile) -> Iterator[IndexedRecording]:
    unread, folder = document.arrays["turns"], file.path.resolve().parent
    for listed in document.meta["recordings"]:
        rows, unread = unread[: listed["turns"]], unread[listed["turns"] :]
        if rows[:, 2].max(initial=-1) >= len(listed["speakers"]):
            raise ValueError("a turn has no speaker")
        yield IndexedRecording(
            digest=listed["digest"],
            path=_located(Path(listed["path"]), document.meta["folder"], folder),
            seconds=listed["seconds"],
            turns=PackedTurns(listed["speakers"], rows),
            corrections=listed["corrections"],
            library=listed["library"],
        )


def _located(file: Path, old_folder: str, folder: Path) -> Path:
    """Where a recording is, if it may have moved together with the archive."""
    if old_folder != str(folder):
        with suppress(ValueError, OSError):  # On Windows, it may be on another drive.
            return (folder / os.path.relpath(file, old_folder)).resolve(strict=True)
    return file
