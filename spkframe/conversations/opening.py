"""Opening an archive or a file of turns, whichever a path is."""

from pathlib import Path

import h5py

import spkframe
from spkframe.conversations.editing.edits import Store
from spkframe.conversations.editing.file_of_turns import FileOfTurns


def archive_or_file(
    path: Path, *, trust: bool = False, jobs: int | None = None
) -> "tuple[spkframe.Archive | None, Store]":
    """The archive if it is one, and where its edits are stored."""
    if path.suffix.lower() == ".h5" or h5py.is_hdf5(path):
        archive = spkframe.Archive(path, trust=trust, jobs=jobs)
        return archive, archive.store
    return None, FileOfTurns(path)
