"""A fitted system in a file, with every option's value, so that later defaults cannot change it."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from spkframe._utils.errors import SpkframeError, suggest
from spkframe._utils.hdf5 import Document, Format, UnreadableError
from spkframe._utils.outputs import Output
from spkframe._utils.text import visible
from spkframe.data.options import Configurable, option_types
from spkframe.engine.execution.keys import settings_of
from spkframe.engine.pipeline.channels import LowestChannels
from spkframe.engine.pipeline.diarization.diarizer import Diarizer
from spkframe.engine.pipeline.diarization.embeddings import gives_embeddings
from spkframe.engine.pipeline.enrolled import EnrolledSystem
from spkframe.plugin.downloads import DownloadFailed
from spkframe.plugin.pretrained import ReadySystem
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
    document = pack_system(system)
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
    return unpack_system(SYSTEM.read(classes[name].file), Path(name), trusted=True)


def default_system() -> tuple[str, System]:
    """The best ready-made system that can run here, and its name."""
    *better, last = ready_systems()
    for name, instead in zip(better, [*better[1:], last], strict=False):
        try:
            return name, ready_system(name)
        except SpkframeError as error:
            if failure := _failed_download(error):
                # A library keeps its system for good, so a temporary fault must not decide it.
                raise SpkframeError(
                    f"{failure} To use the weaker system '{last}', set SPKFRAME_OFFLINE=1."
                ) from None
            print(
                visible(f"Note: using '{instead}', as '{name}' cannot run. {error}"),
                file=sys.stderr,
            )
    return last, ready_system(last)


def _failed_download(error: BaseException | None) -> BaseException | None:
    while error and not isinstance(error, DownloadFailed):
        error = error.__context__
    return error


def voice_splitter(enrolled: EnrolledSystem) -> Diarizer:
    """What notices several voices in a test or an enrolment. It borrows embeddings if it must."""
    embedder = enrolled if gives_embeddings(enrolled.system) else _embedder_without_download()
    return Diarizer.of(embedder, enrolled.system, cautious=True)


@cache
def _embedder_without_download() -> EnrolledSystem:
    return EnrolledSystem.empty(ready_system(ready_systems()[-1]), 0)


def pack_system(system: System) -> Document:
    """Large arrays that lose nothing at half precision are stored so."""
    state = state_of(system)
    halved = [name for name, array in state.items() if _fits_half_precision(array)]
    arrays = {**state, **{name: state[name].astype(np.float16) for name in halved}}
    return Document({"system": describe(system), "halved": halved}, arrays)


def unpack_system(document: Document, source: Path, *, trusted: bool) -> System:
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
            "fallback" if system.fallback else "fuse": [*map(_describe_steps, system.parts)],
            "normalizers": [settings_of(step) for step in system.normalizers],
        }
    return {key: [settings_of(step) for step in getattr(system, key)] for key in _LISTS} | {
        "model": settings_of(system.model),
        "scorer": settings_of(system.scorer),
        "sample_rate": system.sample_rate,
    }


def rebuild(described: Mapping[str, Any], source: Path, *, trusted: bool) -> System:
    """The inverse of `describe`. Unless `source` is trusted, no step may name another file."""
    # Versions up to 0.2.0 stored no choice, and their libraries always scored the closest voice.
    if (voices := described.get("voices", "closest")) not in get_args(Voices):
        raise ValueError("the choice of voice is unknown")
    named = {
        key: _step(described[key], base, source, trusted)
        for key, base in OUTER_STEPS.items()
        if key in described
    }
    return replace(_rebuild_steps(described, source, trusted), voices=voices, **named)


def _rebuild_steps(described: Mapping[str, Any], source: Path, trusted: bool) -> System:
    def steps(key: str) -> tuple[Any, ...]:
        return tuple(_step(each, _LISTS[key], source, trusted) for each in described[key])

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
    name, options = described["step"], dict(described)
    del options["step"]
    state = options.pop("state", None)  # Only a migration puts it here.
    classes = registry().subclasses(base)
    if base is FrontStep:
        classes = classes | {LowestChannels.name: LowestChannels}  # No recipe names it.
    for cls in list(classes.values()):
        classes = dict.fromkeys(vars(cls).get("former_names", ()), cls) | classes
    if name not in classes:
        broken = "".join(f" The plugin '{each}' did not load." for each in registry().broken)
        raise SpkframeError(
            f"{source}: it was made with the step '{name}', which no installed plugin gives. It "
            f"was left as it is. Install that plugin, or load it with --plugin.{broken}"
        )
    cls, inner = classes[name], []
    options = cls.migrate(options)
    if unknown := options.keys() - option_types(cls).keys():
        raise SpkframeError(
            f"{source}: it was made with a version of '{name}' that has the option "
            f"'{min(unknown)}'. It was left as it is. Upgrade spkframe or that step's plugin."
        )
    for key in () if trusted else _outside_options(cls):
        if options.get(key) not in (None, "", []):
            raise SpkframeError(
                f"{source}: its step '{name}' would open or fetch {key} = {options[key]!r}, which "
                "is not part of the library. If you trust whoever made the library, add --trust."
            )

    def numbered(value: object) -> object:
        """A recipe gives an inner step by a name, so each one here gets a number for a name."""
        if isinstance(value, dict):
            inner.append(value)
            return str(len(inner) - 1)
        return [numbered(item) for item in value] if isinstance(value, list) else value

    def resolve(setting: Setting, wanted: type[Any]) -> Any:
        return _step(inner[int(setting.value)], wanted, source, trusted)

    where = Setting(None, f"{source}: {name}", source.parent)
    settings = {key: replace(where, value=numbered(value)) for key, value in options.items()}
    step = configure(cls, name, settings, resolve, where)
    return replace(step, state=state) if state else step


def _outside_options(cls: type[Configurable]) -> Iterator[str]:
    """Paths, and free text, which a step may take for the name of a file or of a download."""

    def is_open(wanted: object) -> bool:
        return wanted in (str, Path) or any(map(is_open, get_args(wanted)))

    return (key for key, wanted in option_types(cls).items() if is_open(wanted))
