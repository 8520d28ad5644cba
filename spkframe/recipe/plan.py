"""A checked recipe: its conditions, each with a protocol and systems, and its resolved TOML."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from spkframe._utils.errors import NotOffered, SpkframeError, suggest
from spkframe.corpora.copies import default_detector
from spkframe.data.options import Configurable
from spkframe.data.results import Figure, Pair, Skipped
from spkframe.data.tasks import ConversationTask, Task, TaskName, TrialTask
from spkframe.data.trials import Costs
from spkframe.plugin.experiments import CopyDetector, Protocol
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import FrontStep
from spkframe.plugin.system import learns_from
from spkframe.recipe.builder import Builder, configure, convert, default_step
from spkframe.recipe.checks import why_unused
from spkframe.recipe.comparisons import declared_pairs, pairs_in_table
from spkframe.recipe.expansion import Entry, Expansion
from spkframe.recipe.layers import Layers, Setting, as_toml_values, find_recipe, merged, read_toml
from spkframe.recipe.stored import default_system
from spkframe.recipe.sweeps import Label, point_name, sweep_axes, sweep_labels, sweep_points
from spkframe.recipe.validation import (
    PROTOCOL_STEPS,
    check_chosen,
    check_settings,
    check_size,
    check_task,
    check_used,
)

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
    task: Task
    background: str
    """The corpus that systems learn from, in a recipe on conversations."""
    compare: tuple[Pair, ...]

    @property
    def entries(self) -> list[Entry]:
        """Its systems, once for each condition."""
        return [entry for condition in self.conditions for entry in condition.entries]

    def check_runnable(self) -> None:
        """Refuse a step that the run would not use. Loading allows it, as commands may use it."""
        for entry in self.entries:
            for kind, step in entry.system.outer_steps.items():
                if cause := why_unused(step, entry.system, self.task.name):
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
        layers = Layers(as_toml_values(recipe), NO_FILE)
    else:
        path = find_recipe(recipe)
        layers = Layers(read_toml(path), path)
    settings = settings or {}
    for key, value in settings.items():
        layers.override(key, value)
    for key, value in {"corpus": corpus, "only": list(only) or None}.items():
        if value is None:
            continue
        if key in settings:
            raise SpkframeError(f"--{key} and --set {key}= set the same thing. Give one of them.")
        layers.override(key, value)
    return _checked_recipe(layers, settings)


def _checked_recipe(layers: Layers, settings: Mapping[str, Any]) -> Recipe:
    """The layers already hold the `settings`, which the recipe's note then lists."""
    check_settings(layers)
    _top(layers, "task", TaskName, None)
    check_task(layers)
    check_size(layers)
    title = _top(layers, "title", str, layers.path.stem)
    note = _top(layers, "note", str, "")
    if settings:  # The title and the names may no longer say what ran.
        changes = ", ".join(f"{key}={value}" for key, value in settings.items())
        note = f"{note} Changed from the recipe: {changes}.".strip()
    if name := _name_default_system(layers):
        note = f"{note} The default ready-made system here is '{name}'.".strip()
    task: Task = TrialTask()
    if layers.on_conversations:
        task = ConversationTask(_not_negative(layers, "collar", DEFAULT_COLLAR))
    seed = _not_negative(layers, "seed", 0)
    costs = _costs(layers)
    figure = _figure(layers)
    only = _top(layers, "only", tuple[str, ...], ())

    used: dict[str, set[str]] = defaultdict(set)
    conditions = list(_conditions(layers, only, used))
    check_used(layers, used)
    background = _background(layers, conditions)
    _check_tunes_on_tests(layers, conditions)
    pairs = _pairs(layers, conditions)
    if lost := len(declared_pairs(layers)) - len(pairs):
        note += f" The table lacks the rows for {lost} of the pairs in 'compare'."
    if only:
        conditions = _chosen(conditions, only, layers.top["only",])
        check_chosen(layers, used, _families(conditions))
    if not any(condition.entries for condition in conditions):
        raise SpkframeError(conditions[0].unavailable[0].reason)
    location = _location(layers, "corpus", task.default_corpus)

    top = {"title": title, "note": note, "corpus": location, "seed": seed, "compare": pairs}
    if layers.on_conversations:
        top["collar"] = task.collar
    if background:
        top["background"] = background
    if costs is not None:
        top["costs"] = costs.as_dict()
    return Recipe(
        path=layers.path,
        title=title,
        note=note,
        corpus=location,
        seed=seed,
        costs=costs,
        figure=figure,
        conditions=tuple(conditions),
        resolved=_resolved_toml(layers, top, conditions, set().union(*used.values())),
        copy_detector=_copy_detector(layers),
        task=task,
        background=background,
        compare=pairs,
    )


