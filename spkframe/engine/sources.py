"""Fingerprints of source code, because authors edit plugins without changing their version."""

import inspect
import secrets
import sys
import sysconfig
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

import spkframe
from spkframe.engine.hashing import digest, file_digest

# The parts of the core that compute what the cache holds.
COMPUTING = frozenset(
    {"arrays", "audio", "engine", "frames", "metrics", "numerics", "scores", "steps", "system"}
)


def forget_sources() -> None:
    """Call it before each run, as a notebook outlives edits."""
    for remembered in (_class_key, package_key, _dependencies):
        remembered.cache_clear()


def source_key(step: object) -> str:
    """Covers the source of the step's package, of what that imports, and of the core."""
    cls: type = type(step)
    return _class_key(cls)


@cache
def _class_key(cls: type) -> str:
    packages = {base.__module__.partition(".")[0] for base in cls.__mro__}
    sources = {package: package_key(package) for package in _with_imports(packages)}
    if not hasattr(sys.modules.get(cls.__module__), "__file__"):
        # A class typed at a prompt has no source to read, so it shares results with no other.
        sources["prompt"] = secrets.token_hex()
    return digest(cls.__qualname__, sorted(sources.items()))


@cache
def package_key(package: str) -> str:
    """A digest of the package's source or, for an installed library, its version."""
    module = sys.modules.get(package)
    if module is None or getattr(module, "__file__", None) is None:
        return ""
    if _is_library(module):
        return str(getattr(module, "__version__", ""))
    path = Path(str(module.__file__))
    found = path.parent.rglob("*.py") if hasattr(module, "__path__") else [path]
    files = sorted(file.relative_to(path.parent) for file in found)
    if package == "spkframe":
        files = [file for file in files if Path(file.parts[0]).stem in COMPUTING]
    loaded = getattr(module, "__loaded_at__", spkframe.__loaded_at__)
    if any(loaded < (path.parent / file).stat().st_mtime <= time.time() for file in files):
        # It was edited while this process ran, which may hold the old code or the new.
        return secrets.token_hex()
    return digest([(file.as_posix(), file_digest(path.parent / file)) for file in files])


@cache
def _is_library(module: ModuleType) -> bool:
    """Installed, and no plugin."""
    path = Path(str(module.__file__))
    installed = any(path.is_relative_to(sysconfig.get_path(key)) for key in ("purelib", "platlib"))
    is_plugin = any(
        name.startswith("spkframe")
        for member in _modules_of(module.__name__)
        for name in _imported(member)
    )
    return installed and not is_plugin


def _modules_of(package: str) -> list[ModuleType]:
    return [
        module for name, module in sys.modules.copy().items() if name.partition(".")[0] == package
    ]


def _imported(module: ModuleType) -> Iterator[str]:
    for value in list(vars(module).values()):
        if inspect.ismodule(value):
            yield value.__name__.partition(".")[0]
        elif inspect.isclass(value) or inspect.isfunction(value):
            yield str(value.__module__).partition(".")[0]


def _with_imports(packages: set[str]) -> set[str]:
    found: set[str] = set()
    waiting = packages | {"numpy"}
    while waiting := waiting - found - sys.stdlib_module_names:
        found |= waiting
        waiting = {name for package in waiting for name in _dependencies(package)}
    return found


@cache
def _dependencies(package: str) -> frozenset[str]:
    """What a plugin's modules import at their top. Libraries and the core are not followed."""
    module = sys.modules.get(package)
    if package == "spkframe" or module is None or getattr(module, "__file__", None) is None:
        return frozenset()
    if _is_library(module):
        return frozenset()
    return frozenset(name for member in _modules_of(package) for name in _imported(member))
