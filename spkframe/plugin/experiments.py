"""The base classes of an experiment's parts: protocols, analyses and copy detectors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias, TypeVar

from spkframe.data.arrays import Arrays, Floats, Rng
from spkframe.data.charts import Chart
from spkframe.data.corpus import Corpus, Excerpt, Split
from spkframe.data.frames import Channels, Frames
from spkframe.data.options import Configurable, option
from spkframe.data.scores import Blocks
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import Pipeline

Analyze: TypeAlias = Callable[[Sequence[FrontStep], Sequence[Excerpt]], Iterator[Frames | None]]
"""Runs a frontend at 16 kHz on each excerpt, cached and in parallel. None is unusable audio."""

T = TypeVar("T")


@dataclass(frozen=True)
class Protocol(Configurable, ABC):
    """Decides who enrols, who is tested and who forms the background, and with which audio.

    Required: `@dataclass(frozen=True)`, a `name`, a docstring, and `cut(corpus, rng, analyze)`.
    That gives a `Split` of `Excerpt`s, each of which is one speaker's `Span`s, in seconds. It
    raises `NotOffered` if the corpus cannot give this condition.
    Optional: more options, and `check()`.
    """

    kind = "protocol"

    test_seconds: float = option(3.0, "Length of a test", minimum=0.1)

    @abstractmethod
    def cut(self, corpus: Corpus, rng: Rng, analyze: Analyze) -> Split:
        """Cut a corpus that is no given split, and whose recordings' headers all read."""


@dataclass(frozen=True, eq=False)
class ScoredTest:
    """One test, as it reaches the model and as every enrolled model scored it."""

    frames: Frames
    raw: Blocks
    """As the scorer gave them."""
    normalized: Blocks
    """As they reach the block selector."""
    target: int | None
    """The row of the true speaker's model; None for a speaker who is not enrolled."""


class Inspection(ABC):
    """The argument of `Analysis.charts`."""

    system: Pipeline
    """Fitted."""
    channels: Sequence[Channels | None]
    """What reaches each of `system.steps`; None is audio."""

    @abstractmethod
    def map(self, function: Callable[[ScoredTest], T]) -> Iterator[T]:
        """`function` of each test in turn. Block scores are large: return something small."""


@dataclass(frozen=True)
class Analysis(Configurable, ABC):
    """Draws what happens inside a fitted system, for the run's report.

    Required: `@dataclass(frozen=True)`, a `name`, a docstring, and `charts(inspection)`, which
    gives a list of `Chart`.
    Optional: options, and `check()`.
    """

    kind = "analysis"

    @abstractmethod
    def charts(self, inspection: Inspection) -> Sequence[Chart]: ...


@dataclass(frozen=True)
class SharedStretch:
    """`start` to `stop` seconds of recording `first` are also in `second`, `offset` s later.

    `stop` is infinite if the stretch goes on until either recording ends.
    """

    first: int
    second: int
    start: float
    stop: float
    offset: float


@dataclass(frozen=True)
class CopyDetector(Configurable, ABC):
    """Finds recordings that are copies of each other, so that no test repeats its enrolment.

    Required: `@dataclass(frozen=True)`, a `name`, a docstring, `fingerprint(chunks)` and
    `find_copies(fingerprints)`. Files with equal bytes are found without a detector.
    Optional: options, and `check()`.
    """

    kind = "copy_detector"
    sample_rate: ClassVar[int] = 16_000
    """Hz, of the samples that every detector is given."""

    @abstractmethod
    def fingerprint(self, chunks: Iterable[Floats]) -> Arrays:
        """Summarize one recording, whose float32 samples come in successive chunks.

        The result is cached. For every recording it has the same names, and under each name a
        one-dimensional array of any length.
        """

    @abstractmethod
    def find_copies(self, fingerprints: Sequence[Arrays]) -> Iterable[SharedStretch]:
        """The copied audio, with each recording given by its index in `fingerprints`."""
