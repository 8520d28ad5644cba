"""The protocol of the 1996 NIST evaluation, as paper B describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, islice
from statistics import median
from typing import Literal

from spkframe.plugin import Analyze, NotOffered, Utterance, option
from spkframe_protocols.base import SpeakerProtocol
from spkframe_protocols.material import (
    TOLERANCE,
    after,
    by_session,
    duration,
    even_shares,
    in_turn,
    pieces,
)
from spkframe_protocols.roles import Plan, Speakers

SPARE_SECONDS = 30.0
"""The least audio that makes a useful impostor or background speaker."""
SOURCES = {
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

    def plan(self, speakers: Speakers, seed: int, analyze: Analyze) -> dict[str, Plan]:
        has_handsets = any(each.handset for spoken in speakers.values() for each in spoken)
        if "handset" in self.training and not has_handsets:
            raise NotOffered(
                f"The corpus has no handset labels, which protocol.training = {self.training} "
                "needs. It offers one_session or several_sessions."
            )
        return {name: self._plan(by_session(spoken)) for name, spoken in speakers.items()}

    def enrolment_needs(self) -> str:
        return f"{self.train_seconds:g} s {SOURCES[self.training]}"

    def remedy(self, speakers: Speakers) -> str:
        longest = median(max(map(duration, by_session(s)), default=0) for s in speakers.values())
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
            span for session, share in shares for span in next(pieces(after(session, 0), share), ())
        )
        others = [after(each, 0) for index, each in enumerate(sessions) if index not in chosen]
        sources = others or [after(session, share) for session, share in shares]
        tests = in_turn(pieces(source, self.test_seconds) for source in sources)
        return Plan(
            enrolment,
            list(islice(tests, self.max_tests)),
            spare=not enrolment and sum(map(duration, sessions)) >= SPARE_SECONDS,
            same_session=not others,
        )

    def _training_sessions(self, sessions: Sequence[Sequence[Utterance]]) -> Sequence[int]:
        """The first sessions that together are long enough, or none."""
        lengths = [duration(session) for session in sessions]
        needed = self.train_seconds - TOLERANCE
        if self.training == "one_session":
            return [index for index, length in enumerate(lengths) if length >= needed][:1]
        if self.training == "several_sessions":
            totals = enumerate(accumulate(lengths), 1)
            return range(next((n for n, total in totals if n >= 2 and total >= needed), 0))
        handsets = {
            index: each[0].handset for index, each in enumerate(sessions) if each[0].handset
        }
        for first, second in combinations(handsets, 2):
            fits = (handsets[first] == handsets[second]) == (self.training == "one_handset")
            if fits and lengths[first] + lengths[second] >= needed:
                return first, second
        return ()