def _name_default_system(layers: Layers) -> str:
    """Replaces `ready = "default"`, so that the resolved recipe says which system ran.

    Gives that name, or an empty one if no system asks for the default.
    """
    name = ""
    for layer in layers.all():
        setting = layer.get(("ready",))
        if setting and setting.value == "default":
            name = name or default_system()[0]
            layer["ready",] = replace(setting, value=name)
    return name


def _conditions(
    layers: Layers, only: Sequence[str], used: dict[str, set[str]]
) -> Iterator[Condition]:
    """One for each point of a sweep over the protocol. Adds each family's steps to `used`."""
    asked = {*only, *(name.partition("[")[0] for name in only)}
    for name, layer in (layers.conditions or {"default": {}}).items():
        expansion = Expansion(layers, layer)
        shown = [
            family for family in layers.systems if family in asked or expansion.is_reported(family)
        ]
        if not shown:
            raise SpkframeError(
                "every system has report = false, so there is no table.", layers.path
            )
        missing = _build_families(layers, expansion, shown)
        available = [family for family in shown if family not in missing]
        entries = tuple(entry for family in available for entry in expansion.entries(family))
        for family, steps in expansion.used.items():
            used[family] |= steps
        shared = merged(layers.defaults, layer)
        for point in sweep_points(sweep_axes(shared, protocol=True)):
            builder = Builder(shared | point)
            protocol = builder.protocol()
            used[PROTOCOL_STEPS] |= builder.used
            labels = sweep_labels(point)
            full_name = point_name(name, labels)
            unavailable = tuple(
                Skipped(family, full_name, family, missing[family])
                for family in shown
                if family in missing
            )
            yield Condition(full_name, protocol, labels, entries, unavailable)


def _build_families(layers: Layers, expansion: Expansion, shown: list[str]) -> dict[str, str]:
    """Builds even those that are not shown, to check them. Gives why each cannot be had, if so."""
    parents = {
        layer["extends",].value for layer in layers.systems.values() if ("extends",) in layer
    }
    missing = {}
    for family in layers.systems:
        if family in parents and family not in shown:
            continue  # It may be incomplete.
        try:
            expansion.entries(family)
        except SpkframeError as error:
            missing[family] = _what_is_missing(error)
            expansion.used[family] |= {key[0] for key in expansion.settings(family)}
    return missing


def _what_is_missing(error: SpkframeError) -> str:
    """The cause, if a system is sound but cannot be had. A mistake in it is raised again."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, NotOffered):
            return str(cause)
        cause = cause.__context__
    raise error


def _families(conditions: Sequence[Condition]) -> set[str]:
    """Including those that are unavailable."""
    entries = [entry for condition in conditions for entry in condition.entries]
    unavailable = [skipped for condition in conditions for skipped in condition.unavailable]
    return {entry.family for entry in entries} | {skipped.family for skipped in unavailable}


def _chosen(conditions: list[Condition], only: Sequence[str], setting: Setting) -> list[Condition]:
    """With just the families or sweep points in `only`, and their stand-ins."""
    families = _families(conditions)
    points = {entry.name for condition in conditions for entry in condition.entries}
    for name in only:
        if name not in families and name not in points:
            hint = suggest(name, families)
            place = "--only" if setting.is_override else setting.place
            raise SpkframeError(f"{place} {name}: there is no such system. {hint}")
    chosen = []
    for condition in conditions:
        entries = tuple(
            entry
            for entry in condition.entries
            if entry.name in only or entry.family in only or entry.instead_of in only
        )
        unavailable = tuple(skipped for skipped in condition.unavailable if skipped.family in only)
        if entries or unavailable:
            chosen.append(replace(condition, entries=entries, unavailable=unavailable))
    return chosen


# The top-level keys and tables


def _top(layers: Layers, key: str, wanted: Any, default: Any) -> Any:
    setting = layers.top.get((key,))
    return default if setting is None else convert(setting, wanted)


def _not_negative(layers: Layers, key: str, default: float) -> Any:
    """A number of the same type as `default`."""
    number = _top(layers, key, type(default), default)
    if number < 0:
        layers.top[key,].refuse(f"a {key} cannot be negative")
    return number


def _location(layers: Layers, key: str, default: str) -> str:
    """A corpus: its absolute path if it is on disk, or else its name as it is written."""
    setting = layers.top.get((key,))
    if setting is None:
        return default
    location: str = convert(setting, str)
    path = setting.folder / Path(location).expanduser()
    return str(path.resolve()) if path.exists() else location


def _background(layers: Layers, conditions: Sequence[Condition]) -> str:
    location = _location(layers, "background", "")
    systems = (entry.system for condition in conditions for entry in condition.entries)
    if location and not any(learns_from(system) for system in systems):
        layers.top["background",].refuse("no system has anything to learn. Leave it out.")
    return location


def _check_tunes_on_tests(layers: Layers, conditions: Sequence[Condition]) -> None:
    for condition in conditions:
        # A system that could not be built may be the one that tunes.
        if condition.unavailable or any(entry.tunes_on_tests for entry in condition.entries):
            return
    for layer in layers.all():
        if (setting := layer.get(("tune_on",))) and setting.value == "tests":
            setting.refuse("there is no step that it would tune. Leave it out.")


def _pairs(layers: Layers, conditions: Sequence[Condition]) -> tuple[Pair, ...]:
    rows = {entry.name for condition in conditions for entry in condition.entries}
    unavailable = {skipped.family for condition in conditions for skipped in condition.unavailable}
    return pairs_in_table(layers, rows, unavailable)


def _figure(layers: Layers) -> Figure:
    settings = layers.top_table("figure")
    if not settings:
        return Figure()
    return configure(Figure, "figure", settings, default_step, _first(settings))


def _costs(layers: Layers) -> Costs | None:
    """By name, by figures, or both. A name given with `--set` replaces the file's figures."""
    written = layers.top_table("costs")
    figures: dict[str, Setting] = {}
    if named := written.pop("name", None):
        try:
            costs = Costs.named(convert(named, str))
        except SpkframeError as error:
            named.refuse(error.cause)
        figures = {key: replace(named, value=value) for key, value in costs.as_dict().items()}
        if named.is_override:
            written = {key: setting for key, setting in written.items() if setting.is_override}
    figures |= written
    if not figures:
        return None
    return configure(Costs, "costs", figures, default_step, _first(figures))


