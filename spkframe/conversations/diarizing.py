"""Who speaks when, with the names that a library knows."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Integral

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe._utils.text import counted
from spkframe.conversations.diarization import Diarization
from spkframe.data.recording import Turn
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.diarization.listening import listen
from spkframe.engine.pipeline.diarization.sides import Side, sides
from spkframe.engine.pipeline.diarization.voices import BRIDGED_SECONDS, Voice, separate
from spkframe.engine.pipeline.embeddings import gives_embeddings, span_embedders
from spkframe.library.contents import Contents
from spkframe.library.inputs import AudioInput, PathLike, as_recording
from spkframe.library.library import Library
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import Identification

NAMING_SECONDS = 60
"""Of each voice. More would not change its name."""


def diarize(
    audio: AudioInput,
    library: Library | PathLike | None = None,
    *,
    speakers: int | None = None,
    recognizer: Recognizer | None = None,
    jobs: int | None = None,
) -> Diarization:
    """Find how many people speak in a recording, and when.

    People whom `library` knows get their names, and the others are `speaker 1`, `speaker 2` and so
    on. `speakers` fixes their number. `recognizer` tells the voices apart; by default that is the
    library's system, or the default one. A recording without speech has no turns, and an
    unreadable one raises `AudioError`.
    """
    if speakers is not None and not (isinstance(speakers, Integral) and speakers > 0):
        raise SpkframeError(f"The number of speakers must be 1 or more, not {speakers!r}.")
    if library is not None and not isinstance(library, Library):
        library = Library(library, jobs=jobs)
    if jobs is None and (given := recognizer or (library and library.recognizer)):
        jobs = given.jobs
    recording, contents = as_recording(audio), _system(recognizer, library)
    parts = span_embedders(contents.enrolled)
    with shown_progress() as progress, local_workers(jobs, progress) as workers:
        apart = sides(recording) if speakers != 1 else [Side(recording)]
        heard = {side: listen(side, parts, workers, finely=speakers != 1) for side in apart}
        spoken = {side: each for side, each in heard.items() if each.windows}
        if not spoken:
            cause = next(iter(heard.values())).cause
            return Diarization(recording, (), f"No speech was found: {cause}.")
        voices = separate(contents.enrolled, list(spoken.values()), speakers)
        found = [(side, voice) for side, own in zip(spoken, voices, strict=True) for voice in own]
        found.sort(key=lambda each: each[1].intervals[0])
        answers = list(workers.map(lambda each: _identify(library, *each), found, "Naming"))
    names = _names(answers, library, distinct=speakers is not None)
    turns = [
        Turn(start, end, name, channel=side.channel)
        for (side, voice), name in zip(found, names, strict=True)
        for start, end in voice.intervals
    ]
    note = ""
    if speakers and len(found) < speakers:
        note = f"There is too little speech to tell {counted(speakers, 'speaker')} apart."
    return Diarization(recording, _in_order(turns), note)


def _system(recognizer: Recognizer | None, library: Library | None) -> Contents:
    """A library whose system has no embeddings only names the voices."""
    given = recognizer if library is None else recognizer or library.recognizer
    if given is not None and gives_embeddings(given.system):
        return given.contents
    if recognizer is not None:
        raise SpkframeError(
            f"The system '{recognizer.contents.name}' has no embeddings, which diarizing needs. "
            "Choose another, or leave out --recipe."
        )
    return Recognizer().contents


def _identify(library: Library | None, side: Side, voice: Voice) -> Identification | None:
    if library is not None:
        with suppress(AudioError):
            return library.identify_voice(side.recording, voice.sampled(NAMING_SECONDS))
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


def _in_order(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    """With those joined that naming has made one."""
    joined: list[Turn] = []
    for turn in sorted(turns, key=lambda each: (each.channel or 0, each.start)):
        last = joined[-1] if joined else None
        same = last and (last.speaker, last.channel) == (turn.speaker, turn.channel)
        if last and same and turn.start - last.end < BRIDGED_SECONDS:
            joined[-1] = replace(last, end=turn.end)
        else:
            joined.append(turn)
    return tuple(sorted(joined, key=lambda each: each.start))
