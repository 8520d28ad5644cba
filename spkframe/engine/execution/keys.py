"""Cache keys. A key covers all that a result depends on, so a stale one is never served.

That includes source and data files, which authors edit without changing a version number.
"""

import ast
import os
import re
import secrets
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import Field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from spkframe._utils.hashing import arrays_digest, digest, file_digest
from spkframe.audio import Reader
from spkframe.data.options import Configurable
from spkframe.plugin.registry import registry
from spkframe.plugin.system import Fusion, System

LARGEST_HASHED_BYTES = 32 << 20
"""A larger file is known by its size and its times, and so are the files of a larger folder."""


def settings_of(step: Configurable) -> dict[str, Any]:
    """A step's name and options, as JSON holds them."""

    def plain(value: object) -> object:
        if isinstance(value, tuple | list):
            return [plain(item) for item in value]
        if isinstance(value, Configurable):
            return settings_of(value)
        if isinstance(value, np.generic):
            return value.item()
        return str(value.absolute()) if isinstance(value, Path) else value

    options = {option.name: plain(getattr(step, option.name)) for option in step.options()}
    return {"step": step.name} | options


def step_key(step: Configurable) -> str:
    """Covers the step's source, options and learned state."""
    # Steps are frozen, so the key is kept on the instance: a state can be many megabytes.
    if "_key" not in vars(step):
        options = _option_keys(step, step.options())
        state = arrays_digest(getattr(step, "state", {}))
        vars(step)["_key"] = digest(_source_key(step), options, state, step.outside_key())
    return str(vars(step)["_key"])


def learning_key(step: Configurable) -> str:
    """Covers all about the step that can change what it learns."""
    options = [option for option in step.options() if option.metadata.get("refit", True)]
    return digest(_source_key(step), _option_keys(step, options), step.outside_key())


def system_key(system: System, *, learning: int | None = None) -> str:
    """Covers every step. The one at index `learning` counts only by its `learning_key`."""
    keys = [
        learning_key(step) if index == learning else step_key(step)
        for index, step in enumerate(system.steps)
    ]
    return digest(keys, _layout(system))


def outer_key(system: System) -> str:
    """Covers what `system_key` leaves out: the choice of voices, and the outer steps named."""
    return digest(system.voices, [step_key(step) for step in system.outer_steps.values()])


def _layout(system: System) -> object:
    if isinstance(system, Fusion):
        return [system.fallback, *([len(part.steps), _layout(part)] for part in system.parts)]
    uses = [step.apply_to for step in system.frontend]
    return [system.sample_rate, uses, [step_key(step) for step in system.augment]]


def _option_keys(step: Configurable, options: Iterable[Field[Any]]) -> list[object]:
    # Where a step applies shows in which chains hold it, so it is no part of the step's own key.
    names = [option.name for option in options if option.name != "apply_to"]
    return [_option_key(step, getattr(step, name)) for name in names]


def _option_key(step: Configurable, value: object) -> object:
    if isinstance(value, tuple | list):
        return [_option_key(step, item) for item in value]
    if isinstance(value, Configurable):
        return [step_key(value), getattr(value, "apply_to", None)]
    if isinstance(value, Path):
        return _path_key(value)
    if isinstance(value, str) and is_plugin_file(type(step).__module__):
        return [value, _data_named_by(step, value)]
    return repr(value)


def _path_key(path: Path) -> list[object]:
    files = list(filter(Path.is_file, sorted(path.rglob("*")) if path.is_dir() else [path]))
    if path.is_dir() and sum(file.stat().st_size for file in files) > LARGEST_HASHED_BYTES:
        return [(str(file), _size_and_times(file)) for file in files]
    return [file_digest(file) for file in files]


def forget_sources() -> None:
    """Call it before each run, as a notebook outlives edits."""
    for remembered in (_class_key, readers_key, package_key, _imports, _files):
        remembered.cache_clear()


def is_plugin_file(module: str) -> bool:
    """Whether the module of this name was loaded from a path, as `--plugin` does."""
    return module.startswith("spkframe_file_")


def _source_key(step: object) -> str:
    """Covers the source of the step's package, of what that imports, and of the core."""
    cls: type = type(step)
    return _class_key(cls)


@cache
def _class_key(cls: type) -> str:
    sources = _keys({"numpy", *map(_package_of, cls.__mro__)})
    if not hasattr(sys.modules.get(cls.__module__), "__file__"):
        # A class typed at a prompt has no source to read, so it shares results with no other.
        sources["prompt"] = secrets.token_hex()
    return digest(cls.__qualname__, sources)


@cache
def readers_key() -> str:
    """Covers the code that turns files into samples."""
    readers = {_package_of(cls) for cls in registry().subclasses(Reader).values()}
    return digest(_keys({"spkframe.audio", *readers}, without={"spkframe"}))


