"""Charts as plain data, which analyses give and the report draws."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np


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
            {"label": line.label, "x": np.array(line.x).tolist(), "y": np.array(line.y).tolist()}
            for line in self.series
        ]
        return asdict(self) | {"series": series}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Chart":
        series = (Series(s["label"], tuple(s["x"]), tuple(s["y"])) for s in fields["series"])
        return replace(cls(**fields), series=tuple(series))
