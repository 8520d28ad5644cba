"""Adding recordings to a library's speakers. One bad recording stops no other."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Corpus, Span
from spkframe.data.intervals import merged, overlapped, without
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Voiceprint, with_added
from spkframe.engine.execution.workers import Workers
from spkframe.library.enrolment.corrections import Addition, without_relabelled
from spkframe.library.enrolment.extraction import Spans, extract, is_whole
from spkframe.library.inputs import clean_name
from spkframe.library.results import Enrolment
from spkframe.plugin.people import Verdict
from spkframe.voices.checking import PeopleForCheck
from spkframe.voices.people import People
from spkframe.voices.sources import on_channel, spans_digest

ROUNDING_SECONDS = 0.005
"""Turns in a list overlap by less only because their times were rounded."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """Speech that a user gave under a name."""

    name: str
    spans: Spans
    marked: Spans | None = None
    """The turns as they were given, if overlapped time has been cut from `spans`."""

    @property
    def recording(self) -> Recording:
        return self.spans[0].recording


def labelled_in(corpus: Corpus) -> list[Labelled]:
    """Each speaker's parts of each recording, apart from those that have another role."""
    parts: dict[tuple[str, Recording], list[Span]] = defaultdict(list)
    for utterance in sorted(corpus.utterances, key=lambda utterance: utterance.start):
        if utterance.role in (None, "enroll"):
            span = Span(utterance.recording, utterance.start, utterance.end)
            parts[clean_name(utterance.speaker), utterance.recording].append(span)
    if not parts:
        raise SpkframeError(f"{corpus.name}: it has no speech to enrol.")
    return [Labelled(name, tuple(spans)) for (name, _), spans in parts.items()]


def add(
    people: People, given: Sequence[Labelled], workers: Workers, *, force: bool
) -> tuple[People, Enrolment]:
    """`force` skips the checks that the speech is of the people named."""
    errors: list[str] = []
    alone = _without_overlaps(given, errors)
    fresh, repeated = _without_repeats(people, alone, errors, force=force)
    new = _extracted(people, fresh, workers, errors, force=force)

    # A correction is not checked against the mistake that it corrects.
    confirmed = {spans_digest(speech.spans) for speech in repeated}
    rest, replaced = without_relabelled(people, new, confirmed, workers)
    verdicts = {} if force else _verdicts(rest, new, workers)
    if refused := [addition for addition in new if verdicts.get(addition.voiceprint) == "refused"]:
        errors += [_refusal(rest, addition) for addition in refused]
        new = [addition for addition in new if addition not in refused]
        rest, replaced = without_relabelled(people, new, confirmed, workers)

    changed = people
    failures: dict[str, str] = {}
    if new:
        changed, failures = rest.with_voiceprints(
            with_added(rest.voiceprints, _names(new)), workers
        )
    errors += [f"'{name}' could not be enrolled: {cause}" for name, cause in failures.items()]
    notes = [note for addition in new for note in addition.notes]
    notes += [_doubt(addition) for addition in new if addition.voiceprint in verdicts]
    notes += replaced
    notes += [
        Note("removed", "'{name}' has no speech left, and was removed.", name=name)
        for name in people.names
        if name not in changed.voiceprints
    ]
    notes += _same_voices(rest, changed, workers)
    return changed, Enrolment(
        added=dict(Counter(addition.name for addition in new if addition.name not in failures)),
        repeated=tuple(str(speech.recording) for speech in repeated),
        errors=tuple(errors),
        notes=tuple(map(str, notes)),
    )


def with_names_for_labels(
    people: People, given: Sequence[Labelled], labels: Container[str]
) -> list[Labelled]:
    """`labels` are the names that a diarizer gave, which hold for one recording only."""
    return [
        replace(speech, name=_name_for_label(people, speech)) if speech.name in labels else speech
        for speech in given
    ]


def _name_for_label(people: People, speech: Labelled) -> str:
    """A diarizer's label, with the recording's name added if other audio has that label."""
    whole = on_channel(speech.recording, None)
    try:
        digest, audio = spans_digest(speech.spans), whole.digest
    except AudioError:  # `add` reports it.
        return speech.name

    def is_from_this_audio(voiceprint: Voiceprint) -> bool:
        source = voiceprint.provenance
        return digest in voiceprint.digests or (source is not None and source.audio_digest == audio)

    full = f"{speech.name} of {Path(str(whole)).stem}"
    # There are more of these than speakers, so one is free.
    names = [speech.name, full, *(f"{full} {n + 2}" for n in range(len(people.names)))]
    for name in names:
        if any(map(is_from_this_audio, people.voiceprints.get(name, ()))):
            return name
    return next(name for name in names if name not in people.voiceprints)


