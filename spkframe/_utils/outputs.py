"""The rule for every output: replace only our own, unedited output of the same kind.

Most formats have no room for a mark, so the cache keeps the digest of each file that was written.
Without that record a file counts as someone else's, so losing it can only cause a refusal.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import (
    OWNER_ONLY,
    OWNER_ONLY_FOLDER,
    USUAL_MODE,
    cache_folder,
    replacing,
    reported_as_unwritten,
)
from spkframe._utils.hashing import digest, file_digest


@dataclass(frozen=True)
class Output:
    """A file that the user asked for. Through a symbolic link, it is the link's target."""

    path: str | os.PathLike[str]
    kind: str
    """What it holds, as messages name it: "embeddings", "a diarization"."""
    overwrite: bool = False
    """The user's own order to replace any file that is not write-protected. Never suggest it."""
    holds_voices: bool = False
    """A new file is then for its owner alone. One that is replaced keeps its permissions."""

    @property
    def target(self) -> Path:
        return Path(os.path.realpath(Path(self.path).expanduser()))

    def check(self) -> None:
        """Refuse now what `writing` would refuse later. Call it before any long work."""
        self._check(None)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """An empty file to fill, which takes the output's place once it is complete."""
        target = self.target
        check_writable(target, self.path)
        # The file that it replaces may be private too.
        mode = OWNER_ONLY if self.holds_voices or target.exists() else USUAL_MODE
        with reported_as_unwritten(self.path), replacing(target, mode=mode) as partial:
            yield partial
            written = file_digest(partial)
            self._check(written)
            self._record(written)

    def write(self, content: str | bytes) -> None:
        with self.writing() as partial:
            partial.write_bytes(content if isinstance(content, bytes) else content.encode())

    def record(self) -> None:
        """Count the file as this output, if it was written without `writing`, after `check`."""
        self._record(file_digest(self.target))

    def _check(self, written: str | None) -> None:
        def is_ours(existing: str) -> bool:
            with suppress(OSError, SpkframeError):
                return self.overwrite or existing == written or self._entry(existing).exists()
            return False

        check_writable(self.target, self.path)
        check_replaceable(self.target, self.kind, is_ours, self.path)

    def _record(self, written: str) -> None:
        with suppress(OSError, SpkframeError):
            cache_folder().mkdir(mode=OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
            self._entry(written).parent.mkdir(exist_ok=True)
            self._entry(written).touch()

    def _entry(self, content_digest: str) -> Path:
        return cache_folder() / "outputs" / digest(self.kind, content_digest)


def check_writable(target: Path, name: object = None) -> None:
    """Refuse a place where no file can or may be written. Messages call it `name`, if given."""
    name = name or target
    if not target.parent.is_dir():
        raise SpkframeError(f"{name}: there is no folder {target.parent}. Make it first.")
    if os.path.lexists(target) and not target.is_file():
        raise SpkframeError(f"{name}: this is not a file. Choose another name.")
    if target.exists() and is_protected(target):
        raise SpkframeError(
            f"{name}: this file is write-protected, so it was left as it is. Choose another name."
        )
    if not os.access(target.parent, os.W_OK):
        raise SpkframeError(f"{name}: you may not write in {target.parent}. Choose another folder.")


def check_replaceable(
    target: Path, kind: str, is_ours: Callable[[str], bool], name: object = None
) -> None:
    """Refuse to replace a file unless it is empty, or `is_ours` knows its `file_digest`."""
    if target.exists() and target.stat().st_size and not is_ours(file_digest(target)):
        raise SpkframeError(
            f"{name or target}: this file has been edited, or spkframe did not write it as {kind}, "
            "so it was left as it is. Choose another name, or move the file away."
        )


def is_protected(path: Path) -> bool:
    """The mode is read too, since root may write to any file, and renaming replaces any."""
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))
