"""The transcripts that `review` was given. Each is read again when its file changes."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from spkframe.conversations.transcripts.pairing import paired
from spkframe.conversations.transcripts.transcript import Transcript, read_transcript

Saved = tuple[Path, int, int]
"""A file, with its size and the time at which it was last changed."""


def transcript_files(given: Path | None, recordings: Mapping[str, Path]) -> dict[str, Saved]:
    """By the key of their recording."""
    if given is None or not recordings:
        return {}
    files = paired(given, recordings.values())
    return {key: saved(files[path]) for key, path in recordings.items() if path in files}


def saved(path: Path) -> Saved:
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=8)
def transcript_in(file: Saved) -> Transcript:
    return read_transcript(file[0])
