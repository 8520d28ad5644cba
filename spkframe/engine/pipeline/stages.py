"""From raw scores to a system's own: cohorts, fusion, fallback and normalizers.

A run and a `Recognizer` both score through this module. They differ only in their `Stages`: where
the frames and the models come from.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from spkframe.data.arrays import Floats, Ints
from spkframe.data.scores import Cohort, CohortScores, Scores
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.engine.pipeline.normalization import normalize
from spkframe.plugin.system import Fusion, Pipeline, System, calibrator, cohorts

Side: TypeAlias = Literal["enrolments", "tests", "background", "cohort"]
"""The cohort is the background speech as one enrolment for each speaker."""

COHORT_SIDES: dict[Cohort, tuple[Side, Side]] = {
    Cohort.BACKGROUND_MODELS: ("cohort", "tests"),
    Cohort.BACKGROUND_ON_ENROLLED: ("cohort", "enrolments"),
    Cohort.ENROLLED_AUDIO: ("enrolments", "enrolments"),
    Cohort.BACKGROUND_AUDIO: ("enrolments", "background"),
}
"""Whose models are scored on whose speech."""


@dataclass(frozen=True, eq=False)
class RawScores:
    values: Sequence[Floats]
    """For each pipeline, [model, test] or [trial], with NaN where either side failed."""
    failures: Mapping[str, str] = field(default_factory=dict)
    model_quality: Mapping[str, Floats] = field(default_factory=dict)
    test_quality: Mapping[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Scored:
    scores: Scores
    """NaN where a trial failed. It is the full matrix if the system needs that."""
    failures: dict[str, str]
    part: Ints | None = None
    """Shaped like the scores: which part of a system that falls back gave each."""


class Stages(ABC):
    """Scores the speech of one side on the models of another."""

    model: Ints
    test: Ints
    """The trials, as in `Scores`."""

    @abstractmethod
    def speakers(self, pipeline: Pipeline, side: Side) -> Ints:
        """[member] whose each is, in one numbering for all sides."""

    @abstractmethod
    def score(self, group: Sequence[Pipeline], models: Side, tests: Side) -> RawScores:
        """For pipelines that are alike up to their scorer."""


def with_cohorts(stages: Stages, group: Sequence[Pipeline]) -> list[Scored]:
    """Each pipeline's raw scores, with the cohorts that its normalizers ask for."""
    raw = stages.score(group, "enrolments", "tests")
    found: list[dict[Cohort, CohortScores]] = [{} for _ in group]
    failures: list[dict[str, str]] = [{} for _ in group]
    for kind, (models, tests) in COHORT_SIDES.items():
        if asking := [index for index, each in enumerate(group) if kind in cohorts(each)]:
            extra = stages.score([group[index] for index in asking], models, tests)
            members = stages.speakers(group[0], models if models == "cohort" else tests)
            for index, values in zip(asking, extra.values, strict=True):
                by_model = values.T if kind is Cohort.BACKGROUND_ON_ENROLLED else values
                found[index][kind] = CohortScores(by_model, members)
                failures[index] |= extra.failures
    scores = Scores(
        raw.values[0],
        stages.model,
        stages.test,
        stages.speakers(group[0], "enrolments"),
        model_quality=raw.model_quality,
        test_quality=raw.test_quality,
    )
    return [
        Scored(replace(scores, values=values, cohorts=own), {**causes, **raw.failures})
        for values, own, causes in zip(raw.values, found, failures, strict=True)
    ]


def finish(system: System, raw: Callable[[Pipeline], Scored], stop: int | None = None) -> Scored:
    """The system's scores after its first `stop` normalizers. `raw` is asked only as needed."""
    if isinstance(system, Pipeline):
        before = raw(system)
    elif system.fallback:
        before = _first_that_scores(system, raw)
    else:
        parts = [finish(part, raw) for part in system.parts]
        stacked = np.stack([part.scores.values for part in parts])
        before = Scored(
            replace(parts[0].scores, values=stacked.mean(axis=0), cohorts={}, parts=stacked),
            {name: cause for part in parts for name, cause in part.failures.items()},
        )
    return replace(before, scores=normalize(before.scores, system.normalizers[:stop]))


def _first_that_scores(system: Fusion, raw: Callable[[Pipeline], Scored]) -> Scored:
    # Only likelihood ratios compare across parts. Otherwise one part scores all of a test's trials.
    by_trial = all(map(calibrator, system.parts))
    done: Scored | None = None
    for index, part in enumerate(system.parts):
        try:
            new = finish(part, raw)
        except TooFewModels:
            if part is system.parts[-1]:
                raise
            continue
        new = replace(new, part=np.full(new.scores.values.shape, index))
        if done is not None:
            missing = np.isnan(done.scores.values)
            if missing.ndim == 2 and not by_trial:
                missing = np.any(missing & ~np.isnan(new.scores.values), axis=0, keepdims=True)
            assert done.part is not None
            values = np.where(missing, new.scores.values, done.scores.values)
            new = Scored(
                replace(new.scores, values=values),
                new.failures,
                np.where(missing, index, done.part),
            )
        done = new
        if not np.isnan(done.scores.values).any():
            break
    assert done is not None
    return replace(done, scores=replace(done.scores, cohorts={}, parts=None))
