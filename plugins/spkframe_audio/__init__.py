"""Audio readers: one library for each suffix."""

from spkframe.audio import Reader
from spkframe.plugin import hookimpl
from spkframe_audio.containers import ContainerReader
from spkframe_audio.sndfile import SndfileReader
from spkframe_audio.sphere import SphereReader


@hookimpl
def register_readers() -> list[type[Reader]]:
    return [SndfileReader, SphereReader, ContainerReader]
