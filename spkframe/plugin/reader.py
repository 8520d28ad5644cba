"""The base class of audio decoders."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO, ClassVar

from spkframe.data.arrays import Floats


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
