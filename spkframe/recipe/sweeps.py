"""Expands `sweep` settings into points."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

from spkframe.recipe.layers import Key, Layer, Setting, flatten

MAX_SYSTEMS = 5_000
Label: TypeAlias = float | int | str | bool


@dataclass(frozen=True)
class Point:
    settings: Layer
    values: dict[Key, Any]
    """The value that each swept key has here."""


def axes(layer: Layer, *, protocol: bool) -> Layer:
    """The sweeps over the protocol's options, or else all the others, by the key swept."""
    return {
        key[1:]: setting
        for key, setting in layer.items()
        if key[0] == "sweep" and (key[1:2] == ("protocol",)) == protocol
    }


def choices(key: Key, setting: Setting) -> Iterator[Layer]:
    """What each value of a sweep sets. A table sets several options together."""
    if not key or not isinstance(setting.value, list | tuple) or not setting.value:
        setting.refuse("a sweep takes a list of values, such as sweep.gmm.components = [8, 16]")
    for value in setting.value:
        yield dict(flatten(key, replace(setting, value=value)))


def size(swept: Layer) -> int:
    return math.prod(len(setting.value) for setting in swept.values())


def points(swept: Layer) -> Iterator[Point]:
    for combination in product(*(choices(key, setting) for key, setting in swept.items())):
        settings = {key: setting for choice in combination for key, setting in choice.items()}
        yield Point(settings, {key: setting.value for key, setting in settings.items()})


def labels(values: Mapping[Key, Any]) -> dict[str, Label]:
    """By the option's own name, or by its full key where two would clash."""
    last = [key[-1] for key in values]
    return {
        key[-1] if last.count(key[-1]) == 1 and key[-1] != "enabled" else ".".join(key): _label(
            value
        )
        for key, value in values.items()
    }


def point_name(name: str, labelled: Mapping[str, Label]) -> str:
    parts = ",".join(f"{key}={_text(value)}" for key, value in labelled.items())
    return f"{name}[{parts}]" if parts else name


def _label(value: Any) -> Label:
    if isinstance(value, list | tuple):
        return "+".join(_text(_label(item)) for item in value) or "none"
    return value if isinstance(value, float | int) else str(value)


def _text(value: Label) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
