"""Who is speaking now: a stream is cut into turns, and each is judged on all that it has so far."""

from spkframe.plugin import LiveRule, hookimpl
from spkframe_live.rule import RepeatedLooks


@hookimpl
def register_live_rules() -> list[type[LiveRule]]:
    return [RepeatedLooks]
