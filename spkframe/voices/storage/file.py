"""A library's or an archive's file: never trusted, and changed by one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from spkframe._utils import outputs
from spkframe._utils.errors import SpkframeError
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe._utils.files import (
    OWNER_ONLY,
    PARTIAL_SUFFIX,
    copy_permissions,
    replacing,
    reported_as_unwritten,
)
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe.voices.storage.upgrades import upgraded

LIBRARY, ARCHIVE = Format("library", 3), Format("archive", 3)
MADE_BY = {LIBRARY: "enroll", ARCHIVE: "index"}
EXAMPLES = {LIBRARY: "voices.h5", ARCHIVE: "archive.h5"}
SIGNS_OF_DAMAGE = (
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    RecursionError,
    StopIteration,
)


class Busy(SpkframeError):
    """Another command is changing the file, and the caller would not wait any longer."""


@dataclass(frozen=True)
class VoiceFile:
    path: Path
    format: Format

    def read(self, companion: Path | None = None) -> Document:
        """The file, or a `companion` beside it, in today's format. Unpack it while `unpacking`."""
        kind = self.format.name
        if not self.path.exists():
            cause = f"there is no such {kind}. `spkframe {MADE_BY[self.format]}` makes one."
            raise SpkframeError(cause, self.path)
        if not self.path.is_file():
            refuse_other_kind(self.path, f"spkframe {kind}")
            cause = f"this is not a file. The {kind} comes first, as in {EXAMPLES[self.format]}."
            raise SpkframeError(cause, self.path)
        document = self.format.read(companion or self.path)
        with self.unpacking():
            return upgraded(kind, document)

    @contextmanager
    def unpacking(self) -> Iterator[None]:
        """Around the use of a document, whose contents may be anything."""
        try:
            yield
        except SIGNS_OF_DAMAGE as error:
            raise UnreadableError(
                f"{self.path}: this {self.format.name} is damaged ({error!r}). It was left as it "
                "is. Restore it from a copy."
            ) from error

    @contextmanager
    def locked(self, wait: float | None = None) -> Iterator[None]:
        """Keeps other writers waiting. The system frees the lock of a process that dies.

        It waits for another writer for `wait` seconds, or else for as long as that takes.
        """
        real = self.path.resolve()
        if real.exists() and outputs.is_protected(real):
            raise SpkframeError(
                "it is write-protected, and was left as it is. Allow writing, or use a copy.",
                self.path,
            )
        outputs.check_writable(real, self.path)
        try:
            lock = FileLock(real.with_name(f".{real.name}.lock"))
            held = lock.acquire(timeout=-1 if wait is None else wait)
        except Timeout:
            cause = "another command is changing it. Try again when that has ended."
            raise Busy(cause, self.path) from None
        with held:
            # A writer that was killed may have left voices.
            self.beside(PARTIAL_SUFFIX).unlink(missing_ok=True)
            yield

    def write(self, document: Document, companion: Path | None = None) -> None:
        """Call it while `locked`. The whole file is new, so nothing that was removed stays in it.

        A `companion` is written in place of the file, beside it and with the same permissions.
        """
        real, partial = self.path.resolve(), self.beside(PARTIAL_SUFFIX)
        with (
            reported_as_unwritten(self.path, document.array_bytes + len(str(document.meta))),
            replacing(companion or real, mode=OWNER_ONLY, partial=partial) as unfinished,
            unfinished.open("rb+") as file,
        ):
            self.format.dump(document, file)
            if companion:
                copy_permissions(real, unfinished)

    def beside(self, suffix: str) -> Path:
        """A hidden file in the same folder, which belongs to this one."""
        real = self.path.resolve()
        return real.with_name(f".{digest(real.name)[:16]}{suffix}")
