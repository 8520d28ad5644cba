"""An archive's file, which each change replaces whole.

Doing that after each new recording would take quadratic time. So while `index` runs, each goes to a
small journal file beside it, and the next whole write takes those in. Readers see both.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import file_state
from spkframe._utils.hdf5 import Document
from spkframe._utils.notes import Note, tell
from spkframe._utils.text import counted
from spkframe.conversations.archive import history, layout
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.editing.edits import NOTHING_TO_UNDO, Outdated
from spkframe.voices.storage.file import ARCHIVE, Busy, VoiceFile
from spkframe.voices.storage.lists import combined

PATIENCE_SECONDS = 5
"""How long an edit from the review page waits for another command, such as a long `index`."""


@dataclass(frozen=True, eq=False)
class _Read:
    contents: ArchiveContents
    status: object
    """Of the file that they are from."""
    journal_length: int = 0
    is_unfinished: bool = False
    """Whether `index` is adding to it, or was killed while it did."""


class ArchiveStore:
    """The file is read again only when it has changed."""

    def __init__(self, path: Path) -> None:
        self.file = VoiceFile(path, ARCHIVE)
        self._last: _Read | None = None
        self._revision = ""
        """Identifies the whole file that was last written, so that its journal is known."""
        self._journal_length = 0
        self._has_told_pending = False

    def read(self) -> ArchiveContents:
        """They may be shared with other readers, so do not change them."""
        read = self._read()
        if read.is_unfinished:
            self._finish_killed_index()
        return read.contents

    @property
    def is_unfinished(self) -> bool:
        """Whether the file, as last read or written, waits for an `index` to end."""
        return self._last is not None and self._last.is_unfinished

    @contextmanager
    def locked(self, wait: float | None = None) -> Iterator[ArchiveContents]:
        """Gives contents to change and `write`. Other writers wait meanwhile."""
        self.read()  # A missing or other file is refused before a lock is put beside it.
        with self.file.locked(wait):
            yield self._read().contents.copy()

    @contextmanager
    def editing(self, version: str | None = None) -> Iterator[ArchiveContents]:
        with self.locked_at(version) as before:
            contents = before.copy()
            yield contents
            if history.record(before, contents):
                self.write(contents)

    @contextmanager
    def locked_at(self, version: str | None) -> Iterator[ArchiveContents]:
        """As `locked`. With a `version`, it waits little, and refuses turns that have changed."""
        with self.locked(None if version is None else PATIENCE_SECONDS) as contents:
            if version not in (None, contents.version):
                raise Outdated
            yield contents

    def undo(self, version: str | None = None) -> list[Note]:
        with self.locked_at(version) as contents:
            if not contents.history:
                raise SpkframeError(NOTHING_TO_UNDO, self.file.path)
            is_removal = contents.history[-1].is_removal
            notes = history.undo(contents)
            self.write(contents)
        if is_removal:
            cause = "the last edit was a removal, which cannot be undone."
            if contents.history:
                cause += (
                    " Nor can the edits of whoever was removed. Undo again for the last other edit."
                )
            raise SpkframeError(cause, self.file.path)
        return notes

    def write(self, contents: ArchiveContents, *, is_unfinished: bool = False) -> None:
        """Call it while the file is locked. `is_unfinished` lets `append` follow."""
        revision = secrets.token_hex(8)
        marks = Document({"revision": revision, "is_unfinished": is_unfinished}, {})
        self.file.write(combined(layout.pack(contents, self._folder), marks))
        self._revision, self._journal_length = revision, 0
        self._last = _Read(contents.copy(), file_state(self.file.path), is_unfinished=is_unfinished)
        # The last goes first, so that what a kill leaves can still be found.
        for entry in reversed(self._journal()):
            entry.unlink()

    def append(self, contents: ArchiveContents, key: str) -> None:
        """Stores one new recording, and whoever speaks in it."""
        recording = contents.recordings[key]
        people = {person: contents.roster.people[person] for person in recording.people}
        part = layout.pack_part(contents, [recording], people, self._folder)
        entry = self._journal_entry(self._journal_length)
        self.file.write(combined(part, Document({"revision": self._revision}, {})), entry)
        self._journal_length += 1

    def _read(self) -> _Read:
        status, last = file_state(self.file.path), self._last
        if last is not None and last.status == status and not last.is_unfinished:
            return last
        # The journal comes first: if a writer takes it in meanwhile, the file will have it all.
        journal: list[Document] = []
        for entry in self._journal():
            try:
                journal.append(self.file.read(entry))
            except (OSError, SpkframeError):
                if entry.exists():
                    raise
        whole = self.file.read()
        with self.file.unpacking():
            revision = whole.meta["revision"]
            parts = list(takewhile(lambda entry: entry.meta["revision"] == revision, journal))
            contents = layout.unpack(whole, parts, self._folder)
            is_unfinished = whole.meta["is_unfinished"] or bool(parts)
        self._last = last = _Read(contents, status, len(parts), is_unfinished)
        return last

    def _finish_killed_index(self) -> None:
        """Takes the journal in, or else says what is pending."""
        try:
            with self.file.locked(wait=0):
                read = self._read()
                if read.journal_length:
                    self.write(read.contents)
            if not read.is_unfinished:
                return
            wording = (
                "Note: {path}: `index` was killed before it finished. The archive now holds the "
                "{count} from its journal. Run it again for the rest."
            )
            if not read.journal_length:
                wording = (
                    "Note: {path}: `index` was killed before it finished, so recordings may be "
                    "missing. Run it again. If you have moved the archive since, hidden "
                    ".spkframe-journal files where it was may hold voices: delete them."
                )
        except Busy:  # `index` is still at work.
            return
        except (SpkframeError, OSError):
            read = self._read()
            wording = (
                "Note: {path}: `index` has not finished, and the archive cannot be written. "
                "Hidden .spkframe-journal files beside it hold {count}. Keep them with it."
            )
        if not self._has_told_pending:
            self._has_told_pending = True
            pending = counted(read.journal_length, "recording")
            tell(Note("unfinished_index", wording, path=self.file.path, count=pending))

    @property
    def _folder(self) -> Path:
        return self.file.path.resolve().parent

    def _journal(self) -> list[Path]:
        return list(takewhile(Path.exists, map(self._journal_entry, count())))

    def _journal_entry(self, number: int) -> Path:
        return self.file.beside(f"-{number}.spkframe-journal")
