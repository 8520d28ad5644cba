"""The one driver. It enrols speakers and scores tests, for a run and for a `Recognizer` alike.

A run hands it the cache, its workers and a corpus in shards. A `Recognizer` hands it speech in
memory, and a store that keeps nothing.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from spkframe._utils.errors import SpkframeError, SystemFailed
from spkframe._utils.hashing import digest
from spkframe.data.arrays import Arrays, Floats, Ints
from spkframe.data.frames import Quality
from spkframe.data.scores import Cohort, CohortScores, Scores
from spkframe.engine.execution.keys import step_key
from spkframe.engine.execution.store import Store
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.gallery import (
    ChosenTrials,
    EnrollShard,
    Gallery,
    ScoreShard,
    TooFewModels,
    quality_columns,
    unpack_models,
)
from spkframe.engine.pipeline.normalization import Scored, system_scores
from spkframe.engine.pipeline.speech import MemorySpeech, ShardedSpeech, ShardedSplit, Speech, View
from spkframe.plugin.system import Pipeline, System, cohorts, pipelines

Role: TypeAlias = Literal["enrolments", "tests", "background", "cohort"]
"""The cohort is the background speech as one enrolment for each speaker."""

COHORT_ROLES: dict[Cohort, tuple[Role, Role]] = {
    Cohort.BACKGROUND_MODELS: ("cohort", "tests"),
    Cohort.BACKGROUND_ON_ENROLLED: ("cohort", "enrolments"),
    Cohort.ENROLLED_AUDIO: ("enrolments", "enrolments"),
    Cohort.BACKGROUND_AUDIO: ("enrolments", "background"),
}
"""Whose models are scored on whose speech."""


class Row(NamedTuple):
    """Names one row of a run's table."""

    condition: str
    system: str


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
class Impostors:
    """The background speakers that a normalizer compares with: as models, and as speech."""

    gallery: Gallery = field(default_factory=Gallery)
    speech: Speech = field(default_factory=MemorySpeech)


@dataclass(frozen=True, eq=False)
class Models:
    """All that one pipeline has made of the enrolments and the background, before any test."""

    gallery: Gallery
    impostors: Impostors
    cohort_scores: Mapping[str, Floats]
    """[model, excerpt] under a name such as `enrolments on background`."""
    failures: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def speaker_numbers(self) -> dict[Role, Ints]:
        """[member] whose each model or excerpt is, in one numbering for all roles."""
        speakers: dict[Role, Sequence[str]] = {
            "enrolments": self.gallery.speakers,
            "cohort": self.impostors.gallery.speakers,
            "background": self.impostors.speech.speakers,
        }
        numbers: dict[str, int] = {}
        return {
            role: np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
            for role, names in speakers.items()
        }


