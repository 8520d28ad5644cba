"""A protocol that counts utterances and never cuts one, as stored embeddings need."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from spkframe.plugin import (
    Analyze,
    Corpus,
    Excerpt,
    NotOffered,
    Protocol,
    Rng,
    Span,
    Split,
    Utterance,
    option,
)
from spkframe_protocols.speakers import roles_note, session_note


class Parts(NamedTuple):
    """Of one speaker."""

    enrolment: list[Utterance]
    tests: list[Utterance]

    def shared_sessions(self) -> set[str | None]:
        """The session that may be in both. None is an unlabelled one."""
        sessions = {utterances[0].session for utterances in self if utterances}
        if None in sessions or not sessions:
            return {None}
        return sessions if len(sessions) == 1 else set()


@dataclass(frozen=True)
class WholeUtterances(Protocol):
    """Enrols each speaker on a few whole utterances of one session, and tests on the others.

    A speaker with one session is tested on the rest of it. Such speakers are the first to be set
    aside for the background. `test_seconds` plays no part.
    """

    name = "utterances"

    enrolments: int = option(3, "The most utterances that enrol a speaker", minimum=1)
    max_tests: int | None = option(None, "The most tests of one speaker", minimum=1)
    background_share: float = option(
        0.0, "Share of the speakers who give background speech", minimum=0, maximum=1
    )
    tuning_share: float = option(
        0.0, "Share of the speakers on whom steps are tuned", minimum=0, maximum=1
    )

    def cut(self, corpus: Corpus, rng: Rng, analyze: Analyze) -> Split:
        order = rng.permutation(len(corpus.utterances))
        by_speaker = Split.by_speaker(corpus.utterances[index] for index in order)
        names = sorted(by_speaker)
        parts = {name: self._parts(by_speaker[name]) for name in names}
        drawn = [names[index] for index in rng.permutation(len(names))]
        # Those with no test, and then those with one session, are the first to be set aside.
        drawn.sort(key=lambda name: (bool(parts[name].tests), not parts[name].shared_sessions()))
        aside = round(self.background_share * len(drawn))
        testable = [name for name in drawn[aside:] if parts[name].tests]
        tuners = max(2, round(self.tuning_share * len(drawn))) if self.tuning_share else 0
        if len(testable) - tuners < 2:
            raise NotOffered(
                f"{corpus.name}: of {len(drawn)} speakers, {aside} are background and {tuners} for "
                "tuning, which leaves fewer than two with an utterance to enrol and one to test. "
                "Add speakers, or lower protocol.background_share or protocol.tuning_share."
            )
        others, tuning, reported = drawn[:aside], testable[:tuners], testable[tuners:]
        background = _excerpts(utterance for name in others for utterance in by_speaker[name])

        def split_of(speakers: list[str]) -> Split:
            models = tuple(
                Excerpt(name, name, tuple(map(Span.of, parts[name].enrolment)))
                for name in sorted(speakers)
            )
            tests = _excerpts(test for name in speakers for test in parts[name].tests)
            return Split(models, tests, background)

        roles = {"enrolled and tested": reported, "background": others, "for tuning": tuning}
        shared = [parts[name].shared_sessions() for name in reported]
        untested = [name for name in drawn[aside:] if not parts[name].tests]
        return replace(
            split_of(reported),
            tuning=split_of(tuning) if tuning else None,
            notes=(roles_note(roles), session_note(shared)),
            left_out=dict.fromkeys(untested, "only one utterance"),
        )

    def _parts(self, utterances: list[Utterance]) -> Parts:
        """The session of the first utterance enrols."""
        session = utterances[0].session
        enrolling = [utterance for utterance in utterances if utterance.session == session]
        tests = [utterance for utterance in utterances if utterance.session != session]
        count = self.enrolments
        if not tests and len(enrolling) == 1:
            return Parts([], [])
        if not tests:
            count = min(count, len(enrolling) // 2)
            tests = enrolling[count:]
        return Parts(enrolling[:count], tests[: self.max_tests])


def _excerpts(utterances: Iterable[Utterance]) -> tuple[Excerpt, ...]:
    ordered = sorted(utterances, key=lambda utterance: (utterance.speaker, utterance.name))
    return tuple(map(Excerpt.of, ordered))
