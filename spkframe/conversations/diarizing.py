"""Who speaks when, with the names that a library knows."""

import itertools
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe._utils.text import counted
from spkframe.conversations.diarization import Diarization
from spkframe.data.decision import Decision, Rate, Strictness
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.diarizer import Diarizer, Voice, Voices, turns_of
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.library.inputs import AudioInput, PathLike, as_recording
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer
from spkframe.library.systems.settings import with_settings
from spkframe.voices.hearing import clip_of_voice
from spkframe.voices.judging import judge
from spkframe.voices.people import People

Label = TypeVar("Label")


def diarize(
    audio: AudioInput,
    library: Library | PathLike | None = None,
    *,
    speakers: int | tuple[int, int] | None = None,
    false_accept: Rate | None = None,
    recognizer: Recognizer | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int | None = None,
) -> Diarization:
    """Find how many people speak in a recording, and when.

    People whom `library` knows get their names, and the others are `speaker 1`, `speaker 2` and so
    on. `speakers` is their number, or the fewest and the most. `recognizer` tells the voices apart;
    by default that is the library's system, or the default one. `settings` change its segmenter or
    clusterer, as `--set` does. A recording without speech has no turns, and an unreadable one
    raises `AudioError`. `false_accept` is the share of strangers that may get a name.
    """
    count, asked = SpeakerCount.of(speakers), Strictness.of(false_accept=false_accept)
    if false_accept is not None and library is None:
        raise SpkframeError(
            "--false-accept is for the names of --library. Add it, or leave this out."
        )
    if library is not None and not isinstance(library, Library):
        library = Library(library, jobs=jobs)
    naming = None if library is None else library.recognizer
    people = None if naming is None else naming.people
    if jobs is None and (given := recognizer or naming):
        jobs = given.jobs
    recording, diarizer = as_recording(audio), _diarizer(recognizer, naming, settings or {})

    def judged(voice: Voice) -> Decision | None:
        return judge_voice(people, clip_of_voice(recording, voice), asked)

    with shown_progress() as progress, local_workers(jobs, progress) as workers:
        heard = diarizer.diarize(recording, workers, count)
        decisions = dict(enumerate(workers.map(judged, heard.voices, "Naming")))

    # Voices that get one name are one person, unless that would leave too few.
    enrolled = people.voiceprints if people else ()
    names = {
        n: decision.closest for n, decision in decisions.items() if decision and decision.accepted
    }
    labels = _labels(len(heard.voices), names, enrolled)
    if len(set(labels)) < count.fewest:
        labels = _labels(len(heard.voices), best_for_each_name(decisions), enrolled)
    # Names that join two voices settle the count better than the clusterer could.
    other = heard.next_best_count if len(set(labels)) == len(labels) else None
    return Diarization(recording, turns_of(heard.voices, labels), _note(heard, count, other), other)


def judge_voice(people: People | None, clip: Clip | None, asked: Strictness) -> Decision | None:
    """None if there is nobody to compare with, or too little of the voice."""
    if people and people.names and clip:
        with suppress(AudioError):
            return judge(people, clip, asked)
    return None


def best_for_each_name(decisions: Mapping[Label, Decision | None]) -> dict[Label, str]:
    """The names of one recording's voices. Of two voices that get one name, the closer has it."""
    named = {label: d for label, d in decisions.items() if d is not None and d.accepted}
    worst_first = sorted(named, key=lambda label: named[label].score)
    best = {named[label].closest: label for label in worst_first}
    return {label: name for name, label in best.items()}


def _labels(count: int, names: Mapping[int, str], enrolled: Container[str]) -> list[str]:
    """For each of so many voices: its name, or else the next `speaker N` that is nobody's name."""
    numbered = (f"speaker {number}" for number in itertools.count(1))
    free = (label for label in numbered if label not in enrolled)
    return [names.get(voice) or next(free) for voice in range(count)]


def _diarizer(
    recognizer: Recognizer | None, of_library: Recognizer | None, settings: Mapping[str, Any]
) -> Diarizer:
    """A library whose system has no embeddings only names the voices."""
    if recognizer is not None and not gives_embeddings(recognizer.system):
        raise SpkframeError(
            f"The system '{recognizer.people.about.name}' has no embeddings, which diarizing "
            "needs. Choose another, or leave out --recipe."
        )
    chosen = recognizer or of_library or Recognizer()
    embedder = chosen if gives_embeddings(chosen.system) else Recognizer()
    return Diarizer.of(embedder.people.system, with_settings(chosen.system, settings))


def _note(heard: Voices, count: SpeakerCount, other: int | None) -> str:
    if not heard.voices:
        return f"No speech was found: {heard.cause}."
    if heard.warning:
        return str(heard.warning)
    if len(heard.voices) < count.fewest:
        return f"There is too little speech to tell {counted(count.fewest, 'speaker')} apart."
    if other:
        return f"The count is doubtful: it may be {other}. If you know it, give --speakers."
    return ""
