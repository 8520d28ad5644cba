"""A library of voices from Python. The command line calls these same methods."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from spkframe._utils.errors import AudioError, SpkframeError, suggest
from spkframe._utils.progress import shown_progress
from spkframe.corpora import load_corpus
from spkframe.data.corpus import Corpus
from spkframe.data.excerpts import Span
from spkframe.data.recording import Recording
from spkframe.engine.workers import Workers, local_workers, meanwhile
from spkframe.library import several_voices, storage
from spkframe.library.choosing import RecipeLike, choose, fitted
from spkframe.library.contents import Contents, Source, source_digest
from spkframe.library.enrolling import Spans, add
from spkframe.library.explanation import Explanation, explain
from spkframe.library.judging import judge
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import (
    EnrolledRecording,
    Enrolment,
    Identification,
    Speaker,
    Verification,
)
from spkframe.library.sound import PathLike, Sound, as_recording, clip_of, files_in
from spkframe.lists import composed
from spkframe.recipe.stored import describe

T = TypeVar("T")
ID_LENGTH = 8


class Library:
    """Enrolled speakers in one file, which the first enrolment creates, or else in memory.

    `recipe`, `only`, `settings` and `corpus` choose the system of a new library, in place of the
    best ready-made one. `trust` lets a library's steps open the files that they name.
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
        if recipe is None and (only or settings or corpus):
            raise SpkframeError("--only, --set and --corpus belong to a recipe. Add --recipe.")
        self.path = None if path is None else Path(path).expanduser()
        self._choice = None if recipe is None else choose(recipe, only, settings)
        self._corpus, self._trust, self._jobs = corpus, trust, jobs
        self._known: tuple[object, Contents] | None = None

    def __repr__(self) -> str:
        return f"Library({'' if self.path is None else repr(str(self.path))})"

    def __str__(self) -> str:
        return "The library" if self.path is None else str(self.path)

    def enroll(self, name: str, *audio: Sound, force: bool = False) -> Enrolment:
        """Add a speaker, or add to one. Unusable audio is listed in the result's `errors`.

        So is audio that is plainly someone else's, or several people's, unless you `force` it.
        """
        recordings = [as_recording(each) for sound in audio for each in _expanded(sound)]
        if not recordings:
            raise SpkframeError(f"There is no audio to enrol for '{name}'. Give some files.")
        return self._add([(_checked(name), (Span(each),)) for each in recordings], force)

    def enroll_folder(self, folder: PathLike | Corpus, *, force: bool = False) -> Enrolment:
        """Enrol a folder with a sub-folder for each speaker, or any other corpus."""
        corpus = folder if isinstance(folder, Corpus) else load_corpus(os.fspath(folder))
        parts: dict[tuple[str, Recording], list[Span]] = defaultdict(list)
        for each in sorted(corpus.utterances, key=lambda each: each.start):
            if each.role in (None, "enroll"):
                span = Span(each.recording, each.start, each.end)
                parts[_checked(each.speaker), each.recording].append(span)
        return self._add([(name, tuple(spans)) for (name, _), spans in parts.items()], force)

    def remove(self, *names: str) -> None:
        """Take all of these speakers' data out of the library."""
        with self._editing() as sources:
            for name in {self._member(name) for name in names}:
                del sources[name]

    def rename(self, old: str, new: str) -> None:
        with self._editing() as sources:
            own = sources.pop(self._member(old))
            if _checked(new) in sources:
                raise SpkframeError(f"{self}: '{new}' is already enrolled. Choose another name.")
            sources[_checked(new)] = own

    def remove_recording(self, recording: Sound) -> str:
        """Take back one recording, given as its audio or its id. Gives whose it was."""
        with self._editing() as sources:
            name, source = self._source(sources, recording)
            if len(source.digests) > 1:
                raise SpkframeError(
                    f"{self}: format 1 stored this together with other recordings of '{name}'. "
                    "Remove the speaker, and enrol the right recordings again."
                )
            sources[name] = tuple(each for each in sources[name] if each is not source)
            if not sources[name]:
                del sources[name]
        return name

    def speakers(self) -> list[Speaker]:
        contents = self._contents()
        return [
            Speaker(
                name,
                sum(len(source.digests) for source in own),
                round(sum(source.seconds for source in own), 2),
                contents.band_of(name),
            )
            for name, own in contents.sources.items()
        ]

    def recordings(self) -> list[EnrolledRecording]:
        """Each speaker's, in the order that they were enrolled."""
        return [
            EnrolledRecording(name, source.digests[0][:ID_LENGTH], round(source.seconds, 2))
            for name, own in self._contents().sources.items()
            for source in own
        ]

    @property
    def system(self) -> str:
        """The name of the system that the library uses."""
        return self._contents().name

    @property
    def recognizer(self) -> Recognizer:
        """The library's system and speakers as they are now."""
        return Recognizer(self.path, trust=self._trust, jobs=self._jobs).holding(self._contents())

    def identify(self, audio: Sound, *, threshold: float | None = None) -> Identification:
        """Who speaks, if anyone enrolled does. Raises `AudioError` if the audio is unusable."""
        threshold = _finite(threshold)
        found = several_voices.verdicts(self._enrolled(), as_recording(audio), self._jobs)
        return several_voices.identification(found, threshold)

    def identify_voice(
        self, audio: Sound, intervals: Iterable[tuple[float, float]]
    ) -> Identification:
        """As `identify`, for (start, end) seconds that are known to hold one voice."""
        return judge(self._enrolled(), clip_of(as_recording(audio), intervals)).identification(None)

    def verify(self, name: str, audio: Sound, *, threshold: float | None = None) -> Verification:
        """Whether `name` speaks. Raises `AudioError` if the audio is unusable."""
        name, threshold = self._member(name), _finite(threshold)
        found = several_voices.verdicts(self._enrolled(), as_recording(audio), self._jobs)
        return several_voices.verification(found, name, threshold)

    def explain(self, audio: Sound, *, threshold: float | None = None) -> Explanation:
        """Which times and bands spoke for the closest speaker, and which for the runner-up."""
        with local_workers(self._jobs) as workers:
            return explain(self._enrolled(), as_recording(audio), _finite(threshold), workers)

    def each(
        self, work: Callable[[PathLike], T], paths: Iterable[PathLike]
    ) -> dict[str, T | AudioError]:
        """`work`, such as `identify`, on files and folders of files, using every core."""
        self._enrolled()

        def attempt(file: PathLike) -> T | AudioError:
            try:
                return work(file)
            except AudioError as error:
                return error

        files = list(dict.fromkeys(str(file) for path in paths for file in files_in(path)))
        jobs = self._jobs if len(files) > 1 else 1
        with shown_progress() as progress, local_workers(jobs, progress) as workers:
            return dict(zip(files, workers.map(attempt, files, "Listening"), strict=True))

    def _contents(self) -> Contents:
        """As the file is now. It is read again only after a change."""
        if self.path is not None and (self._known is None or self._known[0] != self._stamp()):
            self._known = None  # Two copies of a large library need not be held at once.
            self._known = self._stamp(), storage.read(self.path, trusted=self._trust)
        if self._known is None:
            raise SpkframeError(f"{self}: nobody is enrolled. Call `enroll` first.")
        return self._known[1]

    def _stamp(self) -> object:
        status = self.path.stat() if self.path is not None and self.path.exists() else None
        return status and (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)

    def _enrolled(self) -> Contents:
        if not (contents := self._contents()).sources:
            raise SpkframeError(f"{self}: nobody is enrolled. Use `spkframe enroll`.")
        return contents

    def _member(self, name: str) -> str:
        members, name = self._contents().sources, composed(name).strip()
        if name not in members:
            raise SpkframeError(f"{self}: '{name}' is not enrolled. {suggest(name, members)}")
        return name

    def _source(
        self, sources: Mapping[str, tuple[Source, ...]], recording: Sound
    ) -> tuple[str, Source]:
        listed = {
            key[:length]: (name, source)
            for name, own in sources.items()
            for source in own
            for key in source.digests
            for length in (ID_LENGTH, None)
        }
        if isinstance(recording, str) and recording in listed:
            return listed[recording]
        audio = as_recording(recording)
        if (key := source_digest([Span(audio)])) not in listed:
            raise SpkframeError(
                f"{self}: {audio} is not enrolled, or has changed since. "
                "`spkframe speakers --recordings` lists each recording's id."
            )
        return listed[key]

    @property
    def _exists(self) -> bool:
        return self._known is not None if self.path is None else self.path.exists()

    @contextmanager
    def _writing(self) -> Iterator[Workers]:
        if self._exists:
            self._contents()  # Some other file is refused before a lock is put beside it.
        with (
            nullcontext() if self.path is None else storage.locked(self.path),
            shown_progress() as progress,
            local_workers(self._jobs, progress) as workers,
        ):
            yield workers

    def _keep(self, contents: Contents) -> None:
        if self.path is not None:
            self._known = None  # What is replaced need not stay in memory.
            storage.write(self.path, contents)
        self._known = self._stamp(), contents

    @contextmanager
    def _editing(self) -> Iterator[dict[str, tuple[Source, ...]]]:
        """Each speaker's recordings, to be changed in place."""
        self._contents()
        with self._writing() as workers:
            sources = dict(self._contents().sources)
            yield sources
            contents, failures = self._contents().with_sources(sources, workers)
            for name, cause in failures.items():
                raise SpkframeError(f"{self}: '{name}' would be left unusable ({cause}).")
            self._keep(contents)

    def _add(self, recordings: Sequence[tuple[str, Spans]], force: bool) -> Enrolment:
        with self._writing() as workers:
            if self._exists:
                contents = self._contents()
                if self._choice and describe(self._choice.system) != describe(contents.system):
                    raise SpkframeError(
                        f"{self}: it uses other settings ({contents.name}), and keeps no audio to "
                        "start again from. Leave out --recipe, or enrol into a new library."
                    )
            else:
                choice, names = self._choice or choose(None, None, None), dict(recordings)
                contents = fitted(choice, self._corpus, len(names), workers)
                self._trust = True  # Its steps are the caller's own.
            with meanwhile(contents.enrolled.warm_up):
                contents, enrolment = add(contents, recordings, workers, force=force)
            if enrolment.added:
                self._keep(contents)
        return enrolment


def _expanded(sound: Sound) -> Sequence[Sound]:
    return files_in(sound) if isinstance(sound, str | os.PathLike) else [sound]


def _checked(name: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise SpkframeError(f"A speaker's name must be some text, not {name!r}.")
    return composed(name).strip()


def _finite(threshold: float | None) -> float | None:
    if threshold is not None and not math.isfinite(threshold):
        raise SpkframeError(f"The threshold must be a finite number, not {threshold}.")
    return threshold
