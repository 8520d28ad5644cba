"""A recipe's TOML, read into layers of flat settings that each remember where they were written."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any, NoReturn, TypeAlias

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.file_kinds import refuse_other_kind
from spkframe.plugin.recipe_keys import SECTIONS, TOP_KEYS, TOP_TABLES

Key: TypeAlias = tuple[str, ...]
"""The parts of a dotted key, such as `("gmm", "components")`. A sweep's starts with `sweep`."""

MAX_BYTES = 1_000_000
MAX_DEPTH = 6


@dataclass(frozen=True)
class Setting:
    value: Any
    place: str
    """Such as `a.toml: systems.gmm.model` or `--set model`."""
    folder: Path
    """Where a relative path starts."""

    @property
    def is_override(self) -> bool:
        return self.place.startswith("--set")

    def refuse(self, cause: str) -> NoReturn:
        raise SpkframeError(cause, self.place)


Layer: TypeAlias = dict[Key, Setting]


def flatten(key: Key, setting: Setting) -> Iterator[tuple[Key, Setting]]:
    """A setting for each leaf of a table. A quoted `"gmm.components"` counts as two keys."""
    if not isinstance(setting.value, Mapping):
        yield key, setting
        return
    if len(key) > MAX_DEPTH:
        setting.refuse("tables are nested too deeply")
    for name, value in setting.value.items():
        inner = Setting(value, f"{setting.place}.{name}", setting.folder)
        yield from flatten((*key, *name.split(".")), inner)


def unswept(key: Key) -> Key:
    """The key that a sweep sets, or any other key as it is."""
    return key[1:] if key[0] == "sweep" else key


class Layers:
    """A recipe's settings, by where they stand. `[protocol]` counts as part of the defaults."""

    def __init__(self, table: Mapping[str, Any], path: Path) -> None:
        self.path = path
        self.top: Layer = {}
        self.defaults: Layer = {}
        self.systems: dict[str, Layer] = {}
        self.conditions: dict[str, Layer] = {}
        self.overrides: Layer = {}
        """What `--set` gave, in any layer but the top."""
        for name, value in table.items():
            setting = Setting(value, f"{path}: {name}", path.absolute().parent)
            if name == "systems":
                self.systems = _named_layers(setting)
            elif name == "conditions":
                self.conditions = _named_layers(setting)
            elif name == "defaults":
                self.defaults |= flatten((), _table(setting))
            elif name == "protocol":
                self.defaults |= flatten((name,), _table(setting))
            else:
                self.top |= _top_settings(name, setting)
        if not self.systems:
            raise SpkframeError(f"{path}: there are no systems. Add a [systems.NAME] table.")

    @property
    def on_conversations(self) -> bool:
        return ("task",) in self.top and self.top["task",].value == "diarization"

    def all(self) -> list[Layer]:
        """All but the top."""
        return [self.defaults, *self.systems.values(), *self.conditions.values()]

    def top_table(self, name: str) -> dict[str, Setting]:
        """The settings of one of `TOP_TABLES`, by option."""
        return {key[-1]: setting for key, setting in self.top.items() if key[0] == name}

    def override(self, dotted: str, value: Any) -> None:
        """Apply `--set dotted=value`."""
        setting = Setting(value, f"--set {dotted}", Path.cwd())
        head, _, tail = dotted.partition(".")
        if dotted == "costs" and isinstance(value, str):
            self.top["costs", "name"] = setting
        elif head in TOP_KEYS + TOP_TABLES:
            self.top |= flatten(_key(dotted), setting)
        elif head in ("defaults", "systems", "conditions"):
            layer, rest = self._layer_named(head, tail, setting)
            for key, leaf in flatten(_key(rest), setting):
                _clear(layer, key)
                layer[key] = self.overrides[key] = leaf
        else:
            for key, leaf in flatten(_key(dotted), setting):
                self._override_everywhere(key, leaf)

    def _layer_named(self, section: str, dotted: str, setting: Setting) -> tuple[Layer, str]:
        """The section's layer whose name starts `dotted`, and the rest. Names may hold dots."""
        if section == "defaults":
            return self.defaults, dotted
        layers = self.systems if section == "systems" else self.conditions
        names = [name for name in layers if dotted.startswith(f"{name}.")]
        if not names:
            hint = suggest(dotted.partition(".")[0], layers)
            setting.refuse(f"expected {section}.NAME.KEY. {hint}")
        name = max(names, key=len)
        return layers[name], dotted.removeprefix(f"{name}.")

    def _override_everywhere(self, key: Key, setting: Setting) -> None:
        """A sweep that the recipe has gets new values where it is. All else becomes a default."""
        self.overrides[key] = setting
        holders = [layer for layer in self.all() if key in layer]
        if key[0] == "sweep" and holders:
            for layer in holders:
                layer[key] = setting
            return
        for layer in self.all():
            _clear(layer, key)
        self.defaults[key] = setting

    def as_table(self) -> dict[str, Any]:
        """The inverse of the constructor, with the overrides in place."""
        defaults = _nested(self.defaults)
        protocol = defaults.pop("protocol", {})
        sections = {
            "protocol": protocol,
            "defaults": defaults,
            "systems": {name: _nested(layer) for name, layer in self.systems.items()},
            "conditions": {name: _nested(layer) for name, layer in self.conditions.items()},
        }
        return _nested(self.top) | {name: table for name, table in sections.items() if table}


