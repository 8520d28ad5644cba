"""A protocol cuts a corpus into spans of audio that every system shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from spkframe.data.arrays import Rng
from spkframe.data.corpus import Corpus
from spkframe.data.excerpts import Excerpt, Split
from spkframe.data.frames import Frames
from spkframe.data.options import Configurable, option
from spkframe.plugin.steps import FrontStep

Analyze: TypeAlias = Callable[[Sequence[FrontStep], Sequence[Excerpt]], Iterator[Frames | None]]
"""Runs a frontend at 16 kHz on each excerpt, cached and in parallel. None is unusable audio."""


@dataclass(frozen=True)
class Protocol(Configurable, ABC):
    """Decides who enrols, who is tested and who forms the background, and with which audio.

    Required: `@dataclass(frozen=True)`, a `name`, a docstring, and `cut(corpus, rng, analyze)`.
    That gives a `Split` of `Excerpt`s, each of which is one speaker's `Span`s, in seconds. It
    raises `NotOffered` if the corpus cannot give this condition.
    Optional: more options, and `check()`.
    """

    kind = "protocol"

    test_seconds: float = option(3.0, "Length of a test", minimum=0.1)

    @abstractmethod
    def cut(self, corpus: Corpus, rng: Rng, analyze: Analyze) -> Split:
        """Cut a corpus that is no given split, and whose recordings' headers all read."""
