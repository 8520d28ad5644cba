"""A library's file: read without trusting it, and changed by one process at a time."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from filelock import FileLock

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import PARTIAL_SUFFIX, replacing
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe.library.contents import Contents
from spkframe.library.layout import decode, encode
from spkframe.library.method import Method

LIBRARY = Format("library", 1)
BACKGROUND = Format("background model", 1)
SHIPPED = Path(__file__).with_name("background.h5")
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
        return decode(document, path, trusted=trusted)
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError) as error:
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
    with FileLock(real.with_name(f".{real.name}.lock")):
        # A writer that was killed may have left voices here.
        _partial(real).unlink(missing_ok=True)
        yield


def write(path: Path, contents: Contents) -> None:
    """Call it while `locked`. The whole file is new, so nothing that was removed stays in it."""
    real = path.resolve()
    mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else OWNER_ONLY
    data = LIBRARY.encode(encode(contents))
    try:
        with replacing(real, mode=OWNER_ONLY, partial=_partial(real)) as partial:
            partial.write_bytes(data)
            partial.chmod(mode | OWNER_ONLY)
    except OSError as error:
        raise SpkframeError(
            f"{path}: it could not be written ({error.strerror}), and is as it was. "
            f"It needs {len(data) / 1e6:.1f} MB of free space in a folder that you may write to."
        ) from error


def _partial(real: Path) -> Path:
    return real.with_name(f".{digest(real.name)[:16]}{PARTIAL_SUFFIX}")


@cache
def shipped_method() -> Method:
    return read_method(SHIPPED)


def read_method(path: Path) -> Method:
    document = BACKGROUND.read(path)
    arrays = {
        name: array.astype(np.float32) if array.dtype == np.float16 else array
        for name, array in document.arrays.items()
    }
    return decode(replace(document, arrays=arrays), path, trusted=False).method


def write_method(path: Path, method: Method) -> None:
    """Large arrays are stored at half precision, to keep the wheel small."""
    document = encode(Contents(method))
    arrays = {
        name: array.astype(np.float16) if array.dtype.kind == "f" and array.size > 50_000 else array
        for name, array in document.arrays.items()
    }
    BACKGROUND.write(path, Document(document.meta, arrays))
