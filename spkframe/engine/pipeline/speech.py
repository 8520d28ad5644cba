"""The speech that the driver is handed: a corpus in shards, or clips and frames in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, ClassVar, Protocol, Self, TypeAlias

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hashing import digest
from spkframe.data.corpus import Excerpt, Span, Split
from spkframe.data.frames import Frames
from spkframe.data.recording import Recording
from spkframe.data.trials import Trials
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.shards import FEWEST_SHARDS, MEAN_SECONDS, Failure, Shard, shard
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.features import Batch, Extractor
from spkframe.engine.pipeline.takes import SilenceError, Take, read_takes
from spkframe.plugin.steps import FrontStep, Use
from spkframe.plugin.system import Pipeline

FramesOnDemand: TypeAlias = Callable[[int], Frames]
"""An excerpt's frames for the pipeline of that number. It raises `AudioError` if there are none."""


class FrameExtractor(Protocol):
    """Gives each shard's frames for one pipeline. It is sent to workers without the shards."""

    def __call__(self, shard: Any) -> Batch: ...

    def key(self, shard: Any) -> str:
        """Identifies those frames to the cache."""


class Speech(ABC):
    """Enrolments, tests or background speech."""

    is_cached: ClassVar[bool]
    """Whether what is made from it may be put in the driver's store."""

    @property
    @abstractmethod
    def speakers(self) -> Sequence[str]:
        """Of each excerpt."""

    @property
    @abstractmethod
    def shards(self) -> Sequence["Shard | MemoryShard"]:
        """The excerpts in order, in the portions that a worker takes."""

    @property
    @abstractmethod
    def key(self) -> str: ...

    @abstractmethod
    def extractor(self, pipeline: Pipeline, store: Store, seed: int) -> FrameExtractor: ...


@dataclass(frozen=True, eq=False)
class ShardedSpeech(Speech):
    """Excerpts of a corpus."""

    is_cached = True

    excerpts: tuple[Excerpt, ...]
    use: Use
    whole: "ShardedSpeech | None" = None
    """Speech that it is a part of, in the same order."""

    @cached_property
    def shards(self) -> list[Shard]:
        if self.whole is not None:
            kept = set(self.excerpts)
            parts = [part for each in self.whole.shards if (part := each.within(kept)).excerpts]
            if tuple(excerpt for part in parts for excerpt in part.excerpts) == self.excerpts:
                return parts
        # What steps learn can depend on the background's batches, so those stay as they are.
        return list(shard(self.excerpts, adapt=self.use != "background"))

    @cached_property
    def key(self) -> str:
        """Covers the audio and its labels. Stored runs are paired by it, so it must not change."""
        labels = [(each.speaker, session_of(each)) for each in self.excerpts]
        shards = self.shards
        if self.use != "background" and self.seconds < FEWEST_SHARDS * MEAN_SECONDS:
            shards = list(shard(self.excerpts, adapt=False))
        return digest([each.key for each in shards], labels, self.use)

    @cached_property
    def seconds(self) -> float:
        return self.whole.seconds if self.whole else sum(each.seconds for each in self.shards)

    @property
    def speakers(self) -> list[str]:
        return [excerpt.speaker for excerpt in self.excerpts]

    def extractor(self, pipeline: Pipeline, store: Store, seed: int) -> Extractor:
        return View.of(self, pipeline.frontend, pipeline.sample_rate, seed).extractor(store)


def session_of(excerpt: Excerpt) -> str:
    """Where the corpus does not say, each excerpt counts as a session."""
    return excerpt.spans[0].session or excerpt.name


@dataclass(frozen=True, eq=False)
class View:
    """Speech as it comes out of some frontend steps."""

    speech: ShardedSpeech
    chain: Chain

    @classmethod
    def of(cls, speech: ShardedSpeech, steps: Sequence[FrontStep], rate: int, seed: int) -> Self:
        return cls(speech, Chain.of(steps, speech.use, rate, seed))

    @property
    def key(self) -> str:
        return digest(self.speech.key, self.chain.keys[-1])

    def first(self, count: int) -> Self:
        return replace(self, chain=self.chain.first(count))

    def extractor(self, store: Store) -> Extractor:
        return Extractor(self.chain, store, self.speech.use)


