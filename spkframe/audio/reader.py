"""Decoders, which plugins register by suffix."""

from functools import cache
from pathlib import Path

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.plugin.reader import Reader
from spkframe.plugin.registry import registry


def is_audio(path: str | Path) -> bool:
    """Whether a reader takes this name. Hidden files, such as macOS's `._a.wav`, are not audio."""
    path = Path(path)
    return not path.name.startswith(".") and path.suffix.lower() in _readers()


def reader_for(path: Path) -> Reader:
    readers = _readers()
    if reader := readers.get(path.suffix.lower()):
        return reader
    raise AudioError(
        f"not audio, by its name. Give a file that ends in one of: {' '.join(sorted(readers))}."
    )


def _readers() -> dict[str, Reader]:
    return _readers_among(len(registry().entries))


@cache
def _readers_among(entries: int) -> dict[str, Reader]:
    """Keyed by the size of the registry, which only grows, so that a late plugin is seen."""
    readers: dict[str, Reader] = {}
    for cls in registry().subclasses(Reader).values():
        for suffix in map(str.lower, cls.suffixes):
            if suffix in readers:
                raise SpkframeError(
                    f"The readers '{readers[suffix].name}' and '{cls.name}' both take {suffix} "
                    "files. Uninstall one of the two plugins."
                )
            readers[suffix] = cls()
    return readers
