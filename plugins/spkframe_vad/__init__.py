"""Speech detection, and the quality of the speech found."""

from spkframe.plugin import Network, Step, hookimpl
from spkframe_vad.declipping import Declip
from spkframe_vad.silero import Silero
from spkframe_vad.steps import Vad, Wideband


@hookimpl
def register_frontends() -> list[type[Step]]:
    return [Vad, Wideband, Declip]


@hookimpl
def register_networks() -> list[type[Network]]:
    return [Silero]