def merged(*layers: Layer) -> Layer:
    """Later layers win, and a plain value ends an earlier layer's sweep over the same key."""
    settings: Layer = {}
    for layer in layers:
        for key in layer:
            settings.pop(("sweep", *key), None)
        settings |= layer
    return settings


def _key(dotted: str) -> Key:
    return tuple(dotted.split("."))


def _clear(layer: Layer, key: Key) -> None:
    """Remove both the plain value and the sweep of a key."""
    layer.pop(unswept(key), None)
    layer.pop(("sweep", *unswept(key)), None)


def _top_settings(name: str, setting: Setting) -> Layer:
    if name in TOP_KEYS:
        if isinstance(setting.value, Mapping):
            setting.refuse("this takes one value, not a table")
        return {(name,): setting}
    if name == "costs" and isinstance(setting.value, str):
        return {(name, "name"): setting}
    if name not in TOP_TABLES:
        hint = suggest(name, TOP_KEYS + TOP_TABLES + SECTIONS)
        setting.refuse(f"this is not a top-level key. {hint} Steps go under [defaults].")
    return dict(flatten((name,), _table(setting)))


def _named_layers(section: Setting) -> dict[str, Layer]:
    """A layer for each table of `[systems]` or `[conditions]`."""
    layers: dict[str, Layer] = {}
    for name, value in _table(section).value.items():
        setting = replace(section, value=value, place=f"{section.place}.{name}")
        if not name.strip():
            setting.refuse("a name cannot be empty")
        if name.casefold() in (earlier.casefold() for earlier in layers):
            setting.refuse("names that differ only in letter case would share a file")
        layers[name] = dict(flatten((), _table(setting)))
    return layers


def _table(setting: Setting) -> Setting:
    if not isinstance(setting.value, Mapping):
        setting.refuse(f"expected a table, not {setting.value!r}")
    return setting


def _nested(layer: Layer) -> dict[str, Any]:
    """The inverse of `flatten`, with plain values."""
    table: dict[str, Any] = {}
    for (*parents, name), setting in layer.items():
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[name] = setting.value
    return table


def bundled_recipes() -> dict[str, Path]:
    folder = Path(str(files("spkframe_recipes")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_recipe(recipe: str | Path) -> Path:
    """A file, a bundled recipe (`NAME`, `NAME.toml`, `recipes/NAME.toml`), or a run's own."""
    path = Path(recipe).expanduser()
    if path.is_file():
        return path
    bundled = bundled_recipes()
    name = path.name.removesuffix(".toml")
    if name not in bundled and (path / "recipe.toml").is_file():
        return path / "recipe.toml"
    if name not in bundled:
        refuse_other_kind(path, "recipe")
    if path.parent not in (Path(), Path("recipes")):
        raise SpkframeError(f"{recipe}: there is no such recipe file. Check the path.")
    if name not in bundled:
        raise SpkframeError(
            f"{recipe}: there is no such file or bundled recipe. {suggest(name, bundled)}"
        )
    return bundled[name]


def read_toml(path: Path) -> dict[str, Any]:
    refuse_other_kind(path, "recipe")
    if path.stat().st_size > MAX_BYTES:
        raise SpkframeError(f"{path}: a recipe is a TOML file of at most 1 MB. Check the path.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise SpkframeError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise SpkframeError(
            f"{path}: this is not valid TOML: {error}. Text goes in straight quotes, decimals "
            "take a point, true and false are lower case, and comments start with #."
        ) from error


def as_toml_values(value: Any) -> Any:
    """Python values as TOML would give them: text keys, lists, and no numpy numbers or paths."""
    if isinstance(value, Mapping):
        return {str(key): as_toml_values(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_toml_values(inner) for inner in value]
    if isinstance(value, PurePath):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value


def parse_value(text: str) -> Any:
    """The right side of `--set KEY=VALUE`: TOML, or else plain text."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        # A shell removes the quotes of ["a", "b"].
        if text.startswith("[") and text.endswith("]") and "[" not in text[1:]:
            return [parse_value(part.strip()) for part in text[1:-1].split(",")]
        return text
