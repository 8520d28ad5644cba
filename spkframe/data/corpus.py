"""A corpus (who spoke what, in which session), and the excerpts that a protocol cuts from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from spkframe._utils.notes import Note
from spkframe.data.recording import Recording, Turn
from spkframe.data.trials import Costs, Trials

Role: TypeAlias = Literal["enroll", "test", "background", "tune"]

TOLERANCE = 1e-6
"""Seconds. Sums of durations are not exact."""


@dataclass(frozen=True)
class Utterance:
    name: str
    """Unique among the utterances of its role."""
    speaker: str
    recording: Recording
    start: float = 0.0
    end: float | None = None
    """Seconds; None is the end of the recording."""
    session: str | None = None
    """Unique within the speaker; None if the corpus does not say."""
    sex: Literal["f", "m"] | None = None
    role: Role | None = None
    """Set on every utterance of a given split, and on none otherwise."""
    custom_role: Literal["enroll", "test"] | None = None
    """What the literature uses it for, such as TIMIT's `sx` sentences. Protocols may follow it."""
    group: str | None = None
    """A subset that a protocol can ask for, such as a dialect region."""
    handset: str | None = None
    speaker_is_local: bool = False
    """Whether `speaker` is a label such as `speaker 1`, which is someone else in other audio."""
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)
    """A manifest's other cells by their titles, such as `language`. Reports can group by them."""

    @property
    def stop(self) -> float:
        """Its end in seconds, also where `end` is None."""
        return self.recording.info.seconds if self.end is None else self.end


@dataclass(frozen=True)
class Conversation:
    """A whole recording, with who truly speaks when."""

    name: str
    recording: Recording
    turns: tuple[Turn, ...]
    """At least one. They may overlap."""
    regions: tuple[Turn, ...] = ()
    """What is scored, as a UEM file lists it. If empty, from the first turn to the last."""


@dataclass(frozen=True, eq=False)
class Corpus:
    name: str
    utterances: tuple[Utterance, ...]
    """In a fixed order that does not depend on the file system."""
    models: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each model's enrolment utterances, by name. If empty, there is one model per speaker."""
    trials: Trials | None = None
    """A given split's trials, by model and test name. If None, every model meets every test."""
    synthetic: bool = False
    problems: tuple[str, ...] = ()
    """Mistakes in its lists that stop a run. Unusable audio is found later, and stops nothing."""
    costs: Costs | None = None
    """The detection costs that its evaluation uses, for a recipe that names none."""
    conversations: tuple[Conversation, ...] = ()
    """What a recipe on diarization scores, each under a name of its own."""

    @property
    def is_split(self) -> bool:
        return any(utterance.role for utterance in self.utterances)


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
    notes: tuple[Note | str, ...] = ()
    """Sentences for the table, such as whether enrolment and test share a session."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why each speaker who is not used was left out."""
    groups: Mapping[str, str] = field(default_factory=dict)
    """Each speaker's `Utterance.group`, where a given split has tuning speakers."""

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
