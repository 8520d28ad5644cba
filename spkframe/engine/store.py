"""The cache: one small HDF5 file for each result, written whole and renamed into place."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import parent_process
from pathlib import Path
from threading import Lock
from typing import Literal, TypeAlias, get_args

import numpy as np

from spkframe._utils.files import PARTIAL_SUFFIX
from spkframe._utils.hdf5 import Document, Format, UnreadableError, word_sum
from spkframe._utils.text import visible

Shelf: TypeAlias = Literal[
    "audio", "generated", "features", "cheap", "fitted", "models", "scores", "charts", "passes"
]
"""`generated` audio and `cheap` features are for the run at hand. `passes` marks work ahead."""
SHELVES: tuple[Shelf, ...] = get_args(Shelf)
MEMORY_BYTES = 2 << 30
ENTRY = Format("cache entry", 1, word_sum)
_OUR_FILE = re.compile(rf"[0-9a-f]{{32}}\.h5|\.[0-9a-f]{{16}}{re.escape(PARTIAL_SUFFIX)}")


@dataclass(frozen=True, eq=False)
class Store:
    folder: Path | None = None
    """None keeps nothing."""
    writes: bool = True
    pinned: Mapping[str, Document] = field(default_factory=dict)
    """Entries held in memory, for work that reads them many times."""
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
            document = ENTRY.read(path := self._path(shelf, key))
        except (OSError, UnreadableError):
            return None
        with suppress(OSError):
            os.utime(path)  # What was used least recently is evicted first.
        return _split(document) if document.meta.get("key") == key else None

    def save(self, shelf: Shelf, key: str, document: Document) -> None:
        if self.folder is None or not self.writes:
            return
        path, keyed = (
            self._path(shelf, key),
            Document({**document.meta, "key": key}, document.arrays),
        )
        try:
            # The cache holds voices, so a new one is for its owner alone.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            ENTRY.write(path, _as_one(keyed) if shelf == "cheap" else keyed, durable=False)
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
            paths = (self.folder / shelf).rglob("*")
            yield from (path for path in paths if _OUR_FILE.fullmatch(path.name))

    def _path(self, shelf: Shelf, key: str) -> Path:
        assert self.folder is not None
        return self.folder / shelf / f"{key}.h5"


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


def _as_one(document: Document) -> Document:
    """With its arrays end to end, since HDF5 takes longer over a dataset than over its bytes."""
    # Wider types go first, so that each array is aligned.
    arrays = sorted(document.arrays.items(), key=lambda item: -item[1].itemsize)
    layout = [(name, array.dtype.str, array.shape, array.nbytes) for name, array in arrays]
    octets = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for _, array in arrays]
    joined = {"bytes": np.concatenate(octets)} if octets else {}
    return Document({**document.meta, "layout": layout}, joined)


def _split(document: Document) -> Document:
    if not document.meta.get("layout"):
        return document
    unread, arrays = document.arrays["bytes"], {}
    for name, dtype, shape, size in document.meta["layout"]:
        arrays[name], unread = unread[:size].view(dtype).reshape(shape), unread[size:]
    return Document(document.meta, arrays)
