"""Builds steps and pipelines from one merged layer of settings, checking the type of each."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, replace
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NewType, TypeVar, Union, get_args, get_origin

from spkframe._utils.errors import OptionError, SpkframeError, suggest
from spkframe.data.options import Configurable, option_types
from spkframe.plugin.experiments import Protocol
from spkframe.plugin.recipe_keys import SYSTEM_KEYS
from spkframe.plugin.registry import registry, usual_scorer
from spkframe.plugin.steps import FrontStep, Model, OuterStep, Scorer, Step
from spkframe.plugin.system import Pipeline
from spkframe.recipe.layers import Key, Layer, Setting

C = TypeVar("C", bound=Configurable)
Resolve = Callable[[Setting, type[Any]], Any]
"""Builds the step that a setting names, which must be of the given class."""

_TYPE_WORDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
}
_NUMBER_TYPES: dict[type, type] = {int: Integral, float: Real}
"""These take numpy's numbers too, and a whole number counts as a float."""
SAMPLE_RATES = range(4_000, 192_001)


class Builder:
    def __init__(self, settings: Layer) -> None:
        self.settings = settings
        self.used: set[str] = set()
        """The names of the steps built so far, including those that are not enabled."""
        self._building: list[str] = []
        """The names of the steps whose options are being built, from the outermost."""

    def get(self, key: str, default: Any = None) -> Any:
        """One of `SYSTEM_KEYS`, without the steps that are not enabled."""
        setting = self.settings.get((key,))
        if setting is None:
            return default
        return _without_disabled(convert(setting, SYSTEM_KEYS[key], self.step))

    def pipeline(self, where: Setting) -> Pipeline:
        """`where` is blamed for a mistake that no single setting made."""
        for key in ("frontend", "model"):
            if (key,) not in self.settings:
                where.refuse(f"there is no '{key}'. Set it here or under [defaults].")
        frontend = self.get("frontend")
        model = self.get("model")
        rate = self.get("sample_rate", Pipeline.sample_rate)
        scorer = self.get("scorer") or self._usual_scorer(model, where)
        if not (model.enabled and scorer.enabled):
            where.refuse("a system's model and scorer must be enabled")
        if rate not in SAMPLE_RATES:
            self.settings["sample_rate",].refuse("expected a rate from 4000 to 192000 Hz")
        lists = {key: self.get(key, ()) for key in ("blocks", "normalizers", "augment")}
        prepared: tuple[FrontStep, ...] = ()
        try:
            for step in frontend:
                prepared = (*step.prepare(prepared, rate), step)
        except SpkframeError as error:
            where.refuse(str(error))
        return Pipeline(prepared, model, scorer, **lists, sample_rate=rate)

    def protocol(self) -> Protocol | None:
        setting = self.settings.get(("protocol", "name"))
        if setting is None:
            return None
        name = convert(setting, str)
        cls: type[Protocol] = _registered(setting, name, Protocol)
        return configure(cls, name, self._options("protocol", but="name"), self.step, setting)

    def step(self, setting: Setting, base: type[Any]) -> Any:
        """The step that `setting` names, with the options that are set under that name."""
        name = setting.value
        if name in self._building:
            setting.refuse(f"'{name}' contains itself. Give the inner step a second name.")
        self.used.add(name)
        self._building.append(name)
        try:
            cls = self._class_of(name, setting, base)
            step = configure(cls, name, self._options(name, but="step"), self.step, setting)
        finally:
            self._building.pop()
        if isinstance(step, OuterStep) and not step.enabled:
            switch = self.settings.get((name, "enabled"), setting)
            switch.refuse(f"the {step.kind} cannot be left out. Name another.")
        options = {declared.name: getattr(step, declared.name) for declared in step.options()}
        return replace(step, **{key: _without_disabled(value) for key, value in options.items()})

    def check(self, key: Key, setting: Setting) -> object:
        """Refuse a setting that means nothing, used or not. Gives an option's value."""
        name = key[0]
        if name in SYSTEM_KEYS:
            if len(key) > 1:
                setting.refuse(f"'{name}' takes names. Set a step's options under its own name.")
            convert(setting, SYSTEM_KEYS[name], self._check_name)
        elif name == "protocol":
            if len(key) != 2 or ("protocol", "name") not in self.settings:
                setting.refuse('a protocol needs a table with its name, such as name = "nist96"')
        elif name not in registry().entries and (name, "step") not in self.settings:
            valid = [*SYSTEM_KEYS, "sweep", "protocol", *self._names(Configurable)]
            setting.refuse(f"there is no setting or step '{name}'. {_hint(name, valid)}")
        elif len(key) != 2:
            setting.refuse(f"expected {name}.OPTION = VALUE. `spkframe plugins {name}` lists them.")
        elif key[1] == "step":
            _registered(setting, convert(setting, str), Configurable)
        else:
            cls = self._class_of(name, setting, Configurable)
            if issubclass(cls, Protocol):
                setting.refuse(f"set a protocol's options as protocol.{key[1]}")
            return convert(setting, _option_type(cls, name, key[1], setting), self._check_name)
        return None

    def _check_name(self, setting: Setting, base: type[Any]) -> None:
        """A `Resolve` that builds nothing."""
        self._class_of(setting.value, setting, base)

    def _class_of(self, name: str, setting: Setting, base: type[Any]) -> type[Configurable]:
        if (alias := self.settings.get((name, "step"))) is not None:
            return _registered(alias, str(alias.value), base)
        return _registered(setting, name, base, self._names(base))

    def _names(self, base: type[Any]) -> list[str]:
        """Those of the registered classes, and all second names."""
        aliases = [key[0] for key in self.settings if key[1:] == ("step",)]
        return [*registry().subclasses(base), *aliases]

    def _options(self, name: str, *, but: str) -> dict[str, Setting]:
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


