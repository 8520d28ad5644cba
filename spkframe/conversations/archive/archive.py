"""An archive from Python. The command line calls these same methods."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spkframe._utils.errors import AudioError, SpkframeError, suggest
from spkframe._utils.progress import shown_progress
from spkframe.audio import AudioFile, is_audio
from spkframe.conversations.archive import finding, storage
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.finding import Appearance
from spkframe.conversations.archive.indexing import Indexer, Indexing
from spkframe.conversations.diarization import Diarization
from spkframe.conversations.turn_reading import read_turns
from spkframe.data.decision import Rate, Strictness
from spkframe.data.recording import Turn
from spkframe.data.voiceprint import ID_LENGTH
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.library.inputs import AudioInput, PathLike, as_recording, clean_name, distinct_files
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer
from spkframe.lists import composed
from spkframe.recipe.stored import describe
from spkframe.voices.people import People
from spkframe.voices.storage.file import ARCHIVE, VoiceFile
from spkframe.voices.storage.layout import StoredPeople, pack_system, unpack_system
from spkframe.voices.system import VoiceSystem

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
        self._file = VoiceFile(self.path, ARCHIVE)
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
        strictness = Strictness.of(false_accept=false_accept)
        count, inputs = SpeakerCount.of(speakers), _inputs(files)
        if speakers is not None and all(turns is not None for _, turns in inputs):
            raise SpkframeError("The turns say who speaks. Leave out --speakers.")
        enrolled = None if library is None else self._people_of(library)
        if enrolled is not None and not enrolled.names:
            raise SpkframeError(f"{library}: nobody is enrolled. Use `spkframe enroll`.")
        if self.path.exists():
            self._read()  # Some other file is refused before a lock is put beside it.
        elif is_audio(self.path) or self.path.suffix.lower() in TURN_FILES:
            raise SpkframeError(f"{self.path}: the archive comes first, as in archive.h5.")
        with (
            self._file.locked(),
            shown_progress() as progress,
            local_workers(self._jobs, progress) as workers,
        ):
            contents, system = self._opened() if self.path.exists() else self._new(enrolled)
            if enrolled is not None and _has_calibration_for(enrolled.system, system):
                system = enrolled.system  # Its calibration suits the user's people better.
            storage.clear_old_journal(self._file, contents)
            indexer = Indexer(self._file, contents, system, enrolled, count, strictness, workers)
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
        contents, strictness = self._read(), Strictness.of(false_accept=false_accept)
        system = self._system(contents)
        if library is not None:
            lender = self._people_of(library).system
            if not _has_calibration_for(lender, system):
                raise SpkframeError(
                    f"{library}: it has no calibration for the system of {self.path} "
                    f"({system.about.name}). Run `spkframe calibrate` on a library of that system, "
                    "or leave out --library."
                )
            system = lender
        if not isinstance(voice, str) or _is_clip(voice, contents):
            return finding.by_clip(contents, system, as_recording(voice), self._jobs, strictness)
        name = self._known_name(voice, contents.people, "no file, and nobody, is called")
        if false_accept is not None:
            raise SpkframeError(
                f"The voices labelled '{name}' are found at any rate, so --false-accept would "
                "have no effect. Leave it out, or give a clip."
            )
        return finding.by_name(contents, system, name)

    def diarizations(self) -> list[Diarization]:
        """Each recording, in the order in which they were added. No audio is read."""
        return [recording.diarization() for recording in self._read().recordings.values()]

    def turns(self) -> list[dict[str, object]]:
        """Every turn, with its `file`, `start`, `end` and `speaker`."""
        return [
            {"file": str(diarization.recording), **turn}
            for diarization in self.diarizations()
            for turn in diarization.as_dicts()
        ]

    def rename(self, old: str, new: str) -> None:
        """Name a person. If someone is already called `new`, the two become one."""
        new = clean_name(new)
        with self._editing() as contents:
            contents.relabel({self._known_name(old, contents.people): new})

    def remove(self, *names: str) -> None:
        """Take out these people's voices and turns. Adding the same audio does not restore them."""
        with self._editing() as contents:
            contents.relabel({self._known_name(name, contents.people): None for name in names})

    def remove_recording(self, *files: PathLike) -> None:
        """Take out all that came from each. Give its audio, the path that it had, or its id."""
        with self._editing() as contents:
            contents.remove_recordings({self._digest_of(file, contents) for file in files})

    def _digest_of(self, file: PathLike, contents: ArchiveContents) -> str:
        place = Path(file).expanduser().resolve()
        with suppress(AudioError):  # The file may be gone.
            digest = AudioFile(place).digest
            if digest in contents.recordings:
                return digest
        for digest, recording in contents.recordings.items():
            if recording.path == place or digest[:ID_LENGTH] == file:
                return digest
        raise SpkframeError(
            f"{self.path}: {file} is not in it. `spkframe turns --csv` lists its recordings."
        )

    def _known_name(self, name: str, names: Iterable[str], cause: str = "nobody is called") -> str:
        name = composed(name).strip()
        if name not in names:
            remedy = suggest(name, names, "`spkframe turns` lists its people.")
            raise SpkframeError(f"{self.path}: {cause} '{name}'. {remedy}")
        return name

    def _read(self) -> ArchiveContents:
        return storage.read(self._file)

    @contextmanager
    def _editing(self) -> Iterator[ArchiveContents]:
        self._read()  # A missing archive is refused before a lock is put in its place.
        with self._file.locked():
            contents = self._read()
            yield contents
            storage.write(self._file, contents)

    def _people_of(self, library: Library | PathLike) -> People:
        if not isinstance(library, Library):
            library = Library(library, trust=self._trust, jobs=self._jobs)
        return library.people

    def _system(self, contents: ArchiveContents) -> VoiceSystem:
        with self._file.unpacking():
            return unpack_system(contents.stored.system, self.path, trusted=self._trust)

    def _opened(self) -> tuple[ArchiveContents, VoiceSystem]:
        contents = self._read()
        system = self._system(contents)
        if self._recognizer and describe(self._recognizer.system) != describe(system.definition):
            raise SpkframeError(
                f"{self.path}: it uses other settings ({system.about.name}). Leave out --recipe "
                "and its options, or index into a new archive."
            )
        return contents, system

    def _new(self, library: People | None) -> tuple[ArchiveContents, VoiceSystem]:
        if self._recognizer is None and library is not None and _can_index_with(library.system):
            system = library.system
        else:
            system = (self._recognizer or Recognizer(jobs=self._jobs)).people.system
        if not _can_index_with(system):
            raise SpkframeError(
                f"The system '{system.about.name}' lacks embeddings or a calibration, which an "
                "archive needs. Choose another, or leave out --recipe."
            )
        self._trust = True  # Its steps are the caller's own.
        return ArchiveContents(StoredPeople(pack_system(system), {})), system


