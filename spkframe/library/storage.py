"""A library's file: read without trusting it, and changed by one process at a time."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import PARTIAL_SUFFIX, unseen
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Format, UnreadableError
from spkframe.library import format_1, layout
from spkframe.library.contents import Contents

LIBRARY = Format("library", 2)
OWNER_ONLY = 0o600


def read(path: Path, *, trusted: bool) -> Contents:
    if not path.exists():
        raise SpkframeError(f"{path}: there is no such library. `spkframe enroll` makes one.")
    if not path.is_file():
        raise SpkframeError(
            f"{path}: this is not a file. The library comes first, as in voices.h5."
        )
    document = LIBRARY.read(path)
    try:
        decode = format_1.decode if document.version == 1 else layout.decode
        return decode(document, path, trusted=trusted)
    except (
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
        StopIteration,
    ) as error:
        raise UnreadableError(
            f"{path}: this library is damaged ({error!r}). It was left as it is. "
            "Restore it from a copy."
        ) from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other writers waiting. The system frees the lock of a process that dies."""
    real = path.resolve()
    if not real.parent.is_dir():
        raise SpkframeError(f"{path}: there is no folder {real.parent}. Make it first.")
    # Renaming would replace a protected file all the same, and root may write to any.
    if real.exists() and not (real.stat().st_mode & 0o222 and os.access(real, os.W_OK)):
        raise SpkframeError(
            f"{path}: it is write-protected, and was left as it is. Allow writing, or use a copy."
        )
    with FileLock(real.with_name(f".{real.name}.lock")):
        _partial(real).unlink(missing_ok=True)  # A writer that was killed may have left voices.
        yield


def write(path: Path, contents: Contents) -> None:
    """Call it while `locked`. The whole file is new, so nothing that was removed stays in it."""
    real, document = path.resolve(), layout.encode(contents)
    partial = _partial(real)
    try:
        with unseen(partial, OWNER_ONLY) as file:
            LIBRARY.dump(document, file)
        if real.exists():
            before = real.stat()
            with suppress(PermissionError, AttributeError):
                os.chown(partial, -1, before.st_gid)
                os.chown(partial, before.st_uid, -1)
            partial.chmod(stat.S_IMODE(before.st_mode))
        partial.replace(real)
    except OSError as error:
        size = sum(array.nbytes for array in document.arrays.values()) + len(str(document.meta))
        raise SpkframeError(
            f"{path}: it could not be written ({error.strerror}), and is as it was. "
            f"It needs about {size / 1e6:.1f} MB of free space in a folder that you may write to."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _partial(real: Path) -> Path:
    return real.with_name(f".{digest(real.name)[:16]}{PARTIAL_SUFFIX}")
