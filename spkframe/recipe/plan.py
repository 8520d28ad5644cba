"""A checked recipe: its conditions, each with a protocol and systems, and its resolved TOML."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from spkframe._utils.errors import NotOffered, SpkframeError, suggest
from spkframe.corpora.copies import default_detector
from spkframe.data.options import Configurable
from spkframe.data.results import Figure, Skipped
from spkframe.data.trials import Costs
from spkframe.plugin.experiments import CopyDetector, Protocol
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import FrontStep, Task
from spkframe.plugin.system import learns_from
from spkframe.recipe.builder import Builder, C, configure, convert
from spkframe.recipe.checks import why_unused
from spkframe.recipe.expansion import (
    Entry,
    Expansion,
    Label,
    point_name,
    sweep_axes,
    sweep_labels,
    sweep_points,
)
from spkframe.recipe.layers import Layers, Setting, as_toml_values, find_recipe, merged, read_toml
from spkframe.recipe.stored import default_system
from spkframe.recipe.validation import (
    check_chosen,
    check_settings,
    check_size,
    check_task,
    check_used,
)

DEFAULT_CORPUS, DEFAULT_CONVERSATIONS = "synthetic", "synthetic_conversations"
DEFAULT_COLLAR = 0.25
NO_FILE = Path("the recipe")
"""Stands for a dict in messages. Its relative paths start in the working folder."""


@dataclass(frozen=True, eq=False)
class Condition:
    name: str
    protocol: Protocol | None
    sweep: Mapping[str, Label]
    entries: tuple[Entry, ...]
    unavailable: tuple[Skipped, ...] = ()
    """Systems that need something that cannot be had here, such as a network."""


@dataclass(frozen=True, eq=False)
class Recipe:
    path: Path
    title: str
    note: str
    corpus: str
    seed: int
    costs: Costs | None
    """None leaves them to the corpus."""
    figure: Figure
    conditions: tuple[Condition, ...]
    resolved: str
    """TOML that runs the same experiment, with every override and default written out."""
    copy_detector: CopyDetector | None
    collar: float | None = None
    """Seconds, in a recipe on conversations. None in one on trials."""
    background: str = ""
    """The corpus that systems learn from, in a recipe on conversations."""

    def check_runnable(self) -> None:
        """Refuse a step that the run would not use. Loading allows it, as commands may use it."""
        task: Task = "recognition" if self.collar is None else "diarization"
        for condition in self.conditions:
            for entry in condition.entries:
                for kind, step in entry.system.outer_steps.items():
                    if cause := why_unused(step, entry.system, task):
                        raise SpkframeError(f"the {kind} of '{entry.name}' {cause}", self.path)


def load_recipe(
    recipe: str | Path | Mapping[str, Any],
    settings: Mapping[str, Any] | None = None,
    only: Sequence[str] = (),
    corpus: str | None = None,
) -> Recipe:
    """A file, a bundled recipe's name, or a dict that is shaped like a recipe's TOML.

    `settings` are as `--set` gives them. Every system is checked, even with `only`.
    """
    if isinstance(recipe, Mapping):
        return recipe_from(as_toml_values(recipe), NO_FILE, settings, only, corpus)
    path = find_recipe(recipe)
    return recipe_from(read_toml(path), path, settings, only, corpus)


def recipe_from(
    table: Mapping[str, Any],
    path: Path,
    settings: Mapping[str, Any] | None = None,
    only: Sequence[str] = (),
    corpus: str | None = None,
) -> Recipe:
    layers = Layers(table, path)
    for key, value in (settings or {}).items():
        layers.override(key, value)
    for key, given in {"corpus": corpus is not None, "only": bool(only)}.items():
        if given and key in (settings or {}):
            raise SpkframeError(f"--{key} and --set {key}= set the same thing. Give one of them.")
    if corpus is not None:
        layers.override("corpus", corpus)
    if only:
        layers.override("only", list(only))
    check_settings(layers)
    _top(layers, "task", Task, None)
    check_task(layers)
    check_size(layers, path)
    title, note = _top(layers, "title", str, path.stem), _top(layers, "note", str, "")
    if settings:  # The title and the names may no longer say what ran.
        changes = ", ".join(f"{key}={value}" for key, value in settings.items())
        note = f"{note} Changed from the recipe: {changes}.".strip()
    if name := _name_default_system(layers):
        note = f"{note} The default ready-made system here is '{name}'.".strip()
    collar = _top(layers, "collar", float, DEFAULT_COLLAR if layers.on_conversations else None)
    if collar is not None and collar < 0:
        layers.top["collar",].refuse("a collar cannot be negative")
    seed = _top(layers, "seed", int, 0)
    costs, figure = _costs(layers), _table(layers, "figure", Figure)

    if seed < 0:
        layers.top["seed",].refuse("a seed cannot be negative")
    only = _top(layers, "only", tuple[str, ...], ())

    used: dict[str, set[str]] = defaultdict(set)
    conditions = list(_conditions(layers, path, only, used))
    check_used(layers, used)
    background = _location(layers, "background", "")
    if background and not any(learns_from(e.system) for each in conditions for e in each.entries):
        layers.top["background",].refuse("no system has anything to learn. Leave it out.")
    if only:
        conditions = _chosen(conditions, only)
        chosen = {entry.family for each in conditions for entry in each.entries}
        chosen |= {skipped.family for each in conditions for skipped in each.unavailable}
        check_chosen(layers, used, chosen)
    if not any(condition.entries for condition in conditions):
        raise SpkframeError(conditions[0].unavailable[0].reason)
    usual = DEFAULT_CONVERSATIONS if layers.on_conversations else DEFAULT_CORPUS
    location = _location(layers, "corpus", usual)
    scoring = {"collar": collar, "background": background}
    resolved = resolved_toml(
        layers,
        conditions,
        set().union(*used.values()),
        costs,
        title=title,
        note=note,
        corpus=location,
        seed=seed,
        **{key: value for key, value in scoring.items() if value not in (None, "")},
    )
    return Recipe(
        path,
        title,
        note,
        location,
        seed,
        costs,
        figure,
        tuple(conditions),
        resolved,
        _copy_detector(layers),
        collar,
        background,
    )


def _name_default_system(layers: Layers) -> str:
    """Replaces `ready = "default"`, so that the resolved recipe says which system ran."""
    name = ""
    for layer in layers.all():
        if (setting := layer.get(("ready",))) and setting.value == "default":
            name = name or default_system()[0]
            layer["ready",] = replace(setting, value=name)
    return name


def _conditions(
    layers: Layers, path: Path, only: Sequence[str], used: dict[str, set[str]]
) -> Iterator[Condition]:
    for name, layer in (layers.conditions or {"default": {}}).items():
        expansion = Expansion(layers, layer, path)
        asked = {each.partition("[")[0] for each in only} | set(only)
        families = [each for each in layers.systems if each in asked or expansion.is_reported(each)]
        if not families:
            raise SpkframeError(f"{path}: every system has report = false, so there is no table.")
        parents = {
            each["extends",].value for each in layers.systems.values() if ("extends",) in each
        }
        missing = {}
        for family in layers.systems:
            try:
                if family in families or family not in parents:  # A parent may be incomplete.
                    expansion.entries(family)
            except SpkframeError as error:
                missing[family] = _what_is_missing(error)
                expansion.used[family] |= {key[0] for key in expansion.settings(family)}
        entries = tuple(
            e for each in families if each not in missing for e in expansion.entries(each)
        )
        for family, steps in expansion.used.items():
            used[family] |= steps
        shared = merged(layers.defaults, layer)
        for point in sweep_points(sweep_axes(shared, protocol=True)):
            builder = Builder(shared | point.settings)
            protocol, labelled = builder.protocol(), sweep_labels(point.values)
            used[""] |= builder.used
            label = point_name(name, labelled)
            skipped = (Skipped(f, label, f, why) for f, why in missing.items() if f in families)
            yield Condition(label, protocol, labelled, entries, tuple(skipped))


def _what_is_missing(error: SpkframeError) -> str:
    """The cause, if a system is sound but cannot be had. A mistake in it is raised again."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, NotOffered):
            return str(cause)
        cause = cause.__context__
    raise error


