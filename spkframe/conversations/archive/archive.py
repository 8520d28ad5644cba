"""An archive from Python. The command line calls these same methods."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spkframe._utils.errors import AudioError, SpkframeError, suggest
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe._utils.progress import shown_progress
from spkframe.audio import AudioFile, is_audio
from spkframe.conversations.archive import finding, storage
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.finding import Appearance
from spkframe.conversations.archive.indexing import Indexer, Indexing
from spkframe.conversations.diarization import Diarization
from spkframe.conversations.turn_reading import read_turns
from spkframe.data.recording import Turn
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.engine.pipeline.diarization.diarizer import SpeakerCount
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.library.contents import ID_LENGTH, Contents
from spkframe.library.inputs import AudioInput, PathLike, as_recording, distinct_files
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer
from spkframe.library.storage import layout, locked, reported_as_damage
from spkframe.library.thresholds import Rate, checked_rate
from spkframe.lists import composed
from spkframe.recipe.stored import describe

TURN_FILES = (".rttm", ".csv", ".tsv", ".json")


class Archive:
    """Who speaks when in many recordings, with one label for each person. `add` creates the file.

    `recognizer` is the system of a new archive. By default that is the system of the first `add`'s
    library, if it suits, or else the best ready-made one. `trust` lets the archive's steps open the
    files that they name.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        recognizer: Recognizer | None = None,
        trust: bool = False,
        jobs: int | None = None,
    ) -> None:
        self.path = Path(path).expanduser()
        if self.path.is_dir():
            refuse_other_kind(self.path, "spkframe archive")
        self._recognizer, self._trust, self._jobs = recognizer, trust, jobs

    def __repr__(self) -> str:
        return f"Archive({str(self.path)!r})"

    def add(
        self,
        *files: PathLike | Diarization | Iterable[PathLike | Diarization],
        library: Library | PathLike | None = None,
        speakers: int | tuple[int, int] | None = None,
        false_accept: Rate | None = None,
    ) -> Indexing:
        """Diarize the recordings that are new, and link their voices to the archive's people.

        `files` are recordings, folders of them, or corrected turns, which replace the found ones:
        an RTTM, CSV or JSON file, or a `Diarization`. People whom `library` knows get their names.
        `speakers` is as in `diarize`. Unusable audio is listed in the result's `errors`.
        `false_accept` is the share of new people who may get a known person's label, and of
        strangers who may get a name. A calibrated library's decisions also link the voices.
        """
        rate = checked_rate(false_accept)
        count, inputs = SpeakerCount.of(speakers), _inputs(files)
        if speakers is not None and all(turns is not None for _, turns in inputs):
            raise SpkframeError("The turns say who speaks. Leave out --speakers.")
        if library is not None and not isinstance(library, Library):
            library = Library(library, trust=self._trust, jobs=self._jobs)
        if library is not None and not library.speakers():
            raise SpkframeError(f"{library}: nobody is enrolled. Use `spkframe enroll`.")
        if self.path.exists():
            storage.read(self.path)  # Some other file is refused before a lock is put beside it.
        elif is_audio(self.path) or self.path.suffix.lower() in TURN_FILES:
            raise SpkframeError(f"{self.path}: the archive comes first, as in archive.h5.")
        with (
            locked(self.path),
            shown_progress() as progress,
            local_workers(self._jobs, progress) as workers,
        ):
            contents, system = self._opened_or_new(library)
            if library is not None:
                system = _calibrated_by(library, system) or system
            storage.clear_old_journal(self.path, contents)
            indexer = Indexer(self.path, contents, system, library, count, workers, rate)
            for audio, turns in progress.track(iter(inputs), len(inputs), "Indexing"):
                indexer.add(audio, turns)
            return indexer.finish()

    def find(
        self,
        voice: AudioInput,
        *,
        library: Library | PathLike | None = None,
        false_accept: Rate | None = None,
    ) -> list[Appearance]:
        """Each recording's best voice, best first, for a clip or for a name in the archive.

        `library` lends its calibration. `false_accept` is the share of strangers' clips that may be
        found anywhere in the archive.
        """
        contents, rate = storage.read(self.path), checked_rate(false_accept)
        system = self._system(contents)
        if library is not None:
            if not isinstance(library, Library):
                library = Library(library, trust=self._trust, jobs=self._jobs)
            if (lent := _calibrated_by(library, system)) is None:
                raise SpkframeError(
                    f"{library}: it has no calibration for the system of {self.path} "
                    f"({system.name}). Run `spkframe calibrate` on a library of that system, or "
                    "leave out --library."
                )
            system = lent
        if isinstance(voice, str) and (
            composed(voice).strip() in contents.people() or not os.path.lexists(voice)
        ):
            name = self._known_name(voice, contents.people(), "no file, and nobody, is called")
            if rate is not None:
                raise SpkframeError(
                    f"The voices labelled '{name}' are found at any rate, so --false-accept would "
                    "have no effect. Leave it out, or give a clip."
                )
            return finding.by_name(contents, system, name)
        return finding.by_clip(contents, system, as_recording(voice), self._jobs, rate)

    def diarizations(self) -> list[Diarization]:
        """Each recording, in the order in which they were added. No audio is read."""
        return [each.diarization() for each in storage.read(self.path).recordings.values()]

    def turns(self) -> list[dict[str, object]]:
        """Every turn, with its `file`, `start`, `end` and `speaker`."""
        return [
            {"file": str(each.recording), **turn}
            for each in self.diarizations()
            for turn in each.as_dicts()
        ]

    def rename(self, old: str, new: str) -> None:
        """Name a person. If someone is already called `new`, the two become one."""
        if not new.strip():
            raise SpkframeError(f"A speaker's name must be some text, not {new!r}.")
        with self._editing() as contents:
            contents.relabel({self._known_name(old, contents.people()): composed(new).strip()})

    def remove(self, *names: str) -> None:
        """Take out these people's voices and turns. Adding the same audio does not restore them."""
        with self._editing() as contents:
            people = contents.people()
            contents.relabel({self._known_name(name, people): None for name in names})

    def remove_recording(self, *files: PathLike) -> None:
        """Take out all that came from each. Give its audio, the path that it had, or its id."""
        with self._editing() as contents:
            for key in {self._digest_of(file, contents) for file in files}:
                del contents.recordings[key]

    def _digest_of(self, file: PathLike, contents: ArchiveContents) -> str:
        place = Path(file).expanduser().resolve()
        with suppress(AudioError):  # The file may be gone.
            if (key := AudioFile(place).digest) in contents.recordings:
                return key
        for key, each in contents.recordings.items():
            if each.path == place or key[:ID_LENGTH] == file:
                return key
        raise SpkframeError(
            f"{self.path}: {file} is not in it. `spkframe turns --csv` lists its recordings."
        )

    def _known_name(self, name: str, names: Iterable[str], cause: str = "nobody is called") -> str:
        if (name := composed(name).strip()) not in names:
            remedy = suggest(name, names, "`spkframe turns` lists its people.")
            raise SpkframeError(f"{self.path}: {cause} '{name}'. {remedy}")
        return name

    @contextmanager
    def _editing(self) -> Iterator[ArchiveContents]:
        storage.read(self.path)  # A missing archive is refused before a lock is put in its place.
        with locked(self.path):
            yield (contents := storage.read(self.path))
            storage.write(self.path, contents)

    def _system(self, contents: ArchiveContents) -> Contents:
        with reported_as_damage(self.path, storage.ARCHIVE):
            return layout.decode(contents.system, self.path, trusted=self._trust)

    def _opened_or_new(self, library: Library | None) -> tuple[ArchiveContents, Contents]:
        given = self._recognizer
        if self.path.exists():
            system = self._system(contents := storage.read(self.path))
            if given is not None and describe(given.system) != describe(system.system):
                raise SpkframeError(
                    f"{self.path}: it uses other settings ({system.name}). Leave out --recipe and "
                    "its options, or index into a new archive."
                )
            return contents, system
        if given is None and library is not None and _suits(library.recognizer.contents):
            given = library.recognizer
        system = (given or Recognizer(jobs=self._jobs)).contents
        if not _suits(system):
            raise SpkframeError(
                f"The system '{system.name}' lacks embeddings or a calibration, which an archive "
                "needs. Choose another, or leave out --recipe."
            )
        system, _ = system.with_recordings({}, Workers())
        self._trust = True  # Its steps are the caller's own.
        return ArchiveContents(layout.encode(system)), system


