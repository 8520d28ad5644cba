"""Sizing the cache, and keeping it small."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import cache_folder
from spkframe.engine.store import SHELVES, Shelf, Store

DEFAULT_LIMIT_GB = 5.0
CHEAP_BYTES = 64_000_000
"""How much stays, after a run, of the features that are quick to compute again."""


def cache_sizes(cache: str | Path | None = None) -> dict[str, int]:
    """Bytes held of each kind of result, and of downloaded corpora."""
    folder = cache_folder(cache)
    files = {str(shelf): list(Store(folder).files(shelf)) for shelf in SHELVES}
    files["downloads"] = [path for path in (folder / "downloads").rglob("*") if path.is_file()]
    return {name: sum(_stat(path)[1] for path in paths) for name, paths in files.items()}


def clear_cache(cache: str | Path | None = None, *, keep_bytes: int = 0) -> int:
    """Delete results, least recently used first, down to `keep_bytes`. Gives the bytes freed.

    Downloads stay, and so does any file that spkframe did not put there.
    """
    return _trim(Store(cache_folder(cache)), SHELVES, keep_bytes)


def cache_limit() -> int:
    """In bytes, from `$SPKFRAME_CACHE_GB`."""
    text = os.environ.get("SPKFRAME_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return round(float(text) * 1e9)
    raise SpkframeError(f"SPKFRAME_CACHE_GB must be a number of gigabytes, not '{text}'.")


def drop_scratch(cache: str | Path | None) -> None:
    with suppress(OSError):
        _trim(Store(cache_folder(cache)), ["scratch"], 0)


def tidy_cache(cache: str | Path | None, limit: int) -> None:
    """After a run: drop what only it needed, and come down to `limit` bytes."""
    drop_scratch(cache)
    store = Store(cache_folder(cache))
    with suppress(OSError):  # A cache that cannot be written has been reported.
        _trim(store, ["cheap"], CHEAP_BYTES)
        _trim(store, SHELVES, limit)


def _trim(store: Store, shelves: Iterable[Shelf], keep_bytes: int) -> int:
    entries = [(*_stat(path), path) for shelf in shelves for path in store.files(shelf)]
    held = freed = 0
    for _, size, path in sorted(entries, reverse=True):
        held += size
        if held > keep_bytes or not keep_bytes:
            path.unlink(missing_ok=True)
            freed += size
    return freed


def _stat(path: Path) -> tuple[float, int]:
    """The time of last use, and the size. A run in progress may rename a file away."""
    with suppress(FileNotFoundError):
        stat = path.stat()
        return stat.st_mtime, stat.st_size
    return 0.0, 0
