"""Expands a recipe's layers and sweeps into every system under one condition."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from spkframe._utils.errors import SpkframeError, suggest
from spkframe.plugin.diarization import Clusterer, Segmenter
from spkframe.plugin.experiments import Analysis
from spkframe.plugin.registry import usual_step
from spkframe.plugin.system import OUTER_STEPS, Fusion, System, Voices, learns_from
from spkframe.recipe.builder import Builder, convert
from spkframe.recipe.checks import check_system
from spkframe.recipe.layers import Layer, Layers, Setting, merged
from spkframe.recipe.stored import ready_system
from spkframe.recipe.sweeps import Label, point_name, sweep_axes, sweep_labels, sweep_points

MAX_NESTING = 20
MAX_FUSED_STEPS = 10_000
COMPOSING_KEYS = ("fuse", "fallback", "ready")
"""Each makes a system out of others."""
OUTER_KEYS = (*COMPOSING_KEYS, "normalizers", "voices", *OUTER_STEPS, "speakers", "tune_on")
"""What a system that is made of others may set for itself."""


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
    tunes_on_tests: bool = False
    """Whether its steps are tuned on the trials that measure it, which makes it an oracle."""


def own_settings(layers: Layers, name: str, heirs: tuple[str, ...] = ()) -> Layer:
    """A system's layer, over those of the systems that it extends. `heirs` led to it."""
    layer = layers.systems[name]
    extends = layer.get(("extends",))
    if extends is None:
        return layer
    parent = convert(extends, str)
    _check_reference(layers, extends, parent, (*heirs, name))
    inherited = dict(own_settings(layers, parent, (*heirs, name)))
    inherited.pop(("report",), None)
    return merged(inherited, layer)


class Expansion:
    """Builds each family, which is a `[systems.NAME]` table with all the points of its sweep."""

    def __init__(self, layers: Layers, condition: Layer) -> None:
        self._layers = layers
        self._condition = condition
        self._entries: dict[str, list[Entry]] = {}
        self.used: dict[str, set[str]] = defaultdict(set)
        """By family, the names of the steps that it or a family that extends it uses."""

    def settings(self, family: str) -> Layer:
        return merged(self._layers.defaults, own_settings(self._layers, family), self._condition)

    def is_reported(self, family: str) -> bool:
        return bool(Builder(self.settings(family)).get("report", True))

    def entries(self, family: str, referrers: tuple[str, ...] = ()) -> list[Entry]:
        """One for each point of its sweep. `referrers` are the families being built from it."""
        if family not in self._entries:
            settings = self.settings(family)
            by_name = {}  # Points that differ only in what this family lacks get one name.
            for point in sweep_points(sweep_axes(settings, protocol=False)):
                entry = self._entry(family, settings, point, (*referrers, family))
                by_name[entry.name] = entry
            self._entries[family] = list(by_name.values())
        return self._entries[family]

    def _entry(
        self, family: str, settings: Layer, point: Layer, referrers: tuple[str, ...]
    ) -> Entry:
        builder = Builder(settings | point)
        where = Setting(family, f"{self._layers.path}: systems.{family}", self._layers.path.parent)
        composing_key = _composing_key(builder, where)
        system: System
        analyses: tuple[Analysis, ...] = ()
        if composing_key is None:
            system = builder.pipeline(where)
            analyses = builder.get("analyses", ())
        elif composing_key == "ready":
            system = _ready(builder)
        else:
            system = self._of_parts(builder, composing_key, referrers)
        system = _with_outer_settings(system, builder)
        # A part of another system never diarizes by itself.
        if self._layers.on_conversations and builder.get("report", True):
            system = self._with_usual_steps(system, builder, where)
        if composing_key != "ready" or builder.get("normalizers"):
            try:
                check_system(system)
            except SpkframeError as error:
                where.refuse(str(error))
        self._mark_used(family, builder.used)
        labels = sweep_labels(_relevant(point, builder, is_pipeline=composing_key is None))
        if instead_of := builder.get("instead_of"):
            _check_reference(self._layers, builder.settings["instead_of",], instead_of, referrers)
        return Entry(
            name=point_name(family, labels),
            family=family,
            sweep=labels,
            system=system,
            analyses=analyses,
            instead_of=instead_of,
            given_count=builder.get("speakers") == "given",
            tunes_on_tests=builder.get("tune_on") == "tests" and "tuning" in learns_from(system),
        )

    def _of_parts(self, builder: Builder, key: str, referrers: tuple[str, ...]) -> Fusion:
        setting, families = builder.settings[key,], builder.get(key)
        for family in families:
            _check_reference(self._layers, setting, family, referrers)
        entries = [entry for family in families for entry in self.entries(family, referrers)]
        oracles = [entry.name for entry in entries if entry.tunes_on_tests]
        if oracles and builder.get("tune_on") != "tests":
            setting.refuse(
                f"'{oracles[0]}' is tuned on the tests. Set tune_on = \"tests\" here too."
            )
        parts = [entry.system for entry in entries]
        if sum(len(part.steps) for part in parts) > MAX_FUSED_STEPS:
            setting.refuse(f"it fuses more than {MAX_FUSED_STEPS:,} steps. Fuse fewer systems.")
        return Fusion(tuple(parts), builder.get("normalizers", ()), fallback=key == "fallback")

    def _with_usual_steps(self, system: System, builder: Builder, where: Setting) -> System:
        """The recipe's options reach the steps that diarize, even if it does not name those."""
        overridden = {key[0] for key in self._layers.overrides}
        steps: dict[str, Any] = {}
        for kind in ("segmenter", "clusterer", "two_channel_rule"):
            if kind in system.outer_steps:
                continue
            base = OUTER_STEPS[kind]
            usual = usual_step(base)
            step = builder.step(replace(where, value=usual.name), base)
            # The usual segmenter depends on the machine, and the usual clusterer on the command.
            # So a system keeps those two by name, and any other only if the user has a say in it.
            if isinstance(step, Segmenter | Clusterer) or step != usual or step.name in overridden:
                steps[kind] = step
        return replace(system, **steps)

    def _mark_used(self, family: str, steps: set[str]) -> None:
        self.used[family] |= steps
        if extends := self._layers.systems[family].get(("extends",)):
            self._mark_used(extends.value, steps)