def _without_overlaps(given: Sequence[Labelled], errors: list[str]) -> list[Labelled]:
    """Without the time in which two speakers' turns overlap on one channel."""

    def times_of(speech: Labelled) -> Floats:
        return merged(np.array([(span.start, span.end or np.inf) for span in speech.spans], float))

    def lasting(intervals: Floats) -> Floats:
        return intervals[intervals[:, 1] > intervals[:, 0] + ROUNDING_SECONDS]

    turns = defaultdict(list)
    for speech in given:
        if not is_whole(speech.spans):
            turns[speech.recording].append(times_of(speech))
    shared = {key: lasting(overlapped(np.concatenate(times))) for key, times in turns.items()}
    alone = []
    for speech in given:
        recording, times = speech.recording, times_of(speech)
        left = times if is_whole(speech.spans) else without(times, shared[recording])
        if np.array_equal(left, times):
            alone.append(speech)
        elif pieces := lasting(left).tolist():
            cut = tuple(
                Span(recording, start, None if end == np.inf else end) for start, end in pieces
            )
            alone.append(replace(speech, spans=cut, marked=speech.spans))
        else:
            errors.append(
                f"{recording}: '{speech.name}' never speaks alone in it, so it was not added "
                "for them."
            )
    return alone


def _without_repeats(
    people: People, given: Sequence[Labelled], errors: list[str], *, force: bool
) -> tuple[list[Labelled], list[Labelled]]:
    """The speech that is new to its speaker, and the speech that they already have."""
    owners: dict[str, str] = {}
    movable: set[str] = set()
    for name, voiceprints in people.voiceprints.items():
        for voiceprint in voiceprints:
            owners.update(dict.fromkeys(voiceprint.digests, name))
            if not voiceprint.is_pooled:
                movable.update(voiceprint.digests)
    fresh, repeated = [], []
    for speech in given:
        try:
            digest = spans_digest(speech.spans)
        except AudioError as error:
            errors.append(str(error))
            continue
        # One whole file under two names is more often a stray copy than a correction.
        may_move = digest in movable and (force or not is_whole(speech.spans))
        if owners.get(digest) == speech.name:
            repeated.append(speech)
        elif digest not in owners or may_move:
            owners[digest] = speech.name
            movable.discard(digest)
            fresh.append(speech)
        else:
            remedy = "Add --force to move it" if digest in movable else "Remove the wrong speaker"
            errors.append(
                f"{speech.recording}: the same recording is enrolled as '{owners[digest]}', so it "
                f"was not added to '{speech.name}'. {remedy}."
            )
    return fresh, repeated


def _extracted(
    people: People, given: Sequence[Labelled], workers: Workers, errors: list[str], *, force: bool
) -> list[Addition]:
    def attempt(speech: Labelled) -> Addition | str:
        try:
            voiceprint, notes = extract(people.system, speech.spans, force=force, jobs=workers.jobs)
        except AudioError as error:
            return str(error)
        return Addition(speech.name, speech.recording, voiceprint, notes, speech.marked)

    results = list(workers.map(attempt, given, "Reading"))
    errors += [result for result in results if isinstance(result, str)]
    return [result for result in results if isinstance(result, Addition)]


def _names(new: Sequence[Addition]) -> dict[Voiceprint, str]:
    return {addition.voiceprint: addition.name for addition in new}


def _verdicts(
    people: People, new: Sequence[Addition], workers: Workers
) -> Mapping[Voiceprint, Verdict]:
    if not people.system.is_calibrated:
        return {}
    return people.system.enrolment_check.verdicts(PeopleForCheck(people, workers), _names(new))


def _same_voices(before: People, after: People, workers: Workers) -> list[Note]:
    if not after.system.is_calibrated:
        return []
    check = after.system.enrolment_check
    pairs = check.names_of_one_voice(
        PeopleForCheck(before, workers), PeopleForCheck(after, workers)
    )
    wording = "'{name}' sounds like '{other}'. If they are one person, use `speakers --rename`."
    return [Note("same_voice", wording, name=name, other=other) for name, other in pairs]


def _refusal(people: People, addition: Addition) -> str:
    reference = "" if addition.name in people.voiceprints else "the other recordings of "
    return (
        f"{addition.recording}: this does not sound like {reference}'{addition.name}', so it was "
        "not added. If it is them, add --force."
    )


def _doubt(addition: Addition) -> Note:
    return Note(
        "unlike_speaker",
        "{recording}: added, although it sounds unlike '{name}'. If it is someone else, take it "
        "out with `spkframe speakers LIBRARY --remove-recording`.",
        recording=addition.recording,
        name=addition.name,
    )
