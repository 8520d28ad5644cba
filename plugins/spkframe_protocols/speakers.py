"""What the protocols share: each speaker's audio by the clock, and the roles that are drawn."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeAlias

from spkframe.plugin import Note, Span, Utterance

Spans: TypeAlias = tuple[Span, ...]
Speakers: TypeAlias = Mapping[str, Sequence[Utterance]]
TOLERANCE = 1e-6
"""Seconds. Sums of durations are not exact."""


def duration(parts: Iterable[Utterance | Span]) -> float:
    return sum(part.stop - part.start for part in parts)


def after(utterances: Iterable[Utterance], seconds: float) -> Iterator[Span]:
    """All but the first `seconds`."""
    for utterance in utterances:
        if seconds < utterance.stop - utterance.start:
            start = utterance.start + max(seconds, 0.0)
            yield Span(utterance.recording, start, utterance.end, utterance.session)
        seconds -= utterance.stop - utterance.start


def even_shares(sessions: Sequence[Sequence[Utterance]], seconds: float) -> list[float]:
    """[session] s: `seconds` in equal parts. What a short session lacks, the others make up."""
    lengths = [duration(session) for session in sessions]
    shares = [0.0] * len(sessions)
    for done, index in enumerate(sorted(range(len(sessions)), key=lengths.__getitem__)):
        shares[index] = min(lengths[index], seconds / (len(sessions) - done))
        seconds -= shares[index]
    return shares


def interleaved(sources: Iterable[Iterator[Spans]]) -> Iterator[Spans]:
    """One from each source, then a second from each, so that any prefix covers them evenly."""
    return filter(None, chain.from_iterable(zip_longest(*sources)))


def published_parts(
    utterances: Sequence[Utterance],
) -> tuple[list[Utterance], list[Utterance]] | None:
    """The utterances that the literature trains on and tests on, if the corpus marks them."""
    training = [utterance for utterance in utterances if utterance.custom_role == "enroll"]
    tests = [utterance for utterance in utterances if utterance.custom_role == "test"]
    return (training, tests) if training and tests else None


@dataclass(frozen=True)
class Plan:
    """What a protocol can cut from one speaker. Only `tests` may depend on the test length."""

    enrolment: Spans = ()
    tests: Sequence[Spans] = ()
    nontarget_only: bool = False
    """The speaker cannot be enrolled, but can be an impostor or in the background."""
    same_session: bool = False
    """No session is left to test on, so the speaker is among the first to be set aside."""

    def shared_sessions(self) -> set[str | None]:
        tested = {span.session for test in self.tests for span in test}
        return tested & {span.session for span in self.enrolment}


@dataclass(frozen=True)
class Roles:
    targets: list[str]
    impostors: list[str]
    background: list[str]
    tuning: list[str]


def speaker_seed(seed: int, speaker: str) -> int:
    """For random numbers that do not change with who else is in the corpus."""
    return int.from_bytes(hashlib.sha256(f"{seed} {speaker!a}".encode()).digest())


def draw(speakers: Speakers, plans: Mapping[str, Plan], seed: int) -> list[str]:
    """The usable speakers in random order, with those who cannot enrol last.

    The sexes are spread evenly, so that even a few background speakers include both.
    """
    groups = defaultdict(list)
    for name in sorted(plans, key=lambda name: speaker_seed(seed, name)):
        if plans[name].enrolment or plans[name].nontarget_only:
            groups[plans[name].nontarget_only, speakers[name][0].sex].append(name)
    # Each group is spaced evenly between 0 and 1, so that sorting interleaves the groups.
    places = {
        name: (nontarget_only, (rank + 0.5) / len(names))
        for (nontarget_only, _), names in groups.items()
        for rank, name in enumerate(names)
    }
    return sorted(places, key=places.__getitem__)


def roles_note(speakers_by_role: Mapping[str, Sequence[str]]) -> Note:
    counts = [f"{len(names)} {role}" for role, names in speakers_by_role.items() if names]
    return Note("routine", "Speakers: {counts}.", counts=", ".join(counts))


def session_note(shared: Sequence[set[str | None]]) -> Note:
    """`shared` has, for each tested speaker, the sessions in both the enrolment and the tests."""
    count = sum(map(bool, shared))
    if not count:
        return Note("routine", "Enrolment and test come from different sessions.")
    who = "" if count == len(shared) else f" for {count} of {len(shared)} speakers"
    if any(None in sessions for sessions in shared):
        wording = "Sessions are not labelled, so enrolment and test may share a session{who}."
    else:
        wording = "Enrolment and test share a session{who}, which flatters every system."
    return Note("sessions", wording, who=who)
