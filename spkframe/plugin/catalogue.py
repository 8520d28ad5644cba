"""What is installed, described from the steps' own docstrings and options."""

import inspect
from collections.abc import Iterator
from dataclasses import MISSING, dataclass
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from spkframe._utils.errors import SpkframeError, suggest
from spkframe.data.options import Configurable, option_types
from spkframe.plugin.registry import HOOKS, Registration, registry
from spkframe.plugin.steps import FrontStep, Step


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
    ready_made_only: bool = False


def list_steps(name: str | None = None) -> list[StepInfo]:
    """Everything that plugins registered, or the step, kind or plugin called `name`.

    They come by kind, in a pipeline's order, and those only for the ready-made systems come last.
    """
    steps = [_describe(registered) for registered in registry().entries.values()]
    steps.sort(key=lambda step: (step.ready_made_only, list(HOOKS).index(step.kind), step.name))
    if name is None:
        return steps
    identifier = name.replace("-", "_")
    spellings = {name, identifier, f"spkframe_{identifier}"}
    if named := [step for step in steps if step.name in spellings]:
        return named
    if members := [step for step in steps if step.kind in spellings or step.plugin in spellings]:
        return members
    if name in registry().broken:
        raise SpkframeError(f"The plugin '{name}' did not load. {registry().broken[name]}")
    valid = {word for step in steps for word in (step.name, step.kind, step.plugin)}
    hint = suggest(name, valid, otherwise="`spkframe plugins` lists them.")
    raise SpkframeError(f"There is no step, kind or plugin '{name}'. {hint}")


def _describe(registered: Registration) -> StepInfo:
    cls = registered.cls
    summary, _, details = inspect.cleandoc(cls.__doc__ or "").partition("\n\n")
    return StepInfo(
        name=cls.name,
        kind=cls.kind,
        plugin=registered.plugin,
        summary=" ".join(summary.split()),
        details=details,
        options=tuple(_options(cls)) if issubclass(cls, Configurable) else (),
        ready_made_only=issubclass(cls, Step) and cls.ready_made_only,
    )


def _options(cls: type[Configurable]) -> Iterator[OptionInfo]:
    inherited = [(field.name, field.default) for field in FrontStep.options()]
    for field in cls.options():
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if (field.name, default) not in inherited:
            yield OptionInfo(
                name=field.name,
                type=_type_name(option_types(cls)[field.name]),
                default=_as_in_recipe(default),
                required=default is MISSING,
                help=field.metadata.get("help", ""),
            )


def _as_in_recipe(value: object) -> object:
    if isinstance(value, tuple):
        return [_as_in_recipe(member) for member in value]
    if isinstance(value, Configurable):
        return value.name
    if isinstance(value, Path):
        return str(value)
    return None if value is MISSING else value


def _type_name(hint: Any) -> str:
    members = [member for member in get_args(hint) if member not in (NoneType, Ellipsis)]
    if get_origin(hint) is Literal:
        return ", ".join(map(str, members))
    if get_origin(hint) is tuple:
        return f"list of {_type_name(members[0])}"
    if members:
        return " or ".join(map(_type_name, members))
    if isinstance(hint, type) and issubclass(hint, Configurable):
        return str(getattr(hint, "kind", "step"))
    names = {bool: "true or false", int: "integer", float: "number", str: "text", Path: "path"}
    base_type = getattr(hint, "__supertype__", hint)  # A `NewType` is named as what it wraps.
    return names.get(base_type, str(hint))