def _check_reference(
    layers: Layers, setting: Setting, name: str, referrers: tuple[str, ...]
) -> None:
    if name not in layers.systems:
        setting.refuse(f"there is no system '{name}'. {suggest(name, layers.systems)}")
    if name in referrers or len(referrers) > MAX_NESTING:
        setting.refuse(f"systems refer to each other in a circle: {', '.join((*referrers, name))}")


def _composing_key(builder: Builder, where: Setting) -> str | None:
    """The one of `COMPOSING_KEYS` that is set. None for a system with a model of its own."""
    keys = [key for key in COMPOSING_KEYS if builder.get(key)]
    if len(keys) > 1:
        where.refuse(f"it has both '{keys[0]}' and '{keys[1]}'. Keep one.")
    return keys[0] if keys else None


def _ready(builder: Builder) -> System:
    try:
        system = ready_system(builder.get("ready"))
    except SpkframeError as error:
        builder.settings["ready",].refuse(str(error))
    normalizers = builder.get("normalizers")
    return Fusion((system,), normalizers) if normalizers else system


def _with_outer_settings(system: System, builder: Builder) -> System:
    """With its choice of voices, and the steps outside the pipeline that its settings name."""
    voices = builder.get("voices") or _inherited_voices(system)
    steps = {kind: builder.get(kind, getattr(system, kind)) for kind in OUTER_STEPS}
    return replace(system, voices=voices, **steps)


def _inherited_voices(system: System) -> Voices:
    """A system that does not say scores the closest voice if any that it is made of does."""
    if isinstance(system, Fusion) and any(part.voices == "closest" for part in system.parts):
        return "closest"
    return system.voices


def _relevant(point: Layer, builder: Builder, *, is_pipeline: bool) -> Layer:
    """The swept settings that reach the system. A sweep over a step that it lacks does not."""
    relevant = {}
    for key, setting in point.items():
        is_pipeline_key = is_pipeline and len(key) == 1  # Such as `model`.
        if is_pipeline_key or key[0] in builder.used or key[0] in OUTER_KEYS:
            relevant[key] = setting
    return relevant