@dataclass(frozen=True, eq=False)
class RawScores:
    values: Sequence[Floats]
    """For each pipeline, [model, test] or [trial], with NaN where the model or the test failed."""
    failures: Mapping[str, str]
    test_quality: Mapping[str, Floats]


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

    def enroll(self, pipeline: Pipeline, speech: Speech, *, jointly: bool = True) -> Gallery:
        """A model for each excerpt. Without `jointly`, none is trained against the others."""
        model, shards = pipeline.model, speech.shards
        extractor = speech.extractor(pipeline, self.store, self.seed)
        task = EnrollShard(model, self.seed, extractor, self.store, speech.is_cached)
        models: list[Arrays | None] = []
        quality: list[Quality] = []
        failures: dict[str, str] = {}
        documents = self.workers.map(task, shards, "Enrolling")
        for shard, document in zip(shards, documents, strict=True):
            models += unpack_models(document)
            quality += document.meta["quality"]
            failures |= shard.describe(document.meta["failures"])
        key = digest([task.key(shard) for shard in shards]) if speech.is_cached else ""
        if jointly and model.is_joint():
            read = partial(self.workers.map, extractor, shards, "Reading enrolments")
            models = task.trained_jointly(models, read, key)
        return Gallery(speech.speakers, models, quality, key, failures)

    def impostors(self, group: Sequence[Pipeline], split: ShardedSplit) -> Impostors:
        """As much of the split's background as the group's normalizers ask for."""
        kinds = {kind for pipeline in group for kind in cohorts(pipeline)}
        found = Impostors()
        if kinds & {Cohort.BACKGROUND_MODELS, Cohort.BACKGROUND_ON_ENROLLED}:
            found = replace(found, gallery=self.enroll(group[0], split.cohort))
        if Cohort.BACKGROUND_AUDIO in kinds:
            found = replace(found, speech=split.background)
        return found

    def models(
        self,
        group: Sequence[Pipeline],
        enrolments: Speech,
        impostors: Impostors,
        enrolled_alone: Gallery | None = None,
    ) -> list[Models]:
        """For each pipeline. `enrolled_alone` spares enrolling again, unless the model is joint."""
        gallery = enrolled_alone
        if gallery is None or group[0].model.is_joint():
            gallery = self.enroll(group[0], enrolments)
        galleries = {"enrolments": gallery, "cohort": impostors.gallery}
        speech = {"enrolments": enrolments, "background": impostors.speech}
        scores: list[dict[str, Floats]] = [{} for _ in group]
        failures: list[dict[str, str]] = [{} for _ in group]
        for kind, (whose, what) in COHORT_ROLES.items():
            if what != "tests" and (asking := _asking(group, kind)):
                with suppress(TooFewModels):  # It is reported when a test is scored.
                    raw = self._compare([group[i] for i in asking], galleries[whose], speech[what])
                    for index, values in zip(asking, raw.values, strict=True):
                        scores[index][f"{whose} on {what}"] = values
                        failures[index] |= raw.failures
        return [Models(gallery, impostors, *own) for own in zip(scores, failures, strict=True)]

    def score(
        self,
        systems: Sequence[System],
        models: Callable[[Sequence[Pipeline]], Sequence[Models]],
        tests: Speech,
        *,
        trials: ChosenTrials | None = None,
        rows: Sequence[Row] = (),
        before_last: bool = False,
    ) -> list[Scored]:
        """Each system's scores: [model, test], or [trial] unless the system `needs_matrix`.

        `models` gives those of a group. A part that is only fallen back on is scored only if it is
        needed. `rows` name the systems to the clock and in messages. `before_last` gives the scores
        that reach each system's last normalizer.
        """
        chosen = [None if trials is None or needs_matrix(each) else trials for each in systems]

        def group_key(index: int, pipeline: Pipeline) -> tuple[str, bool]:
            # A key hashes a step's source and state, which is too slow for a lone test.
            key = _scoring_key(pipeline) if tests.is_cached else str(id(pipeline))
            return key, chosen[index] is None

        groups: dict[tuple[str, bool], list[tuple[int, Pipeline]]] = defaultdict(list)
        for index, system in enumerate(systems):
            for each in pipelines(system):
                groups[group_key(index, each)].append((index, each))
        found: dict[tuple[int, int], Scored] = {}

        def pipeline_scores(index: int, pipeline: Pipeline) -> Scored:
            if (index, id(pipeline)) not in found:
                members = groups[key := group_key(index, pipeline)]
                group = [each for _, each in members]
                if rows:
                    self.workers.progress.subject = "{1} ({0})".format(*rows[index])
                sharing = [rows[i] for i, _ in members if rows]
                with self.clock.charge(digest(key[0], tests.key), sharing):
                    results = self._with_cohorts(group, models(group), tests, chosen[index])
                found.update(zip([(i, id(each)) for i, each in members], results, strict=True))
            return found[index, id(pipeline)]

        scored = []
        for index, system in enumerate(systems):
            with blamed_on(rows[index] if rows else None):
                stop = -1 if before_last else None
                scored.append(system_scores(system, partial(pipeline_scores, index), stop))
        return scored

    def evaluate(
        self,
        systems: Sequence[System],
        split: ShardedSplit,
        rows: Sequence[Row] = (),
        *,
        before_last: bool = False,
    ) -> list[Scored]:
        """`score` on the trials of a split, with each test taken as one voice."""
        models, trials = partial(self.models_of_split, split), chosen_trials(split)
        return self.score(
            systems, models, split.tests, trials=trials, rows=rows, before_last=before_last
        )

    def models_of_split(self, split: ShardedSplit, group: Sequence[Pipeline]) -> list[Models]:
        return self.models(group, split.enrolments, self.impostors(group, split))

    def _with_cohorts(
        self,
        group: Sequence[Pipeline],
        models: Sequence[Models],
        tests: Speech,
        trials: ChosenTrials | None,
    ) -> list[Scored]:
        """Each pipeline's raw scores, with the cohorts that its normalizers ask for."""
        gallery, impostors = models[0].gallery, models[0].impostors
        numbers = models[0].speaker_numbers
        raw = self._compare(group, gallery, tests, trials)
        found: list[dict[Cohort, CohortScores]] = [{} for _ in group]
        failures = [dict(each.failures) for each in models]
        for kind, (whose, what) in COHORT_ROLES.items():
            asking, members = _asking(group, kind), numbers[whose if whose == "cohort" else what]
            if asking and what == "tests":
                extra = self._compare([group[i] for i in asking], impostors.gallery, tests)
                for index, values in zip(asking, extra.values, strict=True):
                    found[index][kind] = CohortScores(values, members)
                    failures[index] |= extra.failures
                continue
            for index in asking:
                if (known := models[index].cohort_scores.get(f"{whose} on {what}")) is None:
                    raise TooFewModels("Too few background speakers suit this system.")
                found[index][kind] = CohortScores(known.T if whose == "cohort" else known, members)
        scores = Scores(
            raw.values[0],
            np.arange(len(gallery.models))[:, None] if trials is None else trials.model,
            np.arange(len(tests.speakers))[None, :] if trials is None else trials.test,
            numbers["enrolments"],
            model_quality=gallery.measures,
            test_quality=raw.test_quality,
        )
        return [
            Scored(replace(scores, values=values, cohorts=own), {**causes, **raw.failures})
            for values, own, causes in zip(raw.values, found, failures, strict=True)
        ]

    def _compare(
        self,
        group: Sequence[Pipeline],
        gallery: Gallery,
        speech: Speech,
        trials: ChosenTrials | None = None,
    ) -> RawScores:
        """The gallery's models on the speech, before any normalizer."""
        gallery.scorer(group)  # Too few models are refused before any work.
        keys = [digest([step_key(step) for step in each.blocks]) for each in group]
        distinct, shards = dict(zip(keys, group, strict=True)), speech.shards
        extractor = speech.extractor(group[0], self.store, self.seed)
        is_cached = speech.is_cached and bool(gallery.key)
        task = ScoreShard(distinct, gallery, extractor, self.store, is_cached)

        starts = np.cumsum([0, *(len(shard.excerpts) for shard in shards)])
        places: Sequence[slice | Ints] = [*map(slice, starts[:-1], starts[1:])]
        shares: Sequence[ChosenTrials | None] = [None] * len(shards)
        if trials is not None:
            places, shares = trials.divided(starts)
        shape = (len(gallery.models), int(starts[-1])) if trials is None else trials.test.shape
        values = {key: np.empty(shape, np.float32) for key in distinct}
        failures, quality = dict(gallery.failures), []
        results = self.workers.map(task, list(zip(shards, shares, strict=True)), "Scoring")
        for shard, place, documents in zip(shards, places, results, strict=True):
            for key, document in documents.items():
                values[key][..., place] = document.arrays["scores"]
                failures |= shard.describe(document.meta["failures"])
            quality += document.meta["quality"]
        return RawScores([values[key] for key in keys], failures, quality_columns(quality))


def needs_matrix(system: System) -> bool:
    """Whether a trial's score depends on the other enrolled models' scores."""
    among_models = any(step.among_models for each in pipelines(system) for step in each.blocks)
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
        raise SystemFailed(error, f"In the system {row.system} ({row.condition})") from error


def _asking(group: Sequence[Pipeline], kind: Cohort) -> list[int]:
    """Which of the pipelines have a normalizer that asks for this cohort."""
    return [index for index, pipeline in enumerate(group) if kind in cohorts(pipeline)]


def _scoring_key(pipeline: Pipeline) -> str:
    """Covers the pipeline up to its scorer."""
    frontend = [(step_key(step), step.apply_to) for step in pipeline.frontend]
    model, scorer = step_key(pipeline.model), step_key(pipeline.scorer)
    return digest(frontend, pipeline.sample_rate, model, scorer)
