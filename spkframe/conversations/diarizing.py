"""Who speaks when, with the names that a library knows."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe._utils.text import counted
from spkframe.conversations.diarization import Diarization
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.diarization.diarizer import (
    Diarizer,
    SpeakerCount,
    Voice,
    Voices,
    turns_of,
)
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.library.choosing import with_settings
from spkframe.library.inputs import AudioInput, PathLike, as_recording
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import Identification
from spkframe.library.thresholds import Rate, checked_rate

NAMING_SECONDS = 60
"""Of each voice. More would not change its name."""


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
    count, rate = SpeakerCount.of(speakers), checked_rate(false_accept)
    if rate is not None and library is None:
        raise SpkframeError(
            "--false-accept is for the names of --library. Add it, or leave this out."
        )
    if library is not None and not isinstance(library, Library):
        library = Library(library, jobs=jobs)
    if jobs is None and (given := recognizer or (None if library is None else library.recognizer)):
        jobs = given.jobs
    recording, diarizer = as_recording(audio), diarizer_of(recognizer, library, settings)
    with shown_progress() as progress, local_workers(jobs, progress) as workers:
        sides, found = diarizer.diarize(recording, workers, count)
        by_channel = {side.channel: side.recording for side in sides}
        answers = list(
            workers.map(
                lambda v: identify_voice(library, by_channel[v.channel], v, rate),
                found.voices,
                "Naming",
            )
        )
    names = list(_names(answers, library, distinct=False))
    if len(set(names)) < count.fewest:
        names = list(_names(answers, library, distinct=True))
    # Names that join two voices settle the count better than the clusterer could.
    other = found.next_best_count if len(set(names)) == len(names) else None
    return Diarization(recording, turns_of(found.voices, names), _note(found, count, other), other)


def diarizer_of(
    recognizer: Recognizer | None,
    library: Library | None,
    settings: Mapping[str, Any] | None = None,
) -> Diarizer:
    """A library whose system has no embeddings only names the voices."""
    given = recognizer if library is None else recognizer or library.recognizer
    if recognizer is not None and not gives_embeddings(recognizer.system):
        raise SpkframeError(
            f"The system '{recognizer.contents.name}' has no embeddings, which diarizing needs. "
            "Choose another, or leave out --recipe."
        )
    embedder = given if given is not None and gives_embeddings(given.system) else Recognizer()
    system = with_settings((given or embedder).system, settings or {})
    return Diarizer.of(embedder.contents.enrolled, system)


def _note(found: Voices, count: SpeakerCount, other: int | None) -> str:
    if not found.voices:
        return f"No speech was found: {found.cause}."
    if found.warning:
        return found.warning
    if len(found.voices) < count.fewest:
        return f"There is too little speech to tell {counted(count.fewest, 'speaker')} apart."
    if other:
        return f"The count is doubtful: it may be {other}. If you know it, give --speakers."
    return ""


def identify_voice(
    library: Library | None, side: Recording, voice: Voice, false_accept: float | None
) -> Identification | None:
    if library is not None and voice.alone:
        with suppress(AudioError):
            return library.identify_voice(
                side, voice.sampled(NAMING_SECONDS), false_accept=false_accept
            )
    return None


def _names(
    answers: Sequence[Identification | None], library: Library | None, *, distinct: bool
) -> Iterator[str]:
    """Voices that get one name are one person, unless they are known to be `distinct`."""
    taken = set() if library is None else {str(name) for name in library.recognizer.classes_}
    numbered = (name for n in itertools.count(1) if (name := f"speaker {n}") not in taken)
    named = sorted((each for each in answers if each and each.speaker), key=lambda each: each.score)
    best = {each.speaker: each for each in named}
    for answer in answers:
        if answer and answer.speaker and (not distinct or best[answer.speaker] is answer):
            yield answer.speaker
        else:
            yield next(numbered)
