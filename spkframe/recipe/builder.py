"""Builds steps and pipelines from one merged layer of settings, checking the type of each."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, replace
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NewType, TypeVar, Union, get_args, get_origin

from spkframe._utils.errors import OptionError, SpkframeError, suggest
from spkframe.data.options import Configurable, option_types
from spkframe.plugin.experiments import Analysis, Protocol
from spkframe.plugin.recipe_keys import SYSTEM_KEYS
from spkframe.plugin.registry import registry, usual_scorer
from spkframe.plugin.steps import (
    BlockStep,
    FrontStep,
    Model,
    OuterStep,
    ScoreNormalizer,
    Scorer,
    Step,
)
from spkframe.plugin.system import OUTER_STEPS, Pipeline
from spkframe.recipe.layers import Key, Layer, Setting

C = TypeVar("C", bound=Configurable)
Resolve = Callable[[Setting, type[Any]], Any]
"""Builds the step that a setting names, which must be of the given class."""

_WANTED = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
HOMES: dict[type, str] = {
    FrontStep: "frontend",
    Model: "model",
    Scorer: "scorer",
    BlockStep: "blocks",
    ScoreNormalizer: "normalizers",
    **{base: kind for kind, base in OUTER_STEPS.items()},
    Analysis: "analyses",
    Protocol: "[protocol]",
}
SAMPLE_RATES = range(4_000, 192_001)


class Builder:
    def __init__(self, settings: Layer) -> None:
        self.settings = settings
        self.used: set[str] = set()
        """The names of the steps built so far, including those that are not enabled."""
        self._building: list[str] = []

    def get(self, key: str, default: Any = None) -> Any:
        """One of `SYSTEM_KEYS`, without the steps that are not enabled."""
        setting = self.settings.get((key,))
        return (
            default if setting is None else _enabled(convert(setting, SYSTEM_KEYS[key], self.step))
        )

    def pipeline(self, where: Setting) -> Pipeline:
        for key in ("frontend", "model"):
            if (key,) not in self.settings:
                where.refuse(f"there is no '{key}'. Set it here or under [defaults].")
        frontend, model, rate = self.get("frontend"), self.get("model"), self.get("sample_rate")
        scorer = self.get("scorer") or self._usual_scorer(model, where)
        if not (model.enabled and scorer.enabled):
            where.refuse("a system's model and scorer must be enabled")
        if rate is not None and rate not in SAMPLE_RATES:
            self.settings["sample_rate",].refuse("expected a rate from 4000 to 192000 Hz")
        lists = {key: self.get(key, ()) for key in ("blocks", "normalizers", "augment")}
        rate = rate or Pipeline.sample_rate
        steps: tuple[FrontStep, ...] = ()
        for step in frontend:
            try:
                steps = (*step.prepare(steps, rate), step)
            except SpkframeError as error:
                where.refuse(str(error))
        return Pipeline(steps, model, scorer, **lists, sample_rate=rate)

    def protocol(self) -> Protocol | None:
        name = self.settings.get(("protocol", "name"))
        if name is None:
            return None
        convert(name, str, self.step)
        cls = _registered(name, name.value, Protocol)
        options = self._options("protocol", "name")
        built: Protocol = configure(cls, name.value, options, self.step, name)
        return built

    def step(self, setting: Setting, base: type[Any]) -> Any:
        name = setting.value
        if name in self._building:
            setting.refuse(f"'{name}' contains itself. Give the inner step a second name.")
        self.used.add(name)
        self._building.append(name)
        try:
            cls = self._class_of(name, setting, base)
            step = configure(cls, name, self._options(name, "step"), self.step, setting)
        finally:
            self._building.pop()
        if isinstance(step, OuterStep) and not step.enabled:
            switch = self.settings.get((name, "enabled"), setting)
            switch.refuse(f"the {step.kind} cannot be left out. Name another.")
        nested = {each.name: getattr(step, each.name) for each in step.options()}
        return replace(step, **{key: _enabled(value) for key, value in nested.items()})

    def check(self, key: Key, setting: Setting) -> object:
        """Refuse a setting that means nothing, used or not. Gives an option's value."""
        name = key[0]
        if name in SYSTEM_KEYS:
            if len(key) > 1:
                setting.refuse(f"'{name}' takes names. Set a step's options under its own name.")
            convert(setting, SYSTEM_KEYS[name], self._name_only)
        elif name == "protocol":
            if len(key) != 2 or ("protocol", "name") not in self.settings:
                setting.refuse('a protocol needs a table with its name, such as name = "nist96"')
        elif name not in registry().entries and (name, "step") not in self.settings:
            valid = [*SYSTEM_KEYS, "sweep", "protocol", *self._names(Configurable)]
            setting.refuse(f"there is no setting or step '{name}'. {_hint(name, valid)}")
        elif len(key) != 2:
            setting.refuse(f"expected {name}.OPTION = VALUE. `spkframe plugins {name}` lists them.")
        elif key[1] == "step":
            convert(setting, str, self.step)
            _registered(setting, setting.value, Configurable)
        else:
            cls = self._class_of(name, setting, Configurable)
            if issubclass(cls, Protocol):
                setting.refuse(f"set a protocol's options as protocol.{key[1]}")
            return convert(setting, option_type(cls, name, key[1], setting), self._name_only)
        return None

    def _name_only(self, setting: Setting, base: type[Any]) -> None:
        self._class_of(setting.value, setting, base)

    def _class_of(self, name: str, setting: Setting, base: type[Any]) -> type[Configurable]:
        if (alias := self.settings.get((name, "step"))) is not None:
            return _registered(alias, str(alias.value), base)
        return _registered(setting, name, base, self._names(base))

    def _names(self, base: type[Any]) -> list[str]:
        aliases = [key[0] for key in self.settings if key[1:] == ("step",)]
        return [*registry().subclasses(base), *aliases]

    def _options(self, name: str, but: str) -> dict[str, Setting]:
        return {
            key[1]: setting
            for key, setting in self.settings.items()
            if key[0] == name and len(key) == 2 and key[1] != but
        }

    def _usual_scorer(self, model: Model, where: Setting) -> Any:
        name = usual_scorer(model)
        if name is None:
            where.refuse(f"'{model.name}' has no usual scorer. Set 'scorer'.")
        return self.step(replace(where, value=name), Scorer)


def _enabled(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    return tuple(item for item in value if not isinstance(item, Step) or item.enabled)


def _registered(
    setting: Setting, name: str, base: type[Any], valid: list[str] | None = None
) -> type[Any]:
    entry = registry().entries.get(name)
    if entry is None:
        hint = _hint(name, valid or list(registry().subclasses(base)))
        setting.refuse(f"there is no {getattr(base, 'kind', 'step')} '{name}'. {hint}")
    if not issubclass(entry.cls, base):
        home = next(
            (f"; it goes in {key}" for cls, key in HOMES.items() if cls in entry.cls.mro()), ""
        )
        setting.refuse(f"the {entry.cls.kind} '{name}' does not fit here{home}.")
    return entry.cls


def _hint(name: str, valid: list[str]) -> str:
    broken = ", ".join(registry().broken)
    return suggest(name, valid) + (f" (These plugins did not load: {broken}.)" if broken else "")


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
    """The setting's value as the type `wanted`. Nothing is coerced silently."""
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
