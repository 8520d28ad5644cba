"""Analyses look inside a fitted system, and give charts for the run's report."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, TypeVar

import numpy as np

from spkframe.frames import Channels, Frames
from spkframe.options import Configurable
from spkframe.scores import Blocks
from spkframe.system import Pipeline

T = TypeVar("T")


@dataclass(frozen=True)
class Series:
    label: str
    x: tuple[float, ...] | tuple[str, ...]
    y: tuple[float, ...]


@dataclass(frozen=True)
class Chart:
    """Plain data, which the report draws. Labels include the units."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    style: Literal["lines", "bars"] = "lines"
    caption: str = ""

    def as_dict(self) -> dict[str, Any]:
        """As JSON holds it."""
        series = [
            {"label": each.label, "x": np.array(each.x).tolist(), "y": np.array(each.y).tolist()}
            for each in self.series
        ]
        return asdict(self) | {"series": series}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Chart":
        series = (Series(s["label"], tuple(s["x"]), tuple(s["y"])) for s in fields["series"])
        return replace(cls(**fields), series=tuple(series))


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
