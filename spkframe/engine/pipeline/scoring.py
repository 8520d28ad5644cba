"""A pipeline's raw scores, with the cohorts that its normalizers ask for.

Runs and voiceprints are both scored here. They differ only in their kind of `Speech`.
A `group` is some pipelines that are alike up to their scorer, and so share one pass.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol, TypeAlias

import numpy as np

from spkframe.data.arrays import Floats, Ints
from spkframe.data.scores import Cohort, CohortScores, Scores
from spkframe.engine.pipeline.blocks import IsOnPart, OthersOnKept
from spkframe.engine.pipeline.features import Batch
from spkframe.engine.pipeline.gallery import (
    ChosenTrials,
    Gallery,
    Speaker,
    TooFewModels,
    quality_columns,
)
from spkframe.engine.pipeline.normalization import Scored
from spkframe.plugin.system import Pipeline, cohorts

Role: TypeAlias = Literal["enrolments", "tests", "background", "cohort"]
"""The cohort is the background speech as one enrolment for each speaker."""

COHORT_ROLES: dict[Cohort, tuple[Role, Role]] = {
    Cohort.BACKGROUND_MODELS: ("cohort", "tests"),
    Cohort.BACKGROUND_ON_ENROLLED: ("cohort", "enrolments"),
    Cohort.ENROLLED_AUDIO: ("enrolments", "enrolments"),
    Cohort.BACKGROUND_AUDIO: ("enrolments", "background"),
}
"""Whose models are scored on whose speech."""
WITH_COHORT_MODELS = {kind for kind, (modelled, _) in COHORT_ROLES.items() if modelled == "cohort"}


@dataclass(frozen=True, eq=False)
class RawScores:
    values: Sequence[Floats]
    """For each pipeline, [model, test] or [trial], with NaN where the model or the test failed."""
    failures: Mapping[str, str]
    test_quality: Mapping[str, Floats]


class Speech(Protocol):
    """Enrolments, tests or background speech: a run's shards, or frames in memory."""

    @property
    def speakers(self) -> Sequence[Speaker]:
        """Of each excerpt."""

    def score_against(
        self, group: Sequence[Pipeline], gallery: Gallery, trials: ChosenTrials | None = None
    ) -> RawScores:
        """The gallery's models on this speech, before any normalizer."""


@dataclass(frozen=True, eq=False)
class SpeechInMemory:
    """One pipeline's frames of some voices. Every model meets every one of them."""

    speakers: Sequence[Speaker] = ()
    read: Callable[[], Batch] = Batch
    """It is called only if they are scored, since it may have to run a network."""

    def score_against(
        self, group: Sequence[Pipeline], gallery: Gallery, trials: ChosenTrials | None = None
    ) -> RawScores:
        gallery.scorer(group)  # Too few models are refused before any work.
        batch = self.read()
        scores, refusals = gallery.score_all(group, batch.frames)
        causes = {index: cause for index, _, cause in batch.failures} | refusals
        failures = {str(self.speakers[index]): cause for index, cause in causes.items()}
        return RawScores(list(scores), failures, quality_columns(batch.quality))


@dataclass(frozen=True, eq=False)
class Impostors:
    """The background speakers that a normalizer compares with: as models, and as speech."""

    gallery: Gallery = field(default_factory=Gallery)
    speech: Speech = field(default_factory=SpeechInMemory)


@dataclass(frozen=True, eq=False)
class Models:
    """All that one pipeline has made of the enrolments and the background, before any test."""

    gallery: Gallery = field(default_factory=Gallery)
    impostors: Impostors = field(default_factory=Impostors)
    cohort_scores: Mapping[str, Floats] = field(default_factory=dict)
    """[model, excerpt] under a name such as `enrolments on background`."""
    failures: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def speaker_numbers(self) -> dict[Role, Ints]:
        """[member] whose each model or excerpt is, in one numbering for all roles."""
        speakers: dict[Role, Sequence[Speaker]] = {
            "enrolments": self.gallery.speakers,
            "cohort": self.impostors.gallery.speakers,
            "background": self.impostors.speech.speakers,
        }
        numbers: dict[Speaker, int] = {}
        return {
            role: np.array([numbers.setdefault(name, len(numbers)) for name in names], int)
            for role, names in speakers.items()
        }


