"""Turns a recipe's values into the types that options declare. Nothing is coerced silently."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, replace
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NewType, TypeVar, Union, get_args, get_origin

from spkframe._utils.errors import OptionError, SpkframeError, suggest
from spkframe.data.options import Configurable, option_types
from spkframe.recipe.layers import Setting

C = TypeVar("C", bound=Configurable)
Resolve = Callable[[Setting, type[Any]], Any]
"""Builds the step that a setting names, which must be of the given class."""

_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def configure(
    cls: type[C], label: str, settings: Mapping[str, Setting], resolve: Resolve, where: Setting
) -> C:
    """An instance of `cls`. A mistake is blamed on the setting that made it, or else on `where`."""
    values = {
        name: convert(setting, option_type(cls, label, name, setting), resolve)
        for name, setting in settings.items()
    }
    for each in cls.options():
        if each.name not in values and each.default is MISSING and each.default_factory is MISSING:
            where.refuse(f"'{label}' needs its option '{each.name}'. Set {label}.{each.name}.")
    try:
        return cls(**values)
    except SpkframeError as error:
        option = error.option if isinstance(error, OptionError) else None
        settings.get(option or "", where).refuse(f"in '{label}', {error}")


def option_type(cls: type[Configurable], label: str, name: str, setting: Setting) -> Any:
    types = option_types(cls)
    if name not in types:
        setting.refuse(f"'{label}' has no option '{name}'. {suggest(name, types)}")
    return types[name]


def convert(setting: Setting, wanted: Any, resolve: Resolve) -> Any:
    value, origin, members = setting.value, get_origin(wanted), get_args(wanted)
    if origin in (Union, UnionType):
        return _convert_union(setting, members, resolve)
    if origin is Literal:
        if not any(value == member and type(value) is type(member) for member in members):
            setting.refuse(f"{value!r} is not a choice. {suggest(str(value), map(str, members))}")
        return value
    if origin is tuple:
        return _convert_list(setting, members, resolve)
    if isinstance(wanted, type) and issubclass(wanted, Configurable):
        convert(setting, str, resolve)
        return resolve(setting, wanted)
    if wanted is Path:
        path = setting.folder / Path(convert(setting, str, resolve)).expanduser()
        if not path.exists():
            setting.refuse(f"there is no file {path}")
        return path
    if isinstance(wanted, NewType):
        return convert(setting, wanted.__supertype__, resolve)
    if wanted not in _WANTED:
        setting.refuse(f"a recipe cannot set an option of the type {wanted}")
    accepted = {int: Integral, float: Real}.get(wanted, wanted)
    fits = isinstance(value, accepted) and isinstance(value, bool) == (wanted is bool)
    if not fits or (isinstance(value, int | float) and not abs(value) < 2**63):
        setting.refuse(f"expected {_WANTED[wanted]}, not {value!r}")
    return wanted(value)


def _convert_union(setting: Setting, members: tuple[Any, ...], resolve: Resolve) -> Any:
    # TOML has no null, so this is how a later layer takes an option back.
    if NoneType in members and (setting.value is None or setting.value == "none"):
        return None
    errors = []
    for member in members:
        try:
            if member is not NoneType:
                return convert(setting, member, resolve)
        except SpkframeError as error:
            errors.append(error)
    raise errors[0]


def _convert_list(setting: Setting, members: tuple[Any, ...], resolve: Resolve) -> tuple[Any, ...]:
    items = setting.value if isinstance(setting.value, list | tuple) else [setting.value]
    if members[-1] is Ellipsis:
        members = (members[0],) * len(items)
    if len(items) != len(members):
        setting.refuse(f"expected a list of {len(members)}, not {setting.value!r}")
    return tuple(
        convert(replace(setting, value=item), member, resolve)
        for item, member in zip(items, members, strict=True)
    )
