"""The enrolments and tests that a calibration learns from, cut from a labelled corpus."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.notes import Note
from spkframe._utils.text import counted
from spkframe.data.arrays import even_step
from spkframe.data.corpus import Corpus, Span, Split, Utterance
from spkframe.data.voiceprint import Voiceprint, with_added
from spkframe.engine.execution.workers import Workers
from spkframe.lists import composed
from spkframe.runs.given import few
from spkframe.voices.hearing import clip_of
from spkframe.voices.people import People
from spkframe.voices.sources import made_from, spans_digest

MOST_SPEAKERS = 100
MOST_TESTS = 30
"""Of one speaker. More would add time, and little that is new."""


@dataclass(eq=False)
class LabelledSpeech:
    """Enrolments and tests that share no recording. They are only ever in memory."""

    enrolments: dict[str, tuple[Voiceprint, ...]] = field(default_factory=dict)
    tests: dict[Utterance, Voiceprint] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def labelled_speech(people: People, corpus: Corpus, workers: Workers) -> LabelledSpeech:
    """A speaker with an enrolled name keeps that enrolment, if they have other speech to test."""
    speech = LabelledSpeech()
    totals = [sum(v.seconds for v in voiceprints) for voiceprints in people.voiceprints.values()]
    usual_seconds = median(totals or [np.inf])
    wanted: dict[Utterance, bool] = {}  # Whether each is a test.
    one_session = []
    for name, spoken in _distinct(people, _speakers(corpus, speech.notes), speech.errors).items():
        known = people.voiceprints.get(name, ())
        enrolling = [utterance for utterance in spoken if made_from(Span.of(utterance), known)]
        tests = _apart_from(enrolling, spoken)
        if known and tests:
            speech.enrolments[name] = known
        else:
            enrolling = _enrolment(spoken, usual_seconds)
            tests = _apart_from(enrolling, spoken)
            wanted |= dict.fromkeys(enrolling, False)
        wanted |= dict.fromkeys(tests[:: even_step(len(tests), MOST_TESTS)], True)
        if tests and tests[0].session in {utterance.session for utterance in enrolling}:
            one_session.append(name)
    if one_session:
        speech.notes.append(_one_session_note(one_session))

    def attempt(utterance: Utterance) -> Voiceprint | str:
        clip = clip_of(utterance.recording, [(utterance.start, utterance.stop)])
        purpose = people.system.purpose_of_a_side if wanted[utterance] else "enroll"
        try:
            return people.system.with_all_features(people.system.voiceprint(clip, purpose))
        except AudioError as error:
            return str(clip.blamed(error))

    names = {}
    for utterance, result in zip(
        wanted, workers.map(attempt, list(wanted), "Listening"), strict=True
    ):
        if isinstance(result, str):
            speech.errors.append(result)
        elif wanted[utterance]:
            speech.tests[utterance] = result
        else:
            names[result] = utterance.speaker
    enrolments = with_added(speech.enrolments, names)
    return replace(speech, enrolments=enrolments, errors=list(dict.fromkeys(speech.errors)))


def _speakers(corpus: Corpus, notes: list[Note]) -> dict[str, list[Utterance]]:
    speakers = Split.by_speaker(
        replace(utterance, speaker=composed(utterance.speaker).strip())
        for utterance in corpus.utterances
        if utterance.role not in ("background", "tune")
    )
    if len(speakers) > MOST_SPEAKERS:
        speakers = dict(list(speakers.items())[:: even_step(len(speakers), MOST_SPEAKERS)])
        wording = "Only {count} of the corpus's speakers were used, which is enough."
        notes.append(Note("enough_speakers", wording, count=len(speakers)))
    return speakers


def _distinct(
    people: People, speakers: dict[str, list[Utterance]], errors: list[str]
) -> dict[str, list[Utterance]]:
    """Without repeats, unreadable audio, and audio that the library has under another name."""
    owners = {
        digest: name
        for name in speakers
        for voiceprint in people.voiceprints.get(name, ())
        for digest in voiceprint.digests
    }
    seen = set()
    distinct: dict[str, list[Utterance]] = {name: [] for name in speakers}
    for name, spoken in speakers.items():
        for utterance in spoken:
            try:
                digest = spans_digest([Span.of(utterance)])
            except AudioError as error:
                errors.append(str(error))
                continue
            if owners.get(digest, name) != name:
                errors.append(f"{utterance.recording}: the library has it as '{owners[digest]}'.")
            elif digest not in seen:
                seen.add(digest)
                distinct[name].append(utterance)
    return distinct


def _enrolment(spoken: Sequence[Utterance], seconds: float) -> list[Utterance]:
    """What the corpus marks as such, or else about so many seconds of the first session."""
    if not spoken or any(utterance.role for utterance in spoken):
        return [utterance for utterance in spoken if utterance.role == "enroll"]
    first_session, *other_sessions = Split.by_session(spoken)
    by_recording = defaultdict(list)
    for utterance in first_session:
        by_recording[utterance.recording.digest].append(utterance)
    recordings = list(by_recording.values())
    if not other_sessions:  # About half of them, and at least one, stay for the tests.
        recordings = recordings[: min(len(recordings) - 1, (len(recordings) + 1) // 2)]
    chosen: list[Utterance] = []
    for utterances in recordings:
        for utterance in utterances:
            if sum(taken.stop - taken.start for taken in chosen) < seconds:
                chosen.append(utterance)
    return chosen


def _apart_from(enrolling: Sequence[Utterance], spoken: Iterable[Utterance]) -> list[Utterance]:
    """The tests: from other recordings and, if there are any, from other sessions."""
    recordings = {utterance.recording.digest for utterance in enrolling}
    sessions = {utterance.session for utterance in enrolling}
    tests = [u for u in spoken if u.recording.digest not in recordings and u.role != "enroll"]
    return [test for test in tests if test.session not in sessions] or tests


def _one_session_note(names: Sequence[str]) -> Note:
    return Note(
        "one_session",
        "As far as the corpus says, all recordings of {speakers} share a session ({names}). Voices "
        "score lower on another day, so more will be missed than these figures say. Give each "
        "session a sub-folder.",
        speakers=counted(len(names), "speaker"),
        names=few(names),
    )
