"""Cache keys. A key covers all that a result depends on, so a stale one is never served."""

from pathlib import Path
from typing import Any

import numpy as np

from spkframe._utils.hashing import arrays_digest, digest, file_digest
from spkframe.data.options import Configurable
from spkframe.engine.execution.sources import data_named_by, source_key
from spkframe.plugin.system import Fusion, System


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

    return {"step": step.name} | {
        each.name: plain(getattr(step, each.name)) for each in step.options()
    }


def step_key(step: Configurable) -> str:
    """Covers the step's source, options and learned state."""
    # Steps are frozen, so the key is kept on the instance: a state can be many megabytes.
    if "_key" not in vars(step):
        options = [_option_key(step, getattr(step, each.name)) for each in _keyed_options(step)]
        state = arrays_digest(getattr(step, "state", {}))
        vars(step)["_key"] = digest(source_key(step), options, state, step.outside_key())
    return str(vars(step)["_key"])


def learning_key(step: Configurable) -> str:
    """Covers all about the step that can change what it learns."""
    options = [each for each in _keyed_options(step) if each.metadata.get("refit", True)]
    values = [_option_key(step, getattr(step, each.name)) for each in options]
    return digest(source_key(step), values, step.outside_key())


def system_key(system: System, *, learning: int | None = None) -> str:
    """Covers every step. The one at index `learning` counts only by its `learning_key`."""
    keys = [
        learning_key(step) if index == learning else step_key(step)
        for index, step in enumerate(system.steps)
    ]
    return digest(keys, _layout(system))


def _layout(system: System) -> object:
    if isinstance(system, Fusion):
        return [system.fallback, *([len(part.steps), _layout(part)] for part in system.parts)]
    uses = [step.apply_to for step in system.frontend]
    return [system.sample_rate, uses, [step_key(step) for step in system.augment]]


def _keyed_options(step: Configurable) -> list[Any]:
    # Where a step applies shows in which chains hold it, so it is no part of the step's own key.
    return [each for each in step.options() if each.name != "apply_to"]


def _option_key(step: Configurable, value: object) -> object:
    if isinstance(value, tuple | list):
        return [_option_key(step, item) for item in value]
    if isinstance(value, Configurable):
        return [step_key(value), getattr(value, "apply_to", None)]
    if isinstance(value, Path):
        files = sorted(value.rglob("*")) if value.is_dir() else [value]
        return [file_digest(file) for file in files if file.is_file()]
    if isinstance(value, str) and type(step).__module__.startswith("spkframe_file_"):
        return [value, data_named_by(step, value)]
    return repr(value)
