"""What a step may learn from: background and tuning speakers, as they reach that step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from spkframe.data.arrays import Bools, Rng
from spkframe.data.frames import Frames
from spkframe.data.scores import Scores
from spkframe.plugin.recalibration import LibraryTrials
from spkframe.plugin.steps import Step
from spkframe.plugin.system import Pipeline

T = TypeVar("T")
Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Example:
    """One background excerpt. An augmented copy has the same speaker and a session of its own."""

    frames: Frames
    speaker: str
    session: str


class Background(Iterable[Example], ABC):
    """Background speech, read in batches. It can be iterated many times, in the same order.

    A batch holds a few minutes of frames. Embeddings come in larger batches after the first pass.
    """

    @abstractmethod
    def map(self, function: Callable[[Sequence[Example]], T]) -> Iterator[T]:
        """`function` of each batch, in a fixed order, on all cores or on the cluster."""

    def __iter__(self) -> Iterator[Example]:
        for batch in self.map(list):
            yield from batch


@dataclass(frozen=True, eq=False)
class Outcome:
    """A system's scores on the tuning speakers: always the full [model, test] matrix."""

    scores: Scores
    targets: Bools
    """[model, test] true where the test is the model's speaker."""


@dataclass(frozen=True, eq=False)
class TuningFrames:
    """The tuning speakers' enrolments and tests, as they reach a step."""

    enrolments: Sequence[Frames]
    tests: Sequence[Frames]
    targets: Bools
    """[enrolment, test]."""


class Training(ABC):
    """The argument of `Step.fit`. A step may use only what its `learns_from` declares."""

    rng: Rng

    @property
    @abstractmethod
    def background(self) -> Background:
        """Frames as they reach this step or, for steps after the model, as they reach the model."""

    @property
    @abstractmethod
    def rest(self) -> Pipeline:
        """The system from those frames on. It includes this step.

        For a step that does not tune, it ends at this step or the scorer; a frontend gets none.
        """

    @abstractmethod
    def fit(self, rest: Pipeline) -> Pipeline:
        """Fit another continuation from those frames, as a model made of models must."""

    def map(self, function: Callable[[Item], T], items: Sequence[Item]) -> Iterator[T]:
        """`function` of each item, in order. A run shares them among this machine's threads."""
        return map(function, items)

    @abstractmethod
    def tuning_frames(self) -> TuningFrames:
        """The tuning speakers' frames at that same point."""

    @abstractmethod
    def try_out(self, candidates: Sequence[Step], rest: Pipeline | None = None) -> list[Outcome]:
        """Run the tuning trials with each candidate, in place of this step, through `rest`.

        A candidate is usually `dataclasses.replace(self, state=...)`. Candidates that differ only
        after the scorer share one scoring pass. Another `rest` must include this step.
        """

    @abstractmethod
    def tuning_scores(self) -> Outcome:
        """For a score normalizer: the tuning trials' scores as they reach it."""

    @abstractmethod
    def tuning_libraries(self, sizes: Sequence[int]) -> list[LibraryTrials]:
        """The same, with the speakers dealt into libraries of these sizes, each scored alone.

        Speakers of different groups of the corpus never meet: they are too easy to tell apart.
        """
