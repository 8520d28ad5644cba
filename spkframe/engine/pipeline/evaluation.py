"""Evaluates fitted systems on a split. Systems that are alike up to the scorer score once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from spkframe._utils.errors import SpkframeError, SystemFailed
from spkframe._utils.hashing import digest
from spkframe.data.arrays import Arrays, Ints
from spkframe.data.scores import Cohort
from spkframe.engine.execution.keys import step_key
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clock import ANONYMOUS, Clock, User
from spkframe.engine.pipeline.enrolment import enroll
from spkframe.engine.pipeline.gallery import Gallery
from spkframe.engine.pipeline.scoring import ChosenTrials, score
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit, View
from spkframe.engine.pipeline.stages import RawScores, Scored, Side, Stages, finish, with_cohorts
from spkframe.plugin.system import Pipeline, System, cohorts, pipelines

__all__ = ["Engine", "Scored", "blamed_on", "evaluate", "needs_matrix"]


@dataclass(frozen=True, eq=False)
class Engine:
    store: Store
    workers: Workers
    seed: int = 0
    clock: Clock = field(default_factory=Clock)
    learned: dict[str, tuple[Arrays, dict[str, str]]] = field(default_factory=dict)
    """States fitted so far, each with the failures met, so that systems share one copy."""

    def view(self, pipeline: Pipeline, speech: ShardedSpeech, steps: int | None = None) -> View:
        """The speech after the pipeline's frontend, or after its first `steps` steps."""
        return View.of(speech, pipeline.frontend[:steps], pipeline.sample_rate, self.seed)


def needs_matrix(system: System) -> bool:
    """Whether a trial's score depends on the other enrolled models' scores."""
    among_models = any(step.among_models for each in pipelines(system) for step in each.blocks)
    return among_models or Cohort.ENROLLED_MODELS in cohorts(system)


def evaluate(
    engine: Engine,
    systems: Sequence[System],
    split: ShardedSplit,
    names: Sequence[User] | None = None,
    *,
    before_last: bool = False,
) -> list[Scored]:
    """`names` identify the systems to the clock and in progress messages.

    `before_last` gives the scores that reach each system's last normalizer.
    """
    users = names or [ANONYMOUS] * len(systems)
    dense = [split.trials.is_matrix or needs_matrix(system) for system in systems]
    groups: dict[tuple[str, bool], list[tuple[int, Pipeline]]] = defaultdict(list)
    for index, system in enumerate(systems):
        for each in pipelines(system):
            groups[_scoring_key(each), dense[index]].append((index, each))
    found: dict[tuple[int, int], Scored] = {}

    def raw(index: int, pipeline: Pipeline) -> Scored:
        if (index, id(pipeline)) not in found:
            key = _scoring_key(pipeline)
            members = groups[key, dense[index]]
            if users[index] != ANONYMOUS:
                engine.workers.progress.subject = "{1} ({0})".format(*users[index])
            with engine.clock.charge(digest(key, split.tests.key), [users[i] for i, _ in members]):
                stages = _CachedStages(engine, split, dense=dense[index])
                results = with_cohorts(stages, [each for _, each in members])
            found.update(zip([(i, id(each)) for i, each in members], results, strict=True))
        return found[index, id(pipeline)]

    def scored(index: int, system: System) -> Scored:
        with blamed_on(users[index]):
            return finish(system, partial(raw, index), -1 if before_last else None)

    return [scored(index, system) for index, system in enumerate(systems)]


@contextmanager
def blamed_on(user: User) -> Iterator[None]:
    """Say which system an error is about."""
    try:
        yield
    except SpkframeError as error:
        if user == ANONYMOUS:
            raise
        raise SystemFailed(error, f"In the system {user[1]} ({user[0]})") from error


def _scoring_key(pipeline: Pipeline) -> str:
    """Covers the pipeline up to its scorer."""
    frontend = [(step_key(step), step.apply_to) for step in pipeline.frontend]
    model, scorer = step_key(pipeline.model), step_key(pipeline.scorer)
    return digest(frontend, pipeline.sample_rate, model, scorer)


class _CachedStages(Stages):
    """A run's stages: a shard at a time, on the workers, through the cache."""

    def __init__(self, engine: Engine, split: ShardedSplit, *, dense: bool) -> None:
        self._engine, self._split, trials = engine, split, split.trials
        self._pairs = None if dense else ChosenTrials(trials.model, trials.test)
        self.model = np.arange(len(trials.models))[:, None] if dense else trials.model
        self.test = np.arange(len(trials.tests))[None, :] if dense else trials.test
        self._galleries: dict[Side, Gallery] = {}
        self._numbers: dict[str, int] = {}

    def speakers(self, pipeline: Pipeline, side: Side) -> Ints:
        numbers, names = self._numbers, getattr(self._split, side).speakers
        return np.array([numbers.setdefault(name, len(numbers)) for name in names])

    def score(self, group: Sequence[Pipeline], models: Side, tests: Side) -> RawScores:
        engine, first = self._engine, group[0]
        if models not in self._galleries:
            view = engine.view(first, getattr(self._split, models))
            self._galleries[models] = enroll(first.model, view, engine.store, engine.workers)
        pairs = self._pairs if (models, tests) == ("enrolments", "tests") else None
        view = engine.view(first, getattr(self._split, tests))
        return score(group, self._galleries[models], view, pairs, engine.store, engine.workers)
