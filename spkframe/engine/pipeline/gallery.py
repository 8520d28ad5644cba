"""A gallery: the speakers' models, and how they are made from frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.hashing import rng_for
from spkframe.data.arrays import Arrays, Bools, Floats
from spkframe.data.frames import Frames, Quality
from spkframe.engine.pipeline.blocks import BlockScorer
from spkframe.plugin.steps import Model
from spkframe.plugin.system import Pipeline


class TooFewModels(SpkframeError):
    """A pipeline cannot score, because too few enrolments suited it."""


@dataclass(frozen=True, eq=False)
class Gallery:
    speakers: Sequence[Arrays | None]
    """Each enrolment's model; None where enrolment failed."""
    quality: Sequence[Quality]
    """Of each enrolment."""
    key: str = ""
    """Identifies it to the cache."""
    failures: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def enrolled(self) -> Bools:
        return np.array([speaker is not None for speaker in self.speakers], bool)

    @cached_property
    def measures(self) -> dict[str, Floats]:
        return quality_columns(self.quality)

    def scorer(self, pipelines: Sequence[Pipeline]) -> BlockScorer:
        """For pipelines that are alike up to their scorer, against the models that enrolled."""
        needed = 2 if any(step.among_models for each in pipelines for step in each.blocks) else 1
        models = [speaker for speaker in self.speakers if speaker is not None]
        if len(models) < needed:
            causes = "".join(f" {name}: {cause}." for name, cause in [*self.failures.items()][:3])
            raise TooFewModels(
                f"This system needs at least {needed} enrolled speaker(s) but has "
                f"{len(models)}.{causes}"
            )
        first, reductions = pipelines[0], [each.blocks for each in pipelines]
        return BlockScorer(first.model, first.scorer, models, reductions)

    def matrix(
        self, scorer: BlockScorer, tests: Sequence[Frames | None]
    ) -> tuple[Floats, dict[int, str]]:
        """[pipeline, model, test] with NaN where a side failed, and why the scorer refused any."""
        usable = {index: frames for index, frames in enumerate(tests) if frames is not None}
        columns = np.array(list(usable), int)
        shape = (len(scorer.reductions), len(self.speakers), len(tests))
        scores = np.full(shape, np.nan, np.float32)
        values, causes = scorer(list(usable.values()))
        scores[:, np.flatnonzero(self.enrolled)[:, None], columns] = values
        return scores, {int(columns[index]): cause for index, cause in causes.items()}


def quality_columns(rows: Sequence[Quality]) -> dict[str, Floats]:
    """[row] each measure, with NaN where a row lacks it."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in names}


def enroll_one(model: Model, frames: Frames, seed: int) -> Arrays:
    return _as_stored(model.enroll(frames, rng_for(seed, "enroll")))


def train_jointly(
    model: Model, speakers: Sequence[Arrays | None], frames: Sequence[Frames | None], seed: int
) -> list[Arrays | None]:
    """Each speaker's model after training against the others. Failed ones take no part."""
    models = [each for each in speakers if each is not None]
    speech = [f for each, f in zip(speakers, frames, strict=True) if each is not None and f]
    rng = rng_for(seed, model.name, "refine")
    refined = iter(model.refine(models, speech, rng) if models else ())
    return [None if each is None else _as_stored(next(refined)) for each in speakers]


def _as_stored(arrays: Arrays) -> Arrays:
    """The same layout as after a reload, so that stored and fresh models score alike."""
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}
