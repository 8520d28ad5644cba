"""Fits a system's steps in order, each on the speech that reaches it.

A step that learns from tuning speakers sees them through earlier steps fitted on the tuning
split's own background, which leaves those speakers out. Test speech never reaches this module,
unless a run makes it the tuning speech of an oracle.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, TypeVar, cast

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest, rng_for
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays
from spkframe.data.frames import Frames
from spkframe.engine.execution.keys import learning_key, settings_of, system_key
from spkframe.engine.execution.shards import Shard
from spkframe.engine.execution.store import ReadOnlyStore
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.driver import Driver, Row
from spkframe.engine.pipeline.features import Batch, Extractor
from spkframe.engine.pipeline.libraries import dealt, divided, made_up, trials_of
from spkframe.engine.pipeline.normalization import Scored, without_failures
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit, View, session_of
from spkframe.plugin.recalibration import LibraryTrials
from spkframe.plugin.steps import BlockStep, FrontStep, ScoreNormalizer, Source, Step
from spkframe.plugin.system import Fusion, Pipeline, System, sources_of
from spkframe.plugin.training import (
    Background,
    Example,
    Outcome,
    Training,
    TuningFrames,
)

S = TypeVar("S", bound=System)
T = TypeVar("T")
Item = TypeVar("Item")

EMBEDDED_SHARDS_AT_ONCE = 8


@dataclass(frozen=True, eq=False)
class Fitter:
    driver: Driver
    split: ShardedSplit
    row: Row | None = None
    """Identifies the system to the clock."""
    failures: dict[str, str] = field(default_factory=dict)
    """Collects the causes of background and tuning speech that could not be used."""

    def fit(self, system: S, stop: int | None = None) -> S:
        """The system with its first `stop` steps fitted. A step that has a state keeps it."""
        fitted: Any = system
        first = 0
        if isinstance(system, Fusion):
            fitted = replace(system, parts=tuple(self.fit(part) for part in system.parts))
            first = len(system.steps) - len(system.normalizers)
        for index, step in list(enumerate(system.steps))[first:stop]:
            if step.learns_from() and not step.state:
                state = self._learn(_Training(self, system, fitted, index))
                fitted = _replacing(fitted, index, replace(step, state=state))
        return cast(S, fitted)

    def _learn(self, training: "_Training") -> Arrays:
        def compute() -> Document:
            state = training.step.fit(training)
            return Document(
                {"failures": training.failures, "settings": settings_of(training.step)},
                {name: np.asarray(array, order="C") for name, array in state.items()},
            )

        driver, key = self.driver, training.key
        with driver.clock.charge(key, [self.row] if self.row else []):
            if key not in driver.learned:
                document = driver.store.get(key, compute)
                driver.learned[key] = document.arrays, document.meta["failures"]
        state, failures = driver.learned[key]
        self.failures.update(failures)
        return state


def _replacing(system: S, index: int, step: Step) -> S:
    steps = system.steps
    return cast(S, system.with_steps((*steps[:index], step, *steps[index + 1 :])))


class _Training(Training):
    def __init__(self, fitter: Fitter, unfitted: System, fitted: System, index: int) -> None:
        self._driver, self._split = fitter.driver, fitter.split
        self._unfitted, self._fitted, self._index = unfitted, fitted, index
        self._failures: dict[str, str] = {}
        self.step = unfitted.steps[index]
        self.rng = rng_for(self._driver.seed, self.step.name, "fit")

    @cached_property
    def key(self) -> str:
        parts = [learning_key(self.step), str(self._driver.seed)]
        if "background" in self.step.learns_from():
            parts.append(self.background.key)
            if not isinstance(self.step, FrontStep):
                parts.append(system_key(self.rest, learning=self._index - self._earlier_steps))
        if "tuning" in self.step.learns_from():
            system = self._until_step if isinstance(self.step, ScoreNormalizer) else self._unfitted
            background = "background" in sources_of(self._unfitted)
            parts.append(system_key(system, learning=self._index))
            parts.append(self._split.tuning.key(with_background=background))
            parts.append(digest(self._split.tuning.groups))
        return digest(parts)

    @property
    def failures(self) -> dict[str, str]:
        learns = "background" in self.step.learns_from()
        return self._failures | (self.background.failures if learns else {})

    @cached_property
    def background(self) -> "ShardedBackground":
        self._require("background")
        fitted, speech = _pipeline(self._fitted), self._split.background
        views = background_views(self._driver, fitted, speech, self._earlier_steps)
        return ShardedBackground(self._driver, views, f"Fitting {self.step.name} for")

    @property
    def rest(self) -> Pipeline:
        pipeline = _pipeline(self._unfitted)
        rest = replace(pipeline, frontend=pipeline.frontend[self._earlier_steps :])
        if "tuning" in self.step.learns_from():
            return rest
        # The step sees no more than its key covers, so later steps can change without a refit.
        if isinstance(self.step, FrontStep):
            self._require("tuning")
        after_scorer = max(0, self._index - self._earlier_steps - 1)
        normalizers = rest.normalizers[: max(0, after_scorer - len(rest.blocks))]
        return replace(rest, blocks=rest.blocks[:after_scorer], normalizers=normalizers)

    def fit(self, rest: Pipeline) -> Pipeline:
        fitter = Fitter(self._driver, self._split, failures=self._failures)
        whole = fitter.fit(self._continued(_pipeline(self._unfitted), rest))
        return replace(whole, frontend=whole.frontend[self._earlier_steps :])

    def map(self, function: Callable[[Item], T], items: Sequence[Item]) -> Iterator[T]:
        return self._driver.workers.local.map(function, items, f"Fitting {self.step.name} for")

    def tuning_frames(self) -> TuningFrames:
        sides = [
            [frames for batch in batches for frames in batch.frames]
            for _, batches in self._tuning_batches
        ]
        usable = [np.flatnonzero([frames is not None for frames in side]) for side in sides]
        enrolments, tests = (
            [cast(Frames, side[i]) for i in kept] for side, kept in zip(sides, usable, strict=True)
        )
        if not (enrolments and tests):
            raise SpkframeError(
                f"'{self.step.name}' has no usable tuning trials: the frontend leaves no frames of "
                f"the tuning speakers' {'tests' if enrolments else 'enrolments'}."
            )
        return TuningFrames(enrolments, tests, self._tuning.split.trials.target[np.ix_(*usable)])

    def try_out(self, candidates: Sequence[Step], rest: Pipeline | None = None) -> list[Outcome]:
        rest = rest or self.rest
        place = next((i for i, step in enumerate(rest.steps) if step is self.step), None)
        if place is None:
            raise SpkframeError(f"'{self.step.name}' tried out a system that it is no part of.")
        upstream = _pipeline(self._tuned_upstream)
        if rest.steps == self.rest.steps:
            rest = replace(upstream, frontend=upstream.frontend[self._earlier_steps :])
        systems = [self._continued(upstream, _replacing(rest, place, step)) for step in candidates]
        split = self._tuning.split
        if isinstance(self.step, BlockStep | ScoreNormalizer):
            fitted = [self._tuning.fit(system) for system in systems]
            return [self._outcome(scored) for scored in self._driver.evaluate(fitted, split)]

        # Each candidate has frames or models of its own, which are not worth keeping.
        store = ReadOnlyStore(self._driver.store, self._tuning_documents)

        def run(system: Pipeline) -> Scored:
            driver = Driver(store, Workers(), self._driver.seed)
            return driver.evaluate([Fitter(driver, split).fit(system)], split)[0]

        results = self._driver.workers.local.map(run, systems, f"Tuning {self.step.name} for")
        return [self._outcome(scored) for scored in results]

    def tuning_scores(self) -> Outcome:
        system = self._tuning.fit(self._until_step, self._index)
        return self._outcome(
            self._driver.evaluate([system], self._tuning.split, before_last=True)[0]
        )

    def tuning_libraries(self, sizes: Sequence[int]) -> list[LibraryTrials]:
        system, split = self._tuning.fit(self._until_step, self._index), self._tuning.split
        first, last = divided(system)
        until_last = replace(system, normalizers=(*first, last[-1]))
        (scored,) = self._driver.evaluate([until_last], split, before_last=True)
        self._outcome(scored)  # It keeps the failures, and refuses scores without a target.
        libraries = made_up(scored.scores, dealt(split.groups, sizes, self.rng))
        return [trials_of(library, split.trials.target, last[:-1]) for library in libraries]

    @property
    def _earlier_steps(self) -> int:
        """How many frontend steps come before the frames that this step learns from."""
        return min(self._index, len(_pipeline(self._unfitted).frontend))

    @property
    def _until_step(self) -> System:
        later = len(self._unfitted.steps) - self._index - 1
        normalizers = self._unfitted.normalizers
        return replace(self._unfitted, normalizers=normalizers[: len(normalizers) - later])

    @cached_property
    def _tuning(self) -> Fitter:
        self._require("tuning")
        return Fitter(self._driver, self._split.tuning, failures=self._failures)

    @cached_property
    def _tuned_upstream(self) -> System:
        return self._tuning.fit(self._unfitted, self._index)

    @cached_property
    def _tuning_batches(self) -> list[tuple[View, list[Batch]]]:
        """The tuning enrolments, then the tuning tests, in memory."""
        driver, split, loaded = self._driver, self._tuning.split, []
        for speech in (split.enrolments, split.tests):
            view = driver.view(_pipeline(self._tuned_upstream), speech, self._earlier_steps)
            batches = driver.workers.map(view.extractor(driver.store), speech.shards, "Reading")
            loaded.append((view, list(batches)))
        return loaded

    @cached_property
    def _tuning_documents(self) -> dict[str, Document]:
        return {
            view.extractor(self._driver.store).key(shard): batch.pack()
            for view, batches in self._tuning_batches
            for shard, batch in zip(view.speech.shards, batches, strict=True)
        }

    def _continued(self, start: Pipeline, rest: Pipeline) -> Pipeline:
        return replace(
            rest,
            frontend=start.frontend[: self._earlier_steps] + rest.frontend,
            augment=start.augment,
            sample_rate=start.sample_rate,
        )

    def _outcome(self, scored: Scored) -> Outcome:
        self._failures.update(scored.failures)
        scores, where = without_failures(scored.scores)
        targets = self._tuning.split.trials.target[where]
        if not targets.any():
            cause = next(iter(scored.failures.values()), "no tuning test has a model")
            raise SpkframeError(f"'{self.step.name}' has no usable tuning trials: {cause}.")
        return Outcome(scores, targets)

    def _require(self, source: Source) -> None:
        # The cache key covers only what a step declares.
        if source not in self.step.learns_from():
            raise SpkframeError(f"'{self.step.name}' must list '{source}' in learns_from().")


def _pipeline(system: System) -> Pipeline:
    if isinstance(system, Fusion):
        raise SpkframeError("A fused system has no frames: its steps learn from tuning scores.")
    return system


def background_views(
    driver: Driver, pipeline: Pipeline, speech: ShardedSpeech, steps: int
) -> list[View]:
    """The speech after the first `steps` frontend steps, then each augmented copy of it."""
    plain = driver.view(pipeline, speech, steps)
    return [plain] + [
        View(speech, replace(plain.chain, steps=(step, *plain.chain.steps), copy=copy))
        for copy, step in enumerate(pipeline.augment, 1)
    ]


class ShardedBackground(Background):
    """Background speech as steps learn from it: batch by batch, with its augmented copies."""

    def __init__(self, driver: Driver, views: Sequence[View], label: str) -> None:
        self._driver, self._views, self._label = driver, views, label
        self.key = digest([view.key for view in views])
        self.failures: dict[str, str] = {}
        self._passes = 0

    def map(self, function: Callable[[Sequence[Example]], T]) -> Iterator[T]:
        task = _Apply(function, [view.extractor(self._driver.store) for view in self._views])
        copies = range(len(self._views))
        parts = [(shard, copy) for shard in self._views[0].speech.shards for copy in copies]
        # Embeddings are few and, after one pass, cached. A shard's are then too little for a task.
        embedded = any("embedding" in step.output_kinds() for step in self._views[0].chain.steps)
        size = EMBEDDED_SHARDS_AT_ONCE if embedded and self._passes else 1
        self._passes += 1
        items = [parts[start : start + size] for start in range(0, len(parts), size)]
        usable = False
        for results, failures in self._driver.workers.map(task, items, self._label):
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