def _suits(system: Contents) -> bool:
    return system.calibrated and gives_embeddings(system.system)


def _calibrated_by(library: Library, system: Contents) -> Contents | None:
    """The library's system with nobody in it, if it has a population and embeds as `system`."""
    own = library.recognizer.contents
    frontends = [[pipeline.frontend for pipeline in e.enrolled.pipelines] for e in (own, system)]
    if not own.population or frontends[0] != frontends[1]:
        return None
    return own.with_recordings({}, Workers())[0]


def _inputs(
    files: Iterable[PathLike | Diarization | Iterable[PathLike | Diarization]],
) -> list[tuple[AudioFile, list[Turn] | None]]:
    """Those with turns come first, so that their audio need not be diarized."""
    given: list[Diarization] = []
    paths: list[PathLike] = []
    for item in files:
        for each in [item] if isinstance(item, str | os.PathLike | Diarization) else item:
            if isinstance(each, Diarization):
                given.append(each)
            elif not isinstance(each, str | os.PathLike):
                raise SpkframeError("An archive lists files. Save the samples, and give the path.")
            elif Path(each).suffix.lower() in TURN_FILES:
                given += read_turns(each)
            else:
                paths.append(each)
    inputs: list[tuple[AudioFile, list[Turn] | None]] = []
    for each in given:
        if not isinstance(each.recording, AudioFile) or each.recording.channel is not None:
            raise SpkframeError(f"An archive lists whole files, and {each.recording} is not one.")
        inputs.append((each.recording, list(each.turns)))
    inputs += [(AudioFile(path), None) for path in distinct_files(paths)]
    if not inputs:
        raise SpkframeError("There is nothing to index. Give recordings, or a file of turns.")
    return inputs
