"""Recordings in which several people speak: each voice is judged alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

from spkframe._utils.errors import AudioError
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.windows import windowers
from spkframe.library.contents import Contents
from spkframe.library.diarization.voices import SHORT_SECONDS, voices
from spkframe.library.inputs import clip_of
from spkframe.library.judging import Verdict, judge
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import Identification, Verification
from spkframe.recipe.stored import ready_systems

T = TypeVar("T")


def clips_by_voice(contents: Contents, recording: Recording, jobs: int | None) -> list[Clip]:
    """A clip for each person, whoever speaks most first. One voice gives the whole recording."""
    if recording.info.seconds < SHORT_SECONDS:
        return [clip_of(recording)]
    embeds = windowers(contents.system, contents.enrolled.seed)
    recognizer = Recognizer().holding(contents) if embeds else _plainest()
    with local_workers(jobs) as workers:
        return [
            clip_of(recording, v.intervals) for v in voices(recognizer, recording, workers=workers)
        ]


@cache
def _plainest() -> Recognizer:
    """Tells voices apart for a system without embeddings. The last one needs no download."""
    return Recognizer(ready_systems()[-1], jobs=1)


def each_voice(
    work: Callable[[Clip], T], contents: Contents, recording: Recording, jobs: int | None
) -> list[T]:
    """`work` on each voice. One that it cannot use is left out, unless that is the main voice."""
    clips = clips_by_voice(contents, recording, jobs)

    def attempt(clip: Clip) -> T | None:
        try:
            return work(clip)
        except AudioError as error:
            if clip is clips[0]:
                raise clip.blamed(error) from None
            return None

    with local_workers(jobs) as workers:
        return [each for each in workers.map(attempt, clips, "") if each is not None]


def verdicts(contents: Contents, recording: Recording, jobs: int | None) -> list[Verdict]:
    """For each voice that can be judged."""
    return each_voice(partial(judge, contents), contents, recording, jobs)


def identification(found: Sequence[Verdict], threshold: float | None) -> Identification:
    """Voices that get one name are one person."""
    answers = [voice.identification(threshold) for voice in found]
    people: dict[str | int, tuple[Identification, float]] = {}
    for number, answer in enumerate(answers):
        person = number if answer.speaker is None else answer.speaker
        first, seconds = people.get(person, (answer, 0.0))
        people[person] = first, round(seconds + answer.seconds, 2)
    ranked = sorted(people.values(), key=lambda each: -each[1])
    count = (f"{len(ranked)} voices",) * (len(ranked) > 1)
    speakers = tuple(
        replace(answer.speakers[0], seconds=seconds, notes=answer.notes + count)
        for answer, seconds in ranked
    )
    main = speakers[0]
    return replace(ranked[0][0], seconds=main.seconds, notes=main.notes, speakers=speakers)


def verification(found: Sequence[Verdict], name: str, threshold: float | None) -> Verification:
    answers = [voice.verification(name, threshold) for voice in found]
    best = max(answers, key=lambda each: (each.accepted, each.score))
    people = len(identification(found, None).speakers)
    notes = (f"the best of {people} voices",) * (people > 1)
    return replace(best, notes=best.notes + notes, voices=people)
