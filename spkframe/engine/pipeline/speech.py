"""The speech of a run: a split's enrolments, tests and background, in shards."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest
from spkframe.data.corpus import Excerpt, Split
from spkframe.data.trials import Trials
from spkframe.engine.execution.shards import FEWEST_SHARDS, MEAN_SECONDS, Shard, shard
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.features import Extractor
from spkframe.engine.pipeline.other_voices import OtherVoices
from spkframe.plugin.steps import FrontStep, Use
from spkframe.plugin.system import mixing_voices


@dataclass(frozen=True, eq=False)
class ShardedSpeech:
    """Excerpts of a corpus."""

    excerpts: tuple[Excerpt, ...]
    use: Use
    whole: "ShardedSpeech | None" = None
    """Speech that it is a part of, in the same order."""
    split: "ShardedSplit | None" = field(default=None, kw_only=True, repr=False)
    """The split whose background speakers may be mixed into it."""

    @cached_property
    def shards(self) -> list[Shard]:
        if self.whole is not None:
            kept = set(self.excerpts)
            parts = [whole_shard.within(kept) for whole_shard in self.whole.shards]
            parts = [part for part in parts if part.excerpts]
            if tuple(excerpt for part in parts for excerpt in part.excerpts) == self.excerpts:
                return parts
        # What steps learn can depend on the background's batches, so those stay as they are.
        return list(shard(self.excerpts, adapt=self.use != "background"))

    @cached_property
    def key(self) -> str:
        """Covers the audio and its labels. Stored runs are paired by it, so it must not change."""
        labels = [(excerpt.speaker, session_of(excerpt)) for excerpt in self.excerpts]
        shards = self.shards
        if self.use != "background" and self.seconds < FEWEST_SHARDS * MEAN_SECONDS:
            shards = list(shard(self.excerpts, adapt=False))
        return digest([part.key for part in shards], labels, self.use)

    @cached_property
    def seconds(self) -> float:
        return self.whole.seconds if self.whole else sum(part.seconds for part in self.shards)

    @property
    def speakers(self) -> list[str]:
        return [excerpt.speaker for excerpt in self.excerpts]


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
        key, voices = digest(self.speech.key, self.chain.keys[-1]), self._other_voices
        return key if voices is None else digest(key, voices.key)

    def first(self, count: int) -> Self:
        return replace(self, chain=self.chain.first(count))

    def extractor(self, store: Store) -> Extractor:
        return Extractor(self.chain, store, self.speech.use, self._other_voices)

    @property
    def _other_voices(self) -> OtherVoices | None:
        split = self.speech.split
        return split.other_voices if split and mixing_voices(self.chain.steps) else None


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
        return ShardedSpeech(self.split.enrolments, "enroll", split=self)

    @cached_property
    def tests(self) -> ShardedSpeech:
        use: Use = "tuning_test" if self.is_tuning else "test"
        return ShardedSpeech(self.split.tests, use, split=self)

    @cached_property
    def background(self) -> ShardedSpeech:
        if not self.split.background:
            raise SpkframeError("A step needs background speakers, but there are none.")
        whole = self.tunes.background if self.tunes and self.tunes.split.background else None
        return ShardedSpeech(self.split.background, "background", whole, split=self)

    @cached_property
    def cohort(self) -> ShardedSpeech:
        """The background speech as one enrolment for each speaker."""
        joined: dict[str, Excerpt] = {}
        for excerpt in self.background.excerpts:
            speaker = excerpt.speaker
            earlier = joined[speaker].spans if speaker in joined else ()
            joined[speaker] = Excerpt(speaker, speaker, earlier + excerpt.spans)
        return ShardedSpeech(tuple(joined.values()), "background", split=self)

    @cached_property
    def other_voices(self) -> OtherVoices:
        """The background speakers who are neither enrolled nor tested."""
        splits = [self, self.tunes] if self.tunes else [self]
        measured = {name for s in splits for name in (*s.enrolments.speakers, *s.tests.speakers)}
        return OtherVoices.of([e for e in self.background.excerpts if e.speaker not in measured])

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

    @property
    def groups(self) -> tuple[list[str], list[str]]:
        """That of each enrolment's speaker, and of each test's."""
        models, tests = (
            [self.split.groups.get(speaker, "") for speaker in speech.speakers]
            for speech in (self.enrolments, self.tests)
        )
        return models, tests

    def key(self, *, with_background: bool) -> str:
        background = self.background.key if with_background else None
        return digest(self.enrolments.key, self.tests.key, background)
