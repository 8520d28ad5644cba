"""The cache: an HDF5 file for each result, named by a key that covers all that it depends on.

After each run the cache is cut down to its limit, and what was used least recently goes first.
Entries saved as `intermediate`, which are large and quick to compute again, have a small limit of
their own.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import OWNER_ONLY_FOLDER, PARTIAL_SUFFIX, cache_folder
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe._utils.notes import Note, tell

DEFAULT_LIMIT_GB = 5.0
INTERMEDIATE_LIMIT_BYTES = 64_000_000
MEMORY_LIMIT_BYTES = 2 << 30
ENTRY = Format("cache entry", 1)
NO_CACHE = "Warning: the cache {folder} cannot be written ({cause}). Going on without it."

_RESULTS = "results"
_INTERMEDIATE = "intermediate"
_OBSOLETE = (
    "audio",
    "charts",
    "cheap",
    "features",
    "fitted",
    "models",
    "passes",
    "scores",
    "scratch",
)
"""The folders of versions 0.1.0 and 0.2.0. Their entries are never read, only deleted."""
_OUR_FILE = re.compile(
    r"[0-9a-f]{32}\.(h5|bin)|spkframe-run-[0-9a-f]{16}\.lock"
    rf"|\.[0-9a-f]{{16}}{re.escape(PARTIAL_SUFFIX)}"
)


class Store:
    """Keeps nothing. Subclasses keep results in memory or on disk."""

    keeps = False
    """Whether what is saved can be loaded again."""

    def has(self, key: str) -> bool:
        return self.load(key) is not None

    def load(self, key: str) -> Document | None:
        """None if the entry is absent or damaged, so that it is computed again."""
        return None

    def save(self, key: str, document: Document, *, intermediate: bool = False) -> None:
        """An `intermediate` entry is mainly for this run, and may be deleted after it."""

    def get(self, key: str, compute: Callable[[], Document]) -> Document:
        document = self.load(key)
        if document is None:
            document = compute()
            self.save(key, document)
        return document


class MemoryStore(Store):
    """Never reaches the disk. Past its limit, it forgets the oldest entries."""

    keeps = True

    def __init__(self) -> None:
        self._entries: dict[str, Document] = {}
        self._bytes = 0
        self._lock = Lock()

    def load(self, key: str) -> Document | None:
        return self._entries.get(key)

    def save(self, key: str, document: Document, *, intermediate: bool = False) -> None:
        with self._lock:
            if key not in self._entries:
                self._entries[key] = document
                self._bytes += document.array_bytes
            while self._bytes > MEMORY_LIMIT_BYTES:
                oldest = next(iter(self._entries))
                self._bytes -= self._entries.pop(oldest).array_bytes


class ReadOnlyStore(Store):
    """Reads another store and saves nothing. `preloaded` entries are served from memory."""

    def __init__(self, store: Store, preloaded: Mapping[str, Document]) -> None:
        self._store, self._preloaded = store, preloaded

    def has(self, key: str) -> bool:
        return key in self._preloaded or self._store.has(key)

    def load(self, key: str) -> Document | None:
        return self._preloaded.get(key) or self._store.load(key)


class DiskStore(Store):
    """Any number of threads, processes and machines may use one folder at once."""

    keeps = True

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._warning_process: int | None = os.getpid()
        """Workers hold copies of the store, so only this process warns, and only once."""

    def has(self, key: str) -> bool:
        return any(os.access(path, os.R_OK) for path in self._paths(key))

    def load(self, key: str) -> Document | None:
        for path in self._paths(key):
            with suppress(OSError, UnreadableError):
                document = ENTRY.read(path)
                with suppress(OSError):
                    os.utime(path)  # The modification time records the last use.
                if document.meta.get("key") == key:
                    return document
        return None

    def save(self, key: str, document: Document, *, intermediate: bool = False) -> None:
        result_path, intermediate_path = self._paths(key)
        path = intermediate_path if intermediate else result_path
        try:
            if not path.parent.is_dir():
                # The cache holds voices, so a new one is for its owner alone.
                self._folder.mkdir(mode=OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
                path.parent.mkdir(mode=OWNER_ONLY_FOLDER, exist_ok=True)
            with suppress(FileNotFoundError):  # Another run has tidied the unfinished file away.
                entry = Document({**document.meta, "key": key}, document.arrays)
                ENTRY.write(path, entry, durable=False)
        except OSError as error:
            if self._warning_process == os.getpid():
                self._warning_process = None
                tell(Note("no_cache", NO_CACHE, folder=self._folder, cause=error.strerror or error))

    def _paths(self, key: str) -> list[Path]:
        return [self._folder / name / f"{key}.h5" for name in (_RESULTS, _INTERMEDIATE)]


@contextmanager
def open_cache(cache: str | Path | None) -> Iterator[Store]:
    """The cache for one run, which is cut down to its limits afterwards. Stop the workers first."""
    folder = cache_folder(cache)
    limit = _limit_bytes()
    try:
        yield DiskStore(folder)
    finally:
        with suppress(OSError):
            files = _files(folder, _RESULTS, _INTERMEDIATE)
            _trim([path for path in files if path.name.endswith(PARTIAL_SUFFIX)], 0)
            _trim(_files(folder, *_OBSOLETE), 0)
            _trim(_files(folder, _INTERMEDIATE), INTERMEDIATE_LIMIT_BYTES)
            _trim(files, limit)


def cache_sizes(cache: str | Path | None = None) -> dict[str, int]:
    """The bytes held as `results`, as `intermediate` features and audio, and as `downloads`."""
    folder = cache_folder(cache)
    files = {
        "results": _files(folder, _RESULTS, *_OBSOLETE),
        "intermediate": _files(folder, _INTERMEDIATE),
        "downloads": [path for path in (folder / "downloads").rglob("*") if path.is_file()],
    }
    return {name: sum(_use_and_size(path)[1] for path in paths) for name, paths in files.items()}


def clear_cache(cache: str | Path | None = None, *, keep_bytes: int = 0) -> int:
    """Delete results, least recently used first, down to `keep_bytes`. Gives the bytes freed.

    Downloads stay, and so does any file that spkframe did not put there.
    """
    return _trim(_files(cache_folder(cache), _RESULTS, _INTERMEDIATE, *_OBSOLETE), keep_bytes)


def _limit_bytes() -> int:
    text = os.environ.get("SPKFRAME_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return round(float(text) * 1e9)
    raise SpkframeError(f"SPKFRAME_CACHE_GB must be a number of gigabytes, not '{text}'.")


def _files(folder: Path, *subfolders: str) -> list[Path]:
    """The entries, and what killed writers left. Other people's files are never listed."""
    paths = (path for name in subfolders for path in (folder / name).rglob("*"))
    return [path for path in paths if _OUR_FILE.fullmatch(path.name)]


def _trim(files: Iterable[Path], keep_bytes: int) -> int:
    """Delete all but the `keep_bytes` that were used last. Gives the bytes freed."""
    held = freed = 0
    newest_first = sorted(((_use_and_size(path), path) for path in files), reverse=True)
    for (_, size), path in newest_first:
        held += size
        if held > keep_bytes or not keep_bytes:
            path.unlink(missing_ok=True)
            freed += size
    return freed


def _use_and_size(path: Path) -> tuple[float, int]:
    """The time of last use, and the bytes. A run in progress may rename a file away."""
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_mtime, status.st_size
    return 0.0, 0
