"""The protocol of the 1996 NIST evaluation, as Lin et al. describe it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, combinations, islice
from math import floor
from statistics import median
from typing import Literal

from spkframe.plugin import Analyze, Corpus, Note, NotOffered, Rng, Span, Split, Utterance, option
from spkframe_protocols.base import SpeakerProtocol
from spkframe_protocols.speakers import (
    TOLERANCE,
    Plan,
    Speakers,
    after,
    duration,
    even_shares,
    interleaved,
)

MIN_NONTARGET_SECONDS = 30.0
"""The least audio that makes a useful impostor or background speaker."""
TOO_SHORT_SHARE = 0.1
"""Fitted durations may be too long for this share of speakers, or for all who never enrol."""
MIN_TESTS, MIN_SECONDS = 3, 1.0
TRAINING_SESSIONS = {
    "one_session": "in one session",
    "one_handset": "in two sessions on one handset",
    "two_handsets": "in two sessions on different handsets",
    "several_sessions": "in two or more sessions",
}


@dataclass(frozen=True)
class Nist96(SpeakerProtocol):
    """NIST 1996: two minutes to enrol, tests from other sessions, and unknown impostors.

    Durations count raw audio, pauses included. Each test comes from one session. A speaker who has
    no other session is tested on what the enrolment left over, and the table says so.
    """

    name = "nist96"

    train_seconds: float = option(120.0, "Audio that enrols a speaker", minimum=0.1)
    training: Literal["one_session", "one_handset", "two_handsets", "several_sessions"] = option(
        "one_session", "Where the enrolment comes from; sessions give equal parts"
    )
    max_tests: int | None = option(40, "The most tests of one speaker", minimum=1)
    impostor_share: float = option(
        0.15, "Share of the speakers who are tested but never enrolled", minimum=0, maximum=1
    )
    background_share: float = option(
        0.2, "Share of the speakers who give background speech", minimum=0, maximum=1
    )

    fit_durations: bool = option(
        False, "Shorten enrolments and tests if many speakers have too little audio for them"
    )

    def cut(self, corpus: Corpus, rng: Rng, analyze: Analyze) -> Split:
        fitted = self._fitted(Split.by_speaker(corpus.utterances)) if self.fit_durations else self
        split = SpeakerProtocol.cut(fitted, corpus, rng, analyze)
        if fitted == self:
            return split
        wording = (
            "To suit this corpus, enrolments last {fitted.train_seconds:g} s and tests "
            "{fitted.test_seconds:g} s, in place of {asked.train_seconds:g} s and "
            "{asked.test_seconds:g} s."
        )
        note = Note("durations", wording, fitted=fitted, asked=self)
        return replace(split, notes=(note, *split.notes))

    def _fitted(self, speakers: Speakers) -> "Nist96":
        """With durations that enough speakers can give."""
        durations = []  # The seconds that each speaker has for an enrolment and for tests.
        for spoken in speakers.values():
            longest, *others = sorted(map(duration, Split.by_session(spoken)), reverse=True)
            # A lone session must give the tests too: half of it, or as little as they need.
            for_tests = sum(others) or min(longest / 2, MIN_TESTS * self.test_seconds)
            durations.append((longest if others else longest - for_tests, for_tests))
        if not durations:
            return self
        never_enrolled = max(self.impostor_share + self.background_share, TOO_SHORT_SHARE)
        too_short = min(int(never_enrolled * len(durations)), len(durations) - 1)
        for_enrolment, test_totals = zip(*sorted(durations)[too_short:], strict=True)
        train = min(self.train_seconds, max(floor(min(for_enrolment)), MIN_SECONDS))
        half_seconds = floor(2 * median(test_totals) / MIN_TESTS + TOLERANCE)
        test = min(self.test_seconds, max(half_seconds / 2, MIN_SECONDS))
        return replace(self, train_seconds=float(train), test_seconds=test)

    def plan(self, speakers: Speakers, seed: int, analyze: Analyze) -> dict[str, Plan]:
        has_handsets = any(utterance.handset for utterance in chain(*speakers.values()))
        if "handset" in self.training and not has_handsets:
            raise NotOffered(
                f"The corpus has no handset labels, which protocol.training = {self.training} "
                "needs. It offers one_session or several_sessions."
            )
        return {name: self._plan(Split.by_session(spoken)) for name, spoken in speakers.items()}

    def enrolment_needs(self) -> str:
        return f"{self.train_seconds:g} s {TRAINING_SESSIONS[self.training]}"

    def remedy(self, speakers: Speakers) -> str:
        longest = median(
            max(map(duration, Split.by_session(spoken)), default=0) for spoken in speakers.values()
        )
        half = max(1, int(longest / 2))
        advice = (
            f"Lower protocol.train_seconds, for example with --set protocol.train_seconds={half}"
            if half < self.train_seconds
            else "Lower protocol.test_seconds or protocol.train_seconds"
        )
        return (
            f"A typical speaker's longest session has {longest:.0f} s, and a test takes "
            f"{self.test_seconds:g} s. {advice}, or choose another protocol.training."
        )

    def _plan(self, sessions: Sequence[Sequence[Utterance]]) -> Plan:
        chosen = self._training_sessions(sessions)
        training = [sessions[index] for index in chosen]
        shares = list(zip(training, even_shares(training, self.train_seconds), strict=True))
        enrolment = tuple(
            span
            for session, share in shares
            for span in next(Span.pieces(after(session, 0), share), ())
        )
        others = [after(other, 0) for index, other in enumerate(sessions) if index not in chosen]
        sources = others or [after(session, share) for session, share in shares]
        tests = interleaved(Span.pieces(source, self.test_seconds) for source in sources)
        least = self.test_seconds if self.fit_durations else MIN_NONTARGET_SECONDS
        return Plan(
            enrolment,
            list(islice(tests, self.max_tests)),
            nontarget_only=not enrolment and sum(map(duration, sessions)) >= least,
            same_session=not others,
        )

    def _training_sessions(self, sessions: Sequence[Sequence[Utterance]]) -> Sequence[int]:
        """The first sessions that together are long enough, or none."""
        lengths = [duration(session) for session in sessions]
        needed = self.train_seconds - TOLERANCE
        if self.training == "one_session":
            return [index for index, length in enumerate(lengths) if length >= needed][:1]
        if self.training == "several_sessions":
            for count, total in enumerate(accumulate(lengths), 1):
                if count >= 2 and total >= needed:
                    return range(count)
            return ()
        labelled = [index for index, session in enumerate(sessions) if session[0].handset]
        for first, second in combinations(labelled, 2):
            same_handset = sessions[first][0].handset == sessions[second][0].handset
            fits = same_handset if self.training == "one_handset" else not same_handset
            if fits and lengths[first] + lengths[second] >= needed:
                return first, second
        return ()
