"""Decoders, which plugins register by suffix."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO, ClassVar

from spkframe.arrays import Floats
from spkframe.errors import AudioError, SpkframeError
from spkframe.registry import registry


@dataclass(frozen=True)
class Header:
    samples: int | None
    """In each channel. None if the file does not say, and is then decoded to find out."""
    rate: int
    channels: int
    seekable: bool
    """Whether decoding can start anywhere, quickly and exactly."""


class Reader(ABC):
    """A decoder. It is handed an open file, and opens nothing else.

    Both methods raise `AudioError` with the cause alone; the caller adds the file's name, mixes
    channels, resamples, and checks the length and the samples.
    """

    kind: ClassVar[str] = "reader"
    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    """With the dot, such as `.wav`. Letter case does not matter."""

    @abstractmethod
    def header(self, file: BinaryIO) -> Header: ...

    @abstractmethod
    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        """Short [sample, channel] float32 blocks, with full scale at 1.

        A file that is not seekable is only ever asked for 0 to None, which is all of it.
        """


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
