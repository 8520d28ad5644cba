"""Enrols and scores a corpus for a run: in shards, on its workers, and through its cache."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spkframe._utils.errors import SpkframeError, SystemFailed
from spkframe._utils.hashing import digest
from spkframe._utils.hdf5 import Document
from spkframe.data.arrays import Arrays, Ints
from spkframe.data.frames import Quality
from spkframe.data.scores import Cohort
from spkframe.engine.execution.keys import step_key
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.gallery import ChosenTrials, Gallery, quality_columns, trained_jointly
from spkframe.engine.pipeline.normalization import Scored, system_scores
from spkframe.engine.pipeline.scoring import (
    WITH_COHORT_MODELS,
    Impostors,
    RawScores,
    raw_scores,
    with_cohort_scores,
)
from spkframe.engine.pipeline.shard_tasks import EnrollShard, ScoreShard, models_in
from spkframe.engine.pipeline.speech import ShardedSpeech, ShardedSplit, View
from spkframe.plugin.system import Pipeline, System, cohorts, pipelines


class Row(NamedTuple):
    """Names one row of a run's table."""

    condition: str
    system: str

    def __str__(self) -> str:
        return f"{self.system} ({self.condition})"


class Clock:
    """How long each row took. Work that several need is split evenly among them."""

    def __init__(self) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._rows: dict[str, set[Row]] = defaultdict(set)
        self._running = False

    @contextmanager
    def charge(self, work: str, rows: Iterable[Row]) -> Iterator[None]:
        """Work done inside other work, as tuning is, counts towards the outer work alone."""
        if self._running:
            yield
            return
        self._rows[work].update(rows)
        self._running, start = True, time.perf_counter()
        try:
            yield
        finally:
            self._running = False
            self._seconds[work] += time.perf_counter() - start

    def totals(self) -> dict[Row, float]:
        totals: dict[Row, float] = defaultdict(float)
        for work, rows in self._rows.items():
            for row in rows:
                totals[row] += self._seconds[work] / len(rows)
        return totals


@dataclass(frozen=True, eq=False)
class Driver:
    """A `group` is some pipelines that are alike up to their scorer, and so share one pass."""

    store: Store = field(default_factory=Store)
    workers: Workers = field(default_factory=Workers)
    seed: int = 0
    clock: Clock = field(default_factory=Clock)
    learned: dict[str, tuple[Arrays, dict[str, str]]] = field(default_factory=dict)
    """States fitted so far, each with the failures met, so that systems share one copy."""

    def view(self, pipeline: Pipeline, speech: ShardedSpeech, steps: int | None = None) -> View:
        """The speech after the pipeline's frontend, or after its first `steps` steps."""
        return View.of(speech, pipeline.frontend[:steps], pipeline.sample_rate, self.seed)

    def workers_for(self, keys: Iterable[str]) -> Workers:
        """For work whose results are cached under these keys."""
        return self.workers.for_reading if all(map(self.store.has, keys)) else self.workers

    def enroll(self, pipeline: Pipeline, speech: ShardedSpeech) -> Gallery:
        """A model for each excerpt."""
        extractor, shards = self.view(pipeline, speech).extractor(self.store), speech.shards
        task = EnrollShard(pipeline.model, extractor)
        models: list[Arrays | None] = []
        quality: list[Quality] = []
        failures: dict[str, str] = {}
        keys = [task.key(shard) for shard in shards]
        documents = self.workers_for(keys).map(task, shards, "Enrolling")
        for shard, document in zip(shards, documents, strict=True):
            models += models_in(document)
            quality += document.meta["quality"]
            failures |= shard.describe(document.meta["failures"])
        key = digest(keys)

        def train_jointly() -> Document:
            batches = self.workers.map(extractor, shards, "Reading enrolments")
            enrolments = [frames for batch in batches for frames in batch.frames]
            return task.as_document(trained_jointly(pipeline.model, models, enrolments, self.seed))

        if pipeline.model.is_joint():
            models = models_in(self.store.get(digest("joint", key), train_jointly))
        return Gallery(speech.speakers, models, quality, key, failures)

    def impostors(self, group: Sequence[Pipeline], split: ShardedSplit) -> Impostors:
        """As much of the split's background as the group's normalizers ask for."""
        kinds = {kind for pipeline in group for kind in cohorts(pipeline)}
        impostors = Impostors()
        if kinds & WITH_COHORT_MODELS:
            impostors = replace(impostors, gallery=self.enroll(group[0], split.cohort))
        if Cohort.BACKGROUND_AUDIO in kinds:
            impostors = replace(impostors, speech=SpeechOfRun(self, split.background))
        return impostors

    def evaluate(
        self,
        systems: Sequence[System],
        split: ShardedSplit,
        rows: Sequence[Row] = (),
        *,
        before_last: bool = False,
    ) -> list[Scored]:
        """`score` on the trials of a split, with each test taken as one voice."""
        trials = chosen_trials(split)
        return self.score(systems, split, split.tests, trials, rows, before_last=before_last)

    def score(
        self,
        systems: Sequence[System],
        split: ShardedSplit,
        tests: ShardedSpeech,
        trials: ChosenTrials | None,
        rows: Sequence[Row] = (),
        *,
        before_last: bool = False,
    ) -> list[Scored]:
        """Each system's scores of the split's enrolments on `tests`.

        They are [model, test], or else [trial] for chosen `trials`, unless the system
        `needs_matrix`. A pipeline is scored only when a system asks for it. `rows` name the systems
        to the clock and in messages. `before_last` stops before each system's last normalizer.
        """
        chosen = [None if needs_matrix(system) else trials for system in systems]

        def group_key(index: int, pipeline: Pipeline) -> tuple[str, bool]:
            return _scoring_key(pipeline), chosen[index] is None

        groups: dict[tuple[str, bool], list[tuple[int, Pipeline]]] = defaultdict(list)
        for index, system in enumerate(systems):
            for pipeline in pipelines(system):
                groups[group_key(index, pipeline)].append((index, pipeline))
        known: dict[tuple[int, int], Scored] = {}

        def pipeline_scores(index: int, pipeline: Pipeline) -> Scored:
            """Scores the pipeline's whole group, the first time that one of it is asked for."""
            if (index, id(pipeline)) not in known:
                key = group_key(index, pipeline)
                indices, group = zip(*groups[key], strict=True)
                sharing = []
                if rows:
                    sharing = [rows[member] for member in indices]
                    self.workers.progress.subject = str(rows[index])
                with self.clock.charge(digest(key[0], tests.key), sharing):
                    results = self._raw_scores(group, split, tests, chosen[index])
                for member, alike, result in zip(indices, group, results, strict=True):
                    known[member, id(alike)] = result
            return known[index, id(pipeline)]

        scored = []
        stop = -1 if before_last else None
        for index, system in enumerate(systems):
            with blamed_on(rows[index] if rows else None):
                scored.append(system_scores(system, partial(pipeline_scores, index), stop))
        return scored

    def _raw_scores(
        self,
        group: Sequence[Pipeline],
        split: ShardedSplit,
        tests: ShardedSpeech,
        trials: ChosenTrials | None,
    ) -> list[Scored]:
        impostors = self.impostors(group, split)
        gallery = self.enroll(group[0], split.enrolments)
        models = with_cohort_scores(group, gallery, SpeechOfRun(self, split.enrolments), impostors)
        return raw_scores(group, models, SpeechOfRun(self, tests), trials)