def _can_index_with(system: VoiceSystem) -> bool:
    return system.is_calibrated and gives_embeddings(system.definition)


def _has_calibration_for(lender: VoiceSystem, system: VoiceSystem) -> bool:
    """Whether a library was calibrated on its user's people, and makes the same features."""
    frontends = [
        {name: pipeline.definition.frontend for name, pipeline in either.pipelines.items()}
        for either in (lender, system)
    ]
    return bool(lender.about.population) and frontends[0] == frontends[1]


def _is_clip(voice: str, contents: ArchiveContents) -> bool:
    """A person's name counts before a file of the same name."""
    return composed(voice).strip() not in contents.people and os.path.lexists(voice)


def _inputs(
    files: Iterable[PathLike | Diarization | Iterable[PathLike | Diarization]],
) -> list[tuple[AudioFile, list[Turn] | None]]:
    """Those with turns come first, so that their audio need not be diarized."""
    given: list[PathLike | Diarization] = []
    for argument in files:
        given += [argument] if isinstance(argument, str | os.PathLike | Diarization) else argument
    diarizations: list[Diarization] = []
    paths: list[PathLike] = []
    for source in given:
        if isinstance(source, Diarization):
            diarizations.append(source)
        elif not isinstance(source, str | os.PathLike):
            raise SpkframeError("An archive lists files. Save the samples, and give the path.")
        elif Path(source).suffix.lower() in TURN_FILES:
            diarizations += read_turns(source)
        else:
            paths.append(source)
    inputs: list[tuple[AudioFile, list[Turn] | None]] = []
    for diarization in diarizations:
        audio = diarization.recording
        if not isinstance(audio, AudioFile) or audio.channel is not None:
            raise SpkframeError(f"An archive lists whole files, and {audio} is not one.")
        inputs.append((audio, list(diarization.turns)))
    inputs += [(AudioFile(path), None) for path in distinct_files(paths)]
    if not inputs:
        raise SpkframeError("There is nothing to index. Give recordings, or a file of turns.")
    return inputs
