"""Refuses an option whose name already means something else on its class, or in a recipe."""

from dataclasses import MISSING, Field, fields
from types import NoneType
from typing import Any

from spkframe.data.options import Configurable, option_clash
from spkframe.plugin.experiments import Analysis
from spkframe.plugin.steps import FrontStep, Step

_READ_FROM_INSTANCES: dict[str, type | tuple[type, ...]] = {
    "enabled": bool,
    "apply_to": tuple,
    "needs": (str, tuple, NoneType),
    "gives": (str, tuple, NoneType),
    "among_models": bool,
    "calibrates": bool,
    "oracle": bool,
    "per_frame": bool,
    "per_take": bool,
    "stored": bool,
    "sample_rate": int,
}
"""An option of this type may stand in for each of these members, and then means the same."""
_READ_FROM_CLASSES = {"default", "default_for", "former_names", "needs_network", "priority"}
"""An option's default would be taken for these. With only an annotation, they do no harm."""


def check_option_names(cls: type[Configurable]) -> None:
    """Raise `TypeError` for the first option that would hide what the core relies on."""
    core_base = next(base for base in cls.__mro__ if base.__module__.startswith("spkframe."))
    inherited = {declared.name: declared for declared in fields(core_base)}
    for declared in fields(cls):
        if declared is inherited.get(declared.name):
            continue
        if _is_reserved(declared.name, core_base) or _hides_member(declared, core_base):
            raise option_clash(cls, declared.name)


def _is_reserved(name: str, core_base: type[Configurable]) -> bool:
    if name == "step":  # Recipes and stored systems name the class with this word.
        return issubclass(core_base, Step | Analysis)
    if name == "apply_to":  # Cache keys leave it out, which is right only in a frontend.
        return not issubclass(core_base, FrontStep)
    return name in ("name", "kind", "state")


def _hides_member(declared: Field[Any], core_base: type[Configurable]) -> bool:
    name, default = declared.name, declared.default
    if name not in dir(core_base):
        return False
    if name in _READ_FROM_INSTANCES:
        return default is not MISSING and not isinstance(default, _READ_FROM_INSTANCES[name])
    if name in _READ_FROM_CLASSES:
        return "help" in declared.metadata  # It was made by `option`.
    return name not in {option.name for option in core_base.options()}
