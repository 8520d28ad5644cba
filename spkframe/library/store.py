"""Where a library's people are kept: in its file, or in memory."""

import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import file_state
from spkframe._utils.notes import Note, tell
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.voices.people import People
from spkframe.voices.storage.file import LIBRARY, VoiceFile
from spkframe.voices.storage.layout import StoredPeople
from spkframe.voices.system import About


class LibraryStore:
    """A file is read again only when it has changed. With no `path`, there is no file."""

    def __init__(self, path: Path | None, *, trusted: bool, jobs: int | None) -> None:
        self.path, self.trusted, self._jobs = path, trusted, jobs
        self.warns_of_weaker_system = path is not None
        self._cached: tuple[object, People] | None = None
        """With the version of the file that they are from."""
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None}  # A lock can be neither copied nor pickled.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __str__(self) -> str:
        return "The library" if self.path is None else str(self.path)

    @property
    def exists(self) -> bool:
        return self._cached is not None if self.path is None else self.path.exists()

    def people(self) -> People:
        people = self._unchanged()
        if people is None:
            version = self._version()
            self._cached = None  # Two copies of a large library need not be held at once.
            people = read_people(self._file.path, trusted=self.trusted, jobs=self._jobs)
            self._cached = version, people
        self._warn_once(people.about)
        return people

    def listing(self) -> People | StoredPeople:
        """Who is enrolled. This needs none of the system's plugins or networks."""
        listing = self._unchanged() or self._stored()
        self._warn_once(listing.about)
        return listing

    @contextmanager
    def locked(self, *, may_create: bool = False) -> Iterator[None]:
        """Other threads and processes that would change the library wait meanwhile."""
        if self.exists or not may_create:
            self.listing()  # A missing or wrong file is refused before a lock is put beside it.
        with self._lock if self.path is None else self._file.locked():
            yield

    def save(self, people: People) -> None:
        """Call it while `locked`."""
        if self.path is not None:
            self._cached = None  # What is replaced need not stay in memory.
            self._file.write(StoredPeople.of(people).pack())
        self._cached = self._version(), people

    @contextmanager
    def editing(self, workers: Workers) -> Iterator[dict[str, tuple[Voiceprint, ...]]]:
        """Each speaker's voiceprints, to be changed in place and then saved, while `locked`."""
        try:
            before: People | StoredPeople = self.people()
        except SpkframeError:  # A plugin or a network is missing, or is not trusted.
            before = self._stored()
        voiceprints = dict(before.voiceprints)
        yield voiceprints
        if isinstance(before, StoredPeople):
            self._file.write(before.with_voiceprints(dict(sorted(voiceprints.items()))).pack())
            return
        people, failures = before.with_voiceprints(voiceprints, workers)
        for name, cause in failures.items():
            raise SpkframeError(
                f"{self}: '{name}' would be left unusable ({cause}). Remove the speaker."
            )
        self.save(people)

    def _stored(self) -> StoredPeople:
        with self._file.unpacking():
            return StoredPeople.unpack(self._file.read())

    @property
    def _file(self) -> VoiceFile:
        if self.path is None:
            raise SpkframeError("The library: nobody is enrolled. Call `enroll` first.")
        return VoiceFile(self.path, LIBRARY)

    def _unchanged(self) -> People | None:
        """What was last read or written, unless the file has changed since."""
        cached = self._cached  # Another thread may replace it at any moment.
        return cached[1] if cached is not None and cached[0] == self._version() else None

    def _version(self) -> object:
        return None if self.path is None else file_state(self.path)

    def _warn_once(self, about: About) -> None:
        if about.preferred_system and self.warns_of_weaker_system:
            self.warns_of_weaker_system = False
            wording = (
                "Note: {path} has the weaker system '{about.name}', because "
                "'{about.preferred_system}' was not available when it was made. Once it can be "
                "downloaded, rebuild the library: `spkframe enroll {quoted} --rebuild`"
            )
            quoted = shlex.quote(str(self.path))
            tell(Note("weaker_system", wording, path=self.path, about=about, quoted=quoted))


def read_people(path: Path, *, trusted: bool, jobs: int | None) -> People:
    file = VoiceFile(path, LIBRARY)
    with file.unpacking():
        return StoredPeople.unpack(file.read()).opened(path, trusted=trusted, jobs=jobs)
