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
    frames: Frames
    raw: Blocks
    """As the scorer gave them."""
    normalized: Blocks
    """As they reach the block selector."""
    target: int | None
    """The row of the true speaker's model; None for a speaker who is not enrolled."""


class Inspection(ABC):
    system: Pipeline
    """Fitted."""
    channels: Sequence[Channels | None]
    """What reaches each of `system.steps`; None is audio."""

    @abstractmethod
    def map(self, function: Callable[[ScoredTest], T]) -> Iterator[T]:
        """`function` of each test in turn. Block scores are large: return something small."""


@dataclass(frozen=True)
class Analysis(Configurable, ABC):
    kind = "analysis"

    @abstractmethod
    def charts(self, inspection: Inspection) -> Sequence[Chart]: ...
