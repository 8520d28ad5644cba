"""Refuses settings that mean nothing, or would change nothing."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.text import listed
from spkframe.data.tasks import TURN_METRICS
from spkframe.plugin.recipe_keys import SYSTEM_KEYS, TOP_KEYS
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import OuterStep, ScoreNormalizer
from spkframe.plugin.system import OUTER_STEPS
from spkframe.recipe.builder import Builder
from spkframe.recipe.expansion import COMPOSING_KEYS, OUTER_KEYS, Expansion, own_settings
from spkframe.recipe.layers import Key, Layer, Layers, Setting, merged, unswept
from spkframe.recipe.sweeps import sweep_choices, sweep_size

MAX_SYSTEMS = 5_000
PROTOCOL_STEPS = ""
"""Among the steps used by each family, the key of those that the protocol uses."""
_FUSION_KEYS = (*OUTER_KEYS, "extends", "report", "instead_of")


def check_settings(layers: Layers) -> None:
    """Also makes paths absolute, so that the resolved recipe runs from any folder."""
    # Any layer may give the second name that another layer's options go under.
    inherited = [own_settings(layers, family) for family in layers.systems]
    anywhere = merged(*reversed(layers.all()), *inherited)
    for layer in layers.all():
        is_system = any(layer is system for system in layers.systems.values())
        _check_layer(layer, Builder(anywhere | layers.defaults | layer), is_system=is_system)
    for key, setting in layers.top.items():
        name = key[0]
        if name in TOP_KEYS and len(key) != 1:
            setting.refuse(f"expected {name} = VALUE")
        if name not in TOP_KEYS and len(key) != 2:
            setting.refuse(f"expected {name}.OPTION = VALUE")


def _check_layer(layer: Layer, builder: Builder, *, is_system: bool) -> None:
    system = layer if is_system else None
    for key, setting in layer.items():
        if any(key[:size] in layer for size in range(1, len(key))):
            setting.refuse("a sweep over tables already sets this step. Put it in the tables.")
        if key[0] != "sweep":
            value = builder.check(key, setting)
            _check_place(key[0], setting, builder, system)
            if isinstance(value, Path):
                layer[key] = replace(setting, value=str(value))
            continue
        for choice in sweep_choices(key[1:], setting):
            for swept_key, leaf in choice.items():
                builder.check(swept_key, leaf)
                if swept_key[0] in ("extends", "report"):
                    leaf.refuse(f"'{swept_key[0]}' cannot be swept")
                _check_place(swept_key[0], leaf, builder, system)


def _check_place(name: str, setting: Setting, builder: Builder, system: Layer | None) -> None:
    """Refuse a key or step that cannot stand in this `system`, or outside any system if None."""
    if system is None:
        if name == "extends":
            setting.refuse("'extends' goes under a system")
        return
    if name == "protocol":
        setting.refuse("all systems share the protocol. Set this under a condition.")
    is_composed = any(system[key,].value for key in COMPOSING_KEYS if (key,) in system)
    if not is_composed or name in _FUSION_KEYS:
        return
    alias = builder.settings.get((name, "step"))
    step = name if alias is None else alias.value
    if not any(step in registry().subclasses(base) for base in (ScoreNormalizer, OuterStep)):
        allowed = listed(["normalizers", *(f"a {kind}" for kind in OUTER_STEPS)])
        setting.refuse(f"a fused or ready-made system has only {allowed}. Set this on its parts.")


def check_task(layers: Layers) -> None:
    """Refuse what only a run on trials uses in a recipe on conversations, and the reverse."""
    if layers.on_conversations:
        other_tasks_keys = ["protocol", "costs", "voices", "analyses", "tune_on"]
        cause = 'this is for trials, and the recipe has task = "diarization". Leave it out.'
    else:
        other_tasks_keys = ["collar", "background", "speakers"]
        cause = 'this is for a run on conversations. Leave it out, or set task = "diarization".'
    for layer in (layers.top, *layers.all()):
        for key, setting in layer.items():
            if unswept(key)[0] in other_tasks_keys:
                setting.refuse(cause)
    if metrics := layers.top.get(("figure", "metrics")):
        for metric in _names_in(metrics.value):
            is_for_conversations = metric in TURN_METRICS
            if is_for_conversations != layers.on_conversations:
                metrics.refuse(cause)


def check_size(layers: Layers) -> None:
    total = 0
    for condition in layers.conditions.values() or [{}]:
        expansion = Expansion(layers, condition)
        for family in layers.systems:
            total += sweep_size(expansion.settings(family))
            if total > MAX_SYSTEMS:
                raise SpkframeError(
                    f"{layers.path}: the sweeps and conditions give at least {total:,} systems, "
                    f"and the limit is {MAX_SYSTEMS:,}. Sweep fewer values, or split the recipe."
                )


def check_used(layers: Layers, used: Mapping[str, set[str]]) -> None:
    """Refuse an override or a sweep of a step that is not there. `used` is by family."""
    anywhere = set().union(*used.values())
    for layer in (layers.defaults, *layers.conditions.values()):
        _check_layer_used(layer, layers.overrides, anywhere, "no system uses")
    for family, layer in layers.systems.items():
        steps = used.get(family, set())
        _check_layer_used(layer, layers.overrides, steps, "this system does not use")


def _check_layer_used(layer: Layer, overrides: Layer, steps: set[str], denial: str) -> None:
    for key, setting in list(layer.items()):
        if not _sets_absent_step(key, steps):
            continue
        name, is_sweep = unswept(key)[0], key[0] == "sweep"
        if overrides.get(key) is setting or (is_sweep and not overrides):
            setting.refuse(f"{denial} the step '{name}'. {suggest(name, steps)}")
        if is_sweep:  # An override replaced the step that it was written for.
            del layer[key]


def check_chosen(layers: Layers, used: Mapping[str, set[str]], chosen: set[str]) -> None:
    """Refuse an override that reaches none of the families that `only` has chosen."""
    running = _reached(layers, chosen, ("fuse", "fallback"))
    with_parents = _reached(layers, running, ("extends",))
    steps = {step for family in (*running, PROTOCOL_STEPS) for step in used.get(family, ())}
    for key, setting in layers.overrides.items():
        if _sets_absent_step(key, steps):
            setting.refuse(f"no system that --only has chosen uses the step '{unswept(key)[0]}'.")
        owners = {family for family, layer in layers.systems.items() if layer.get(key) is setting}
        if owners and owners.isdisjoint(with_parents):
            setting.refuse(f"--only leaves out the system '{min(owners)}'.")


def _sets_absent_step(key: Key, steps: set[str]) -> bool:
    """Whether the key sets or sweeps an option of a step that is not among `steps`."""
    name = unswept(key)[0]
    return name not in steps and name not in SYSTEM_KEYS and name != "protocol"


def _reached(layers: Layers, families: set[str], through: tuple[str, ...]) -> set[str]:
    """The families, and all that they name in the keys `through`, at any depth."""
    reached = set(families)
    for family in families:
        for key, setting in own_settings(layers, family).items():
            if len(unswept(key)) == 1 and key[-1] in through:
                reached |= _names_in(setting.value) & layers.systems.keys()
    return reached if reached == families else _reached(layers, reached, through)


def _names_in(value: object) -> set[str]:
    """Of a name, a list of names, or a sweep's list of such lists."""
    if isinstance(value, list | tuple):
        return {name for inner in value for name in _names_in(inner)}
    return {str(value)}
