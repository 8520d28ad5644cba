"""A sweep's points: the settings at each, and the labels that name it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, TypeAlias

from spkframe.recipe.layers import Key, Layer, Setting, flatten

Label: TypeAlias = float | int | str | bool


def sweep_axes(layer: Layer, *, protocol: bool) -> Layer:
    """The sweeps over the protocol's options, or else all the others, by the key swept."""
    axes = {}
    for key, setting in layer.items():
        is_over_protocol = key[:2] == ("sweep", "protocol")
        if key[0] == "sweep" and is_over_protocol == protocol:
            axes[key[1:]] = setting
    return axes


def sweep_size(layer: Layer) -> int:
    """How many combinations all the layer's sweeps give."""
    return math.prod(len(setting.value) for key, setting in layer.items() if key[0] == "sweep")


def sweep_choices(key: Key, setting: Setting) -> Iterator[Layer]:
    """What each value of one sweep sets. A table sets several options together."""
    if not key or not isinstance(setting.value, list | tuple) or not setting.value:
        setting.refuse("a sweep takes a list of values, such as sweep.gmm.components = [8, 16]")
    for value in setting.value:
        yield dict(flatten(key, replace(setting, value=value)))


def sweep_points(axes: Layer) -> Iterator[Layer]:
    """What each combination of values sets. With no axes, there is one, which sets nothing."""
    for choices in product(*(sweep_choices(key, setting) for key, setting in axes.items())):
        yield {key: setting for choice in choices for key, setting in choice.items()}


def sweep_labels(point: Layer) -> dict[str, Label]:
    """Each value by its option's name, or by its full key where the name alone would be unclear."""
    options = [key[-1] for key in point]
    labels = {}
    for key, setting in point.items():
        is_unclear = options.count(key[-1]) > 1 or key[-1] == "enabled"
        name = ".".join(key) if is_unclear else key[-1]
        labels[name] = _label(setting.value)
    return labels


def point_name(name: str, labels: Mapping[str, Label]) -> str:
    """Such as `gmm[components=4]`."""
    parts = ",".join(f"{key}={_text(label)}" for key, label in labels.items())
    return f"{name}[{parts}]" if parts else name


def _label(value: Any) -> Label:
    if isinstance(value, list | tuple):
        return "+".join(_text(_label(inner)) for inner in value) or "none"
    return value if isinstance(value, float | int) else str(value)


def _text(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)
