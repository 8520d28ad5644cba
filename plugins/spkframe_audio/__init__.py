"""Audio readers. Each library looks at a file's content, and passes on what it does not know."""

from spkframe.audio import Reader
from spkframe.plugin import hookimpl
from spkframe_audio.containers import ContainerReader, RareCodecReader
from spkframe_audio.sndfile import SndfileReader
from spkframe_audio.sphere import SphereReader


@hookimpl
def register_readers() -> list[type[Reader]]:
    return [SndfileReader, SphereReader, ContainerReader, RareCodecReader]
