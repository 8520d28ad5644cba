"""A library of voices from Python. The command line calls these same methods."""

import copy
import os
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from spkframe._utils.errors import AudioError, SpkframeError, suggest
from spkframe._utils.notes import Note, tell
from spkframe._utils.progress import shown_progress
from spkframe.corpora import load_corpus
from spkframe.data.corpus import Corpus, Span
from spkframe.data.decision import USUAL, Decision, Rate, Strictness
from spkframe.data.voiceprint import ID_LENGTH, Voiceprint
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.library.calibration.calibrating import Calibration, calibrated, with_calibration
from spkframe.library.calibration.speech import labelled_speech
from spkframe.library.enrolment.adding import Labelled, add, labelled_in, with_names_for_labels
from spkframe.library.enrolment.rebuilding import find_originals, rebuilt
from spkframe.library.enrolment.removing import remove_recording_from
from spkframe.library.explaining.attribution import explain
from spkframe.library.explaining.explanation import Explanation
from spkframe.library.inputs import (
    AudioInput,
    PathLike,
    as_recording,
    clean_name,
    distinct_files,
    expand_folders,
)
from spkframe.library.live import Stream
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import (
    EnrolledRecording,
    Enrolment,
    Identification,
    Speaker,
    Verification,
    voices_merged_by_name,
)
from spkframe.library.store import LibraryStore
from spkframe.library.systems.choosing import RecipeLike
from spkframe.library.systems.request import SystemRequest
from spkframe.lists import composed
from spkframe.plugin.people import LiveRule
from spkframe.plugin.registry import usual_step
from spkframe.plugin.system import with_original_calibration
from spkframe.voices.hearing import clip_of, speech_quality
from spkframe.voices.judging import judge, unjudged
from spkframe.voices.live import LiveFeed
from spkframe.voices.people import People, widest_band_of
from spkframe.voices.renaming import checked_renaming, renaming_notes
from spkframe.voices.several_voices import clips_by_voice, for_each_voice
from spkframe.voices.sharing_a_clip import judge_each_person

T = TypeVar("T")


