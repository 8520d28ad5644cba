"""Expands a recipe's layers and sweeps into every system under one condition."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, TypeAlias

from spkframe._utils.errors import SpkframeError, suggest
from spkframe.plugin.diarization import Clusterer, Segmenter
from spkframe.plugin.experiments import Analysis
from spkframe.plugin.registry import usual_step
from spkframe.plugin.system import OUTER_STEPS, Fusion, System, Voices
from spkframe.recipe.builder import Builder, convert
from spkframe.recipe.checks import check_system
from spkframe.recipe.layers import Key, Layer, Layers, Setting, flatten, merged
from spkframe.recipe.stored import ready_system

MAX_SYSTEMS = 5_000
MAX_NESTING = 20
MAX_FUSED_STEPS = 10_000
COMPOSING_KEYS = ("fuse", "fallback", "ready")
"""Each makes a system out of others."""
OUTER_KEYS = (*COMPOSING_KEYS, "normalizers", "voices", *OUTER_STEPS, "speakers")
"""What a system that is made of others may set for itself."""
Label: TypeAlias = float | int | str | bool


@dataclass(frozen=True)
class SweepPoint:
    settings: Layer
    values: dict[Key, Any]
    """The value that each swept key has here."""


def sweep_axes(layer: Layer, *, protocol: bool) -> Layer:
    """The sweeps over the protocol's options, or else all the others, by the key swept."""
    return {
        key[1:]: setting
        for key, setting in layer.items()
        if key[0] == "sweep" and (key[1:2] == ("protocol",)) == protocol
    }


def sweep_choices(key: Key, setting: Setting) -> Iterator[Layer]:
    """What each value of a sweep sets. A table sets several options together."""
    if not key or not isinstance(setting.value, list | tuple) or not setting.value:
        setting.refuse("a sweep takes a list of values, such as sweep.gmm.components = [8, 16]")
    for value in setting.value:
        yield dict(flatten(key, replace(setting, value=value)))


def sweep_size(swept: Layer) -> int:
    return math.prod(len(setting.value) for setting in swept.values())


def sweep_points(swept: Layer) -> Iterator[SweepPoint]:
    for combination in product(*(sweep_choices(key, setting) for key, setting in swept.items())):
        settings = {key: setting for choice in combination for key, setting in choice.items()}
        yield SweepPoint(settings, {key: setting.value for key, setting in settings.items()})


def sweep_labels(values: Mapping[Key, Any]) -> dict[str, Label]:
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


@dataclass(frozen=True, eq=False)
class Entry:
    """One row of a table."""

    name: str
    family: str
    """Its name without the sweep point."""
    sweep: Mapping[str, Label]
    system: System
    analyses: tuple[Analysis, ...]
    instead_of: str | None = None
    """It is only a stand-in, for when the system of this name cannot run."""
    given_count: bool = False
    """Whether it is told how many people speak in each conversation."""


def own_settings(layers: Layers, name: str, below: tuple[str, ...] = ()) -> Layer:
    """A system's layer, over those of the systems that it extends."""
    layer = layers.systems[name]
    parent = layer.get(("extends",))
    if parent is None:
        return layer
    convert(parent, str, Builder({}).step)
    _check_reference(layers, parent, parent.value, (*below, name))
    inherited = dict(own_settings(layers, parent.value, (*below, name)))
    inherited.pop(("report",), None)
    return merged(inherited, layer)


def _check_reference(layers: Layers, setting: Setting, name: str, above: tuple[str, ...]) -> None:
    if name not in layers.systems:
        setting.refuse(f"there is no system '{name}'. {suggest(name, layers.systems)}")
    if name in above or len(above) > MAX_NESTING:
        setting.refuse(f"systems refer to each other in a circle: {', '.join((*above, name))}")


def _inherited_voices(system: System) -> Voices:
    """A system that does not say scores the closest voice if any that it is made of does."""
    parts = system.parts if isinstance(system, Fusion) else ()
    return "closest" if any(each.voices == "closest" for each in parts) else system.voices


def _with_outer_settings(system: System, builder: Builder) -> System:
    """With its choice of voices, and the steps outside the pipeline that its settings name."""
    voices = builder.get("voices") or _inherited_voices(system)
    steps = {kind: builder.get(kind, getattr(system, kind)) for kind in OUTER_STEPS}
    return replace(system, voices=voices, **steps)


