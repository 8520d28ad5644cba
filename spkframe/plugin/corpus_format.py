"""The base class of corpus layouts."""

from abc import ABC, abstractmethod
from typing import ClassVar

from spkframe.data.corpus import Corpus


class CorpusFormat(ABC):
    """A layout on disk, or a family of names, that `--corpus` recognises.

    Required: a `name`, a docstring, `recognises(location)`, which should be quick, and
    `load(location)`, which gives a `Corpus` of `Utterance`s.
    Optional: `priority`. Of the formats that recognise a location, the highest wins.
    """

    name: ClassVar[str]
    kind: ClassVar[str] = "corpus"
    priority: ClassVar[int] = 0

    @abstractmethod
    def recognises(self, location: str) -> bool: ...

    @abstractmethod
    def load(self, location: str) -> Corpus: ...
