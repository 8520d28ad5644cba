"""The spans of audio that enrol, test, tune and form the background."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from spkframe.data.corpus import Utterance
from spkframe.data.recording import Recording
from spkframe.data.trials import Trials

TOLERANCE = 1e-6
"""Seconds. Sums of durations are not exact."""


@dataclass(frozen=True)
class Span:
    recording: Recording
    start: float = 0.0
    end: float | None = None
    """Seconds; None is the end of the recording."""
    session: str | None = None
    """Neighbouring spans of one session form one take. With None, each recording is a take."""

    @classmethod
    def of(cls, utterance: Utterance) -> "Span":
        return cls(utterance.recording, utterance.start, utterance.end, utterance.session)

    @property
    def stop(self) -> float:
        """Its end in seconds, also where `end` is None."""
        return self.recording.info.seconds if self.end is None else self.end

    @staticmethod
    def pieces(spans: Iterable["Span"], seconds: float) -> Iterator[tuple["Span", ...]]:
        """Successive stretches of exactly `seconds`. What is left over is dropped."""
        piece: list[Span] = []
        missing = seconds
        for span in spans:
            start, stop = span.start, span.stop
            while stop - start > TOLERANCE:
                end = min(start + missing, stop)
                piece.append(Span(span.recording, start, end, span.session))
                missing -= end - start
                start = end
                if missing <= TOLERANCE:
                    yield tuple(piece)
                    piece, missing = [], seconds


@dataclass(frozen=True)
class Excerpt:
    """An enrolment, a test, or a piece of background speech. No frame crosses between spans."""

    name: str
    speaker: str
    spans: tuple[Span, ...]

    @classmethod
    def of(cls, utterance: Utterance) -> "Excerpt":
        return cls(utterance.name, utterance.speaker, (Span.of(utterance),))


@dataclass(frozen=True, eq=False)
class Split:
    enrolments: tuple[Excerpt, ...]
    tests: tuple[Excerpt, ...]
    background: tuple[Excerpt, ...] = ()
    tuning: "Split | None" = None
    """Other speakers' enrolments and tests, with background speech that leaves them out."""
    trials: Trials | None = None
    """Chosen pairs, whose names are in the order of the excerpts. None is every pair."""
    notes: tuple[str, ...] = ()
    """Sentences for the table, such as whether enrolment and test share a session."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why each speaker who is not used was left out."""

    @staticmethod
    def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
        """For making a split: each speaker's utterances, in their order."""
        speakers = defaultdict(list)
        for utterance in utterances:
            speakers[utterance.speaker].append(utterance)
        return dict(speakers)

    @staticmethod
    def by_session(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
        """For making a split: one speaker's sessions. Those that are unknown count as one."""
        sessions = defaultdict(list)
        for utterance in utterances:
            sessions[utterance.session].append(utterance)
        return list(sessions.values())
