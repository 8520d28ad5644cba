"""Writing diarizations to a file, in the format that its suffix names."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import cache_folder, replacing
from spkframe._utils.hdf5 import Document
from spkframe.engine.store import Store
from spkframe.library.diarization import formats
from spkframe.library.diarization.result import Diarization

LISTS = {".rttm": formats.rttm, ".csv": formats.csv}
"""These can hold several recordings."""
TEXTS: dict[str, Callable[[Diarization], str]] = {
    ".srt": formats.srt,
    ".vtt": formats.webvtt,
    ".textgrid": formats.textgrid,
}
PICTURES = (".png", ".svg", ".pdf")
PAGES = (".html", ".htm")


def check_destination(path: str | Path, recordings: int = 1, *, overwrite: bool = False) -> None:
    """Raise whatever `save` would, before any time is spent on the audio."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (*LISTS, *TEXTS, *PICTURES, *PAGES):
        raise SpkframeError(
            f"{path}: the name does not say which format to write. End it with .rttm, .csv, .srt, "
            ".vtt, .TextGrid, .png, .svg, .pdf or .html."
        )
    if recordings > 1 and suffix not in LISTS:
        raise SpkframeError(
            f"{path}: this format holds one recording, not {recordings}. Write .rttm or .csv, or "
            "give one recording at a time."
        )
    if not path.parent.is_dir():
        raise SpkframeError(f"{path}: there is no folder {path.parent}. Make it first.")
    if path.exists() and not path.is_file():
        raise SpkframeError(f"{path}: this is not a file. Choose another name.")
    if path.exists() and path.stat().st_size and not overwrite and not _is_as_written(path):
        raise SpkframeError(
            f"{path}: this file has been edited, or spkframe did not write it. Choose another "
            "name, or replace it with --overwrite."
        )


def save(results: Sequence[Diarization], path: str | Path, *, overwrite: bool = False) -> None:
    """An RTTM or CSV file can hold several results, and the other formats hold one."""
    path = Path(path)
    check_destination(path, len(results), overwrite=overwrite)
    content = _content(results, path)
    with replacing(path.resolve()) as partial:
        partial.write_bytes(content if isinstance(content, bytes) else content.encode())
    # Most of these formats have no room for a mark, so the cache remembers the file's checksum.
    with suppress(OSError, SpkframeError):
        Store(cache_folder()).save("charts", _checksum(path), Document({}, {}))


def _content(results: Sequence[Diarization], path: Path) -> str | bytes:
    suffix = path.suffix.lower()
    if suffix in LISTS:
        return LISTS[suffix](results, path.parent)
    if suffix in TEXTS:
        return TEXTS[suffix](results[0])
    if suffix in PICTURES:
        from spkframe.library.diarization.picture import draw

        return draw(results[0], suffix[1:])
    from spkframe.library.diarization.page import page

    return page(results[0])


def _is_as_written(path: Path) -> bool:
    return Store(cache_folder()).has("charts", _checksum(path))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
