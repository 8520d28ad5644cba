"""A library's file: read without trusting it, and changed by one process at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from spkframe._utils import outputs
from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import (
    OWNER_ONLY,
    PARTIAL_SUFFIX,
    keep_permissions,
    move_into_place,
    reported_as_unwritten,
    unseen,
)
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe.library.contents import Contents, SpeakerList, StoredRecording
from spkframe.library.storage import format_1, layout

LIBRARY = Format("library", 3)


def read(path: Path, *, trusted: bool) -> Contents:
    with _opened(path) as document:
        decode = format_1.decode if document.version == 1 else layout.decode
        return decode(document, path, trusted=trusted)


def read_speaker_list(path: Path) -> SpeakerList:
    """This needs none of the system's plugins or networks."""
    with _opened(path) as document:
        return layout.speaker_list(_in_todays_format(document))


def write_recordings(path: Path, recordings: Mapping[str, tuple[StoredRecording, ...]]) -> None:
    """As `write`, for a library whose system cannot run here. It is refitted when it is read."""
    with _opened(path) as document:
        changed = layout.unfitted(_in_todays_format(document), recordings)
    write_document(path, changed, LIBRARY)


def _in_todays_format(document: Document) -> Document:
    return format_1.unfitted(document) if document.version == 1 else document


@contextmanager
def _opened(path: Path) -> Iterator[Document]:
    if not path.exists():
        raise SpkframeError(f"{path}: there is no such library. `spkframe enroll` makes one.")
    if not path.is_file():
        raise SpkframeError(
            f"{path}: this is not a file. The library comes first, as in voices.h5."
        )
    document = LIBRARY.read(path)
    with reported_as_damage(path, LIBRARY):
        yield document


@contextmanager
def reported_as_damage(path: Path, kind: Format) -> Iterator[None]:
    """Around the decoding of a document, whose contents may be anything."""
    try:
        yield
    except (
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
        StopIteration,
    ) as error:
        raise UnreadableError(
            f"{path}: this {kind.name} is damaged ({error!r}). It was left as it is. "
            "Restore it from a copy."
        ) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other writers waiting. The system frees the lock of a process that dies."""
    real = path.resolve()
    if real.exists() and outputs.is_protected(real):
        raise SpkframeError(
            f"{path}: it is write-protected, and was left as it is. Allow writing, or use a copy."
        )
    outputs.check_writable(real, path)
    with FileLock(real.with_name(f".{real.name}.lock")):
        _partial(real).unlink(missing_ok=True)  # A writer that was killed may have left voices.
        yield


def write(path: Path, contents: Contents) -> None:
    """Call it while `locked`. The whole file is new, so nothing that was removed stays in it."""
    write_document(path, layout.encode(contents), LIBRARY)


def write_document(
    path: Path, document: Document, kind: Format, *, companion: Path | None = None
) -> None:
    """To `path` while it is `locked`, or to a `companion` beside it, with the same permissions."""
    real = path.resolve()
    partial = _partial(real)
    try:
        with reported_as_unwritten(path, document.array_bytes + len(str(document.meta))):
            with unseen(partial, OWNER_ONLY) as file:
                kind.dump(document, file)
            keep_permissions(real, partial)
            move_into_place(partial, companion or real)
    finally:
        partial.unlink(missing_ok=True)


def _partial(real: Path) -> Path:
    return real.with_name(f".{digest(real.name)[:16]}{PARTIAL_SUFFIX}")