def _chosen(conditions: list[Condition], only: Sequence[str]) -> list[Condition]:
    entries = [entry for condition in conditions for entry in condition.entries]
    families = {entry.family for entry in entries}
    families |= {each.family for condition in conditions for each in condition.unavailable}
    for name in only:
        if name not in families | {entry.name for entry in entries}:
            raise SpkframeError(
                f"--only {name}: there is no such system. {suggest(name, families)}"
            )
    kept = [
        replace(
            each,
            entries=tuple(e for e in each.entries if {e.name, e.family, e.instead_of} & set(only)),
            unavailable=tuple(e for e in each.unavailable if e.family in only),
        )
        for each in conditions
    ]
    return [condition for condition in kept if condition.entries or condition.unavailable]


def _top(layers: Layers, key: str, wanted: Any, default: Any) -> Any:
    setting = layers.top.get((key,))
    return default if setting is None else convert(setting, wanted, Builder({}).step)


def _table(layers: Layers, name: str, cls: type[C]) -> C:
    settings = {key[-1]: setting for key, setting in layers.top.items() if key[0] == name}
    where = next(iter(settings.values()), Setting(None, name, Path()))
    return configure(cls, name, settings, Builder({}).step, where)


def _costs(layers: Layers) -> Costs | None:
    """By name, by figures, or both. A name given with `--set` replaces the file's figures."""
    figures: dict[str, Setting] = {}
    settings = {key[-1]: setting for key, setting in layers.top.items() if key[0] == "costs"}
    if named := settings.pop("name", None):
        try:
            costs = Costs.named(convert(named, str, Builder({}).step))
        except SpkframeError as error:
            named.refuse(error.cause)
        figures = {key: replace(named, value=each) for key, each in asdict(costs).items() if each}
        if named.place.startswith("--set"):
            settings = {key: each for key, each in settings.items() if each.place.startswith("--")}
    figures |= settings
    if not figures:
        return None
    return configure(Costs, "costs", figures, Builder({}).step, next(iter(figures.values())))


