"""What has come of a download. It outlasts the process, so that a later one can go on."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from spkframe._utils.files import move_into_place, wait_for_disk


@dataclass(frozen=True)
class PartialDownload:
    """Use it while holding the lock of its `destination`.

    Parts of two files must never be joined unnoticed. The checksum shows that at the end. Without
    one, a part is added only if the server gives it the same version as the first.
    """

    destination: Path
    algorithm: str
    checksum: str | None

    @property
    def path(self) -> Path:
        return self.destination.with_name(f".{self.destination.name}.partial")

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    @property
    def can_resume(self) -> bool:
        return self.size > 0 and bool(self.checksum or self._version)

    def continues_with(self, start: int, version: str) -> bool:
        return start == self.size and (bool(self.checksum) or version == self._version)

    def start(self, version: str) -> None:
        self.discard()
        self._version_file.write_text(version, encoding="utf-8")

    def matches(self) -> bool:
        """Whether it has its checksum, if one is known."""
        if not self.checksum:
            return True
        hasher = hashlib.new(self.algorithm, usedforsecurity=False)
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hasher).hexdigest() == self.checksum.lower()

    def finish(self) -> None:
        wait_for_disk(self.path)
        move_into_place(self.path, self.destination)
        self.discard()

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._version_file.unlink(missing_ok=True)

    @property
    def _version_file(self) -> Path:
        return self.path.with_suffix(".version")

    @property
    def _version(self) -> str:
        file = self._version_file
        return file.read_text(encoding="utf-8") if file.exists() else ""
