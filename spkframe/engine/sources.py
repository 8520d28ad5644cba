"""Fingerprints of source code, because authors edit plugins without changing their version."""

import ast
import secrets
import sys
import sysconfig
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from spkframe._utils.hashing import digest, file_digest
from spkframe.audio import Reader
from spkframe.plugin.registry import registry


def forget_sources() -> None:
    """Call it before each run, as a notebook outlives edits."""
    for remembered in (_class_key, readers_key, package_key, _imports, _files):
        remembered.cache_clear()


def source_key(step: object) -> str:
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
    return digest([(file.name, file_digest(file)) for file in files])


def _package_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _keys(packages: set[str], without: frozenset[str] | set[str] = frozenset()) -> dict[str, str]:
    """The key of each package, and of all that they import."""
    found: set[str] = set()
    while packages := packages - found - without - sys.stdlib_module_names:
        found |= packages
        packages = {name for package in packages for name in _imports(package)}
    return {package: package_key(package) for package in sorted(found)}


def _origin(package: str) -> Path | None:
    """The package's first file, found without importing it."""
    if package in sys.modules:
        origin = getattr(sys.modules[package], "__file__", None)
    else:
        origin = getattr(find_spec(package), "origin", None)
    return Path(origin) if origin and Path(origin).is_file() else None


def _is_library(package: str) -> bool:
    """Installed, and neither ours nor a plugin."""
    origin, folders = _origin(package), map(sysconfig.get_path, ("purelib", "platlib"))
    plugins = {_package_of(entry.cls) for entry in registry().entries.values()}
    ours = package in plugins or package.startswith("spkframe")
    return origin is not None and not ours and any(map(origin.is_relative_to, folders))


@cache
def _files(package: str) -> list[Path]:
    origin = _origin(package)
    if origin is None or origin.name != "__init__.py" or _is_library(package):
        return [] if origin is None else [origin]
    return sorted(origin.parent.rglob("*.py"))


@cache
def _imports(package: str) -> frozenset[str]:
    """All that a package imports, also inside functions. Libraries and the core are leaves."""
    if package.partition(".")[0] == "spkframe" or _is_library(package):
        return frozenset()
    names: list[str] = []
    for file in _files(package):
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):  # Python cannot import it either, or it is compiled.
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
    return frozenset(name.partition(".")[0] for name in names)
