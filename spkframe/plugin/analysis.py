"""Analyses look inside a fitted system, and give charts for the run's report."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from spkframe.data.charts import Chart
from spkframe.data.frames import Channels, Frames
from spkframe.data.options import Configurable
from spkframe.data.scores import Blocks
from spkframe.plugin.system import Pipeline

T = TypeVar("T")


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
