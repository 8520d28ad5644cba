"""Finds plugins, and the classes that they register. One broken plugin stops no other."""

import importlib.util
import inspect
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import distribution, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeVar, cast

import pluggy

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note, tell_once
from spkframe.data.options import Configurable
from spkframe.plugin import hookspecs
from spkframe.plugin.diarization import Clusterer
from spkframe.plugin.option_names import check_option_names
from spkframe.plugin.recipe_keys import RESERVED_NAMES
from spkframe.plugin.steps import Model, OuterStep, Scorer, SpeechDetector, Step
from spkframe.plugin.system import OUTER_STEPS

T = TypeVar("T")
C = TypeVar("C", bound=Configurable)
Outer = TypeVar("Outer", bound=OuterStep)

HOOKS = {
    "frontend": "register_frontends",
    "selector": "register_selectors",
    "model": "register_models",
    "scorer": "register_scorers",
    "normalizer": "register_normalizers",
    **{kind: f"register_{kind}s" for kind in OUTER_STEPS},
    "analysis": "register_analyses",
    "protocol": "register_protocols",
    "copy_detector": "register_copy_detectors",
    "corpus": "register_corpora",
    "reader": "register_readers",
    "network": "register_networks",
    "system": "register_systems",
}


@dataclass(frozen=True)
class Registration:
    cls: type[Any]
    plugin: str


class Registry:
    def __init__(self) -> None:
        self.entries: dict[str, Registration] = {}
        self.broken: dict[str, str] = {}
        """Why each plugin that failed to load did so."""

    def add(self, plugin: str, load: Callable[[], object]) -> None:
        """Register all that the plugin offers or, if it is broken, none of it."""
        try:
            classes = list(_offered(load(), plugin))
        except (Exception, SystemExit) as error:
            self.broken[plugin] = f"{type(error).__name__}: {error}"
            return
        for cls in classes:
            self.add_class(cls, plugin)

    def remove(self, plugin: str) -> None:
        self.entries = {
            name: entry for name, entry in self.entries.items() if entry.plugin != plugin
        }

    def add_class(self, cls: type[Any], plugin: str) -> None:
        if cls.name in self.entries:
            raise SpkframeError(
                f"The plugins '{self.entries[cls.name].plugin}' and '{plugin}' both register "
                f"'{cls.name}'. Rename one of the two, or uninstall a plugin."
            )
        self.entries[cls.name] = Registration(cls, plugin)

    def subclasses(self, base: Callable[..., T]) -> dict[str, type[T]]:
        """The registered subclasses of `base`, by name."""
        return {
            name: entry.cls for name, entry in self.entries.items() if base in entry.cls.__mro__
        }


@cache
def registry() -> Registry:
    """The installed plugins, loaded on first use."""
    installed = Registry()
    for point in sorted(entry_points(group="spkframe"), key=lambda point: point.name):
        installed.add(point.name, point.load)
    return installed


def bundled_plugins() -> set[str]:
    """The names of the plugins that come with spkframe."""
    return distribution("spkframe").entry_points.select(group="spkframe").names


def usual_detector() -> SpeechDetector:
    """The speech detector with the highest priority, for where a system names none."""
    detectors = registry().subclasses(SpeechDetector).values()
    if not detectors:
        raise SpkframeError("No installed plugin detects speech. Install spkframe again.")
    return max(detectors, key=lambda cls: cls.priority)()


def usual_step(base: Callable[..., Outer], *, networks: bool = True) -> Outer:
    """The step of this kind for a system that names none: the highest `priority` that can run.

    Without `networks`, those that need one are passed over.
    """
    if base is Clusterer:  # These have `default_for` in place of a priority.
        return cast(Outer, usual_clusterer("recordings"))
    kind = cast(type[Outer], base).kind
    classes = [cls for cls in registry().subclasses(base).values() if cls.priority > 0]
    for cls in sorted(classes, key=lambda cls: -cls.priority):
        if cls.needs_network and not networks:
            continue
        try:
            return cls()
        except SpkframeError as error:
            wording = "Note: using a weaker {kind}, as '{name}' cannot run. {cause}"
            tell_once(Note("weaker_step", wording, kind=kind, name=cls.name, cause=str(error)))
    raise SpkframeError(f"No installed plugin has a {kind}. Install spkframe again.")


