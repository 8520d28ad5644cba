"""The two kinds of step that act on enrolled people: one checks enrolments, one follows live audio.

The core scores the voices. These steps only say what follows from the scores.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from spkframe.data.arrays import Floats
from spkframe.data.decision import Decision, Strictness
from spkframe.data.frames import Audio, Quality
from spkframe.data.options import option
from spkframe.data.voiceprint import Voiceprint, VoiceprintsByName
from spkframe.plugin.steps import OuterStep

Verdict: TypeAlias = Literal["refused", "doubtful"]
"""A doubtful recording is enrolled, with a note."""


class EnrolledPeople(Protocol):
    """People of a calibrated system. Ratios are NaN where the system gives no score."""

    @property
    def voiceprints(self) -> VoiceprintsByName: ...

    @property
    def threshold(self) -> float:
        """The ratio above which one of them is named."""

    def ratios(self, voices: Sequence[Sequence[Voiceprint]]) -> Floats:
        """[person, voice] where each voice is one or more voiceprints, joined into one test."""

    def ratios_to(self, model: Sequence[Voiceprint], tests: Sequence[Voiceprint]) -> Floats:
        """[test] against one person who is made of `model`. The enrolled people take no part."""

    def with_added(self, names: Mapping[Voiceprint, str]) -> "EnrolledPeople":
        """As they would be if these voiceprints were enrolled under these names."""


@dataclass(frozen=True)
class EnrolmentCheck(OuterStep):
    """Keeps one name from collecting several people's speech.

    Required:
        is_main_voice(share): whether a voice, or a side of a call, that has this share of a
            recording's speech may stand for the recording. `group` and `find` ask this too.
        verdicts(people, new): for those of the `new` voiceprints that may not be of the person
            named, "refused" or "doubtful". `new` maps each to its name.
    Optional:
        names_of_one_voice(before, after): pairs of a new name and another that has the same voice.
        priority: a system that names no check gets the highest that can run. 0 is never chosen.
    Only the first is asked if the system is not calibrated.
    """

    kind = "enrolment_check"
    tasks = ("recognition",)

    @abstractmethod
    def is_main_voice(self, share: float) -> bool: ...

    @abstractmethod
    def verdicts(
        self, people: EnrolledPeople, new: Mapping[Voiceprint, str]
    ) -> Mapping[Voiceprint, Verdict]: ...

    def names_of_one_voice(
        self, before: EnrolledPeople, after: EnrolledPeople
    ) -> Iterable[tuple[str, str]]:
        return ()


class Window(Protocol):
    """Some of a stream's latest audio."""

    @property
    def seconds(self) -> float: ...


class LiveAudio(Protocol):
    """A stream, and the people who are enrolled at this moment."""

    @property
    def seconds(self) -> float:
        """Since the stream began."""

    @property
    def has_ended(self) -> bool:
        """Whether no more audio will come, so that the turn in hand is over."""

    def keep_last(self, seconds: float) -> Window:
        """Drops all earlier audio for good."""

    def between(self, start: float, end: float) -> Window:
        """What is still kept of the audio between these seconds of the stream."""

    def speech(self, window: Window) -> Audio | None:
        """With `speech`, in seconds from the window's start, and `quality`. None if it has none."""

    def overlap(self, window: Window) -> Floats:
        """[interval, 2] s of the stream in which the library's segmenter hears several voices."""

    def judge(self, window: Window, quality: Quality, strictness: Strictness) -> Decision:
        """As one voice. If it cannot be scored, the decision has `quality` and no `closest`.

        Its `start` and `end` are the window's. Those and its `parts` are seconds of the stream.
        """

    def compare(self, earlier: Window, later: Window) -> float | None:
        """The log-likelihood ratio that two windows have one voice, whether enrolled or not.

        None if the system is not calibrated, or cannot score them. It costs little if both have
        been judged.
        """


Follow: TypeAlias = Callable[[LiveAudio], Decision | None]


@dataclass(frozen=True)
class LiveRule(OuterStep):
    """Says who is speaking while the audio is still arriving.

    Required: `follower(strictness)`, which gives a new function for each stream. The core calls
    that with the `LiveAudio` every `hop` seconds. It gives a `Decision` when it has a new one, and
    otherwise None. Users are told of those whose `speaker`, `start` or `final` has changed. After a
    `final` one it is called again at once, and it is also called when the stream `has_ended`. It
    must call `keep_last`, or the audio piles up.
    Optional:
        priority: a system that names no rule gets the highest that can run. 0 is never chosen.
    """

    kind = "live_rule"
    tasks = ("diarization",)

    hop: float = option(0.5, "Seconds between looks", minimum=0.05, maximum=60)

    @abstractmethod
    def follower(self, strictness: Strictness) -> Follow: ...
