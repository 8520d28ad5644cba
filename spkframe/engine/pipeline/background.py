"""Background speech as steps learn from it: batch by batch, with its augmented copies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest
from spkframe.engine.execution.shards import Shard
from spkframe.engine.pipeline.evaluation import Engine
from spkframe.engine.pipeline.features import Extractor
from spkframe.engine.pipeline.speech import ShardedSpeech, View, session_of
from spkframe.plugin.system import Pipeline
from spkframe.plugin.training import Background, Example

T = TypeVar("T")

EMBEDDED_SHARDS_AT_ONCE = 8


def background_views(
    engine: Engine, pipeline: Pipeline, speech: ShardedSpeech, steps: int
) -> list[View]:
    """The speech after the first `steps` frontend steps, then each augmented copy of it."""
    plain = engine.view(pipeline, speech, steps)
    return [plain] + [
        View(speech, replace(plain.chain, steps=(step, *plain.chain.steps), copy=copy))
        for copy, step in enumerate(pipeline.augment, 1)
    ]


class ShardedBackground(Background):
    def __init__(self, engine: Engine, views: Sequence[View], label: str) -> None:
        self._engine, self._views, self._label = engine, views, label
        self.key = digest([view.key for view in views])
        self.failures: dict[str, str] = {}
        self._passes = 0

    def map(self, function: Callable[[Sequence[Example]], T]) -> Iterator[T]:
        task = _Apply(function, [view.extractor(self._engine.store) for view in self._views])
        copies = range(len(self._views))
        parts = [(shard, copy) for shard in self._views[0].speech.shards for copy in copies]
        # Embeddings are few and, after one pass, cached. A shard's are then too little for a task.
        embedded = any("embedding" in step.output_kinds() for step in self._views[0].chain.steps)
        size = EMBEDDED_SHARDS_AT_ONCE if embedded and self._passes else 1
        self._passes += 1
        items = [parts[start : start + size] for start in range(0, len(parts), size)]
        usable = False
        for results, failures in self._engine.workers.map(task, items, self._label):
            self.failures |= failures
            usable |= bool(results)
            yield from results
        if not usable:
            cause = next(iter(self.failures.values()))
            raise SpkframeError(f"None of the background speech is usable. For example: {cause}.")


@dataclass(frozen=True, eq=False)
class _Apply(Generic[T]):
    function: Callable[[Sequence[Example]], T]
    extractors: Sequence[Extractor]

    def __call__(self, parts: Sequence[tuple[Shard, int]]) -> tuple[list[T], dict[str, str]]:
        examples: list[Example] = []
        failures: dict[str, str] = {}
        for shard, copy in parts:
            batch = self.extractors[copy](shard)
            suffix = f" (copy {copy})" if copy else ""
            examples += [
                Example(frames, excerpt.speaker, session_of(excerpt) + suffix)
                for excerpt, frames in zip(shard.excerpts, batch.frames, strict=True)
                if frames is not None
            ]
            failures |= shard.describe(batch.failures)
        return [self.function(examples)] if examples else [], failures