def usual_clusterer(job: Literal["recordings", "clips"]) -> Clusterer:
    """For a system that names none. A bundled one comes first, as with scorers."""
    classes = registry().subclasses(Clusterer)
    names = _bundled_if_several([name for name, cls in classes.items() if cls.default_for == job])
    if not names:
        raise SpkframeError("No installed plugin has a clusterer. Install spkframe again.")
    return classes[names[0]]()


def usual_scorer(model: Model) -> str | None:
    """The name of the scorer for a system that names none, if there is a clear choice.

    It is the one that the model names, or else the one marked `default` that can score it. A
    bundled scorer comes first, so that installing a plugin changes no result.
    """
    if named := model.default_scorer():
        return named
    # A bare instance is enough to read `needs`, even where some option has no default.
    names = [
        name
        for name, cls in registry().subclasses(Scorer).items()
        if cls.default and object.__new__(cls).input_kinds() & model.output_kinds()
    ]
    names = _bundled_if_several(names)
    return names[0] if len(names) == 1 else None


def _bundled_if_several(names: list[str]) -> list[str]:
    """Of several steps, just those that come with spkframe, if any do."""
    if len(names) < 2:
        return names
    plugins = bundled_plugins()
    return [name for name in names if registry().entries[name].plugin in plugins] or names


def load_plugin(path: str | Path) -> None:
    """Add a plugin that is a single `.py` file, in place of its earlier version if any."""
    file = Path(path).resolve()
    plugin = str(file)
    registry().remove(plugin)
    registry().add(plugin, partial(_import_file, file))
    if cause := registry().broken.pop(plugin, None):
        raise SpkframeError(f"{path}: the plugin did not load. {cause}")


def register_step(cls: type[C]) -> type[C]:
    """Let recipes name a step from a script or a notebook. Use it as the outermost decorator."""
    check_class(cls)
    earlier = registry().entries.get(cls.name)
    if earlier is not None and earlier.plugin == cls.__module__:
        del registry().entries[cls.name]
    registry().add_class(cls, cls.__module__)
    return cls


def _import_file(path: Path) -> ModuleType:
    name = f"spkframe_file_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None:
        raise ValueError("a plugin file's name must end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module)["__loaded_at__"] = time.time()  # Cache keys notice a later edit by this.
    sys.path.append(str(path.parent))  # It may import the files beside it, as a script does.
    # Compiled from the source, because cached bytecode misses an edit made within a second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _offered(module: object, plugin: str) -> Iterator[type[Any]]:
    """The classes that the module's hooks return. Raises if a hook or a class is wrong."""
    manager = pluggy.PluginManager("spkframe")
    manager.add_hookspecs(hookspecs)
    manager.register(module, plugin)
    manager.check_pending()
    if not manager.get_hookcallers(module):
        raise TypeError("it registers nothing. Mark its register_... functions with @hookimpl.")
    for kind, hook in HOOKS.items():
        for classes in getattr(manager.hook, hook)():
            for cls in classes:
                check_class(cls, kind)
                yield cls


def check_class(cls: Any, kind: str | None = None) -> None:
    """Raise `TypeError` unless it can be registered, as this `kind` if one is given."""
    is_configurable = isinstance(cls, type) and issubclass(cls, Configurable)
    if is_configurable:
        check_option_names(cls)
    declared_kind = getattr(cls, "kind", None) if isinstance(cls, type) else None
    if kind is not None and declared_kind != kind:
        raise TypeError(f"{HOOKS[kind]} must return classes of the kind '{kind}', but gave {cls!r}")
    if declared_kind not in HOOKS:
        raise TypeError(f"{cls!r} must subclass the base class of one kind of step, such as Model")
    name = getattr(cls, "name", None)
    if not isinstance(name, str) or not name.isidentifier() or name in RESERVED_NAMES:
        raise TypeError(f"{cls.__name__}.name must be a word that recipes do not use, not {name!r}")
    if inspect.isabstract(cls):
        missing = ", ".join(sorted(vars(cls)["__abstractmethods__"]))
        raise TypeError(f"{cls.__name__} does not implement {missing}")
    if is_configurable and "__dataclass_fields__" not in vars(cls):
        raise TypeError(f"{cls.__name__} needs @dataclass(frozen=True)")
    if issubclass(cls, OuterStep) and cls.learns_from is not Step.learns_from:
        raise TypeError(
            f"{cls.__name__} has learns_from(), but a {cls.kind} is never fitted. Make what it "
            "would learn into options, or learn it in a frontend step"
        )
