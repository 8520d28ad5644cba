"""What is installed, described from the steps' own docstrings and options."""

import inspect
from dataclasses import MISSING, dataclass
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from spkframe._utils.errors import SpkframeError, suggest
from spkframe.data.options import Configurable, option_types
from spkframe.plugin.registry import HOOKS, Registration, registry
from spkframe.plugin.steps import FrontStep


@dataclass(frozen=True)
class OptionInfo:
    name: str
    type: str
    default: Any
    """As a recipe would write it; None if it is unset or required."""
    required: bool
    help: str


@dataclass(frozen=True)
class StepInfo:
    name: str
    kind: str
    plugin: str
    summary: str
    details: str
    options: tuple[OptionInfo, ...]
    """Without `enabled` and `apply_to`, unless the step changes their defaults."""


def list_steps(name: str | None = None) -> list[StepInfo]:
    """Everything that plugins registered, or the step, kind or plugin called `name`."""
    steps = [_describe(entry) for entry in registry().entries.values()]
    steps.sort(key=lambda step: (list(HOOKS).index(step.kind), step.name))
    if name is None:
        return steps
    wanted = {name, name.replace("-", "_"), f"spkframe_{name.replace('-', '_')}"}
    exact = [step for step in steps if step.name in wanted]
    if found := exact or [step for step in steps if wanted & {step.kind, step.plugin}]:
        return found
    if name in registry().broken:
        raise SpkframeError(f"The plugin '{name}' did not load. {registry().broken[name]}")
    valid = {each for step in steps for each in (step.name, step.kind, step.plugin)}
    hint = suggest(name, valid, otherwise="`spkframe plugins` lists them.")
    raise SpkframeError(f"There is no step, kind or plugin '{name}'. {hint}")


def _describe(entry: Registration) -> StepInfo:
    cls = entry.cls
    summary, _, details = inspect.cleandoc(cls.__doc__ or "").partition("\n\n")
    options = []
    if issubclass(cls, Configurable):
        common = {each.name: each.default for each in FrontStep.options()}
        for each in cls.options():
            default = each.default if each.default_factory is MISSING else each.default_factory()
            if each.name not in common or common[each.name] != default:
                kind, help = _type_name(option_types(cls)[each.name]), each.metadata.get("help", "")
                options.append(
                    OptionInfo(each.name, kind, _plain(default), default is MISSING, help)
                )
    summary = " ".join(summary.split())
    return StepInfo(cls.name, cls.kind, entry.plugin, summary, details, tuple(options))


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Configurable):
        return value.name
    return None if value is MISSING else str(value) if isinstance(value, Path) else value


def _type_name(hint: Any) -> str:
    members = [each for each in get_args(hint) if each not in (NoneType, Ellipsis)]
    if get_origin(hint) is Literal:
        return ", ".join(map(str, members))
    if get_origin(hint) is tuple:
        return f"list of {_type_name(members[0])}"
    if members:
        return " or ".join(map(_type_name, members))
    if isinstance(hint, type) and issubclass(hint, Configurable):
        return str(getattr(hint, "kind", "step"))
    names = {bool: "true or false", int: "integer", float: "number", str: "text", Path: "path"}
    return names.get(getattr(hint, "__supertype__", hint), str(hint))
