"""A library of voices from Python. The command line calls these same methods."""

import os
import shlex
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from spkframe._utils.errors import AudioError, SpkframeError, suggest
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe._utils.progress import shown_progress
from spkframe._utils.text import visible
from spkframe.audio import AudioFile
from spkframe.corpora import load_corpus
from spkframe.data.corpus import Corpus, Span
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.library import calibrating, decisions, storage
from spkframe.library.additions import Spans
from spkframe.library.attribution import explain
from spkframe.library.choosing import (
    Choice,
    RecipeLike,
    choose,
    corpus_digest,
    fitted,
    need_no_recipe,
    same_system,
    with_settings,
)
from spkframe.library.contents import (
    ID_LENGTH,
    Contents,
    Provenance,
    SpeakerList,
    StoredRecording,
    path_digest,
    spans_digest,
)
from spkframe.library.enrolling import add, find_originals, name_for_label, rebuilt
from spkframe.library.explanation import Explanation
from spkframe.library.inputs import (
    AudioInput,
    PathLike,
    as_recording,
    clip_of,
    distinct_files,
    expand_folders,
)
from spkframe.library.live import LiveOptions, Stream
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import (
    EnrolledRecording,
    Enrolment,
    Identification,
    Speaker,
    Verification,
)
from spkframe.library.thresholds import Rate, Strictness
from spkframe.lists import composed
from spkframe.plugin.system import learns_from, with_original_calibration
from spkframe.recipe.stored import ready_systems

T = TypeVar("T")


