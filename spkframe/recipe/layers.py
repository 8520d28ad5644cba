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

MAX_BYTES = 1_000_000
MAX_DEPTH = 6


@dataclass(frozen=True)
class Setting:
    value: Any
    place: str
    """Such as `a.toml: systems.gmm.model` or `--set model`."""
    folder: Path
    """Where a relative path starts."""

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


class Layers:
    def __init__(self, table: Mapping[str, Any], path: Path) -> None:
        self.top: Layer = {}
        self.defaults: Layer = {}
        self.systems: dict[str, Layer] = {}
        self.conditions: dict[str, Layer] = {}
        self.overrides: Layer = {}
        """What `--set` gave to every system."""
        for name, value in table.items():
            setting = Setting(value, f"{path}: {name}", path.absolute().parent)
            if name in ("systems", "conditions"):
                self._add_named(getattr(self, name), setting)
            elif name in ("defaults", "protocol"):
                prefix = () if name == "defaults" else (name,)
                self.defaults |= flatten(prefix, _table(setting))
            elif name in TOP_KEYS and not isinstance(value, Mapping):
                self.top[name,] = setting
            elif name in TOP_KEYS:
                setting.refuse("this takes one value, not a table")
            elif name == "costs" and isinstance(value, str):
                self.top[name, "name"] = setting
            elif name in TOP_TABLES:
                self.top |= flatten((name,), _table(setting))
            else:
                hint = suggest(name, TOP_KEYS + TOP_TABLES + SECTIONS)
                setting.refuse(f"this is not a top-level key. {hint} Steps go under [defaults].")
        if not self.systems:
            raise SpkframeError(f"{path}: there are no systems. Add a [systems.NAME] table.")

    @property
    def on_conversations(self) -> bool:
        return ("task",) in self.top and self.top["task",].value == "diarization"

    def all(self) -> list[Layer]:
        return [self.defaults, *self.systems.values(), *self.conditions.values()]

    def override(self, dotted: str, value: Any) -> None:
        setting = Setting(value, f"--set {dotted}", Path.cwd())
        head, _, tail = dotted.partition(".")
        if dotted == "costs" and isinstance(value, str):
            dotted = "costs.name"
        if head in TOP_KEYS + TOP_TABLES:
            self.top |= flatten(tuple(dotted.split(".")), setting)
            return
        everywhere = head not in ("defaults", "systems", "conditions")
        layer, rest = self.defaults, dotted if everywhere else tail
        if head in ("systems", "conditions"):
            named: dict[str, Layer] = getattr(self, head)
            name = max((each for each in named if tail.startswith(f"{each}.")), key=len, default="")
            if not name:
                wanted = tail.partition(".")[0]
                setting.refuse(f"expected {head}.NAME.KEY. {suggest(wanted, named)}")
            layer, rest = named[name], tail.removeprefix(f"{name}.")
        for key, leaf in flatten(tuple(rest.split(".")), setting):
            swept = [each for each in self.all() if key[0] == "sweep" and key in each]
            if everywhere and swept:
                for each in swept:
                    each[key] = self.overrides[key] = leaf
                continue
            for each in self.all() if everywhere else [layer]:
                each.pop(key, None)
                each.pop(key[1:] if key[0] == "sweep" else ("sweep", *key), None)
            layer[key] = self.overrides[key] = leaf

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

    @staticmethod
    def _add_named(named: dict[str, Layer], section: Setting) -> None:
        for name, value in _table(section).value.items():
            setting = replace(section, value=value, place=f"{section.place}.{name}")
            if not name.strip():
                setting.refuse("a name cannot be empty")
            if name.casefold() in (each.casefold() for each in named):
                setting.refuse("names that differ only in letter case would share a file")
            named[name] = dict(flatten((), _table(setting)))


def merged(*layers: Layer) -> Layer:
    """Later layers win, and a plain value ends an earlier layer's sweep over the same key."""
    result: Layer = {}
    for layer in layers:
        for key in layer:
            result.pop(("sweep", *key), None)
        result |= layer
    return result


def _table(setting: Setting) -> Setting:
    if not isinstance(setting.value, Mapping):
        setting.refuse(f"expected a table, not {setting.value!r}")
    return setting


def _nested(layer: Layer) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for (*parents, name), setting in layer.items():
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {})
        if setting.value is not None:
            inner[name] = setting.value
    return table


def bundled_recipes() -> dict[str, Path]:
    folder = Path(str(files("spkframe_recipes")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_recipe(recipe: str | Path) -> Path:
    """A file, a bundled recipe (`NAME`, `NAME.toml`, `recipes/NAME.toml`), or a run's own."""
    path, bundled = Path(recipe).expanduser(), bundled_recipes()
    if path.is_file():
        return path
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
        return {str(key): as_toml_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_toml_values(item) for item in value]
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
            return [parse_value(item.strip()) for item in text[1:-1].split(",")]
        return text
