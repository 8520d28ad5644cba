"""The base class of corpus layouts."""

from abc import ABC, abstractmethod
from typing import ClassVar

from spkframe.data.corpus import Corpus


class CorpusFormat(ABC):
    """A layout on disk, or a family of names, that `--corpus` recognises."""

    name: ClassVar[str]
    kind: ClassVar[str] = "corpus"
    priority: ClassVar[int] = 0
    """Of the formats that recognise a location, the highest wins."""

    @abstractmethod
    def recognises(self, location: str) -> bool: ...

    @abstractmethod
    def load(self, location: str) -> Corpus: ...
