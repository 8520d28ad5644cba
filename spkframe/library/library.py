"""A library of voices from Python. The command line calls these same methods."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.progress import shown_progress
from spkframe.audio import AudioArray, AudioFile, is_audio
from spkframe.corpora import load_corpus
from spkframe.data.corpus import Corpus
from spkframe.data.excerpts import Span
from spkframe.data.recording import Recording
from spkframe.engine.workers import local_workers
from spkframe.library import method, storage
from spkframe.library.contents import Contents
from spkframe.library.decision import MIN_SPEAKERS
from spkframe.library.enrolling import Spans, add
from spkframe.library.explanation import Explanation, explain
from spkframe.library.judging import Verdict, judge
from spkframe.library.results import Enrolment, Identification, Speaker, Verification
from spkframe.library.settings import describe
from spkframe.lists import composed

PathLike: TypeAlias = str | os.PathLike[str]
Sound: TypeAlias = PathLike | tuple[ArrayLike, int] | Recording
"""A file, or `(samples, rate)` as `soundfile.read` gives them."""


class Library:
    """Enrolled speakers in one file, which the first enrolment creates.

    `recipe`, `only`, `settings` and `corpus` choose the system of a new library, in place of the
    shipped one. `trust` lets a library's steps open the files and downloads that they name.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        recipe: str | Path | None = None,
        only: str | None = None,
        settings: Mapping[str, Any] | None = None,
        corpus: str | Path | Corpus | None = None,
        trust: bool = False,
        jobs: int | None = None,
    ) -> None:
        if recipe is None and (only or settings or corpus):
            raise SpkframeError("--only, --set and --corpus belong to a recipe. Add --recipe.")
        self.path = Path(path).expanduser()
        self._plan = None if recipe is None else method.plan(recipe, only, settings)
        self._corpus, self._trust, self._jobs = corpus, trust, jobs
        self._known: tuple[object, Contents] | None = None

    def __repr__(self) -> str:
        return f"Library({str(self.path)!r})"

    def enroll(self, name: str, *audio: Sound) -> Enrolment:
        """Add a speaker, or add to one. Unusable audio is listed in the result's `errors`."""
        recordings = [_recording(each) for sound in audio for each in _expanded(sound)]
        if not recordings:
            raise SpkframeError(f"There is no audio to enrol for '{name}'. Give some files.")
        return self._add([(_checked(name), (Span(recording),)) for recording in recordings])

    def enroll_folder(self, folder: PathLike | Corpus) -> Enrolment:
        """Enrol a folder with a sub-folder for each speaker, or any other corpus."""
        corpus = folder if isinstance(folder, Corpus) else load_corpus(os.fspath(folder))
        parts: dict[tuple[str, Recording], list[Span]] = defaultdict(list)
        for each in corpus.utterances:
            if each.role in (None, "enroll"):
                span = Span(each.recording, each.start, each.end)
                parts[_checked(each.speaker), each.recording].append(span)
        return self._add(
            [
                (name, tuple(sorted(spans, key=lambda span: span.start)))
                for (name, _), spans in parts.items()
            ]
        )

    def remove(self, *names: str) -> None:
        """Take all of these speakers' data out of the file."""
        self._contents()
        with storage.locked(self.path):
            contents = self._contents()
            gone = {self._member(name) for name in names}
            kept = {name: each for name, each in contents.members.items() if name not in gone}
            with local_workers(1):
                storage.write(self.path, contents.with_members(kept))

    def speakers(self) -> list[Speaker]:
        return [
            Speaker(name, len(member.sources), round(member.seconds, 2), member.band)
            for name, member in self._contents().members.items()
        ]

    @property
    def system(self) -> str:
        """The name of the recipe and the system that the library uses."""
        return self._contents().method.name

    def identify(self, audio: Sound, *, threshold: float | None = None) -> Identification:
        """Who speaks, if anyone enrolled does. Raises `AudioError` if the audio is unusable."""
        return self._judge(audio).identification(_finite(threshold))

    def verify(self, name: str, audio: Sound, *, threshold: float | None = None) -> Verification:
        """Whether `name` speaks. Raises `AudioError` if the audio is unusable."""
        name, threshold, verdict = self._member(name), _finite(threshold), self._judge(audio)
        if threshold is None:
            if verdict.thresholds is None:
                raise SpkframeError(
                    f"{self.path}: there is no threshold to verify with. {NO_THRESHOLD}"
                )
            threshold = verdict.thresholds.verify
        return verdict.verification(name, threshold)

    def explain(self, audio: Sound, *, threshold: float | None = None) -> Explanation:
        """Which times and bands spoke for the closest speaker, and which for the runner-up."""
        recording = _recording(audio)
        found = self.identify(recording, threshold=threshold)
        with local_workers(self._jobs) as workers:
            return explain(self._contents(), recording, found, workers)

    def _judge(self, audio: Sound) -> Verdict:
        contents = self._contents()
        if not contents.members:
            raise SpkframeError(f"{self.path}: nobody is enrolled. Use `spkframe enroll`.")
        return judge(contents, _recording(audio))

    def _member(self, name: str) -> str:
        members, name = self._contents().members, composed(name).strip()
        if name not in members:
            raise SpkframeError(f"{self.path}: '{name}' is not enrolled. {suggest(name, members)}")
        return name

    def _contents(self) -> Contents:
        """As the file is now. It is read again only after a change."""
        status = self.path.stat() if self.path.exists() else None
        stamp = status and (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if self._known is None or self._known[0] != stamp:
            self._known = stamp, storage.read(self.path, trusted=self._trust)
        return self._known[1]

    def _add(self, recordings: Sequence[tuple[str, Spans]]) -> Enrolment:
        if self.path.exists():
            self._contents()  # Some other file is refused before a lock is put beside it.
        with (
            storage.locked(self.path),
            shown_progress() as progress,
            local_workers(self._jobs, progress) as workers,
        ):
            if self.path.exists():
                self._known = None
                contents = self._contents()
                self._check_plan(contents.method)
            elif self._plan is None:
                contents = Contents(storage.shipped_method())
            else:
                contents = Contents(method.fit(self._plan, self._corpus, workers))
                self._trust = True  # Its steps are the caller's own.
            contents, enrolment = add(contents, recordings, workers)
            if enrolment.added:
                storage.write(self.path, contents)
        return enrolment

    def _check_plan(self, used: method.Method) -> None:
        if self._plan is not None:
            asked = [describe(system) for system in self._plan.systems.values()]
            if asked != [describe(each.system) for each in used.recognizers.values()]:
                raise SpkframeError(
                    f"{self.path}: it uses other settings ({used.name}), and keeps no audio to "
                    "start again from. Leave out --recipe, or enrol into a new library."
                )


NO_THRESHOLD = (
    "Its system is not calibrated, so a threshold can only come from enrolled speakers who play "
    f"strangers, and that takes at least {MIN_SPEAKERS}. Enrol more, or give --threshold."
)


def audio_in(path: PathLike) -> list[PathLike]:
    """The audio files at any depth in a folder, or else the path itself."""
    folder = Path(path)
    inside = sorted(filter(is_audio, folder.rglob("*"))) if os.path.isdir(path) else []  # noqa: PTH112
    return [each for each in inside if not each.is_dir()] or [path]


def _expanded(sound: Sound) -> Iterator[Sound]:
    yield from audio_in(sound) if isinstance(sound, str | os.PathLike) else [sound]


def _recording(sound: Sound) -> Recording:
    if isinstance(sound, Recording):
        return sound
    if isinstance(sound, str | os.PathLike):
        return AudioFile(sound)
    if isinstance(sound, tuple) and len(sound) == 2 and not hasattr(sound[1], "__len__"):
        return AudioArray(*sound)
    raise SpkframeError(f"Audio is a path or a pair (samples, rate), not {type(sound).__name__}.")


def _checked(name: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise SpkframeError(f"A speaker's name must be some text, not {name!r}.")
    return composed(name).strip()


def _finite(threshold: float | None) -> float | None:
    if threshold is not None and not math.isfinite(threshold):
        raise SpkframeError(f"The threshold must be a finite number, not {threshold}.")
    return threshold
