"""A protocol that counts utterances and never cuts one, as stored embeddings need."""

from collections import defaultdict
from dataclasses import dataclass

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
from spkframe_protocols.speakers import session_note

Parts = tuple[list[Utterance], list[Utterance]]
"""A speaker's enrolment and tests."""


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
        by_speaker: dict[str, list[Utterance]] = defaultdict(list)
        for at in rng.permutation(len(corpus.utterances)):
            by_speaker[corpus.utterances[at].speaker].append(corpus.utterances[at])
        parts = {speaker: self._parts(by_speaker[speaker]) for speaker in sorted(by_speaker)}
        names = list(parts)
        drawn = [names[at] for at in rng.permutation(len(names))]
        # Those with no test, and then those with one session, are the first to be set aside.
        drawn.sort(key=lambda name: (bool(parts[name][1]), not _shared_sessions(parts[name])))
        count = round(self.background_share * len(drawn))
        others, rest = sorted(drawn[:count]), [name for name in drawn[count:] if parts[name][1]]
        tuners = max(2, round(self.tuning_share * len(drawn))) if self.tuning_share else 0
        if len(rest) - tuners < 2:
            raise NotOffered(
                f"{corpus.name}: of {len(drawn)} speakers, {count} are background and {tuners} for "
                "tuning, which leaves fewer than two with an utterance to enrol and one to test. "
                "Add speakers, or lower protocol.background_share or protocol.tuning_share."
            )
        tuning, reported = sorted(rest[:tuners]), sorted(rest[tuners:])
        background = _one_excerpt_each([each for name in others for each in by_speaker[name]])

        def split(speakers: list[str]) -> tuple[tuple[Excerpt, ...], ...]:
            models = (Excerpt(name, name, (*map(Span.of, parts[name][0]),)) for name in speakers)
            return (*models,), _one_excerpt_each(
                [test for name in speakers for test in parts[name][1]]
            )

        roles = {"enrolled and tested": reported, "background": others, "for tuning": tuning}
        counts = ", ".join(f"{len(each)} {role}" for role, each in roles.items() if each)
        (models, tests), (tuning_models, tuning_tests) = split(reported), split(tuning)
        return Split(
            models,
            tests,
            background,
            Split(tuning_models, tuning_tests, background) if tuning else None,
            notes=(
                f"Speakers: {counts}.",
                session_note([_shared_sessions(parts[name]) for name in reported]),
            ),
            left_out={name: "only one utterance" for name in drawn[count:] if not parts[name][1]},
        )

    def _parts(self, utterances: list[Utterance]) -> Parts:
        first = [each for each in utterances if each.session == utterances[0].session]
        tests = [each for each in utterances if each.session != utterances[0].session]
        count = self.enrolments if tests else min(self.enrolments, len(first) // 2)
        tests = tests or (first[count:] if count else [])
        return first[:count], tests[: self.max_tests]


def _shared_sessions(parts: Parts) -> set[str | None]:
    """The session that may be in both the enrolment and the tests. None is an unlabelled one."""
    sessions = {each.session for part in parts for each in part[:1]}
    if None in sessions or not sessions:
        return {None}
    return sessions if len(sessions) == 1 else set()


def _one_excerpt_each(utterances: list[Utterance]) -> tuple[Excerpt, ...]:
    ordered = sorted(utterances, key=lambda each: (each.speaker, each.name))
    return tuple(Excerpt(each.name, each.speaker, (Span.of(each),)) for each in ordered)
