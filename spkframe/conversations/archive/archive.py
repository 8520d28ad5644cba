"""An archive from Python. The command line calls these same methods."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from spkframe._utils.errors import AudioError, SpkframeError, suggest
from spkframe._utils.notes import Note, tell_once
from spkframe._utils.progress import shown_progress
from spkframe._utils.signals import uninterrupted
from spkframe.audio import AudioFile, is_audio
from spkframe.conversations.archive import finding, removal, voices
from spkframe.conversations.archive.adding.identity import Identifier
from spkframe.conversations.archive.adding.indexing import Indexer, Indexing
from spkframe.conversations.archive.adding.inputs import TURN_FILES, Source, inputs_of
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.duplicates import Duplicate, likely_duplicates
from spkframe.conversations.archive.enrolling import named_speech
from spkframe.conversations.archive.finding import Appearance
from spkframe.conversations.archive.store import ArchiveStore
from spkframe.conversations.diarization import Diarization
from spkframe.conversations.editing import edits
from spkframe.conversations.sound import Listener
from spkframe.data.decision import Rate, Strictness
from spkframe.data.voiceprint import ID_LENGTH
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.library.inputs import AudioInput, PathLike, as_recording
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import Enrolment
from spkframe.lists import composed
from spkframe.recipe.stored import describe
from spkframe.voices.people import People
from spkframe.voices.storage.layout import pack_system, unpack_system
from spkframe.voices.system import VoiceSystem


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
        self.store = ArchiveStore(self.path)
        self._recognizer, self._trust, self._jobs = recognizer, trust, jobs

    def __repr__(self) -> str:
        return f"Archive({str(self.path)!r})"

    def add(
        self,
        *files: Source | Iterable[Source],
        library: Library | PathLike | None = None,
        speakers: int | tuple[int, int] | None = None,
        false_accept: Rate | None = None,
        replace: bool = False,
    ) -> Indexing:
        """Diarize the recordings that are new, and link their voices to the archive's people.

        `files` are recordings, folders of them, or turns: an RTTM, CSV or JSON file, or a
        `Diarization`. Turns change the time that they cover or, with `replace`, all of their
        recording. People whom `library` knows get their names; with no files, that is all.
        `speakers` is as in `diarize`. Unusable audio is listed in the result's `errors`.
        `false_accept` is the share of new people who may get a known person's label, and of
        strangers who may get a name. A calibrated library's decisions also link the voices.
        """
        strictness = Strictness.of(false_accept=false_accept)
        count, inputs = SpeakerCount.of(speakers), inputs_of(files)
        has_turns = [given.turns is not None for given in inputs]
        if not inputs and library is None:
            raise SpkframeError("There is nothing to index. Give recordings, or a file of turns.")
        if speakers is not None and all(has_turns):
            raise SpkframeError("There is nothing to diarize. Leave out --speakers.")
        if replace and not any(has_turns):
            raise SpkframeError("--replace is for given turns. Give some, or leave it out.")
        enrolled = None if library is None else self._library(library).people
        if enrolled is not None and not enrolled.names:
            raise SpkframeError(f"{library}: nobody is enrolled. Use `spkframe enroll`.")
        if self.path.exists() or not inputs:
            self.store.read()  # Some other file is refused before a lock is put beside it.
        elif is_audio(self.path) or self.path.suffix.lower() in TURN_FILES:
            raise SpkframeError(f"{self.path}: the archive comes first, as in archive.h5.")
        with (
            self.store.file.locked(),
            shown_progress() as progress,
            local_workers(self._jobs, progress) as workers,
        ):
            contents, system = self._opened() if self.path.exists() else self._new(enrolled)
            if enrolled is not None and _has_calibration_for(enrolled.system, system):
                system = enrolled.system  # Its calibration suits the user's people better.
            indexer = Indexer(
                self.store, contents, system, enrolled, count, strictness, inputs, replace, workers
            )
            try:
                indexer.run(progress)
            finally:
                with uninterrupted():
                    indexing = indexer.finish()
        return indexing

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
        strictness = Strictness.of(false_accept=false_accept)
        contents = self._with_current_voices()
        system = self._system(contents)
        if library is not None:
            lender = self._library(library).people.system
            if not _has_calibration_for(lender, system):
                raise SpkframeError(
                    f"{library}: it has no calibration for the system of {self.path} "
                    f"({system.about.name}). Run `spkframe calibrate` on a library of that system, "
                    "or leave out --library."
                )
            system = lender
        if not isinstance(voice, str) or _is_clip(voice, contents):
            return finding.by_clip(contents, system, as_recording(voice), self._jobs, strictness)
        name, people = composed(voice).strip(), contents.voiceprints()
        name = next(iter(contents.called(name)), name)
        if name not in people:
            remedy = suggest(name, people, "`spkframe turns` lists its people.")
            raise SpkframeError(f"no file, and no voice, is called '{name}'. {remedy}", self.path)
        if false_accept is not None:
            raise SpkframeError(
                f"The voices labelled '{name}' are found at any rate, so --false-accept would "
                "have no effect. Leave it out, or give a clip."
            )
        return finding.by_name(contents, system, name)

    def diarizations(self) -> list[Diarization]:
        """Each recording, in the order in which they were added. No audio is read."""
        contents = self.store.read()
        return list(map(contents.diarization, contents.recordings))

    def turns(self) -> list[dict[str, object]]:
        """Every turn, with its `file`, `start`, `end` and `speaker`."""
        return [
            {"file": str(diarization.recording), **turn}
            for diarization in self.diarizations()
            for turn in diarization.as_dicts()
        ]

    def duplicates(self) -> list[Duplicate]:
        """Pairs of labels that may be one person, the likeliest first."""
        contents = self._with_current_voices()
        return likely_duplicates(contents, self._system(contents))

    def enroll_in(self, library: Library | PathLike, *, force: bool = False) -> Enrolment:
        """Enrol the people who have a name, from all that they say alone. It reads the audio."""
        corpus, errors = named_speech(self.store.read(), self.path)
        enrolment = self._library(library).enroll_folder(corpus, force=force)
        return replace(enrolment, errors=(*errors, *enrolment.errors))

    def rename(self, old: str, new: str, *, merge: bool = False) -> None:
        """Name a person. If someone is already called `new`, `merge` makes the two one."""
        with self.store.editing() as contents:
            edits.rename(contents, [(old, new)], merge=merge)

    def remove(self, *names: str, recordings: Iterable[PathLike] = ()) -> None:
        """Erase these people's voices and names for good, and withhold what they said.

        `recordings` go at the same time. If anything is unknown, nothing is removed.
        """
        with self.store.locked() as contents:
            keys = {self._key_of(file, contents) for file in recordings}
            removal.remove(contents, removal.removable(contents, names), keys)
            self.store.write(contents)

    def remove_recording(self, *files: PathLike) -> None:
        """Take out all that came from each. Give its audio, the path that it had, or its id."""
        self.remove(recordings=files)

    def update_voices(self) -> None:
        """Makes the voiceprints follow edited turns now, while the audio is at hand.

        Whatever needs them does this too, so a system that cannot run here is no error.
        """
        with suppress(SpkframeError):
            self._with_current_voices()

    def _with_current_voices(self) -> ArchiveContents:
        """The archive is not locked while they are made, so that edits need not wait."""
        read = self.store.read()
        if not any(recording.outdated for recording in read.recordings.values()):
            return read
        current = read.copy()
        with shown_progress() as progress, local_workers(self._jobs, progress) as workers:
            for note in voices.update_all(current, self._system(read), workers):
                tell_once(Note(note.kind, "Note: {note}", note=note))
        if current.recordings != read.recordings:
            with suppress(SpkframeError, OSError), self.store.locked(wait=0) as contents:
                if contents.recordings == read.recordings:  # Otherwise they are made again later.
                    self.store.write(replace(contents, recordings=current.recordings))
        return current

    def _key_of(self, file: PathLike, contents: ArchiveContents) -> str:
        place = Path(file).expanduser().resolve()
        with suppress(AudioError):  # The file may be gone.
            key = Identifier(contents, []).key_of(Listener(AudioFile(place)))
            if key is not None and key in contents.recordings:
                return key
        for key, recording in contents.recordings.items():
            if recording.path == place or key[:ID_LENGTH] == file:
                return key
        raise SpkframeError(
            f"{self.path}: {file} is not in it. `spkframe turns --csv` lists its recordings."
        )

    def _library(self, library: Library | PathLike) -> Library:
        if isinstance(library, Library):
            return library
        return Library(library, trust=self._trust, jobs=self._jobs)

    def _system(self, contents: ArchiveContents) -> VoiceSystem:
        with self.store.file.unpacking():
            return unpack_system(contents.system, self.path, trusted=self._trust)

    def _opened(self) -> tuple[ArchiveContents, VoiceSystem]:
        contents = self.store.read().copy()
        system = self._system(contents)
        if self._recognizer and not _agrees(self._recognizer.people.system, system):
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
        return ArchiveContents(pack_system(system)), system


def _agrees(asked: VoiceSystem, held: VoiceSystem) -> bool:
    if describe(asked.definition) == describe(held.definition):
        return True
    is_as_shipped = not asked.about.population and not held.about.population
    return is_as_shipped and held.is_release_of(asked.about.name, asked.definition)


def _can_index_with(system: VoiceSystem) -> bool:
    return system.is_calibrated and gives_embeddings(system.definition)


def _has_calibration_for(lender: VoiceSystem, system: VoiceSystem) -> bool:
    """Whether a library was calibrated on its user's people, and makes the same features."""
    frontends = [
        {name: pipeline.chains["enroll"].steps for name, pipeline in either.pipelines.items()}
        for either in (lender, system)
    ]
    return bool(lender.about.population) and frontends[0] == frontends[1]


def _is_clip(voice: str, contents: ArchiveContents) -> bool:
    """A person's name counts before a file of the same name."""
    return not contents.called(composed(voice).strip()) and os.path.lexists(voice)