@dataclass(frozen=True, eq=False)
class SpeechOfRun:
    """The `Speech` whose shards the driver's workers score."""

    driver: Driver
    sharded: ShardedSpeech

    @property
    def speakers(self) -> Sequence[str]:
        return self.sharded.speakers

    def score_against(
        self, group: Sequence[Pipeline], gallery: Gallery, trials: ChosenTrials | None = None
    ) -> RawScores:
        gallery.scorer(group)  # Too few models are refused before any work.
        driver, shards = self.driver, self.sharded.shards
        keys = [digest([step_key(step) for step in pipeline.blocks]) for pipeline in group]
        distinct = dict(zip(keys, group, strict=True))
        extractor = driver.view(group[0], self.sharded).extractor(driver.store)

        # Where each shard's scores go, and which trials it has.
        starts = np.cumsum([0, *(len(shard.excerpts) for shard in shards)])
        places: Sequence[slice | Ints] = list(map(slice, starts[:-1], starts[1:]))
        shares: Sequence[ChosenTrials | None] = [None] * len(shards)
        shape: tuple[int, ...] = (len(gallery.models), int(starts[-1]))
        if trials is not None:
            places, shares = trials.divided(starts)
            shape = trials.test.shape

        values = {key: np.empty(shape, np.float32) for key in distinct}
        failures = dict(gallery.failures)
        quality = []
        task = ScoreShard(distinct, gallery, extractor)
        work = list(zip(shards, shares, strict=True))
        entries = (key for item in work for key in task.cache_keys(*item).values())
        results = driver.workers_for(entries).map(task, work, "Scoring")
        for shard, place, documents in zip(shards, places, results, strict=True):
            for key, document in documents.items():
                values[key][..., place] = document.arrays["scores"]
                failures |= shard.describe(document.meta["failures"])
            quality += document.meta["quality"]
        return RawScores([values[key] for key in keys], failures, quality_columns(quality))


def needs_matrix(system: System) -> bool:
    """Whether a trial's score depends on the other enrolled models' scores."""
    block_steps = [step for pipeline in pipelines(system) for step in pipeline.blocks]
    among_models = any(step.among_models for step in block_steps)
    return among_models or Cohort.ENROLLED_MODELS in cohorts(system)


def chosen_trials(split: ShardedSplit) -> ChosenTrials | None:
    """None if every model meets every test."""
    trials = split.trials
    return None if trials.is_matrix else ChosenTrials(trials.model, trials.test)


@contextmanager
def blamed_on(row: Row | None) -> Iterator[None]:
    """Say which system an error is about."""
    try:
        yield
    except SpkframeError as error:
        if row is None:
            raise
        raise SystemFailed(error, f"In the system {row}") from error


def _scoring_key(pipeline: Pipeline) -> str:
    """Covers the pipeline up to its scorer."""
    frontend = [(step_key(step), step.apply_to) for step in pipeline.frontend]
    model, scorer = step_key(pipeline.model), step_key(pipeline.scorer)
    return digest(frontend, pipeline.sample_rate, model, scorer)