def _copy_detector(layers: Layers) -> CopyDetector | None:
    """The one that `[copies]` names, or else the bundled one, with that table's options."""
    settings = {key[-1]: setting for key, setting in layers.top.items() if key[0] == "copies"}
    if not settings:
        return default_detector()
    where, detectors = next(iter(settings.values())), registry().subclasses(CopyDetector)
    named = settings.pop("name", replace(where, value=getattr(default_detector(), "name", "none")))
    name = convert(named, str, Builder({}).step)
    if name == "none":
        for setting in settings.values():
            setting.refuse('copies.name is "none", which has no options')
        return None
    if name not in detectors:
        named.refuse(f"there is no copy detector '{name}'. {suggest(name, [*detectors, 'none'])}")
    return configure(detectors[name], name, settings, Builder({}).step, where)


def _location(layers: Layers, key: str, default: str) -> str:
    location: str = _top(layers, key, str, default)
    setting = layers.top.get((key,))
    path = setting and setting.folder / Path(location).expanduser()
    return str(path.resolve()) if path and path.exists() else location


def resolved_toml(
    layers: Layers,
    conditions: Sequence[Condition],
    used: set[str],
    costs: Costs | None,
    **top: Any,
) -> str:
    """The recipe written out again, with its overrides and every default that it relied on."""
    table = layers.as_table() | top
    if costs is not None:
        table["costs"] = _figures(costs)
    protocols = {type(condition.protocol) for condition in conditions if condition.protocol}
    if len(protocols) == 1:
        table["protocol"] = _defaults(protocols.pop()) | table.get("protocol", {})
    aliases = {key[-2] for layer in layers.all() for key in layer if key[-1] == "step"}
    defaults = table.setdefault("defaults", {})
    for name in sorted(used & registry().entries.keys() - aliases):
        if options := _defaults(registry().entries[name].cls) | defaults.get(name, {}):
            defaults[name] = options
    return tomli_w.dumps(_plain(table))


def with_costs(resolved: str, costs: Costs) -> str:
    """The resolved recipe, with the costs that the run took from its corpus or by default."""
    return tomli_w.dumps(tomllib.loads(resolved) | {"costs": _figures(costs)})


def _figures(costs: Costs) -> dict[str, float]:
    return {name: value for name, value in asdict(costs).items() if value is not None}


def _defaults(cls: type[Configurable]) -> dict[str, Any]:
    common = {each.name: each.default for each in FrontStep.options()}
    return {
        each.name: each.default
        for each in cls.options()
        if each.default not in (MISSING, None, common.get(each.name))
        and not _holds_step(each.default)
    }


def _holds_step(value: object) -> bool:
    items = value if isinstance(value, tuple) else (value,)
    return any(isinstance(item, Configurable) for item in items)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bool | int | float | str):
        return value
    return value.item() if hasattr(value, "item") else str(value).replace("None", "none")
