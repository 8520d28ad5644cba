"""A corpus is plain records: who spoke what, in which session."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from spkframe.data.costs import Costs
from spkframe.data.recording import Recording
from spkframe.data.trials import Trials

Role: TypeAlias = Literal["enroll", "test", "background", "tune"]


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

    @property
    def stop(self) -> float:
        """Its end in seconds, also where `end` is None."""
        return self.recording.info.seconds if self.end is None else self.end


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

    @property
    def is_split(self) -> bool:
        return any(utterance.role for utterance in self.utterances)
