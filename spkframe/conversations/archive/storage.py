"""An archive's file, which has a library's lock, permissions and atomic writes.

Writing it whole after each recording would take quadratic time. So each goes to a small journal
file beside it, and the next whole write takes those in. Readers see both.
"""

import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document, Format
from spkframe.conversations.archive.contents import ArchiveContents, IndexedRecording, StoredVoice
from spkframe.engine.pipeline.packing import PackedLists
from spkframe.library.storage import reported_as_damage, write_document

ARCHIVE = Format("archive", 1)


def read(path: Path) -> ArchiveContents:
    if not path.is_file():
        raise SpkframeError(
            "this is not a file. The archive comes first, as in archive.h5."
            if path.exists()
            else "there is no such archive. `spkframe index` makes one.",
            path,
        )
    # The journal comes first: if a writer takes it in meanwhile, the file will have it all.
    journal: list[Document] = []
    for file in _journal(path):
        try:
            journal.append(ARCHIVE.read(file))
        except (OSError, SpkframeError):
            if file.exists():
                raise
    whole = ARCHIVE.read(path)
    with reported_as_damage(path, ARCHIVE):
        system = Document(whole.meta["system"], PackedLists({}, whole.arrays).get("system"))
        contents = ArchiveContents(system, revision=whole.meta["revision"])
        own = [*takewhile(lambda each: each.meta["revision"] == contents.revision, journal)]
        for document in (whole, *own):
            contents.recordings |= {each.digest: each for each in _decoded(document, path)}
            contents.last_number = int(document.meta["last_number"])
        contents.journal_length = len(own)
    return contents


def write(path: Path, contents: ArchiveContents) -> None:
    """Call it while `locked`. The whole file is new, so nothing that was removed stays in it."""
    revision = secrets.token_hex(8)
    meta, lists = _encoded(contents, contents.recordings.values(), path)
    lists.put("system", contents.system.arrays)
    meta |= {"system": contents.system.meta, "revision": revision}
    write_document(path, Document(meta, lists.arrays), ARCHIVE)
    contents.revision, contents.journal_length = revision, 0
    clear_old_journal(path, contents)


def append(path: Path, contents: ArchiveContents, recording: IndexedRecording) -> None:
    """Add one recording, or replace it. Call it while `locked`."""
    contents.recordings[recording.digest] = recording
    if not contents.revision:
        write(path, contents)
        return
    meta, lists = _encoded(contents, [recording], path)
    file = _journal_file(path, contents.journal_length)
    write_document(path, Document(meta, lists.arrays), ARCHIVE, companion=file)
    contents.journal_length += 1


def clear_old_journal(path: Path, contents: ArchiveContents) -> None:
    """The last goes first, so that what a kill leaves can still be found."""
    for file in reversed(_journal(path)[contents.journal_length :]):
        file.unlink()


def _journal(path: Path) -> list[Path]:
    return [*takewhile(Path.exists, (_journal_file(path, number) for number in count()))]


def _journal_file(path: Path, number: int) -> Path:
    real = path.resolve()
    return real.with_name(f".{digest(real.name)[:16]}-{number}.spkframe-journal")


def _encoded(
    contents: ArchiveContents, recordings: Iterable[IndexedRecording], path: Path
) -> tuple[dict[str, Any], PackedLists]:
    """The array `turns` is [turn, 4]: start, end, the recording's voice, and channel or -1."""
    lists, listed, turns, voices = PackedLists({}, {}), [], [], list[StoredVoice]()
    for each in recordings:
        numbers = {voice.speaker: number for number, voice in enumerate(each.voices)}
        turns += [(a, b, numbers[name], -1 if c is None else c) for a, b, name, c in each.rows]
        voices += each.voices
        listed.append(
            {
                "digest": each.digest,
                "path": str(each.path),
                "seconds": each.seconds,
                "turns": len(each.rows),
                "voices": [(voice.speaker, voice.seconds) for voice in each.voices],
                "corrections": each.corrections,
                "library": each.library,
            }
        )
    for index in range(len(contents.system.meta["parts"])):
        lists.put_frames(f"features/{index}", [voice.features[index] for voice in voices])
    lists.arrays["turns"] = np.array(turns, float).reshape(-1, 4)
    meta = {
        "recordings": listed,
        "lists": lists.meta,
        "folder": str(path.resolve().parent),
        "last_number": contents.last_number,
        "revision": contents.revision,
    }
    return meta, lists


def _decoded(document: Document, path: Path) -> Iterable[IndexedRecording]:
    lists = PackedLists(document.meta["lists"], document.arrays)
    features = zip(*map(lists.frames, lists.meta), strict=True)
    turns, folder = document.arrays["turns"], path.resolve().parent
    for each in document.meta["recordings"]:
        voices = [StoredVoice(name, seconds, next(features)) for name, seconds in each["voices"]]
        own, turns = turns[: each["turns"]], turns[each["turns"] :]
        yield IndexedRecording(
            each["digest"],
            _located(Path(each["path"]), document.meta["folder"], folder),
            each["seconds"],
            [
                (start, end, voices[int(voice)].speaker, None if channel < 0 else int(channel))
                for start, end, voice, channel in own.tolist()
            ],
            voices,
            each["corrections"],
            each["library"],
        )


def _located(file: Path, old_folder: str, folder: Path) -> Path:
    """Where a recording is, if it may have moved together with the archive."""
    if old_folder != str(folder):
        with suppress(ValueError, OSError):  # On Windows, it may be on another drive.
            return (folder / os.path.relpath(file, old_folder)).resolve(strict=True)
    return file
