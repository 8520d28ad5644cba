"""Who speaks when, with the names that a library knows."""

import itertools
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe._utils.text import counted
from spkframe.conversations.diarization import Diarization
from spkframe.data.decision import Decision, Rate, Strictness
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount
from spkframe.engine.pipeline.diarization.diarizer import DiarizedVoices, Diarizer, Voice, turns_of
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.library.inputs import AudioInput, PathLike, as_recording
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer
from spkframe.library.systems.settings import with_settings
from spkframe.voices.hearing import clip_of_voice
from spkframe.voices.judging import best_for_each_name, judge_if_possible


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
    count, strictness = SpeakerCount.of(speakers), Strictness.of(false_accept=false_accept)
    if false_accept is not None and library is None:
        raise SpkframeError(
            "--false-accept is for the names of --library. Add it, or leave this out."
        )
    if library is not None and not isinstance(library, Library):
        library = Library(library, jobs=jobs)
    of_library = None if library is None else library.recognizer
    people = None if library is None else library.people
    if jobs is None and (given := recognizer or of_library):
        jobs = given.jobs
    recording, diarizer = as_recording(audio), _diarizer(recognizer, of_library, settings or {})

    def judged(voice: Voice) -> Decision | None:
        return judge_if_possible(people, clip_of_voice(recording, voice), strictness)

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
    if len(set(labels)) < len(labels):
        heard = replace(heard, next_best_count=None)
    turns = turns_of(heard.voices, labels)
    return Diarization(recording, turns, _note(heard, count), heard.next_best_count)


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


def _note(heard: DiarizedVoices, count: SpeakerCount) -> str:
    if not heard.voices:
        return f"No speech was found: {heard.cause}."
    if heard.warning:
        return str(heard.warning)
    if len(heard.voices) < count.fewest:
        return f"There is too little speech to tell {counted(count.fewest, 'speaker')} apart."
    if other := heard.next_best_count:
        return f"The count is doubtful: it may be {other}. If you know it, give --speakers."
    return ""
