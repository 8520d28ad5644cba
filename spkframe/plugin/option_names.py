"""Refuses an option whose name already means something else on its class, or in a recipe."""

from dataclasses import MISSING, Field, fields
from typing import Any

from spkframe.data.options import Configurable, option_clash
from spkframe.plugin.experiments import Analysis
from spkframe.plugin.steps import FrontStep, Step

_READ_FROM_CLASSES = {"default", "default_for", "former_names", "needs_network", "priority"}
"""The core reads these from the class, and so would take an option's default for them."""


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
    """A field may stand in for a flag or the like, if it has that type and so that meaning."""
    name, default = declared.name, declared.default
    if name not in dir(core_base):
        return False
    if name in _READ_FROM_CLASSES:
        return "help" in declared.metadata  # Made by `option`, and not merely annotated.
    if name in ("needs", "gives"):
        return isinstance(default, int | float)
    member = getattr(core_base, name)
    if not isinstance(member, bool | int | float | str | tuple):  # A method or a property.
        return True
    if isinstance(member, float) or default is MISSING:
        return False
    return not isinstance(default, type(member))
