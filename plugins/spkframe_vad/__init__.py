"""Speech detection, and the quality of the speech found."""

from spkframe.plugin import Step, hookimpl


@hookimpl
def register_frontends() -> list[type[Step]]:
    return []