def _without_disabled(value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    return tuple(step for step in value if not isinstance(step, Step) or step.enabled)


def _registered(
    setting: Setting, name: str, base: type[Any], valid: list[str] | None = None
) -> type[Any]:
    """The class called `name`, which must be a `base`. A typo is matched with those `valid`."""
    if name not in registry().entries:
        hint = _hint(name, valid or list(registry().subclasses(base)))
        setting.refuse(f"there is no {getattr(base, 'kind', 'step')} '{name}'. {hint}")
    cls = registry().entries[name].cls
    if not issubclass(cls, base):
        places = SYSTEM_KEYS | {"[protocol]": Protocol}
        keys = [key for key, wanted in places.items() if _takes(wanted, cls)]
        remedy = f"; it goes in {keys[0]}" if keys else ""
        if getattr(base, "kind", None) == cls.kind:
            remedy = f", where a step must be of the class {base.__name__}"
        setting.refuse(f"the {cls.kind} '{name}' does not fit here{remedy}.")
    return cls


def _takes(wanted: Any, cls: type[Any]) -> bool:
    """Whether a setting of the type `wanted` names steps of this class, alone or in a list."""
    return any(base in cls.__mro__ for base in (wanted, *get_args(wanted)))


def _hint(name: str, valid: list[str]) -> str:
    hint = suggest(name, valid)
    if registry().broken:
        hint += f" (These plugins did not load: {', '.join(registry().broken)}.)"
    return hint


def configure(
    cls: type[C], label: str, settings: Mapping[str, Setting], resolve: Resolve, where: Setting
) -> C:
    """An instance of `cls`. A mistake is blamed on the setting that made it, or else on `where`."""
    values = {
        name: convert(setting, _option_type(cls, label, name, setting), resolve)
        for name, setting in settings.items()
    }
    for declared in cls.options():
        name = declared.name
        is_required = declared.default is MISSING and declared.default_factory is MISSING
        if is_required and name not in values:
            where.refuse(f"'{label}' needs its option '{name}'. Set {label}.{name}.")
    try:
        return cls(**values)
    except SpkframeError as error:
        blamed = where
        if isinstance(error, OptionError) and error.option:
            blamed = settings.get(error.option, where)
        blamed.refuse(f"in '{label}', {error}")


def _option_type(cls: type[Configurable], label: str, name: str, setting: Setting) -> Any:
    types = option_types(cls)
    if name not in types:
        setting.refuse(f"'{label}' has no option '{name}'. {suggest(name, types)}")
    return types[name]


def default_step(setting: Setting, base: type[Any]) -> Any:
    """A `Resolve` for where no options are set: the step with its defaults."""
    return Builder({}).step(setting, base)


def convert(setting: Setting, wanted: Any, resolve: Resolve = default_step) -> Any:
    """The setting's value as the type `wanted`. Nothing is coerced silently."""
    origin, members = get_origin(wanted), get_args(wanted)
    if origin in (Union, UnionType):
        return _convert_union(setting, members, resolve)
    if origin is tuple:
        return _convert_list(setting, members, resolve)
    if origin is Literal:
        return _convert_choice(setting, members)
    if isinstance(wanted, NewType):
        return convert(setting, wanted.__supertype__, resolve)
    if isinstance(wanted, type) and issubclass(wanted, Configurable):
        _convert_scalar(setting, str)  # It must be a name.
        return resolve(setting, wanted)
    return _convert_scalar(setting, wanted)


def _convert_scalar(setting: Setting, wanted: Any) -> Any:
    if wanted is Path:
        path = setting.folder / Path(_convert_scalar(setting, str)).expanduser()
        if not path.exists():
            setting.refuse(f"there is no file or folder {path}")
        return path
    if wanted not in _TYPE_WORDS:
        setting.refuse(f"a recipe cannot set an option of the type {wanted}")
    if not _is_of_type(setting.value, wanted):
        setting.refuse(f"expected {_TYPE_WORDS[wanted]}, not {setting.value!r}")
    return wanted(setting.value)


def _is_of_type(value: object, wanted: type) -> bool:
    if isinstance(value, bool):  # Python counts these as numbers.
        return wanted is bool
    if isinstance(value, int | float) and not abs(value) < 2**63:  # NaN fails this too.
        return False
    return isinstance(value, _NUMBER_TYPES.get(wanted, wanted))


def _convert_choice(setting: Setting, choices: tuple[Any, ...]) -> Any:
    value = setting.value
    if not any(value == choice and type(value) is type(choice) for choice in choices):
        setting.refuse(f"{value!r} is not a choice. {suggest(str(value), map(str, choices))}")
    return value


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
    """A lone value counts as a list of one."""
    values = setting.value if isinstance(setting.value, list | tuple) else [setting.value]
    if members[-1] is Ellipsis:
        members = (members[0],) * len(values)
    if len(values) != len(members):
        setting.refuse(f"expected a list of {len(members)}, not {setting.value!r}")
    return tuple(
        convert(replace(setting, value=value), member, resolve)
        for value, member in zip(values, members, strict=True)
    )
