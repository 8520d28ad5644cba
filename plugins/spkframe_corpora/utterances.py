"""A protocol that counts utterances and never cuts one, as stored embeddings need."""

from collections import defaultdict
from collections.abc import Sequence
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

Sides = tuple[list[Utterance], list[Utterance]]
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
        spoken: dict[str, list[Utterance]] = defaultdict(list)
        for at in rng.permutation(len(corpus.utterances)):
            spoken[corpus.utterances[at].speaker].append(corpus.utterances[at])
        sides = {speaker: self._sides(spoken[speaker]) for speaker in sorted(spoken)}
        names = list(sides)
        drawn = [names[at] for at in rng.permutation(len(names))]
        drawn.sort(key=lambda name: (bool(sides[name][1]), not _share_a_session(sides[name])))
        count = round(self.background_share * len(drawn))
        others, rest = sorted(drawn[:count]), [name for name in drawn[count:] if sides[name][1]]
        tuners = max(2, round(self.tuning_share * len(drawn))) if self.tuning_share else 0
        if len(rest) - tuners < 2:
            raise NotOffered(
                f"{corpus.name}: of {len(drawn)} speakers, {count} are background and {tuners} for "
                "tuning, which leaves fewer than two with an utterance to enrol and one to test. "
                "Add speakers, or lower protocol.background_share or protocol.tuning_share."
            )
        tuning, reported = sorted(rest[:tuners]), sorted(rest[tuners:])
        background = _singly([each for name in others for each in spoken[name]])

        def split(speakers: list[str]) -> tuple[tuple[Excerpt, ...], ...]:
            models = (Excerpt(name, name, (*map(Span.of, sides[name][0]),)) for name in speakers)
            return (*models,), _singly([test for name in speakers for test in sides[name][1]])

        roles = {"enrolled and tested": reported, "background": others, "for tuning": tuning}
        counts = ", ".join(f"{len(each)} {role}" for role, each in roles.items() if each)
        (models, tests), (tuning_models, tuning_tests) = split(reported), split(tuning)
        return Split(
            models,
            tests,
            background,
            Split(tuning_models, tuning_tests, background) if tuning else None,
            notes=(f"Speakers: {counts}.", _session_note([sides[name] for name in reported])),
            left_out={name: "only one utterance" for name in drawn[count:] if not sides[name][1]},
        )

    def _sides(self, utterances: list[Utterance]) -> Sides:
        first = [each for each in utterances if each.session == utterances[0].session]
        tests = [each for each in utterances if each.session != utterances[0].session]
        count = self.enrolments if tests else min(self.enrolments, len(first) // 2)
        tests = tests or (first[count:] if count else [])
        return first[:count], tests[: self.max_tests]


def _share_a_session(sides: Sides) -> bool:
    enrolment, tests = sides
    return not tests or enrolment[0].session in (None, tests[0].session) or not tests[0].session


def _singly(utterances: list[Utterance]) -> tuple[Excerpt, ...]:
    ordered = sorted(utterances, key=lambda each: (each.speaker, each.name))
    return tuple(Excerpt(each.name, each.speaker, (Span.of(each),)) for each in ordered)


def _session_note(speakers: Sequence[Sides]) -> str:
    shared = [sides for sides in speakers if _share_a_session(sides)]
    if not shared:
        return "Enrolment and test come from different sessions."
    who = "" if len(shared) == len(speakers) else f" for {len(shared)} of {len(speakers)} speakers"
    if any(None in (enrolment[0].session, tests[0].session) for enrolment, tests in shared):
        return f"Sessions are not labelled, so enrolment and test may share a session{who}."
    return f"Enrolment and test share a session{who}, which flatters every system."
