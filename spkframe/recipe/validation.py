"""Refuses settings that mean nothing, or would change nothing."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.text import listed
from spkframe.data.results import TURN_METRICS
from spkframe.plugin.recipe_keys import SYSTEM_KEYS, TOP_KEYS
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import OuterStep, ScoreNormalizer
from spkframe.plugin.system import OUTER_STEPS
from spkframe.recipe.builder import Builder
from spkframe.recipe.expansion import (
    COMPOSING_KEYS,
    MAX_SYSTEMS,
    OUTER_KEYS,
    Expansion,
    own_settings,
    sweep_axes,
    sweep_choices,
    sweep_size,
)
from spkframe.recipe.layers import Key, Layer, Layers, Setting, merged

FUSION_KEYS = (*OUTER_KEYS, "extends", "report", "instead_of")


def check_settings(layers: Layers) -> None:
    """Also makes paths absolute, so that the resolved recipe runs from any folder."""
    # Any layer may give the second name that another layer's options go under.
    anywhere = merged(*reversed(layers.all()), *(own_settings(layers, s) for s in layers.systems))
    for layer in layers.all():
        builder = Builder(anywhere | layers.defaults | layer)
        in_system = any(layer is each for each in layers.systems.values())
        for key, setting in layer.items():
            if any(key[:size] in layer for size in range(1, len(key))):
                setting.refuse("a sweep over tables already sets this step. Put it in the tables.")
            swept = sweep_choices(key[1:], setting) if key[0] == "sweep" else [{key: setting}]
            for inner, leaf in (pair for choice in swept for pair in choice.items()):
                value = builder.check(inner, leaf)
                _check_place(inner, leaf, builder, layer if in_system else None, key != inner)
                if isinstance(value, Path) and key == inner:
                    layer[key] = replace(setting, value=str(value))
    for key, setting in layers.top.items():
        if len(key) != (1 if key[0] in TOP_KEYS else 2):
            setting.refuse(f"expected {key[0]}{'' if key[0] in TOP_KEYS else '.OPTION'} = VALUE")


def check_task(layers: Layers) -> None:
    """Refuse what only a run on trials uses in a recipe on conversations, and the reverse."""
    if layers.on_conversations:
        others = ["protocol", "costs", "voices", "analyses"]
        cause = 'this is for trials, and the recipe has task = "diarization". Leave it out.'
    else:
        others = ["collar", "background", "speakers"]
        cause = 'this is for a run on conversations. Leave it out, or set task = "diarization".'
    for layer in (layers.top, *layers.all()):
        for key, setting in layer.items():
            if key[key[0] == "sweep"] in others:
                setting.refuse(cause)
    drawn = layers.top.get(("figure", "metrics"))
    if drawn and any(
        (n in TURN_METRICS) != layers.on_conversations for n in _names_in(drawn.value)
    ):
        drawn.refuse(cause)


def _check_place(
    key: Key, setting: Setting, builder: Builder, system: Layer | None, swept: bool
) -> None:
    name = key[0]
    if name == "protocol" and system is not None:
        setting.refuse("all systems share the protocol. Set this under a condition.")
    if name in ("extends", "report") and swept:
        setting.refuse(f"'{name}' cannot be swept")
    if name == "extends" and system is None:
        setting.refuse("'extends' goes under a system")
    if system is not None and any((k,) in system and system[k,].value for k in COMPOSING_KEYS):
        alias = builder.settings.get((name, "step"))
        step = name if alias is None else alias.value
        own = any(step in registry().subclasses(k) for k in (ScoreNormalizer, OuterStep))
        if name not in FUSION_KEYS and not own:
            allowed = listed(["normalizers", *(f"a {kind}" for kind in OUTER_STEPS)])
            setting.refuse(
                f"a fused or ready-made system has only {allowed}. Set this on its parts."
            )


def check_size(layers: Layers, path: Path) -> None:
    total = 0
    for layer in layers.conditions.values() or [{}]:
        expansion = Expansion(layers, layer, path)
        for name in layers.systems:
            settings = expansion.settings(name)
            swept = sweep_axes(settings, protocol=True) | sweep_axes(settings, protocol=False)
            total += sweep_size(swept)
            if total > MAX_SYSTEMS:
                raise SpkframeError(
                    f"{path}: the sweeps and conditions give at least {total:,} systems, and the "
                    f"limit is {MAX_SYSTEMS:,}. Sweep fewer values, or split the recipe."
                )


def check_chosen(layers: Layers, used: Mapping[str, set[str]], chosen: set[str]) -> None:
    """Refuse an override that reaches none of the systems that `only` has chosen."""
    running = _reached(layers, chosen, ("fuse", "fallback"))
    inherited = _reached(layers, running, ("extends",))
    steps = {step for name in (*running, "") for step in used.get(name, ())}
    for key, setting in layers.overrides.items():
        name = key[1] if key[0] == "sweep" else key[0]
        if name not in (*steps, *SYSTEM_KEYS, "protocol"):
            setting.refuse(f"no system that --only has chosen uses the step '{name}'.")
        owners = {system for system, layer in layers.systems.items() if layer.get(key) is setting}
        if owners and not owners & inherited:
            setting.refuse(f"--only leaves out the system '{min(owners)}'.")


def _reached(layers: Layers, systems: set[str], keys: tuple[str, ...]) -> set[str]:
    """The systems, and all that their settings of these `keys` name, at any depth."""
    found = set(systems)
    for system in systems:
        settings = own_settings(layers, system)
        for key, setting in settings.items():
            if key[-1] in keys and key[:-1] in ((), ("sweep",)):
                found |= _names_in(setting.value) & layers.systems.keys()
    return found if found == systems else _reached(layers, found, keys)


def _names_in(value: object) -> set[str]:
    if isinstance(value, list | tuple):
        return {name for each in value for name in _names_in(each)}
    return {str(value)}


def check_used(layers: Layers, used: Mapping[str, set[str]]) -> None:
    """Refuse an override or a sweep of a step that is not there. `used` is by system."""
    anywhere = {name for names in used.values() for name in names}
    scopes = [(layer, anywhere) for layer in (layers.defaults, *layers.conditions.values())]
    scopes += [(layer, used.get(name, set())) for name, layer in layers.systems.items()]
    for layer, steps in scopes:
        for key, setting in list(layer.items()):
            name = key[1] if key[0] == "sweep" else key[0]
            if name in steps or name in SYSTEM_KEYS or name == "protocol":
                continue
            if layers.overrides.get(key) is setting or (key[0] == "sweep" and not layers.overrides):
                who = "no system uses" if steps is anywhere else "this system does not use"
                setting.refuse(f"{who} the step '{name}'. {suggest(name, steps)}")
            if key[0] == "sweep":  # An override replaced the step that it was written for.
                del layer[key]
