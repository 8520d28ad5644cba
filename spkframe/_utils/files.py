"""Writing that survives a crash, and names that stay text in a file system."""

import hashlib
import os
import re
import secrets
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from spkframe._utils.errors import SpkframeError

PARTIAL_SUFFIX = ".spkframe-partial"
MAX_NAME_BYTES = 200


@contextmanager
def replacing(
    path: Path, *, mode: int = 0o666, durable: bool = True, partial: Path | None = None
) -> Iterator[Path]:
    """A new file to write, which takes the place of `path` only once it is complete.

    Readers see the old file or the new one, never a part. `durable` also waits for the disk, so
    that this holds through a power cut; files that can be recomputed go without. A writer that
    holds a lock can name the `partial` file, and so find it again after a crash.
    """
    partial = partial or path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        partial.touch(mode=mode, exist_ok=False)
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def unseen(path: Path, mode: int) -> Iterator[BinaryIO]:
    """A new file that, on Linux, has no name until it is whole. A kill then leaves none of it."""
    try:
        descriptor, unnamed = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, mode), True
    except (AttributeError, OSError):  # Another system, or a file system without them.
        flags = os.O_CREAT | os.O_EXCL | os.O_RDWR | getattr(os, "O_BINARY", 0)
        descriptor, unnamed = os.open(path, flags, mode), False
    with os.fdopen(descriptor, "rb+") as file:
        yield file
        file.flush()
        os.fsync(descriptor)
        if unnamed:
            # Naming a descriptor makes Python follow the link in /proc.
            os.link(f"/proc/self/fd/{descriptor}", path.absolute(), src_dir_fd=descriptor)


def _escape(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))


def list_name(name: str) -> str:
    """`name` as one field of a score or trial list. `urllib.parse.unquote` undoes it."""
    return re.sub(r"[\s/%\x00-\x1f\x7f\udc80-\udcff]", _escape, name)


def file_name(name: str) -> str:
    """`name` as one path component, valid on every platform. `unquote` undoes it, if it fits."""
    escaped = re.sub(r'[\\:*?"<>|]|^\.|\.$', _escape, list_name(name))
    if len(data := escaped.encode()) <= MAX_NAME_BYTES:
        return escaped
    start = data[: MAX_NAME_BYTES - 17].decode(errors="ignore")
    return f"{start}~{hashlib.sha256(data).hexdigest()[:16]}"


def distinct_file_names(names: Iterable[str]) -> list[str]:
    """As `file_name`, but with their spaces, and distinct even where letter case is ignored."""
    found, taken = [], set()
    for name in names:
        safe = re.sub(r"(?<=.)%20(?=.)", " ", file_name(unicodedata.normalize("NFC", name)))
        # Windows keeps these names for devices.
        safe = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=$|\.)", r"\1_", safe)
        free, count = safe, 1
        while free.casefold() in taken:
            count += 1
            free = f"{safe}_{count}"
        found.append(free)
        taken.add(free.casefold())
    return found


def cache_folder(chosen: str | Path | None = None) -> Path:
    """The folder given, or else `$SPKFRAME_CACHE`, or else the platform's cache folder."""
    folder = chosen or os.environ.get("SPKFRAME_CACHE") or user_cache_path("spkframe")
    check_can_be_folder(Path(folder).expanduser(), "--cache")
    return Path(folder).expanduser().absolute()


def check_can_be_folder(folder: Path, option: str) -> None:
    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise SpkframeError(f"{path}: this is a file, but {option} needs a folder.")