@dataclass(frozen=True, eq=False)
class ShardedSplit:
    """A split, ready for the driver."""

    split: Split
    tunes: "ShardedSplit | None" = None
    """The split that this one is the tuning split of."""

    @property
    def is_tuning(self) -> bool:
        return self.tunes is not None

    @cached_property
    def enrolments(self) -> ShardedSpeech:
        return ShardedSpeech(self.split.enrolments, "enroll")

    @cached_property
    def tests(self) -> ShardedSpeech:
        return ShardedSpeech(self.split.tests, "tuning_test" if self.is_tuning else "test")

    @cached_property
    def background(self) -> ShardedSpeech:
        if not self.split.background:
            raise SpkframeError("A step needs background speakers, but there are none.")
        whole = self.tunes.background if self.tunes and self.tunes.split.background else None
        return ShardedSpeech(self.split.background, "background", whole)

    @cached_property
    def cohort(self) -> ShardedSpeech:
        """The background speech as one enrolment for each speaker."""
        joined: dict[str, Excerpt] = {}
        for each in self.background.excerpts:
            earlier = joined[each.speaker].spans if each.speaker in joined else ()
            joined[each.speaker] = Excerpt(each.speaker, each.speaker, earlier + each.spans)
        return ShardedSpeech(tuple(joined.values()), "background")

    @cached_property
    def tuning(self) -> "ShardedSplit":
        if self.is_tuning:
            return self
        if self.split.tuning is None:
            raise SpkframeError("A step needs tuning speakers, but there are none.")
        return ShardedSplit(self.split.tuning, tunes=self)

    @cached_property
    def trials(self) -> Trials:
        split = self.split
        if split.trials is not None and not self.is_tuning:
            return split.trials
        return Trials.every_pair(
            [excerpt.name for excerpt in split.enrolments],
            [excerpt.name for excerpt in split.tests],
            self.enrolments.speakers,
            self.tests.speakers,
        )

    def key(self, *, with_background: bool) -> str:
        background = self.background.key if with_background else None
        return digest(self.enrolments.key, self.tests.key, background)


@dataclass(frozen=True, eq=False)
class MemoryShard:
    names: Sequence[str]
    excerpts: Sequence[FramesOnDemand]

    def describe(self, failures: Sequence[Failure]) -> dict[str, str]:
        """The cause for each excerpt that failed, by name."""
        return {self.names[index]: cause for index, _, cause in failures}


@dataclass(frozen=True, eq=False)
class MemorySpeech(Speech):
    """Speech outside any run. Nothing that is made from it reaches a store."""

    is_cached = False

    names: Sequence[str] = ()
    """The speaker of each excerpt, under which a failure is reported too."""
    excerpts: Sequence[FramesOnDemand] = ()
    pipelines: Sequence[Pipeline] = ()
    """In the order that the excerpts number them. Empty if their frames are those of only one."""
    shard_count: int = 1

    @property
    def speakers(self) -> Sequence[str]:
        return self.names

    @property
    def shards(self) -> list[MemoryShard]:
        size = -(-len(self.names) // self.shard_count) or 1
        parts = (slice(start, start + size) for start in range(0, len(self.names), size))
        return [MemoryShard(self.names[part], self.excerpts[part]) for part in parts]

    @property
    def key(self) -> str:
        return ""

    def extractor(self, pipeline: Pipeline, store: Store, seed: int) -> FrameExtractor:
        numbers = (index for index, each in enumerate(self.pipelines) if each is pipeline)
        return _MemoryExtractor(next(numbers, 0))


@dataclass(frozen=True, eq=False)
class _MemoryExtractor:
    pipeline: int

    def __call__(self, shard: MemoryShard) -> Batch:
        batch = Batch([None] * len(shard.excerpts), [])
        for index, frames in enumerate(shard.excerpts):
            try:
                batch.frames[index] = frames(self.pipeline)
            except AudioError as error:
                batch.failures.append((index, None, error.cause))
        return batch

    def key(self, shard: MemoryShard) -> str:
        raise TypeError("Speech in memory is never cached.")


class Clip:
    """Some spans of one recording, outside any run. It is decoded once, and never cached."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.excerpt = Excerpt("", "", tuple(spans))
        self.takes: Callable[[int], Sequence[Take]] = cache(partial(_read, self.excerpt))
        """At a sample rate. Raises `AudioError` if the recording is unusable."""

    def __str__(self) -> str:
        return str(self.recording)

    @property
    def recording(self) -> Recording:
        return self.excerpt.spans[0].recording

    @property
    def seconds(self) -> float:
        return sum(span.stop - span.start for span in self.excerpt.spans)

    def frames(self, chain: Chain) -> Frames:
        """Raises `AudioError` with the cause."""

        def takes() -> Iterator[Take]:
            yield from self.takes(chain.rate)

        return chain.from_excerpt(self.excerpt, takes())

    def blamed(self, cause: object) -> AudioError:
        """An error that names the recording, once."""
        text = cause.cause if isinstance(cause, AudioError) else str(cause)
        return AudioError(f"{text.rstrip('.')}.", self)


def _read(excerpt: Excerpt, rate: int) -> list[Take]:
    errors: list[AudioError] = []
    takes = list(read_takes(Decoder(Store()), excerpt, rate, lambda _, e: errors.append(e)))
    if unreadable := [error for error in errors if not isinstance(error, SilenceError)]:
        raise unreadable[0]
    if not takes:
        raise AudioError("silent", excerpt.spans[0].recording)
    return takes
