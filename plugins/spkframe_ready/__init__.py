"""The ready-made systems that new libraries use."""

from spkframe.plugin import ReadySystem, Step, hookimpl
from spkframe_ready import builtin


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [step for step in builtin.STEPS if step.kind == "frontend"]


@hookimpl
def register_normalizers() -> list[type[Step]]:
    return [step for step in builtin.STEPS if step.kind == "normalizer"]


@hookimpl
def register_systems() -> list[type[ReadySystem]]:
    return builtin.SYSTEMS
