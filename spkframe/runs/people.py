"""How a run measures an enrolment check or a live rule, if its system names one."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.corpus import Conversation, Span
from spkframe.data.decision import USUAL
from spkframe.data.intervals import as_pairs, merged, overlapped, without
from spkframe.data.recording import Recording, Turn
from spkframe.data.turns import times_by_speaker
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.sides import Passages, Side
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.people import LiveRule
from spkframe.plugin.system import Pipeline, System
from spkframe.voices.checking import PeopleForCheck
from spkframe.voices.hearing import hear
from spkframe.voices.live import LiveFeed
from spkframe.voices.people import People
from spkframe.voices.system import VoiceSystem

LIVE_ENROLMENT_SECONDS = 10
LIVE = Note(
    "live",
    "Each speaker was enrolled from their first {seconds} s in the true turns, and the "
    "conversation was then followed live. Answers count only while somebody speaks.",
    seconds=LIVE_ENROLMENT_SECONDS,
)


def checked_enrolments(
    steps: System, driver: Driver, split: ShardedSplit
) -> tuple[ShardedSplit, Note]:
    """Without the enrolments' recordings that a new library would refuse."""
    system, workers = VoiceSystem.with_background(steps, driver, split), driver.workers.local
    if not system.is_calibrated:
        raise SpkframeError("Its enrolment check needs a calibration. End its normalizers in one.")
    parts: dict[tuple[str, Recording], list[Span]] = defaultdict(list)
    for model in split.split.enrolments:
        for span in model.spans:
            parts[model.name, span.recording].append(span)
    voiceprints = workers.map(
        lambda spans: _enrolment(system, spans), list(parts.values()), "Checking"
    )
    sources = {
        voiceprint: part for voiceprint, part in zip(voiceprints, parts, strict=True) if voiceprint
    }
    names = {voiceprint: name for voiceprint, (name, _) in sources.items()}
    verdicts = system.enrolment_check.verdicts(PeopleForCheck(People(system), workers), names)
    refused = {sources[voiceprint] for voiceprint in verdicts if verdicts[voiceprint] == "refused"}
    enrolments = []
    for model in split.split.enrolments:
        kept = tuple(span for span in model.spans if (model.name, span.recording) not in refused)
        enrolments.append(replace(model, spans=kept or model.spans))
    wording = "The enrolment check refused {refused} of {all} recordings."
    note = Note("enrolment_check", wording, refused=len(refused), all=len(sources))
    return ShardedSplit(replace(split.split, enrolments=tuple(enrolments))), note


def live_turns(system: VoiceSystem, rule: LiveRule, conversation: Conversation) -> list[Turn]:
    """Whom a stream names while somebody speaks. Speakers are numbered, and `unknown` is 0."""
    recording = conversation.recording
    speaking = [merged(times) for times in times_by_speaker(conversation.turns).values()]
    everyone = np.concatenate(speaking)
    voiceprints = {}
    for number, times in enumerate(speaking, 1):
        alone = [
            Span(recording, *interval)
            for interval in as_pairs(without(times, overlapped(everyone)))
        ]
        first = next(Span.pieces(alone, LIVE_ENROLMENT_SECONDS), alone)
        if first:
            with suppress(AudioError):
                heard = hear(system, _clip(first), "enroll")
                voiceprints[str(number)] = (system.with_all_features(heard),)
    people, _ = People(system).with_voiceprints(voiceprints, Workers())

    feed = LiveFeed(lambda: people if people.names else None, Pipeline.sample_rate, USUAL, rule)
    changes: list[tuple[float, str]] = []
    for _, audio in Passages(Side(recording), feed.rate):
        changes += [(time, decision.speaker or "0") for time, decision in feed.add(audio.samples)]
    silence = without(np.array([[0, feed.seconds]]), everyone)
    return [
        Turn(start, end, speaker)
        for (since, speaker), (until, _) in pairwise([*changes, (feed.seconds, "")])
        for start, end in without(np.array([[since, until]]), silence).tolist()
    ]


def _enrolment(system: VoiceSystem, spans: Sequence[Span]) -> Voiceprint | None:
    """Of some spans of one recording. None if they are of no use."""
    with suppress(AudioError):
        clip = _clip(spans)
        voiceprint = system.with_all_features(system.voiceprint(clip, "enroll"))
        return replace(voiceprint, quality={"seconds": clip.seconds})
    return None


def _clip(spans: Sequence[Span]) -> Clip:
    return Clip(spans[0].recording, [(span.start, span.stop) for span in spans])
