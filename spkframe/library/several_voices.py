"""Recordings in which several people speak: each voice is judged alone."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from spkframe._utils.errors import AudioError
from spkframe.data.recording import Recording
from spkframe.engine.clip import Clip
from spkframe.engine.windows import windowers
from spkframe.engine.workers import local_workers, meanwhile
from spkframe.library.contents import Contents
from spkframe.library.diarization.voices import SHORT_SECONDS, voices
from spkframe.library.judging import Verdict, judge
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import Identification, Verification, VoiceFound
from spkframe.library.sound import clip_of
from spkframe.recipe.stored import ready_systems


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


def verdicts(contents: Contents, recording: Recording, jobs: int | None) -> list[Verdict]:
    """For each voice that can be judged."""
    with meanwhile(contents.enrolled.warm_up):
        clips = clips_by_voice(contents, recording, jobs)

        def judged(clip: Clip) -> Verdict | None:
            try:
                return judge(contents, clip)
            except AudioError:
                if clip is clips[0]:
                    raise
                return None

        with local_workers(jobs) as workers:
            return list(filter(None, workers.map(judged, clips, "")))


def identification(found: Sequence[Verdict], threshold: float | None) -> Identification:
    """Voices that get one name are one person."""
    answers = [voice.identification(threshold) for voice in found]
    people: dict[str | int, tuple[Identification, float]] = {}
    for number, answer in enumerate(answers):
        person = number if answer.speaker is None else answer.speaker
        first, seconds = people.get(person, (answer, 0.0))
        people[person] = first, round(seconds + answer.seconds, 2)
    ranked = sorted(people.values(), key=lambda each: -each[1])
    main, seconds = ranked[0]
    return replace(
        main,
        seconds=seconds,
        notes=main.notes + (f"{len(ranked)} voices",) * (len(ranked) > 1),
        speakers=tuple(VoiceFound(a.speaker, total, a.score, a.closest) for a, total in ranked),
    )


def verification(found: Sequence[Verdict], name: str, threshold: float | None) -> Verification:
    answers = [voice.verification(name, threshold) for voice in found]
    best = max(answers, key=lambda each: (each.accepted, each.score))
    notes = (f"the best of {len(found)} voices",) * (len(found) > 1)
    return replace(best, notes=best.notes + notes, voices=len(found))