def _with_usual_steps(system: System, builder: Builder, where: Setting) -> System:
    """The recipe's options reach the steps that diarize, even if it does not name those."""
    steps: dict[str, Any] = {}
    for kind, base in OUTER_STEPS.items():
        if kind in system.outer_steps or "diarization" not in base.tasks:
            continue
        usual = usual_step(base)
        step = builder.step(replace(where, value=usual.name), base)
        # The usual segmenter depends on the machine, and the usual clusterer on the command. So a
        # system keeps those two by name, and any other only if the recipe has changed it.
        if step != usual or isinstance(step, Segmenter | Clusterer):
            steps[kind] = step
    return replace(system, **steps)


class Expansion:
    def __init__(self, layers: Layers, condition: Layer, path: Path) -> None:
        self._layers, self._condition, self._path = layers, condition, path
        self._entries: dict[str, list[Entry]] = {}
        self.used: dict[str, set[str]] = defaultdict(set)
        """By system, the names of the steps that it or a system that extends it uses."""

    def settings(self, name: str) -> Layer:
        return merged(self._layers.defaults, own_settings(self._layers, name), self._condition)

    def is_reported(self, name: str) -> bool:
        return bool(Builder(self.settings(name)).get("report", True))

    def entries(self, name: str, above: tuple[str, ...] = ()) -> list[Entry]:
        if name not in self._entries:
            settings = self.settings(name)
            points = sweep_points(sweep_axes(settings, protocol=False))
            entries = [self._entry(name, settings, point, (*above, name)) for point in points]
            self._entries[name] = list({entry.name: entry for entry in entries}.values())
        return self._entries[name]

    def _entry(
        self, name: str, settings: Layer, point: SweepPoint, above: tuple[str, ...]
    ) -> Entry:
        builder = Builder(settings | point.settings)
        where = Setting(name, f"{self._path}: systems.{name}", self._path.parent)
        system: System
        analyses: tuple[Analysis, ...] = ()
        made_of = [key for key in COMPOSING_KEYS if builder.get(key)]
        if len(made_of) > 1:
            where.refuse(f"it has both '{made_of[0]}' and '{made_of[1]}'. Keep one.")
        if made_of == ["ready"]:
            system = self._ready(builder)
        elif made_of:
            system = self._of_parts(builder, made_of[0], above)
        else:
            system, analyses = builder.pipeline(where), builder.get("analyses", ())
        system = _with_outer_settings(system, builder)
        # A part of another system never diarizes by itself.
        if self._layers.on_conversations and builder.get("report", True):
            system = _with_usual_steps(system, builder, where)
        try:
            if made_of != ["ready"] or builder.get("normalizers"):
                check_system(system)
        except SpkframeError as error:
            where.refuse(str(error))
        heir: str | None = name
        while heir is not None:
            self.used[heir] |= builder.used
            parent = self._layers.systems[heir].get(("extends",))
            heir = None if parent is None else parent.value
        # A shared sweep over a step that this system lacks does not multiply it.
        relevant = builder.used | set(OUTER_KEYS)
        values = {
            key: value
            for key, value in point.values.items()
            if key[0] in relevant or (len(key) == 1 and not made_of)
        }
        labelled = sweep_labels(values)
        if other := builder.get("instead_of"):
            _check_reference(self._layers, builder.settings["instead_of",], other, above)
        given = builder.get("speakers") == "given"
        return Entry(point_name(name, labelled), name, labelled, system, analyses, other, given)

    def _of_parts(self, builder: Builder, key: str, above: tuple[str, ...]) -> Fusion:
        setting = builder.settings[key,]
        for part in builder.get(key):
            _check_reference(self._layers, setting, part, above)
        parts = [entry.system for part in builder.get(key) for entry in self.entries(part, above)]
        if sum(len(each.steps) for each in parts) > MAX_FUSED_STEPS:
            setting.refuse(f"it fuses more than {MAX_FUSED_STEPS:,} steps. Fuse fewer systems.")
        return Fusion(tuple(parts), builder.get("normalizers", ()), fallback=key == "fallback")

    def _ready(self, builder: Builder) -> System:
        try:
            system = ready_system(builder.get("ready"))
        except SpkframeError as error:
            builder.settings["ready",].refuse(str(error))
        normalizers = builder.get("normalizers")
        return Fusion((system,), normalizers) if normalizers else system