def with_cohort_scores(
    group: Sequence[Pipeline], gallery: Gallery, enrolments: Speech, impostors: Impostors
) -> list[Models]:
    """For each pipeline, the gallery with those cohort scores that need no test."""
    galleries = {"enrolments": gallery, "cohort": impostors.gallery}
    speech = {"enrolments": enrolments, "background": impostors.speech}
    scores: list[dict[str, Floats]] = [{} for _ in group]
    failures: list[dict[str, str]] = [{} for _ in group]
    for kind, (modelled, heard) in COHORT_ROLES.items():
        asking = _asking_for(kind, group)
        if heard == "tests" or not asking:
            continue
        with suppress(TooFewModels):  # It is reported when a test is scored.
            raw = speech[heard].score_against(list(asking.values()), galleries[modelled])
            for index, values in zip(asking, raw.values, strict=True):
                scores[index][f"{modelled} on {heard}"] = values
                failures[index] |= raw.failures
    return [Models(gallery, impostors, scores[i], failures[i]) for i in range(len(group))]


def raw_scores(
    group: Sequence[Pipeline],
    models: Sequence[Models],
    tests: Speech,
    trials: ChosenTrials | None = None,
) -> list[Scored]:
    """For each pipeline, with its `models`: the scores that reach its first normalizer."""
    shared = models[0]
    stand_ins = _stand_ins(group, [IsOnPart, OthersOnKept] if trials is None else [IsOnPart])
    raw = tests.score_against([*group, *stand_ins.values()], shared.gallery, trials)
    extra = dict(zip(stand_ins, raw.values[len(group) :], strict=True))
    cohort_scores = [_known_cohorts(*pair) for pair in zip(group, models, strict=True)]
    failures = [dict(of_pipeline.failures) for of_pipeline in models]
    if asking := _asking_for(Cohort.BACKGROUND_MODELS, group):
        on_cohort = tests.score_against(list(asking.values()), shared.impostors.gallery)
        members = shared.speaker_numbers["cohort"]
        for index, values in zip(asking, on_cohort.values, strict=True):
            cohort_scores[index][Cohort.BACKGROUND_MODELS] = CohortScores(values, members)
            failures[index] |= on_cohort.failures
    if trials is None:
        model_numbers = np.arange(len(shared.gallery.models))[:, None]
        trials = ChosenTrials(model_numbers, np.arange(len(tests.speakers))[None, :])
    scores = Scores(
        raw.values[0],
        trials.model,
        trials.test,
        shared.speaker_numbers["enrolments"],
        model_quality=shared.gallery.measures,
        test_quality=raw.test_quality,
    )
    return [
        Scored(
            replace(
                scores,
                values=raw.values[index],
                cohorts=cohort_scores[index],
                others_on_kept=extra.get((index, OthersOnKept)),
                is_on_part=extra[index, IsOnPart] > 0 if (index, IsOnPart) in extra else None,
            ),
            {**failures[index], **raw.failures},
        )
        for index in range(len(group))
    ]


def _stand_ins(
    group: Sequence[Pipeline], kinds: Sequence[type[OthersOnKept]]
) -> dict[tuple[int, type[OthersOnKept]], Pipeline]:
    """Each pipeline whose selector pools, with each kind in place of that, by place and kind."""
    return {
        (index, kind): replace(
            pipeline, blocks=(*pipeline.blocks[:-1], kind(selector=pipeline.selector))
        )
        for index, pipeline in enumerate(group)
        if pipeline.selector and pipeline.selector.pools()
        for kind in kinds
    }


def _known_cohorts(pipeline: Pipeline, models: Models) -> dict[Cohort, CohortScores]:
    """Those that the pipeline asks for and `with_cohort_scores` made, each as [model, member]."""
    known = {}
    for kind in cohorts(pipeline) - {Cohort.BACKGROUND_MODELS, Cohort.ENROLLED_MODELS}:
        modelled, heard = COHORT_ROLES[kind]
        values = models.cohort_scores.get(f"{modelled} on {heard}")
        if values is None:
            raise TooFewModels("Too few background speakers suit this system.")
        if modelled == "cohort":
            known[kind] = CohortScores(values.T, models.speaker_numbers["cohort"])
        else:
            known[kind] = CohortScores(values, models.speaker_numbers[heard])
    return known


def _asking_for(kind: Cohort, group: Sequence[Pipeline]) -> dict[int, Pipeline]:
    """The pipelines that have a normalizer which asks for this cohort, by their place."""
    return {index: pipeline for index, pipeline in enumerate(group) if kind in cohorts(pipeline)}