@cache
def package_key(package: str) -> str:
    """A digest of the package's source or, for an installed library, when it was installed."""
    files = _files(package)
    if _is_library(package):
        return str(files[0].stat().st_mtime_ns)
    started = sys.modules["spkframe"].__loaded_at__
    loaded = getattr(sys.modules.get(package), "__loaded_at__", started)
    if any(loaded < file.stat().st_mtime <= time.time() for file in files):
        # It was edited while this process ran, which may hold the old code or the new.
        return secrets.token_hex()
    return digest([(file.name, _content_key(file)) for file in files])


def package_key_if_found(package: str) -> str | None:
    return package_key(package) if _files(package) else None


def importable_source_keys() -> dict[str, str]:
    """The keys of the core, the plugins and their own modules, which workers import themselves.

    Scripts, notebooks and plugin files are left out, because workers are sent their code.
    """
    plugins = _plugin_packages()
    sent = {name for name in plugins if name == "__main__" or is_plugin_file(name)}
    packages = {"spkframe", *plugins, *_keys(sent)} - sent
    return {name: package_key(name) for name in packages if not _is_library(name)}


def _content_key(file: Path) -> object:
    is_large = file.stat().st_size > LARGEST_HASHED_BYTES
    return _size_and_times(file) if is_large else file_digest(file)


def _size_and_times(file: Path) -> tuple[int, int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _package_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _plugin_packages() -> set[str]:
    return {_package_of(entry.cls) for entry in registry().entries.values()}


def _keys(packages: set[str], without: Set[str] = frozenset()) -> dict[str, str]:
    """The key of each package, and of all that they import."""
    reached: set[str] = set()
    while new := packages - reached - without - sys.stdlib_module_names:
        reached |= new
        packages = {name for package in new for name in _imports(package)}
    return {package: package_key(package) for package in sorted(reached)}


def _origin(package: str) -> Path | None:
    """The package's first file, found without importing it."""
    if package in sys.modules:
        origin = getattr(sys.modules[package], "__file__", None)
    else:
        origin = getattr(find_spec(package), "origin", None)
    return Path(origin) if origin and Path(origin).is_file() else None


def _is_library(package: str) -> bool:
    """Installed, and neither ours nor a plugin."""
    origin = _origin(package)
    if origin is None or package.startswith("spkframe") or package in _plugin_packages():
        return False
    return any(origin.is_relative_to(sysconfig.get_path(name)) for name in ("purelib", "platlib"))


@cache
def _files(package: str) -> list[Path]:
    """Its source and its data."""
    origin = _origin(package)
    if origin is None:
        return []
    if _is_library(package):
        return [origin]
    if origin.name == "__init__.py":
        return _all_in(origin.parent)
    constants = [node.value for node in _nodes(origin) if isinstance(node, ast.Constant)]
    return [origin, *_named_beside(origin, {text for text in constants if isinstance(text, str)})]


def _data_named_by(step: object, text: str) -> list[object]:
    """Covers the files that a text option names, beside the module of its step."""
    module = getattr(sys.modules.get(type(step).__module__), "__file__", None)
    return [_content_key(file) for file in _named_beside(Path(module), {text})] if module else []


def _named_beside(source: Path, texts: set[str]) -> list[Path]:
    """What a lone file's `texts` may name, whole, in part, as a pattern or as a suffix.

    Its folder also holds recipes and results, which change all the time, so not all of it counts.
    """
    wildcards_and_slashes = re.compile(r"[*?/\\]|\{.*?\}")
    parts = (part for text in texts for part in wildcards_and_slashes.split(text))
    pieces = tuple(part for part in parts if len(part) > 2)

    def is_named(path: Path) -> bool:
        if path.name in texts or path.name in pieces:
            return True
        partly = path.name.startswith(pieces) or path.name.endswith(pieces)
        return partly and path.is_file() and path.suffix not in (".py", ".toml")

    named = [path for path in sorted(source.parent.iterdir()) if is_named(path)]
    return [file for path in named for file in _all_in(path)]


def _all_in(path: Path) -> list[Path]:
    """A file itself, or a folder's files at any depth, without hidden ones and bytecode."""
    paths = [path]
    for folder, subfolders, names in os.walk(path, followlinks=True):
        subfolders[:] = [name for name in subfolders if name != "__pycache__" and name[0] != "."]
        paths += [Path(folder, name) for name in names if name[0] != "."]
    return sorted(filter(Path.is_file, paths))


def _nodes(file: Path) -> Iterator[ast.AST]:
    with suppress(SyntaxError, ValueError):  # Python cannot import it either, or it is compiled.
        yield from ast.walk(ast.parse(file.read_bytes()))


@cache
def _imports(package: str) -> frozenset[str]:
    """All that a package imports, also inside functions. Libraries and the core are leaves."""
    if package.partition(".")[0] == "spkframe" or _is_library(package):
        return frozenset()
    names: list[str] = []
    nodes = (node for file in _files(package) if file.suffix == ".py" for node in _nodes(file))
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return frozenset(name.partition(".")[0] for name in names)
