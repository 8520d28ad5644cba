"""A gallery of speakers' models: how frames become one, and how tests are scored against it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.hashing import rng_for
from spkframe.data.arrays import Arrays, Bools, Floats, Ints
from spkframe.data.frames import Frames, Quality
from spkframe.engine.execution.shards import Failure
from spkframe.engine.pipeline.blocks import BlockScorer
from spkframe.engine.pipeline.features import Batch
from spkframe.plugin.steps import Compare, Model
from spkframe.plugin.system import Pipeline

Speaker: TypeAlias = str | int
"""A name or, for a voice that has none, a number."""

MAX_LISTED_CAUSES = 3


class TooFewModels(SpkframeError):
    """A pipeline cannot score, because too few enrolments suited it."""


class NoModels(TooFewModels):
    """No enrolment at all suited the pipeline."""


@dataclass(frozen=True, eq=False)
class ChosenTrials:
    model: Ints
    test: Ints
    """Both [trial]."""

    def divided(self, starts: Ints) -> tuple[Sequence[Ints], list["ChosenTrials"]]:
        """For shards that begin at these tests: which trials each has, and those trials.

        They are ordered by test, and tests are counted from the start of the shard.
        """
        order = np.argsort(self.test, kind="stable")
        places = np.split(order, np.searchsorted(self.test[order], starts[1:-1]))
        return places, [
            ChosenTrials(self.model[place], self.test[place] - start)
            for place, start in zip(places, starts, strict=False)
        ]


@dataclass(frozen=True, eq=False)
class Gallery:
    """A `group` is some pipelines that are alike up to their scorer, and so share one pass."""

    speakers: Sequence[Speaker] = ()
    """Whose each model is."""
    models: Sequence[Arrays | None] = ()
    """None where enrolment failed."""
    quality: Sequence[Quality] = ()
    """Of each enrolment."""
    key: str = ""
    """Identifies it to the cache. It is empty outside a run."""
    failures: Mapping[str, str] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Without the prepared scorers, which hold closures."""
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}

    @cached_property
    def enrolled(self) -> Bools:
        return np.array([model is not None for model in self.models], bool)

    @cached_property
    def measures(self) -> dict[str, Floats]:
        return quality_columns(self.quality)

    def score_all(
        self, group: Sequence[Pipeline], tests: Sequence[Frames | None]
    ) -> tuple[Floats, dict[int, str]]:
        """[pipeline, model, test] with NaN for failures, and why the scorer refused any test."""
        usable = {index: frames for index, frames in enumerate(tests) if frames is not None}
        columns = np.array(list(usable), int)
        scores = np.full((len(group), len(self.models), len(tests)), np.nan, np.float32)
        values, causes = self.scorer(group)(list(usable.values()))
        scores[:, np.flatnonzero(self.enrolled)[:, None], columns] = values
        return scores, {int(columns[index]): cause for index, cause in causes.items()}

    def score_chosen(
        self, group: Sequence[Pipeline], tests: Sequence[Frames | None], trials: ChosenTrials
    ) -> tuple[Floats, dict[int, str]]:
        """[pipeline, trial], and the causes as above. Each test meets only its own models."""
        scorer = self.scorer(group)
        scores = np.full((len(group), len(trials.test)), np.nan, np.float32)
        scorer_rows = np.cumsum(self.enrolled) - 1
        refused: dict[int, str] = {}
        bounds = np.searchsorted(trials.test, np.arange(len(tests) + 1))
        for index, frames in enumerate(tests):
            of_test = np.arange(bounds[index], bounds[index + 1])
            of_test = of_test[self.enrolled[trials.model[of_test]]]
            if frames is not None and len(of_test):
                chosen = [scorer.speakers[row] for row in scorer_rows[trials.model[of_test]]]
                values, causes = scorer.of_speakers(chosen)([frames])
                scores[:, of_test] = values[:, :, 0]
                if causes:
                    refused[index] = causes[0]
        return scores, refused

    def scorer(self, group: Sequence[Pipeline]) -> BlockScorer:
        """Raises `TooFewModels`. The models are prepared only once."""
        reductions = [pipeline.blocks for pipeline in group]
        needed = 2 if any(step.among_models for steps in reductions for step in steps) else 1
        models = [model for model in self.models if model is not None]
        if len(models) < needed:
            listed = list(self.failures.items())[:MAX_LISTED_CAUSES]
            causes = "".join(f" {name}: {cause}." for name, cause in listed)
            error = TooFewModels if models else NoModels
            raise error(
                f"This system needs at least {needed} enrolled speaker(s) but has "
                f"{len(models)}.{causes}"
            )
        model, scorer = group[0].model, group[0].scorer
        # The steps are kept in the value, so that no others can get their ids.
        prepare = cache(partial(model.compare, scorer, models))
        prepared = self._prepared.setdefault((id(model), id(scorer)), prepare)
        return BlockScorer(model, scorer, models, reductions, prepared)

    @cached_property
    def _prepared(self) -> dict[tuple[int, int], Callable[[], Compare]]:
        return {}


def enrolled_alone(model: Model, frames: Frames, seed: int) -> Arrays:
    """One speaker's model. Raises `AudioError` if the frames are too few for it."""
    return _as_stored(model.enroll(frames, rng_for(seed, "enroll")))


def each_enrolled_alone(
    model: Model, batch: Batch, seed: int
) -> tuple[list[Arrays | None], list[Failure]]:
    """A model for each of the batch, or None, and the batch's failures with those of enrolling."""
    models: list[Arrays | None] = [None] * len(batch.frames)
    failures = list(batch.failures)
    for index, frames in enumerate(batch.frames):
        try:
            if frames is not None:
                models[index] = enrolled_alone(model, frames, seed)
        except AudioError as error:
            failures.append((index, None, error.cause))
    return models, failures


def trained_jointly(
    model: Model, alone: Sequence[Arrays | None], frames: Sequence[Frames | None], seed: int
) -> list[Arrays | None]:
    """Each speaker's model after training against the others. Failed ones take no part."""
    models, speech = [], []
    for speaker, enrolment in zip(alone, frames, strict=True):
        if speaker is not None and enrolment is not None:
            models.append(speaker)
            speech.append(enrolment)
    if not models:
        return list(alone)
    refined = iter(model.refine(models, speech, rng_for(seed, model.name, "refine")))
    return [None if speaker is None else _as_stored(next(refined)) for speaker in alone]


def _as_stored(model: Arrays) -> Arrays:
    """With the memory layout that it has after a reload, so that both score alike."""
    return {name: np.asarray(array, order="C") for name, array in model.items()}


def quality_columns(rows: Sequence[Quality]) -> dict[str, Floats]:
    """[row] each measure, with NaN where a row lacks it."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}
