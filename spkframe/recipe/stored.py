"""A fitted system in a file, with every option's value, so that later defaults cannot change it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe._utils.notes import Note, tell
from spkframe._utils.outputs import Output
from spkframe.data.options import Configurable, option_types
from spkframe.engine.execution.keys import settings_of
from spkframe.engine.pipeline.channels import LowestChannels
from spkframe.plugin.downloads import DownloadFailed
from spkframe.plugin.pretrained import Network, ReadySystem
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import AudioFilter, BlockStep, FrontStep, Model, ScoreNormalizer, Scorer
from spkframe.plugin.system import (
    OUTER_STEPS,
    Fusion,
    Pipeline,
    System,
    Voices,
    state_of,
    with_state,
)
from spkframe.recipe.builder import configure
from spkframe.recipe.layers import Setting

_LISTS = {
    "frontend": FrontStep,
    "blocks": BlockStep,
    "normalizers": ScoreNormalizer,
    "augment": AudioFilter,
}
MAX_RATE = 192_000
SYSTEM = Format("system", 1)
LARGE_ARRAY = 50_000


def save_system(path: str | Path, system: System, credit: str = "") -> None:
    """Write the file of a `ReadySystem`. `credit` names the data that it learned from."""
    document = pack_steps(system)
    # These files travel in packages, so their own checksums must show that they are unedited.
    output = Output(path, "a fitted system", overwrite=_is_system_file(Path(path).expanduser()))
    with output.writing() as partial, partial.open("rb+") as file:
        SYSTEM.dump(Document({**document.meta, "credit": credit}, document.arrays), file)


def _is_system_file(path: Path) -> bool:
    try:
        return path.is_file() and SYSTEM.read(path) is not None
    except UnreadableError:
        return False


def ready_systems() -> list[str]:
    """The names of those that plugins supply, best first."""
    classes = registry().subclasses(ReadySystem)
    return sorted(classes, key=lambda name: -classes[name].priority)


def ready_system(name: str) -> System:
    """Raises `SpkframeError` if one of its steps cannot run here."""
    if name not in (classes := registry().subclasses(ReadySystem)):
        raise SpkframeError(f"there is no ready-made system '{name}'. {suggest(name, classes)}")
    return unpack_steps(SYSTEM.read(classes[name].file), Path(name), trusted=True)


def default_system(names: Sequence[str] = ()) -> tuple[str, System]:
    """The first of these ready-made systems that can run here, by default of all, and its name."""
    names = names or ready_systems()
    refusals: list[SpkframeError] = []
    absent: set[str] = set()
    for name in names:
        networks = registry().subclasses(ReadySystem)[name].networks
        if absent.intersection(networks):
            continue
        try:
            system = ready_system(name)
        except SpkframeError as error:
            if failure := _failed_download(error):
                # A library keeps its system for good, so a temporary fault must not decide it.
                raise SpkframeError(
                    f"{failure} To use a weaker system, set SPKFRAME_OFFLINE=1."
                ) from None
            refusals.append(error)
            absent.update(network for network in networks if not Network.named(network).find())
            continue
        if refusals:
            wording = "Note: using '{name}', as '{best}' cannot run. {cause}"
            tell(Note("weaker_system", wording, name=name, best=names[0], cause=str(refusals[0])))
        return name, system
    raise refusals[0]


def _failed_download(error: BaseException | None) -> BaseException | None:
    while error and not isinstance(error, DownloadFailed):
        error = error.__context__
    return error


def pack_steps(system: System) -> Document:
    """Large arrays that lose nothing at half precision are stored so."""
    state = state_of(system)
    halved = [name for name, array in state.items() if _fits_half_precision(array)]
    arrays = {**state, **{name: state[name].astype(np.float16) for name in halved}}
    return Document({"system": describe(system), "halved": halved}, arrays)


def unpack_steps(document: Document, source: Path, *, trusted: bool) -> System:
    arrays = document.arrays
    restored = {name: arrays[name].astype(np.float32) for name in document.meta["halved"]}
    system = rebuild(document.meta["system"], source, trusted=trusted)
    fitted: System = with_state(system, {**arrays, **restored})
    return fitted


def _fits_half_precision(array: NDArray[Any]) -> bool:
    if array.dtype != np.float32 or array.size < LARGE_ARRAY:
        return False
    with np.errstate(over="ignore"):
        return np.array_equal(array.astype(np.float16), array)


def describe(system: System) -> dict[str, Any]:
    named = {key: settings_of(step) for key, step in system.outer_steps.items()}
    return _describe_steps(system) | {"voices": system.voices} | named


def _describe_steps(system: System) -> dict[str, Any]:
    if isinstance(system, Fusion):
        return {
            "fallback" if system.fallback else "fuse": list(map(_describe_steps, system.parts)),
            "normalizers": [settings_of(step) for step in system.normalizers],
        }
    return {key: [settings_of(step) for step in getattr(system, key)] for key in _LISTS} | {
        "model": settings_of(system.model),
        "scorer": settings_of(system.scorer),
        "sample_rate": system.sample_rate,
    }


def described_pipelines(described: Mapping[str, Any]) -> list[Any]:
    """The parts of a description that stand for `pipelines(system)`."""
    parts = described.get("fuse") or described.get("fallback")
    if not parts:
        return [described]
    return [pipeline for part in parts for pipeline in described_pipelines(part)]


def rebuild(described: Mapping[str, Any], source: Path, *, trusted: bool) -> System:
    """The inverse of `describe`. Unless `source` is trusted, no step may name another file."""
    voices = described.get("voices", "closest")
    if voices not in get_args(Voices):
        raise ValueError("the choice of voice is unknown")
    named = {
        key: _step(described[key], base, source, trusted)
        for key, base in OUTER_STEPS.items()
        if key in described
    }
    return replace(_rebuild_steps(described, source, trusted), voices=voices, **named)


def _rebuild_steps(described: Mapping[str, Any], source: Path, trusted: bool) -> System:
    def steps(key: str) -> tuple[Any, ...]:
        return tuple(_step(step, _LISTS[key], source, trusted) for step in described[key])

    if inner := described.get("fuse") or described.get("fallback"):
        parts = tuple(_rebuild_steps(part, source, trusted) for part in inner)
        return Fusion(parts, steps("normalizers"), fallback="fallback" in described)
    if not 0 < described["sample_rate"] <= MAX_RATE:
        raise ValueError("the sample rate is absurd")
    lists: dict[str, Any] = {key: steps(key) for key in _LISTS}
    return Pipeline(
        model=_step(described["model"], Model, source, trusted),
        scorer=_step(described["scorer"], Scorer, source, trusted),
        sample_rate=int(described["sample_rate"]),
        **lists,
    )


def _step(described: Mapping[str, Any], base: type[Any], source: Path, trusted: bool) -> Any:
    options = dict(described)
    name = options.pop("step")
    cls = _class_of(name, base, source)
    options = cls.migrate(options)
    if unknown := options.keys() - option_types(cls).keys():
        raise SpkframeError(
            f"{source}: it was made with a version of '{name}' that has the option "
            f"'{min(unknown)}'. It was left as it is. Upgrade spkframe or that step's plugin."
        )
    for key in _outside_options(cls):
        if not trusted and options.get(key) not in (None, "", []):
            raise SpkframeError(
                f"{source}: its step '{name}' would open or fetch {key} = {options[key]!r}, which "
                "is not part of the library. If you trust whoever made the library, add --trust."
            )
    inner_steps = []

    def numbered(value: object) -> object:
        """A recipe gives an inner step by a name, so each one here gets a number for a name."""
        if isinstance(value, dict):
            inner_steps.append(value)
            return str(len(inner_steps) - 1)
        return list(map(numbered, value)) if isinstance(value, list) else value

    def resolve(setting: Setting, wanted: type[Any]) -> Any:
        return _step(inner_steps[int(setting.value)], wanted, source, trusted)

    where = Setting(None, f"{source}: {name}", source.parent)
    settings = {key: replace(where, value=numbered(value)) for key, value in options.items()}
    return configure(cls, name, settings, resolve, where)


def _class_of(name: str, base: type[Any], source: Path) -> Any:
    """The step that has this name, or once had it."""
    classes = registry().subclasses(base)
    if base is FrontStep:
        classes = classes | {LowestChannels.name: LowestChannels}  # No recipe names it.
    if name in classes:
        return classes[name]
    for cls in classes.values():
        if name in vars(cls).get("former_names", ()):
            return cls
    broken = "".join(f" The plugin '{plugin}' did not load." for plugin in registry().broken)
    raise SpkframeError(
        f"{source}: it was made with the step '{name}', which no installed plugin gives. It "
        f"was left as it is. Install that plugin, or load it with --plugin.{broken}"
    )


def _outside_options(cls: type[Configurable]) -> Iterator[str]:
    """Paths, and free text, which a step may take for the name of a file or of a download."""

    def is_open(wanted: object) -> bool:
        return wanted in (str, Path) or any(map(is_open, get_args(wanted)))

    return (key for key, wanted in option_types(cls).items() if is_open(wanted))
