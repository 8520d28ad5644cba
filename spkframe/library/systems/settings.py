"""The settings that can change a fitted system, and so need no recipe."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe.data.options import option_types
from spkframe.engine.pipeline.diarization.diarizer import oracle_outside_recipe
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import OUTER_STEPS, System
from spkframe.recipe import load_recipe
from spkframe.recipe.builder import Builder, convert
from spkframe.recipe.layers import Setting
from spkframe.recipe.stored import ready_systems


def step_and_option(key: str) -> tuple[str, str]:
    """Of a setting such as `vad.threshold`. The option is empty in one such as `segmenter`."""
    step, _, option = key.removeprefix("defaults.").partition(".")
    return step, option


def outer_kind(key: str) -> str | None:
    """The key in `OUTER_STEPS`, if the setting names such a step or is an option of one."""
    name, entries = step_and_option(key)[0], registry().entries
    kind = entries[name].cls.kind if name in entries else name
    return kind if kind in OUTER_STEPS else None


def need_no_recipe(settings: Mapping[str, Any]) -> bool:
    return all(outer_kind(key) or _needs_no_refit(key) for key in settings)


def with_settings(system: System, settings: Mapping[str, Any]) -> System:
    """Raises `SpkframeError` for a setting that needs a recipe."""
    outer = {}
    for key, value in settings.items():
        if _needs_no_refit(key):
            system = _with_option(system, key, value)
        else:
            outer[key] = value
    return _with_outer_steps(system, outer) if outer else system


def _needs_no_refit(key: str) -> bool:
    """Whether the setting is of an option that leaves what a frontend has learned as it is."""
    name, _, option = key.partition(".")
    cls = registry().subclasses(FrontStep).get(name)
    options = cls.options() if cls else []
    return any(field.name == option and not field.metadata.get("refit", True) for field in options)


def _with_option(system: System, key: str, value: object) -> System:
    name, _, option = key.partition(".")
    if name not in (step.name for step in system.steps):
        raise SpkframeError(f"--set {key}: the system has no step '{name}'. Leave it out.")
    wanted = option_types(registry().entries[name].cls)[option]
    changed = {option: convert(Setting(value, f"--set {key}", Path()), wanted, Builder({}).step)}
    return system.with_steps(
        replace(step, **changed) if step.name == name else step for step in system.steps
    )


def _with_outer_steps(system: System, settings: Mapping[str, Any]) -> System:
    """With the outer steps that `settings` name. Setting an option chooses its step."""
    chosen: dict[str, Any] = {}
    for key, value in settings.items():
        name, kind = step_and_option(key)[0], outer_kind(key)
        if kind is None:
            raise SpkframeError(f"--set {key}: this belongs to a recipe. Add --recipe.")
        step = value if name == kind else name
        if chosen.setdefault(kind, step) != step:
            raise SpkframeError(
                f"--set {key}: the {kind} cannot be both '{chosen[kind]}' and '{step}'. Choose one."
            )
    # A recipe checks the settings. Its system only carries the steps, and needs no download.
    carrier = {"ready": ready_systems()[-1], **chosen}
    recipe = load_recipe({"systems": {"ready_made": carrier}}, settings)
    built = recipe.conditions[0].entries[0].system
    if built.segmenter and built.segmenter.oracle:
        raise oracle_outside_recipe(built.segmenter)
    return replace(system, **{kind: getattr(built, kind) for kind in chosen})
