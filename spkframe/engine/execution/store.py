"""The cache: one small file for each result, under a key that covers all it depends on."""

import os
import re
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import parent_process
from pathlib import Path
from threading import Lock
from typing import Literal, TypeAlias, get_args

from spkframe._utils.files import PARTIAL_SUFFIX
from spkframe._utils.hdf5 import Document, Format, UnreadableError, word_sum
from spkframe._utils.text import visible
from spkframe.engine.execution import scratch

Shelf: TypeAlias = Literal[
    "audio", "scratch", "features", "cheap", "fitted", "models", "scores", "charts", "passes"
]
"""`scratch` lasts for one run, and only the latest `cheap` features stay. `passes` marks work done
ahead. All but `scratch` are HDF5."""
SHELVES: tuple[Shelf, ...] = get_args(Shelf)
RUNS = "spkframe-run-" + "[0-9a-f]" * 16
MEMORY_BYTES = 2 << 30
ENTRY = Format("cache entry", 1, word_sum)
_OUR_FILE = re.compile(rf"[0-9a-f]{{32}}\.(h5|bin)|\.[0-9a-f]{{16}}{re.escape(PARTIAL_SUFFIX)}")


@dataclass(frozen=True, eq=False)
class Store:
    folder: Path | None = None
    """None keeps nothing."""
    writes: bool = True
    pinned: Mapping[str, Document] = field(default_factory=dict)
    """Entries held in memory, for work that reads them many times."""
    run: str = field(default_factory=lambda: f"spkframe-run-{secrets.token_hex(8)}")
    """The name of this run's own folder on the shelf `scratch`."""
    _complained: set[str] = field(default_factory=set)

    @property
    def keeps(self) -> bool:
        return self.folder is not None and self.writes

    def has(self, shelf: Shelf, key: str) -> bool:
        return key in self.pinned or (
            self.folder is not None and os.access(self._path(shelf, key), os.R_OK)
        )

    def load(self, shelf: Shelf, key: str) -> Document | None:
        """None if the entry is absent or damaged, so that it is computed again."""
        if key in self.pinned or self.folder is None:
            return self.pinned.get(key)
        try:
            document = _read(shelf, path := self._path(shelf, key))
        except (OSError, UnreadableError):
            return None
        with suppress(OSError):
            os.utime(path)  # What was used least recently is evicted first.
        return document if document.meta.get("key") == key else None

    def save(self, shelf: Shelf, key: str, document: Document) -> None:
        if self.folder is None or not self.writes:
            return
        path = self._path(shelf, key)
        try:
            if not path.parent.is_dir():
                # The cache holds voices, so a new one is for its owner alone.
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _write(shelf, path, Document({**document.meta, "key": key}, document.arrays))
        except OSError as error:
            if not self._complained and parent_process() is None:
                self._complained.add(key)
                cause = f"{self.folder} cannot be written ({error.strerror or error})"
                print(visible(f"Warning: the cache {cause}. Going on without it."), file=sys.stderr)

    def first_time(self, key: str) -> bool:
        """Whether no earlier run did this work ahead, which is wasted where results are cached."""
        if self.load("passes", key) is not None:
            return False
        self.save("passes", key, Document({}, {}))
        return True

    def get(self, shelf: Shelf, key: str, compute: Callable[[], Document]) -> Document:
        document = self.load(shelf, key)
        if document is None:
            document = compute()
            self.save(shelf, key, document)
        return document

    def files(self, shelf: Shelf) -> Iterator[Path]:
        """The entries, and what killed writers left. Other people's files are never listed."""
        if self.folder is not None:
            paths = (self.folder / shelf).glob(f"{RUNS}/*" if shelf == "scratch" else "**/*")
            yield from (path for path in paths if _OUR_FILE.fullmatch(path.name))

    def _path(self, shelf: Shelf, key: str) -> Path:
        assert self.folder is not None
        if shelf == "scratch":
            return self.folder.joinpath(shelf, self.run, f"{key}.bin")
        return self.folder.joinpath(shelf, f"{key}.h5")


@dataclass(frozen=True, eq=False)
class MemoryStore(Store):
    """A cache that never reaches the disk. It forgets the oldest entries past its limit."""

    pinned: dict[str, Document] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    lock: Lock = field(default_factory=Lock)

    @property
    def keeps(self) -> bool:
        return self.writes

    def save(self, shelf: Shelf, key: str, document: Document) -> None:
        if not self.writes:
            return
        with self.lock:
            self.pinned[key] = document
            self.sizes[key] = sum(array.nbytes for array in document.arrays.values())
            while sum(self.sizes.values()) > MEMORY_BYTES:
                oldest = next(iter(self.sizes))
                del self.sizes[oldest], self.pinned[oldest]


def _read(shelf: Shelf, path: Path) -> Document:
    if shelf == "scratch":
        return scratch.read(path)
    return scratch.apart(ENTRY.read(path)) if shelf == "cheap" else ENTRY.read(path)


def _write(shelf: Shelf, path: Path, document: Document) -> None:
    if shelf == "scratch":
        scratch.write(path, document)
    else:
        # HDF5 takes longer over a dataset than over its bytes.
        ENTRY.write(path, scratch.as_one(document) if shelf == "cheap" else document, durable=False)
