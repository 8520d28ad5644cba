"""Sizing the cache, and keeping it small."""

import math
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import cache_folder
from spkframe.engine.execution.store import RUNS, SHELVES, Shelf, Store

DEFAULT_LIMIT_GB = 5.0
CHEAP_BYTES = 64_000_000
"""How much stays, after a run, of the features that are quick to compute again."""
_NO_LOCK = (OSError, NotImplementedError)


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


@contextmanager
def run_store(cache: str | Path | None) -> Iterator[Store]:
    """The cache for one run. Afterwards, what only that run needed goes, and the limit holds."""
    store, limit = Store(cache_folder(cache)), cache_limit()
    assert store.folder is not None
    try:
        with ExitStack() as stack:
            with suppress(*_NO_LOCK):  # A cache that cannot be written will be reported.
                store.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(store.folder / "scratch" / f"{store.run}.lock"))
            yield store
    finally:
        drop_scratch(store)
        with suppress(OSError):
            _trim(store, ["cheap"], CHEAP_BYTES)
            _trim(store, [shelf for shelf in SHELVES if shelf != "scratch"], limit)


def drop_scratch(store: Store) -> None:
    """This run's, and that of runs which were killed. Others may still be using theirs."""
    assert store.folder is not None
    shelf = store.folder / "scratch"
    for run in {path.stem for path in (*shelf.glob(RUNS), *shelf.glob(f"{RUNS}.lock"))}:
        lock = shelf / f"{run}.lock"
        with suppress(*_NO_LOCK), nullcontext() if run == store.run else FileLock(lock, timeout=0):
            shutil.rmtree(shelf / run, ignore_errors=True)
            lock.unlink()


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
