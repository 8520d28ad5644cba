"""Writing that survives a crash, and names that stay text in a file system."""

import hashlib
import os
import re
import secrets
import stat
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from spkframe._utils.errors import DISK_FULL, IN_USE, SpkframeError, remedy_for

PARTIAL_SUFFIX = ".spkframe-partial"
MAX_NAME_BYTES = 200
USUAL_MODE, OWNER_ONLY, OWNER_ONLY_FOLDER = 0o666, 0o600, 0o700
"""Whatever holds a voice is created for its owner alone."""
IN_USE_SECONDS = 2.0
"""The wait for a file that is in use. Another command or a virus scanner soon closes it."""


@contextmanager
def replacing(
    path: Path, *, mode: int = USUAL_MODE, durable: bool = True, partial: Path | None = None
) -> Iterator[Path]:
    """The one safe write: an empty file to fill, which takes the place of `path` once it is whole.

    Readers see the old file or the new one, never a part. `durable` also waits for the disk, so
    that this holds through a power cut; files that can be recomputed go without. A writer that
    holds a lock can choose the `partial` name, so that the next one finds what a kill has left.
    """
    partial = partial or path.with_name(f".{secrets.token_hex(8)}{PARTIAL_SUFFIX}")
    try:
        with _new_file(partial, mode) as unfinished:
            yield unfinished
            if durable:
                wait_for_disk(unfinished)
        move_into_place(partial, path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _new_file(path: Path, mode: int) -> Iterator[Path]:
    """On Linux it gets its name only when the block ends, so a kill leaves none of it."""
    with ExitStack() as stack:
        try:
            descriptor = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, mode)
            stack.callback(os.close, descriptor)
            unfinished = Path(f"/proc/self/fd/{descriptor}")
            unfinished.open("rb+").close()
        except (AttributeError, OSError):  # Another system, or a file system without such files.
            unfinished = path
            path.touch(mode, exist_ok=False)
        yield unfinished
        if unfinished != path:
            # Naming a descriptor makes Python follow the link in /proc.
            os.link(unfinished, path.absolute(), src_dir_fd=descriptor)


def file_state(path: Path) -> tuple[int, ...] | None:
    """Changes whenever the file does. None if there is no file."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def wait_for_disk(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def move_into_place(partial: Path, path: Path) -> None:
    """The file that is replaced hands on its permissions.

    Windows and its shares deny the move while any program has `path` open, even to read it.
    """
    copy_permissions(path, partial)
    deadline = time.monotonic() + IN_USE_SECONDS
    while True:
        try:
            partial.replace(path)
            return
        except OSError as error:
            if error.errno not in IN_USE:
                raise
            if time.monotonic() > deadline:
                cause = "another program has it open, or you may not replace it"
                raise OSError(error.errno, cause, str(path)) from error
        time.sleep(0.05)


def copy_permissions(source: Path, target: Path) -> None:
    """Gives `target` the group, owner and mode of `source`, if that exists.

    A refusal is no error: only root may give a file away, and many shares refuse all three.
    """
    try:
        status = source.stat()
    except FileNotFoundError:
        return
    with suppress(OSError, AttributeError):  # Windows has no `chown`.
        os.chown(target, -1, status.st_gid)
        os.chown(target, status.st_uid, -1)
    with suppress(OSError):
        target.chmod(stat.S_IMODE(status.st_mode))


@contextmanager
def reported_as_unwritten(name: object, needed_bytes: int | None = None) -> Iterator[None]:
    """Around a safe write. The system's error names a temporary file or none, and no remedy."""
    try:
        yield
    except OSError as error:
        message = f"it could not be written ({error.strerror or error}), and is as it was."
        if needed_bytes is not None and error.errno in DISK_FULL:
            message += f" It needs about {needed_bytes / 1e6:.1f} MB of free space."
        raise SpkframeError(f"{message} {remedy_for(error)}", name) from error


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
    distinct, taken = [], set()
    for name in names:
        safe = re.sub(r"(?<=.)%20(?=.)", " ", file_name(unicodedata.normalize("NFC", name)))
        # Windows keeps these names for devices.
        safe = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=$|\.)", r"\1_", safe)
        free, count = safe, 1
        while free.casefold() in taken:
            count += 1
            free = f"{safe}_{count}"
        distinct.append(free)
        taken.add(free.casefold())
    return distinct


def cache_folder(chosen: str | Path | None = None) -> Path:
    """The folder given, or else `$SPKFRAME_CACHE`, or else the platform's cache folder."""
    folder = chosen or os.environ.get("SPKFRAME_CACHE") or user_cache_path("spkframe")
    check_can_be_folder(Path(folder).expanduser(), "--cache")
    return Path(folder).expanduser().absolute()


def check_can_be_folder(folder: Path, option: str) -> None:
    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise SpkframeError(f"{path}: this is a file, but {option} needs a folder.")