def _copy_detector(layers: Layers) -> CopyDetector | None:
    """The one that `[copies]` names, or else the bundled one, with that table's options."""
    options = layers.top_table("copies")
    if not options:
        return default_detector()
    where = _first(options)
    usual_name = getattr(default_detector(), "name", "none")
    named = options.pop("name", replace(where, value=usual_name))
    name = convert(named, str)
    if name == "none":
        if options:
            _first(options).refuse('copies.name is "none", which has no options')
        return None
    detectors = registry().subclasses(CopyDetector)
    if name not in detectors:
        named.refuse(f"there is no copy detector '{name}'. {suggest(name, [*detectors, 'none'])}")
    return configure(detectors[name], name, options, default_step, where)


def _first(table: Mapping[str, Setting]) -> Setting:
    """The setting that stands for its whole table in a message."""
    return next(iter(table.values()))


# The resolved recipe


def _resolved_toml(
    layers: Layers, top: dict[str, Any], conditions: Sequence[Condition], used: set[str]
) -> str:
    """The recipe written out again, with its overrides and the defaults of the `used` steps."""
    table = layers.as_table() | top
    protocols = {type(condition.protocol) for condition in conditions if condition.protocol}
    if len(protocols) == 1:
        table["protocol"] = _defaults(protocols.pop()) | table.get("protocol", {})
    aliases = {key[-2] for layer in layers.all() for key in layer if key[-1] == "step"}
    defaults = table.setdefault("defaults", {})
    for name in sorted(used - aliases):
        if name not in registry().entries:
            continue
        if options := _defaults(registry().entries[name].cls) | defaults.get(name, {}):
            defaults[name] = options
    return tomli_w.dumps(_writable(table))


def with_costs(resolved: str, costs: Costs) -> str:
    """The resolved recipe, with the costs that the run took from its corpus or by default."""
    return tomli_w.dumps(tomllib.loads(resolved) | {"costs": costs.as_dict()})


def _defaults(cls: type[Configurable]) -> dict[str, Any]:
    """Those that TOML can hold, without the usual `enabled` and `apply_to`."""
    common = {declared.name: declared.default for declared in FrontStep.options()}
    defaults = {declared.name: declared.default for declared in cls.options()}
    return {
        name: default
        for name, default in defaults.items()
        if default not in (MISSING, None, common.get(name)) and not _holds_step(default)
    }


def _holds_step(value: object) -> bool:
    values = value if isinstance(value, tuple) else (value,)
    return any(isinstance(inner, Configurable) for inner in values)


def _writable(value: Any) -> Any:
    """In the types that TOML has."""
    if isinstance(value, dict):
        return {key: _writable(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_writable(inner) for inner in value]
    if isinstance(value, bool | int | float | str):
        return value
    if value is None:
        return "none"
    return value.item() if hasattr(value, "item") else str(value)
