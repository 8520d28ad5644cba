"""Sizing and clearing the cache."""

from contextlib import suppress
from pathlib import Path

from spkframe._utils.files import cache_folder
from spkframe.engine.store import SHELVES, Store


def cache_sizes(cache: str | Path | None = None) -> dict[str, int]:
    """Bytes held of each kind of result, and of downloaded corpora."""
    folder = cache_folder(cache)
    files = {str(shelf): list(Store(folder).files(shelf)) for shelf in SHELVES}
    files["downloads"] = [path for path in (folder / "downloads").rglob("*") if path.is_file()]
    return {name: sum(_stat(path)[1] for path in paths) for name, paths in files.items()}


def clear_cache(cache: str | Path | None = None, *, keep_bytes: int = 0) -> int:
    """Delete results, oldest first, until at most `keep_bytes` are left. Gives the bytes freed.

    Downloads stay, and so does any file that spkframe did not put there.
    """
    store = Store(cache_folder(cache))
    entries = [(*_stat(path), path) for shelf in SHELVES for path in store.files(shelf)]
    held = freed = 0
    for _, size, path in sorted(entries, reverse=True):
        held += size
        if held > keep_bytes or not keep_bytes:
            path.unlink(missing_ok=True)
            freed += size
    return freed


def _stat(path: Path) -> tuple[float, int]:
    """The time of writing and the size. A run in progress may rename a file away."""
    with suppress(FileNotFoundError):
        stat = path.stat()
        return stat.st_mtime, stat.st_size
    return 0.0, 0
