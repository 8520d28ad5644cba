"""Fits a system's steps in order, each on the speech that reaches it.

A step that learns from tuning speakers sees them through earlier steps fitted on the tuning
split's own background, which leaves those speakers out. Test speech never reaches this module.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest, rng_for
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays
from spkframe.data.frames import Frames
from spkframe.engine.execution.keys import learning_key, settings_of, system_key
from spkframe.engine.execution.store import ReadOnlyStore
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.background import ShardedBackground, background_views
from spkframe.engine.pipeline.clock import ANONYMOUS, User
from spkframe.engine.pipeline.evaluation import Engine, Scored, evaluate
from spkframe.engine.pipeline.features import Batch
from spkframe.engine.pipeline.normalization import without_failures
from spkframe.engine.pipeline.speech import ShardedSplit, View
from spkframe.plugin.steps import BlockStep, FrontStep, ScoreNormalizer, Source, Step
from spkframe.plugin.system import Fusion, Pipeline, System, learns_from
from spkframe.plugin.training import Outcome, Training, TuningFrames

S = TypeVar("S", bound=System)
T = TypeVar("T")
Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Fitter:
    engine: Engine
    split: ShardedSplit
    name: User = ANONYMOUS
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

        engine, key = self.engine, training.key
        with engine.clock.charge(key, [self.name]):
            if key not in engine.learned:
                document = engine.store.get(key, compute)
                engine.learned[key] = document.arrays, document.meta["failures"]
        state, failures = engine.learned[key]
        self.failures.update(failures)
        return state


def _replacing(system: S, index: int, step: Step) -> S:
    steps = system.steps
    return cast(S, system.with_steps((*steps[:index], step, *steps[index + 1 :])))


class _Training(Training):
    def __init__(self, fitter: Fitter, unfitted: System, fitted: System, index: int) -> None:
        self._engine, self._split = fitter.engine, fitter.split
        self._unfitted, self._fitted, self._index = unfitted, fitted, index
        self._failures: dict[str, str] = {}
        self.step = unfitted.steps[index]
        self.rng = rng_for(self._engine.seed, self.step.name, "fit")

    @cached_property
    def key(self) -> str:
        parts = [learning_key(self.step), str(self._engine.seed)]
        if "background" in self.step.learns_from():
            parts.append(self.background.key)
            if not isinstance(self.step, FrontStep):
                parts.append(system_key(self.rest, learning=self._index - self._point))
        if "tuning" in self.step.learns_from():
            system = self._until_step if isinstance(self.step, ScoreNormalizer) else self._unfitted
            background = "background" in learns_from(self._unfitted)
            parts.append(system_key(system, learning=self._index))
            parts.append(self._split.tuning.key(with_background=background))
        return digest(parts)

    @property
    def failures(self) -> dict[str, str]:
        learns = "background" in self.step.learns_from()
        return self._failures | (self.background.failures if learns else {})

    @cached_property
    def background(self) -> ShardedBackground:
        self._require("background")
        fitted, speech = _pipeline(self._fitted), self._split.background
        views = background_views(self._engine, fitted, speech, self._point)
        return ShardedBackground(self._engine, views, f"Fitting {self.step.name} for")

    @property
    def rest(self) -> Pipeline:
        pipeline = _pipeline(self._unfitted)
        rest = replace(pipeline, frontend=pipeline.frontend[self._point :])
        if "tuning" in self.step.learns_from():
            return rest
        # The step sees no more than its key covers, so later steps can change without a refit.
        if isinstance(self.step, FrontStep):
            self._require("tuning")
        after_scorer = max(0, self._index - self._point - 1)
        normalizers = rest.normalizers[: max(0, after_scorer - len(rest.blocks))]
        return replace(rest, blocks=rest.blocks[:after_scorer], normalizers=normalizers)

    def fit(self, rest: Pipeline) -> Pipeline:
        fitter = Fitter(self._engine, self._split, failures=self._failures)
        whole = fitter.fit(self._continued(_pipeline(self._unfitted), rest))
        return replace(whole, frontend=whole.frontend[self._point :])

    def map(self, function: Callable[[Item], T], items: Sequence[Item]) -> Iterator[T]:
        return self._engine.workers.local.map(function, items, f"Fitting {self.step.name} for")

    def tuning_frames(self) -> TuningFrames:
        sides = [
            [frames for batch in batches for frames in batch.frames]
            for _, batches in self._tuning_batches
        ]
        usable = [[index for index, each in enumerate(side) if each is not None] for side in sides]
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
            rest = replace(upstream, frontend=upstream.frontend[self._point :])
        systems = [self._continued(upstream, _replacing(rest, place, each)) for each in candidates]
        split = self._tuning.split
        if isinstance(self.step, BlockStep | ScoreNormalizer):
            fitted = [self._tuning.fit(system) for system in systems]
            return [self._outcome(each) for each in evaluate(self._engine, fitted, split)]

        # Each candidate has frames or models of its own, which are not worth keeping.
        store = ReadOnlyStore(self._engine.store, self._pinned)

        def run(system: Pipeline) -> Scored:
            engine = Engine(store, Workers(), self._engine.seed)
            return evaluate(engine, [Fitter(engine, split).fit(system)], split)[0]

        results = self._engine.workers.local.map(run, systems, f"Tuning {self.step.name} for")
        return [self._outcome(each) for each in results]

    def tuning_scores(self) -> Outcome:
        system = self._tuning.fit(self._until_step, self._index)
        return self._outcome(
            evaluate(self._engine, [system], self._tuning.split, before_last=True)[0]
        )

    @property
    def _point(self) -> int:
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
        return Fitter(self._engine, self._split.tuning, failures=self._failures)

    @cached_property
    def _tuned_upstream(self) -> System:
        return self._tuning.fit(self._unfitted, self._index)

    @cached_property
    def _tuning_batches(self) -> list[tuple[View, list[Batch]]]:
        """The tuning enrolments, then the tuning tests, in memory."""
        engine, split, loaded = self._engine, self._tuning.split, []
        for speech in (split.enrolments, split.tests):
            view = engine.view(_pipeline(self._tuned_upstream), speech, self._point)
            batches = engine.workers.map(view.extractor(engine.store), speech.shards, "Reading")
            loaded.append((view, list(batches)))
        return loaded

    @cached_property
    def _pinned(self) -> dict[str, Document]:
        return {
            view.extractor(self._engine.store).key(shard): batch.pack()
            for view, batches in self._tuning_batches
            for shard, batch in zip(view.speech.shards, batches, strict=True)
        }

    def _continued(self, start: Pipeline, rest: Pipeline) -> Pipeline:
        return replace(
            rest,
            frontend=start.frontend[: self._point] + rest.frontend,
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