class Library:
    """Enrolled speakers in one file, which the first enrolment creates, or else in memory.

    `recipe`, `only`, `settings` and `corpus` choose the system of a new library, in place of the
    best ready-made one. Settings of the steps outside its pipeline need no recipe. `trust` lets a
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
        self.path = None if path is None else Path(path).expanduser()
        self._request = SystemRequest(recipe, only, settings or {}, corpus)
        self._store = LibraryStore(self.path, trusted=trust, jobs=jobs)
        self._jobs = jobs

    def __copy__(self) -> "Library":
        """Changing a copy of a library in memory leaves the original as it is."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), _store=copy.copy(self._store))
        return other

    def __repr__(self) -> str:
        return "Library()" if self.path is None else f"Library({str(self.path)!r})"

    def __str__(self) -> str:
        return str(self._store)

    def __len__(self) -> int:
        """How many speakers are enrolled."""
        return len(self._store.listing().voiceprints) if self._store.exists else 0

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str) or not self._store.exists:
            return False
        return composed(name).strip() in self._store.listing().voiceprints

    # Asking who speaks

    def identify(
        self, audio: AudioInput, *, threshold: float | None = None, false_accept: Rate | None = None
    ) -> Identification:
        """Who speaks, if anyone enrolled does. Raises `AudioError` if the audio is unusable.

        `false_accept` is the share of strangers that may get a name, such as 0.01 or "1%".
        """
        strictness = Strictness.of(threshold, false_accept)
        people = self._people_if_any()
        recording = as_recording(audio)
        if people is None:
            return Identification.of([unjudged(speech_quality(clip_of(recording), None))])
        clips = clips_by_voice(people, recording, self._jobs)
        return Identification.of(self._everyone_in(people, clips, strictness))

    def verify(
        self,
        name: str,
        audio: AudioInput,
        *,
        threshold: float | None = None,
        false_accept: Rate | None = None,
    ) -> Verification:
        """Whether `name` speaks. Raises `AudioError` if the audio is unusable."""
        people = self._people_or_raise()
        name = self._enrolled_name(name, people.voiceprints)
        strictness = Strictness.of(threshold, false_accept)
        clips = clips_by_voice(people, as_recording(audio), self._jobs)
        claims = for_each_voice(
            partial(judge, people, strictness=strictness, claimed=name), clips, self._jobs
        )
        if len(clips) == 1 and not claims[0].parts:
            return Verification.of(claims, people=1)
        identities = self._everyone_in(people, clips, USUAL)
        return Verification.of(claims, people=len(voices_merged_by_name(identities)))

    def explain(
        self, audio: AudioInput, *, threshold: float | None = None, false_accept: Rate | None = None
    ) -> Explanation:
        """Which times and bands favour the closest speaker, and which the runner-up."""
        people = self._people_or_raise()
        strictness = Strictness.of(threshold, false_accept)
        with local_workers(self._jobs) as workers:
            return explain(people, as_recording(audio), strictness, workers)

    def stream(
        self,
        rate: int,
        *,
        threshold: float | None = None,
        false_accept: Rate | None = None,
        options: LiveRule | None = None,
    ) -> Stream:
        """For audio that is still arriving, at `rate` Hz. It follows changes to the library.

        `false_accept` is the share of strangers that may get a name in 30 s of talk. `options`
        take the place of the library's own live rule.
        """
        if self.path is not None or self._store.exists:
            named = self.people.system.definition.live_rule
        else:
            named = self._request.live_rule
        strictness = Strictness.of(threshold, false_accept)
        rule = options or named or usual_step(LiveRule)
        return Stream(partial(LiveFeed, self._people_if_any, rate, strictness, rule))

    def each(
        self, work: Callable[[PathLike], T], paths: Iterable[PathLike]
    ) -> dict[str, T | AudioError]:
        """`work`, such as `identify`, on files and folders of files, using every core."""
        self._people_if_any()  # A library that cannot be used is refused before any work.

        def attempt(file: PathLike) -> T | AudioError:
            try:
                return work(file)
            except AudioError as error:
                return error

        files = distinct_files(paths)
        jobs = self._jobs if len(files) > 1 else 1
        with shown_progress() as progress, local_workers(jobs, progress) as workers:
            return dict(zip(files, workers.map(attempt, files, "Listening"), strict=True))

    # Enrolling

    def enroll(self, name: str, *audio: AudioInput, force: bool = False) -> Enrolment:
        """Add a speaker, or add to one. Unusable audio is listed in the result's `errors`.

        So is audio that is clearly someone else's, or several people's, unless you `force` it.
        """
        recordings = [as_recording(given) for given in expand_folders(audio)]
        if not recordings:
            raise SpkframeError(f"There is no audio to enrol for '{name}'. Give some files.")
        name = clean_name(name)
        return self._add([Labelled(name, (Span(recording),)) for recording in recordings], force)

    def enroll_folder(self, folder: PathLike | Corpus, *, force: bool = False) -> Enrolment:
        """Enrol a folder with a sub-folder for each speaker, or any other corpus.

        Turns replace what was enrolled from the same audio before, and the `notes` say so. Time in
        which two speakers' turns overlap on one channel is left out.
        """
        corpus = folder if isinstance(folder, Corpus) else load_corpus(os.fspath(folder))
        given = labelled_in(corpus)
        labels = {spoken.speaker for spoken in corpus.utterances if spoken.speaker_is_local}
        return self._add(given, force, labels)

    def rebuild(self, *places: PathLike) -> None:
        """Enrol every recording again, with the best ready-made system or this object's `recipe`.

        Files are known by their content. They are looked for in `places`, which are files and
        folders, and where a library that had to take a weaker system first found them. If any is
        missing, nothing changes.
        """
        self._store.warns_of_weaker_system = False
        with self._writing() as workers:
            before = self._store.listing()
            files = find_originals(before.voiceprints, places)
            speakers = len(before.voiceprints)
            system = self._request.new_system(speakers, workers, files.values(), before.about.name)
            self._store.trusted = True  # Its steps are the caller's own.
            self._store.save(rebuilt(files, system, workers))
        if before.about.population:
            wording = "Note: the calibration on '{population}' is gone. Calibrate again."
            tell(Note("calibration_gone", wording, population=before.about.population))

    # Calibrating

    def calibrate(self, corpus: PathLike | Corpus, *, out: PathLike | None = None) -> Calibration:
        """Fit the decisions to labelled recordings, and store the fit if it is better.

        A speaker with an enrolled name is taken to be that person. `out` is a folder for a report.
        """
        from spkframe.report import Report
        from spkframe.runs.runfolder import check_folder, write_run

        if not self._people_or_raise().system.is_calibrated:
            raise SpkframeError(
                f"{self}: its system '{self.system}' has no calibration to start from. Use a "
                "ready-made system, or a recipe whose normalizers end in one."
            )
        folder = Path(out).expanduser() if out else None
        if folder:
            check_folder(folder)
        loaded = corpus if isinstance(corpus, Corpus) else load_corpus(os.fspath(corpus))
        with self._writing() as workers:
            people = self._store.people()
            speech = labelled_speech(people, loaded, workers)
            people, calibration = calibrated(people, speech, loaded, workers)
            if folder:
                write_run(Report(calibration.experiment), folder)
            if calibration.stored:
                self._store.save(people)
        return calibration

    def undo_calibration(self) -> None:
        """Go back to the system's own calibration."""
        if not self.population:
            raise SpkframeError(f"{self}: it has not been calibrated, so there is nothing to undo.")
        with self._store.locked():
            people = self._store.people()
            original = with_original_calibration(people.system.definition)
            self._store.save(with_calibration(people, original, population=""))

    # Listing and editing, which need none of the system's plugins or networks

    @property
    def system(self) -> str:
        """The name of the system that the library uses."""
        return self._store.listing().about.name

    @property
    def population(self) -> str:
        """The name of the corpus that `calibrate` fitted the decisions to. Empty if none."""
        return self._store.listing().about.population

    def speakers(self) -> list[Speaker]:
        listing = self._store.listing()
        return [
            Speaker(
                name,
                recordings=sum(len(voiceprint.digests) for voiceprint in voiceprints),
                seconds=round(sum(voiceprint.seconds for voiceprint in voiceprints), 2),
                band=widest_band_of(voiceprints, listing.about),
            )
            for name, voiceprints in listing.voiceprints.items()
        ]

    def recordings(self) -> list[EnrolledRecording]:
        """Each speaker's, in the order that they were enrolled."""
        return [
            EnrolledRecording(name, voiceprint.digests[0][:ID_LENGTH], round(voiceprint.seconds, 2))
            for name, voiceprints in self._store.listing().voiceprints.items()
            for voiceprint in voiceprints
        ]

    def remove(self, *names: str) -> None:
        """Take all of these speakers' data out of the library."""
        with self._editing() as people:
            for name in {self._enrolled_name(name, people) for name in names}:
                del people[name]

    def rename(self, old: str, new: str, *, merge: bool = False) -> None:
        """If `new` is enrolled already, `merge` makes the two one speaker, for good."""
        self.rename_all([(old, new)], merge=merge)

    def rename_all(self, pairs: Iterable[tuple[str, str]], *, merge: bool = False) -> list[str]:
        """Old and new names, all at once, so that two can be swapped. Gives what changed."""
        with self._editing() as people:
            before = dict(people)
            names = [(self._enrolled_name(old, people), clean_name(new)) for old, new in pairs]
            renaming = checked_renaming(names, before, merge=merge)
            for old in renaming:
                del people[old]
            for old, new in renaming.items():
                people[new] = (*people.get(new, ()), *before[old])
        return list(map(str, renaming_notes(renaming, before)))

    def remove_recording(self, recording: AudioInput) -> str:
        """Remove all that came from one recording. Gives its speakers' names, joined by commas.

        Give its audio, the path that it had when it was enrolled, or its id.
        """
        with self._editing() as people:
            names = remove_recording_from(people, recording, self)
        return ", ".join(names)

    @property
    def people(self) -> People:
        """Whoever is enrolled now, with the system. Other commands build on this."""
        return self._store.people()

    @property
    def recognizer(self) -> Recognizer:
        """The library's system and speakers as they are now."""
        recognizer = Recognizer(self.path, trust=self._store.trusted, jobs=self._jobs)
        return recognizer.with_people(self.people)

    def _everyone_in(
        self, people: People, clips: Sequence[Clip], strictness: Strictness
    ) -> list[Decision]:
        judge_clip = partial(judge_each_person, people, strictness=strictness)
        by_clip = for_each_voice(judge_clip, clips, self._jobs)
        return [decision for decisions in by_clip for decision in decisions]

    def _people_if_any(self) -> People | None:
        """None if nobody is enrolled. A missing file is an error, as its name may be mistyped."""
        if self.path is None and not self._store.exists:
            return None
        people = self._store.people()
        return people if people.names else None

    def _people_or_raise(self) -> People:
        people = self._store.people()
        if not people.names:
            raise SpkframeError(f"{self}: nobody is enrolled. Use `spkframe enroll`.")
        return people

    def _enrolled_name(self, name: str, names: Mapping[str, object]) -> str:
        name = composed(name).strip()
        if name not in names:
            raise SpkframeError(f"{self}: '{name}' is not enrolled. {suggest(name, names)}")
        return name

    @contextmanager
    def _writing(self, *, may_create: bool = False) -> Iterator[Workers]:
        with (
            self._store.locked(may_create=may_create),
            shown_progress() as progress,
            local_workers(self._jobs, progress) as workers,
        ):
            yield workers

    @contextmanager
    def _editing(self) -> Iterator[dict[str, tuple[Voiceprint, ...]]]:
        """Each speaker's voiceprints, to be changed in place."""
        with self._writing() as workers, self._store.editing(workers) as voiceprints:
            yield voiceprints

    def _add(
        self, given: Sequence[Labelled], force: bool, labels: Container[str] = ()
    ) -> Enrolment:
        """`labels` are the names that a diarizer gave, which hold for one recording only."""
        with self._writing(may_create=True) as workers:
            if self._store.exists:
                people = self._store.people()
                notes = self._request.check_agrees(people.system, self)
            else:
                speakers = len({speech.name for speech in given})
                audio = (speech.recording for speech in given)
                system = self._request.new_system(speakers, workers, audio)
                people, notes = People(system), []
                self._store.trusted = True  # Its steps are the caller's own.
                self._store.warns_of_weaker_system = False  # Choosing it has just said why.
            named = with_names_for_labels(people, given, labels)
            people, enrolment = add(people, named, workers, force=force)
            if enrolment.added:
                self._store.save(people)
        return replace(enrolment, notes=(*map(str, notes), *enrolment.notes))
