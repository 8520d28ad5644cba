"""The base classes for finding, reading and checking speech."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO, ClassVar

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Corpus
from spkframe.data.recording import Turn


class CorpusFormat(ABC):
    """A layout on disk, or a family of names, that `--corpus` recognises.

    Required: a `name`, a docstring, `recognises(location)`, which should be quick, and
    `load(location)`, which gives a `Corpus` of `Utterance`s.
    Optional: `priority`. Of the formats that recognise a location, the highest wins. Set
    `has_conversations` if its corpora also have `Conversation`s, for recipes on diarization.
    With `read_turns(path)`, `spkframe turns` and `spkframe index` read its files too.
    """

    name: ClassVar[str]
    kind: ClassVar[str] = "corpus"
    priority: ClassVar[int] = 0
    has_conversations: ClassVar[bool] = False

    @abstractmethod
    def recognises(self, location: str) -> bool: ...

    @abstractmethod
    def load(self, location: str) -> Corpus: ...

    def read_turns(self, path: Path) -> dict[Path, list[Turn]]:
        """Each audio file's turns as they are labelled. The audio need not be there."""
        return {}


@dataclass(frozen=True)
class Header:
    samples: int | None
    """In each channel. None if the file does not say, and is then decoded to find out."""
    rate: int
    channels: int
    seekable: bool
    """Whether decoding can start anywhere, quickly and exactly."""
    loss: str = ""
    """For the user, without the file's name: what part of the sound cannot be read, if any."""


class OtherFormat(AudioError):
    """Raised by `Reader.header` for content that is not its own, so that the next is tried.

    `Reader.decode` raises it at damage that it cannot pass, and the next reader goes on from there.
    """


class Reader(ABC):
    """A decoder. It is handed an open file, and opens nothing else.

    Required: `name`, `suffixes`, `header` and `decode`. Optional: `by_content`, `decode_pipe`.

    Both methods raise `AudioError` with the cause alone; the caller adds the file's name, mixes
    channels, resamples, and checks the length and the samples.
    """

    kind: ClassVar[str] = "reader"
    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]
    """With the dot, such as `.wav`. Letter case does not matter."""
    by_content: ClassVar[bool] = False
    """If False, it gets every file with one of its suffixes, and no other reader does.

    If True, it may be offered a file of any name, and raises `OtherFormat` to pass it on.
    """

    @abstractmethod
    def header(self, file: BinaryIO) -> Header: ...

    @abstractmethod
    def decode(self, file: BinaryIO, start: int, stop: int | None) -> Iterator[Floats]:
        """Short [sample, channel] float32 blocks, with full scale at 1.

        A file that is not seekable is only ever asked for 0 to None, which is all of it.
        """

    def decode_pipe(self, pipe: BufferedIOBase) -> Iterator[tuple[Floats, int]] | None:
        """Blocks as `decode` gives them, each with its rate, as soon as their bytes arrive.

        None if it cannot. A pipe is read once, so the first `by_content` reader that can gets it.
        """
        return None
