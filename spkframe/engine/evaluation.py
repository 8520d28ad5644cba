"""Evaluates fitted systems on a split. Systems that are alike up to the scorer score once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import digest
from spkframe.data.arrays import Arrays, Floats, Ints
from spkframe.data.scores import Cohort, CohortScores, Scores
from spkframe.engine.clock import ANONYMOUS, Clock, User
from spkframe.engine.enrolment import enroll
from spkframe.engine.keys import step_key
from spkframe.engine.normalization import fuse, normalize
from spkframe.engine.scoring import Pairs, score
from spkframe.engine.speech import ShardedSpeech, ShardedSplit, View
from spkframe.engine.store import Store
from spkframe.engine.workers import Workers
from spkframe.plugin.system import Pipeline, System, cohorts, pipelines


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


@dataclass(frozen=True, eq=False)
class Scored:
    scores: Scores
    """NaN where a trial failed. It is the full matrix if the system needs that."""
    failures: dict[str, str]


def needs_matrix(system: System) -> bool:
    """Whether a trial's score depends on the other enrolled models' scores."""
    among_models = any(step.among_models for each in pipelines(system) for step in each.blocks)
    return among_models or Cohort.ENROLLED_MODELS in cohorts(system)


def evaluate(
    engine: Engine,
    systems: Sequence[System],
    material: ShardedSplit,
    names: Sequence[User] | None = None,
    *,
    before_last: bool = False,
) -> list[Scored]:
    """`names` identify the systems to the clock and in progress messages.

    `before_last` gives the scores that reach each system's last normalizer.
    """
    names = names or [ANONYMOUS] * len(systems)
    dense = [material.trials.is_matrix or needs_matrix(system) for system in systems]
    groups: dict[tuple[str, bool], list[tuple[int, Pipeline]]] = defaultdict(list)
    for index, system in enumerate(systems):
        for each in pipelines(system):
            groups[_scoring_key(each), dense[index]].append((index, each))

    raw: dict[tuple[int, int], Scored] = {}
    for (key, is_dense), members in groups.items():
        users = [names[index] for index, _ in members]
        if users[0] != ANONYMOUS:
            engine.workers.progress.subject = "{1} ({0})".format(*users[0])
        with engine.clock.charge(digest(key, material.tests.key), users), blamed_on(users[0]):
            results = _score_group(engine, [each for _, each in members], material, is_dense)
        for (index, each), result in zip(members, results, strict=True):
            raw[index, id(each)] = result

    def finish(index: int, system: System, stop: int | None = None) -> Scored:
        if isinstance(system, Pipeline):
            before = raw[index, id(system)]
        else:
            parts = [finish(index, part) for part in system.parts]
            failures = {name: cause for part in parts for name, cause in part.failures.items()}
            before = Scored(fuse([part.scores for part in parts]), failures)
        user = names[index]
        with engine.clock.charge(f"normalizers of {user!r}", [user]), blamed_on(user):
            return replace(before, scores=normalize(before.scores, system.normalizers[:stop]))

    stop = -1 if before_last else None
    return [finish(index, system, stop) for index, system in enumerate(systems)]


@contextmanager
def blamed_on(user: User) -> Iterator[None]:
    """Say which system an error is about."""
    try:
        yield
    except SpkframeError as error:
        if user == ANONYMOUS:
            raise
        raise SpkframeError(f"In the system {user[1]} ({user[0]}): {error}") from error


def _scoring_key(pipeline: Pipeline) -> str:
    """Covers the pipeline up to its scorer."""
    frontend = [(step_key(step), step.apply_to) for step in pipeline.frontend]
    model, scorer = step_key(pipeline.model), step_key(pipeline.scorer)
    return digest(frontend, pipeline.sample_rate, model, scorer)


def _score_group(
    engine: Engine, group: Sequence[Pipeline], material: ShardedSplit, dense: bool
) -> list[Scored]:
    first, trials, store, workers = group[0], material.trials, engine.store, engine.workers
    tests = engine.view(first, material.tests)
    gallery = enroll(first.model, engine.view(first, material.enrolments), store, workers)
    pairs = None if dense else Pairs(trials.model, trials.test)
    values, failures = score(group, gallery, tests, pairs, store, workers)
    failures = {**gallery.failures, **failures}

    numbers: dict[str, int] = {}

    def numbered(speech: ShardedSpeech) -> Ints:
        return np.array([numbers.setdefault(each, len(numbers)) for each in speech.speakers])

    model_speakers = numbered(material.enrolments)
    found: list[dict[Cohort, CohortScores]] = [{} for _ in group]
    extra_failures: list[dict[str, str]] = [{} for _ in group]
    for kind in Cohort:
        asking = [index for index, each in enumerate(group) if kind in cohorts(each)]
        if not asking or kind is Cohort.ENROLLED_MODELS:
            continue
        systems = [group[index] for index in asking]
        results: list[Floats]
        if kind is Cohort.BACKGROUND_MODELS:
            members = material.cohort
            cohort = enroll(first.model, engine.view(first, members), store, workers)
            results, causes = score(systems, cohort, tests, None, store, workers)
            causes |= cohort.failures
        elif kind is Cohort.BACKGROUND_RIVALS:
            members, view = material.cohort, engine.view(first, material.enrolments)
            cohort = enroll(first.model, engine.view(first, members), store, workers)
            results, causes = score(systems, cohort, view, None, store, workers)
            results = [result.T for result in results]
        else:
            members = material.enrolments if kind is Cohort.ENROLLED_AUDIO else material.background
            view = engine.view(first, members)
            results, causes = score(systems, gallery, view, None, store, workers)
        for index, result in zip(asking, results, strict=True):
            found[index][kind] = CohortScores(result, numbered(members))
            extra_failures[index] |= causes

    model = np.arange(len(trials.models))[:, None] if dense else trials.model
    test = np.arange(len(trials.tests))[None, :] if dense else trials.test
    return [
        Scored(Scores(each, model, test, model_speakers, cohort_scores), extra | failures)
        for each, cohort_scores, extra in zip(values, found, extra_failures, strict=True)
    ]
