"""The ready-made systems that new libraries use."""

from spkframe.plugin import ReadySystem, hookimpl


@hookimpl
def register_systems() -> list[type[ReadySystem]]:
    return []