class Library:
    """Enrolled speakers in one file, which the first enrolment creates, or else in memory.

    `recipe`, `only`, `settings` and `corpus` choose the system of a new library, in place of the
    best ready-made one. Settings of the segmenter and the clusterer need no recipe. `trust` lets a
    library's steps open the files that they name. Threads may share a library: changes wait for
    each other, and an answer comes from before or after each.
    """

    def __init__(
        self,
        path: PathLike | None = None,
        *,
        recipe: RecipeLike | None = None,
        only: str | None = None,
        settings: Mapping[str, Any] | None = None,
        corpus: str | Path | Corpus | None = None,
        trust: bool = False,
        jobs: int | None = None,
    ) -> None:
        if recipe is None and (only or corpus or not need_no_recipe(settings or {})):
            raise SpkframeError("--only, --set and --corpus belong to a recipe. Add --recipe.")
        self.path = None if path is None else Path(path).expanduser()
        if self.path is not None and self.path.is_dir():
            refuse_other_kind(self.path, "spkframe library")
        self._choice = None if recipe is None else choose(recipe, only, settings)
        self._corpus, self._trust, self._jobs = corpus, trust, jobs
        if self._choice and not (learns_from(self._choice.system) or self._choice.from_run):
            self._corpus = None
        self._settings = dict(settings or {})
        self._bundled = isinstance(recipe, str) and not Path(recipe).is_file()
        self._cached: tuple[object, Contents] | None = None
        self._warned = False
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None}  # A lock can be neither copied nor pickled.

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def __repr__(self) -> str:
        return f"Library({'' if self.path is None else repr(str(self.path))})"

    def __str__(self) -> str:
        return "The library" if self.path is None else str(self.path)

    def __len__(self) -> int:
        """How many speakers are enrolled."""
        return len(self._speaker_list().recordings) if self._exists else 0

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str) or not self._exists:
            return False
        return composed(name).strip() in self._speaker_list().recordings

    def enroll(self, name: str, *audio: AudioInput, force: bool = False) -> Enrolment:
        """Add a speaker, or add to one. Unusable audio is listed in the result's `errors`.

        So is audio that is clearly someone else's, or several people's, unless you `force` it.
        """
        recordings = [as_recording(each) for each in expand_folders(audio)]
        if not recordings:
            raise SpkframeError(f"There is no audio to enrol for '{name}'. Give some files.")
        return self._add([(_clean_name(name), (Span(each),)) for each in recordings], force)

    def enroll_folder(self, folder: PathLike | Corpus, *, force: bool = False) -> Enrolment:
        """Enrol a folder with a sub-folder for each speaker, or any other corpus.

        Turns replace what was enrolled from the same audio before, and the `notes` say so. Time in
        which two speakers' turns overlap on one channel is left out.
        """
        corpus = folder if isinstance(folder, Corpus) else load_corpus(os.fspath(folder))
        parts: dict[tuple[str, Recording], list[Span]] = defaultdict(list)
        for each in sorted(corpus.utterances, key=lambda each: each.start):
            if each.role in (None, "enroll"):
                span = Span(each.recording, each.start, each.end)
                parts[_clean_name(each.speaker), each.recording].append(span)
        if not parts:
            raise SpkframeError(f"{corpus.name}: it has no speech to enrol.")
        labels = {each.speaker for each in corpus.utterances if each.speaker_is_local}
        recordings = [(name, tuple(spans)) for (name, _), spans in parts.items()]
        return self._add(recordings, force, labels)

    def rebuild(self, *places: PathLike) -> None:
        """Enrol every recording again, with the best ready-made system or this object's `recipe`.

        Files are known by their content. They are looked for in `places`, which are files and
        folders, and where a library that had to take a weaker system first found them. If any is
        missing, nothing changes.
        """
        self._warned = True
        self._speaker_list()  # A missing library is refused before a lock is put in its place.
        with self._writing() as workers:
            recordings = self._speaker_list().recordings
            files = find_originals(recordings, places)
            choice = self._choice or choose(ready_systems()[0], None, self._settings)
            empty = self._new_contents(choice, len(recordings), workers, files.values())
            population = self.population
            self._store(rebuilt(files, empty, workers))
        if population:
            note = f"Note: the calibration on '{population}' is gone. Calibrate again."
            print(visible(note), file=sys.stderr)

    def calibrate(
        self, corpus: PathLike | Corpus, *, out: PathLike | None = None
    ) -> calibrating.Calibration:
        """Fit the decisions to labelled recordings, and store the fit if it is better.

        A speaker with an enrolled name is taken to be that person. `out` is a folder for a report.
        """
        from spkframe.report import Report
        from spkframe.runs.runfolder import check_folder, write_run

        if not self._nonempty_contents().calibrated:
            raise SpkframeError(
                f"{self}: its system '{self.system}' has no calibration to start from. Use a "
                "ready-made system, or a recipe whose normalizers end in one."
            )
        if folder := Path(out).expanduser() if out else None:
            check_folder(folder)
        loaded = corpus if isinstance(corpus, Corpus) else load_corpus(os.fspath(corpus))
        with self._writing() as workers:
            contents = self._contents()
            speech = calibrating.labelled_speech(contents, loaded, workers)
            contents, found = calibrating.calibrated(contents, speech, loaded, workers)
            if folder:
                write_run(Report(found.experiment), folder)
            if found.stored:
                self._store(contents)
        return found

    def undo_calibration(self) -> None:
        """Go back to the system's own calibration."""
        if not self.population:
            raise SpkframeError(f"{self}: it has not been calibrated, so there is nothing to undo.")
        with self._writing():
            contents = self._contents()
            original = with_original_calibration(contents.system)
            self._store(calibrating.with_system(contents, original, ""))

    @property
    def population(self) -> str:
        """The name of the corpus that `calibrate` fitted the decisions to. Empty if none."""
        return self._speaker_list().population

    def remove(self, *names: str) -> None:
        """Take all of these speakers' data out of the library."""
        with self._editing() as recordings:
            for name in {self._enrolled_name(name, recordings) for name in names}:
                del recordings[name]

    def rename(self, old: str, new: str, *, merge: bool = False) -> None:
        """If `new` is enrolled already, `merge` makes the two one speaker, for good."""
        with self._editing() as recordings:
            own = recordings.pop(self._enrolled_name(old, recordings))
            if (new := _clean_name(new)) in recordings and not merge:
                raise SpkframeError(
                    f"{self}: '{new}' is already enrolled. Choose another name or, if they are one "
                    "person, add --merge."
                )
            recordings[new] = (*recordings[new], *own) if new in recordings else own

    def remove_recording(self, recording: AudioInput) -> str:
        """Remove all that came from one recording. Gives its speakers' names, joined by commas.

        Give its audio, the path that it had when it was enrolled, or its id.
        """
        with self._editing() as recordings:
            found = _stored_from(recording, [each for own in recordings.values() for each in own])
            if not found:
                raise SpkframeError(
                    f"{self}: {as_recording(recording)} is not enrolled, or not under that path. "
                    "Give the id that `spkframe speakers --recordings` lists for it."
                )
            names = [name for name, own in recordings.items() if found.intersection(own)]
            for name in names:
                if any(len(each.digests) > 1 for each in found.intersection(recordings[name])):
                    raise SpkframeError(
                        f"{self}: format 1 stored this together with other recordings of '{name}'. "
                        "Remove the speaker, and enrol the right recordings again."
                    )
                recordings[name] = tuple(each for each in recordings[name] if each not in found)
                if not recordings[name]:
                    del recordings[name]
        return ", ".join(names)

    def speakers(self) -> list[Speaker]:
        listed = self._speaker_list()
        return [
            Speaker(
                name,
                sum(len(each.digests) for each in own),
                round(sum(each.seconds for each in own), 2),
                listed.band_of(name),
            )
            for name, own in listed.recordings.items()
        ]

    def recordings(self) -> list[EnrolledRecording]:
        """Each speaker's, in the order that they were enrolled."""
        return [
            EnrolledRecording(name, each.digests[0][:ID_LENGTH], round(each.seconds, 2))
            for name, own in self._speaker_list().recordings.items()
            for each in own
        ]

    @property
    def system(self) -> str:
        """The name of the system that the library uses."""
        return self._speaker_list().name

    @property
    def recognizer(self) -> Recognizer:
        """The library's system and speakers as they are now."""
        recognizer = Recognizer(self.path, trust=self._trust, jobs=self._jobs)
        return recognizer.with_contents(self._contents())

    def identify(
        self, audio: AudioInput, *, threshold: float | None = None, false_accept: Rate | None = None
    ) -> Identification:
        """Who speaks, if anyone enrolled does. Raises `AudioError` if the audio is unusable.

        `false_accept` is the share of strangers that may get a name, such as 0.01 or "1%".
        """
        asked = Strictness.of(threshold, false_accept)
        if (contents := self._contents_if_any()) is None:
            return decisions.nobody_enrolled(clip_of(as_recording(audio)))
        found = decisions.score_voices(contents, as_recording(audio), self._jobs)
        return decisions.identification(found, asked)

    def stream(
        self,
        rate: int,
        *,
        threshold: float | None = None,
        false_accept: Rate | None = None,
        options: LiveOptions | None = None,
    ) -> Stream:
        """For audio that is still arriving, at `rate` Hz. It follows changes to the library.

        `false_accept` is the share of strangers that may get a name in 30 s of talk.
        """
        self._contents_if_any()  # A file that cannot be used is refused before any audio comes.
        asked = Strictness.of(threshold, false_accept)
        return Stream(self._contents_if_any, rate, asked, options or LiveOptions())

    def identify_voice(
        self,
        audio: AudioInput,
        intervals: Iterable[tuple[float, float]],
        *,
        false_accept: Rate | None = None,
    ) -> Identification:
        """As `identify`, for (start, end) seconds that are known to hold one voice."""
        clip = clip_of(as_recording(audio), intervals)
        if (contents := self._contents_if_any()) is None:
            return decisions.nobody_enrolled(clip)
        voice = decisions.score_voice(contents, clip)
        return decisions.identification([voice], Strictness.of(None, false_accept))

    def verify(
        self,
        name: str,
        audio: AudioInput,
        *,
        threshold: float | None = None,
        false_accept: Rate | None = None,
    ) -> Verification:
        """Whether `name` speaks. Raises `AudioError` if the audio is unusable."""
        contents = self._nonempty_contents()
        name = self._enrolled_name(name, contents.recordings)
        asked = Strictness.of(threshold, false_accept)
        found = decisions.score_voices(contents, as_recording(audio), self._jobs)
        return decisions.verification(found, name, asked)

    def explain(
        self, audio: AudioInput, *, threshold: float | None = None, false_accept: Rate | None = None
    ) -> Explanation:
        """Which times and bands favour the closest speaker, and which the runner-up."""
        contents, asked = self._nonempty_contents(), Strictness.of(threshold, false_accept)
        with local_workers(self._jobs) as workers:
            return explain(contents, as_recording(audio), asked, workers)

    def each(
        self, work: Callable[[PathLike], T], paths: Iterable[PathLike]
    ) -> dict[str, T | AudioError]:
        """`work`, such as `identify`, on files and folders of files, using every core."""
        self._contents_if_any()

        def attempt(file: PathLike) -> T | AudioError:
            try:
                return work(file)
            except AudioError as error:
                return error

        files = distinct_files(paths)
        jobs = self._jobs if len(files) > 1 else 1
        with shown_progress() as progress, local_workers(jobs, progress) as workers:
            return dict(zip(files, workers.map(attempt, files, "Listening"), strict=True))

    def _cached_contents(self) -> Contents | None:
        """What was last read or written, unless the file has changed since."""
        cached = self._cached  # Another thread may replace it at any moment.
        return cached[1] if cached is not None and cached[0] == self._file_version() else None

    def _contents(self) -> Contents:
        if (contents := self._cached_contents()) is None:
            path, version = self._file(), self._file_version()
            self._cached = None  # Two copies of a large library need not be held at once.
            contents = storage.read(path, trusted=self._trust)
            self._cached = version, contents
        self._warn_of_weaker_system(contents)
        return contents

    def _speaker_list(self) -> SpeakerList:
        listed = self._cached_contents() or storage.read_speaker_list(self._file())
        self._warn_of_weaker_system(listed)
        return listed

    def _file(self) -> Path:
        if self.path is None:
            raise SpkframeError(f"{self}: nobody is enrolled. Call `enroll` first.")
        return self.path

    def _warn_of_weaker_system(self, listed: SpeakerList) -> None:
        """Once for each `Library` object."""
        if listed.preferred_system and self.path is not None and not self._warned:
            self._warned = True
            note = (
                f"Note: {self} has the weaker system '{listed.name}', because "
                f"'{listed.preferred_system}' was not available when it was made. Once it can be "
                f"downloaded, rebuild the library: `spkframe enroll {shlex.quote(str(self))} "
                "--rebuild`"
            )
            print(visible(note), file=sys.stderr)

    def _file_version(self) -> object:
        """Changes whenever the file does."""
        status = self.path.stat() if self.path is not None and self.path.exists() else None
        return status and (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)

    def _contents_if_any(self) -> Contents | None:
        """None if nobody is enrolled. A missing file is an error, as its name may be mistyped."""
        if self.path is None and not self._exists:
            return None
        return contents if (contents := self._contents()).recordings else None

    def _nonempty_contents(self) -> Contents:
        if not (contents := self._contents()).recordings:
            raise SpkframeError(f"{self}: nobody is enrolled. Use `spkframe enroll`.")
        return contents

    def _enrolled_name(self, name: str, names: Mapping[str, object]) -> str:
        if (name := composed(name).strip()) not in names:
            raise SpkframeError(f"{self}: '{name}' is not enrolled. {suggest(name, names)}")
        return name

    @property
    def _exists(self) -> bool:
        return self._cached is not None if self.path is None else self.path.exists()

    @contextmanager
    def _writing(self) -> Iterator[Workers]:
        if self._exists:
            self._speaker_list()  # Some other file is refused before a lock is put beside it.
        with (
            self._lock if self.path is None else storage.locked(self.path),
            shown_progress() as progress,
            local_workers(self._jobs, progress) as workers,
        ):
            yield workers

    def _store(self, contents: Contents) -> None:
        if self.path is not None:
            self._cached = None  # What is replaced need not stay in memory.
            storage.write(self.path, contents)
        self._cached = self._file_version(), contents

    @contextmanager
    def _editing(self) -> Iterator[dict[str, tuple[StoredRecording, ...]]]:
        """Each speaker's recordings, to be changed in place."""
        self._speaker_list()  # A missing library is refused before a lock is put in its place.
        with self._writing() as workers:
            try:
                contents = self._contents()
            except SpkframeError:  # A plugin or a network is missing, or is not trusted.
                contents = None
            recordings = dict((contents or self._speaker_list()).recordings)
            yield recordings
            if contents is None:
                storage.write_recordings(self._file(), dict(sorted(recordings.items())))
                return
            contents, failures = contents.with_recordings(recordings, workers)
            for name, cause in failures.items():
                raise SpkframeError(
                    f"{self}: '{name}' would be left unusable ({cause}). Remove the speaker."
                )
            self._store(contents)

    def _add(
        self, recordings: Sequence[tuple[str, Spans]], force: bool, labels: Container[str] = ()
    ) -> Enrolment:
        """`labels` are the names that a diarizer gave, which hold for one recording only."""
        with self._writing() as workers:
            if self._exists:
                contents = self._contents()
                notes = self._check_choice(contents)
            else:
                choice, notes = self._choice or choose(None, None, self._settings), []
                audio = (spans[0].recording for _, spans in recordings)
                contents = self._new_contents(choice, len(dict(recordings)), workers, audio)
                if self._choice is None and choice.name != (best := ready_systems()[0]):
                    contents = replace(contents, preferred_system=best)
                self._warned = True  # `choose` has just said why.
            recordings = [
                (name_for_label(contents, name, spans) if name in labels else name, spans)
                for name, spans in recordings
            ]
            contents, enrolment = add(contents, recordings, workers, force=force)
            if enrolment.added:
                self._store(contents)
        return replace(enrolment, notes=(*notes, *enrolment.notes))

    def _new_contents(
        self, choice: Choice, speakers: int, workers: Workers, enrolling: Iterable[Recording]
    ) -> Contents:
        corpus = self._background()
        contents = fitted(choice, corpus, speakers, workers, enrolling)
        self._trust = True  # Its steps are the caller's own.
        return replace(contents, corpus="" if corpus is None else corpus_digest(corpus))

    def _background(self) -> Corpus | None:
        if isinstance(self._corpus, str | Path):
            self._corpus = load_corpus(self._corpus)
        return self._corpus

    def _check_choice(self, contents: Contents) -> list[str]:
        """Refuses options that ask for another system. Gives a note if that is uncertain."""
        if self._choice is None:
            if with_settings(contents.system, self._settings) != contents.system:
                raise SpkframeError(
                    f"{self}: it has another segmenter or clusterer. Leave out --set, enrol into a "
                    "new library, or add --rebuild and give the folders of its recordings."
                )
            return []
        corpus = self._background()
        if not same_system(self._choice, contents, self._settings, bundled=self._bundled):
            differs = f"uses other settings ({contents.name})"
        elif corpus is not None and contents.corpus not in (None, corpus_digest(corpus)):
            differs = "learned from another corpus"
        elif contents.corpus is None:
            return [f"{self} keeps the system ({contents.name}) as it was when it was made."]
        else:
            return []
        raise SpkframeError(
            f"{self}: it {differs}. Leave out --recipe and its options, enrol into a new library, "
            "or add --rebuild and give the folders of its recordings."
        )


def _stored_from(audio: AudioInput, every: Sequence[StoredRecording]) -> set[StoredRecording]:
    """Those with this id, or else with this content, or else from this path."""
    if isinstance(audio, str) and (
        found := {e for e in every for key in e.digests if audio in (key, key[:ID_LENGTH])}
    ):
        return found
    recording, found = as_recording(audio), set()
    provenances = {each: each.provenance for each in every if each.provenance}
    with suppress(AudioError):  # The file may be gone.
        key, whole = spans_digest([Span(recording)]), Provenance.of(recording, ())
        found = {each for each in every if key in each.digests}
        found |= {each for each, own in provenances.items() if own.shares_audio(whole)}
    if found or not isinstance(recording, AudioFile):
        return found
    path = path_digest(recording.path)
    return {
        each
        for each, own in provenances.items()
        if own.path_digest == path and recording.channel in (None, own.channel)
    }


def _clean_name(name: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise SpkframeError(f"A speaker's name must be some text, not {name!r}.")
    return composed(name).strip()
