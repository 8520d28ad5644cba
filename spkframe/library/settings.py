"""A system as JSON, with every option's value, so that later defaults cannot change a library."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from spkframe._utils.errors import SpkframeError
from spkframe.data.options import Configurable, option_types
from spkframe.engine.keys import settings_of
from spkframe.library.hearing import Conditioning
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import AudioFilter, BlockStep, FrontStep, Model, ScoreNormalizer, Scorer
from spkframe.plugin.system import Fusion, Pipeline, System
from spkframe.recipe.layers import Setting
from spkframe.recipe.values import configure

_LISTS = {
    "frontend": FrontStep,
    "blocks": BlockStep,
    "normalizers": ScoreNormalizer,
    "augment": AudioFilter,
}
MAX_RATE = 192_000


def describe(system: System) -> dict[str, Any]:
    if isinstance(system, Fusion):
        return {
            "fuse": [describe(part) for part in system.parts],
            "normalizers": [settings_of(step) for step in system.normalizers],
        }
    return {key: [settings_of(step) for step in getattr(system, key)] for key in _LISTS} | {
        "model": settings_of(system.model),
        "scorer": settings_of(system.scorer),
        "sample_rate": system.sample_rate,
    }


def rebuild(described: Mapping[str, Any], source: Path, *, trusted: bool) -> System:
    """The inverse of `describe`. Unless `source` is trusted, no step may name another file."""

    def steps(key: str) -> tuple[Any, ...]:
        return tuple(_step(each, _LISTS[key], source, trusted) for each in described[key])

    if "fuse" in described:
        parts = tuple(rebuild(part, source, trusted=trusted) for part in described["fuse"])
        return Fusion(parts, steps("normalizers"))
    if not 0 < described["sample_rate"] <= MAX_RATE:
        raise ValueError("the sample rate is absurd")
    return Pipeline(
        model=_step(described["model"], Model, source, trusted),
        scorer=_step(described["scorer"], Scorer, source, trusted),
        sample_rate=int(described["sample_rate"]),
        **{key: steps(key) for key in _LISTS},
    )


def _step(described: Mapping[str, Any], base: type[Any], source: Path, trusted: bool) -> Any:
    name, options = described["step"], dict(described)
    del options["step"]
    classes = registry().subclasses(base) | {Conditioning.name: Conditioning}
    if name not in classes:
        broken = "".join(f" The plugin '{each}' did not load." for each in registry().broken)
        raise SpkframeError(
            f"{source}: it was made with the step '{name}', which no installed plugin gives. It "
            f"was left as it is. Install that plugin, or load it with --plugin.{broken}"
        )
    cls, inner = classes[name], []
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
    return configure(cls, name, settings, resolve, where)


def _outside_options(cls: type[Configurable]) -> Iterator[str]:
    """Paths, and free text, which a step may take for the name of a file or of a download."""

    def is_open(wanted: object) -> bool:
        return wanted in (str, Path) or any(map(is_open, get_args(wanted)))

    return (key for key, wanted in option_types(cls).items() if is_open(wanted))
