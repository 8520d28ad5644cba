"""One fitted pipeline, at work on voiceprints."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Literal, Self, TypeVar

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Arrays, Bools, Floats
from spkframe.data.frames import Frames, in_sequence, pooled_quality
from spkframe.data.intervals import merged
from spkframe.data.voiceprint import Purpose, Voiceprint
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.features import Batch
from spkframe.engine.pipeline.gallery import (
    Gallery,
    Speaker,
    each_enrolled_alone,
    enrolled_alone,
    trained_jointly,
)
from spkframe.engine.pipeline.scoring import (
    Impostors,
    Models,
    SpeechInMemory,
    with_cohort_scores,
)
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.system import Pipeline, has_windows

Name = TypeVar("Name", bound=Speaker)


@dataclass(frozen=True, eq=False)
class PipelineState:
    """What a file keeps of a pipeline, besides its steps."""

    stored_steps: int | Literal["per take"] | None = "per take"
    """How many of the frontend's steps an enrolment's features have been through. None is all. By
    default it is those before any that needs all of a person's recordings together."""
    background_models: Gallery = field(default_factory=Gallery)
    background_speakers: Sequence[str] = ()
    background_frames: Sequence[Frames] = ()
    """The cohorts that its normalizers compare with. Each of the frames has one of the speakers."""

    @classmethod
    def with_background(cls, pipeline: Pipeline, driver: Driver, split: ShardedSplit) -> Self:
        """With those of the split's background speakers that suit the pipeline, if it needs any."""
        impostors = driver.impostors([pipeline], split)
        cohort = impostors.gallery
        modelled = [row for row, model in enumerate(cohort.models) if model is not None]
        gallery = Gallery(
            [cohort.speakers[r] for r in modelled], [cohort.models[r] for r in modelled]
        )
        speakers, usable = [], []
        if impostors.speech.speakers:
            extractor = driver.view(pipeline, split.background).extractor(driver.store)
            batches = driver.workers.map(
                extractor, split.background.shards, "Reading the background"
            )
            read = (frames for batch in batches for frames in batch.frames)
            for speaker, frames in zip(split.background.speakers, read, strict=True):
                if frames is not None:
                    speakers.append(speaker)
                    usable.append(frames)
        return cls(
            background_models=gallery, background_speakers=speakers, background_frames=usable
        )

    @cached_property
    def impostors(self) -> Impostors:
        read = partial(Batch, list(self.background_frames))
        return Impostors(self.background_models, SpeechInMemory(self.background_speakers, read))


@dataclass(frozen=True, eq=False)
class FittedPipeline:
    name: str
    """Of its features in a voiceprint."""
    definition: Pipeline
    seed: int
    state: PipelineState

    @cached_property
    def chains(self) -> dict[Purpose, Chain]:
        """From audio to a voiceprint's features."""
        test = Chain.of(self.definition.frontend, "test", self.definition.sample_rate, self.seed)
        enrolment = self._enrolment_chain.first(self.stored_steps)
        return {"enroll": enrolment, "test": test, "whole test": test.without_windows()}

    @cached_property
    def gives_windows(self) -> bool:
        return has_windows(self.definition)

    @cached_property
    def stored_steps(self) -> int:
        count, chain = self.state.stored_steps, self._enrolment_chain
        if count == "per take":
            return chain.per_take_steps()
        return len(chain.steps) if count is None else int(count)

    @property
    def stores_whole_frontend(self) -> bool:
        return self.stored_steps == len(self._enrolment_chain.steps)

    def frames(self, voiceprints: Sequence[Voiceprint]) -> Frames:
        """Of one test, or of one person's enrolments joined, as they reach the model.

        Raises `AudioError` if there are none.
        """
        if voiceprints[0].purpose != "enroll":
            return voiceprints[0].frames(self.name)
        parts = self._accepted(voiceprints)
        if not parts:
            raise AudioError("no recording suits this system")
        joined = in_sequence(parts)
        if self.stores_whole_frontend:
            return joined
        return self._enrolment_chain.from_frames(joined, self.stored_steps)

    def model(self, voiceprints: Sequence[Voiceprint]) -> Arrays:
        """One person's, before any joint training. Raises `AudioError` with the cause."""
        return enrolled_alone(self.definition.model, self.frames(voiceprints), self.seed)

    def models(
        self,
        speakers: Mapping[Name, Sequence[Voiceprint]],
        alone: Sequence[Arrays | None] | None = None,
    ) -> Models:
        """Of these speakers together. `alone` spares enrolling them again, unless that is joint."""
        model, speech = self.definition.model, self.speech(speakers)
        failures = {}
        if alone is None or model.is_joint():
            alone, failed = each_enrolled_alone(model, speech.read(), self.seed)
            failures = {str(speech.speakers[index]): cause for index, _, cause in sorted(failed)}
        if model.is_joint():
            alone = trained_jointly(model, alone, speech.read().frames, self.seed)
        gallery = self.gallery(speakers, alone, failures)
        (models,) = with_cohort_scores([self.definition], gallery, speech, self.state.impostors)
        return replace(models, failures={})  # A cohort's failure says nothing of a later test.

    def gallery(
        self,
        speakers: Mapping[Name, Sequence[Voiceprint]],
        models: Sequence[Arrays | None],
        failures: Mapping[str, str],
    ) -> Gallery:
        """The speakers' models, with the quality of their speech."""
        quality = [
            pooled_quality([frames.quality for frames in self._accepted(voiceprints)])
            for voiceprints in speakers.values()
        ]
        return Gallery(list(speakers), models, quality, failures=failures)

    def kept_parts(self, gallery: Gallery, test: Voiceprint) -> dict[int, Floats]:
        """For each model that keeps only some of the test's windows, by its row, their time.

        That is [interval, 2] s, with the clip's intervals laid end to end.
        """
        selector = self.definition.selector
        if selector is None or not self.gives_windows or not gallery.enrolled.any():
            return {}
        tests = [frames for frames in self._accepted([test]) if frames.has_windows]
        if not tests:
            return {}
        ((_, _, blocks),) = gallery.scorer([self.definition]).stages(tests[0])
        kept: Bools = np.logical_or.reduce(selector.keep(blocks), axis=1)  # [model, window]
        rows = np.flatnonzero(gallery.enrolled)
        return {
            int(rows[model]): merged(blocks.times[kept[model]])
            for model in np.flatnonzero(~kept.all(axis=1))
        }

    def speech(self, speakers: Mapping[Name, Sequence[Voiceprint]]) -> SpeechInMemory:
        """Each one's voiceprints as one excerpt, ready to be scored."""
        return SpeechInMemory(list(speakers), cache(partial(self._batch, list(speakers.values()))))

    @cached_property
    def _enrolment_chain(self) -> Chain:
        return Chain.of(self.definition.frontend, "enroll", self.definition.sample_rate, self.seed)

    def _accepted(self, voiceprints: Sequence[Voiceprint]) -> list[Frames]:
        """The features of those that this pipeline did not refuse."""
        accepted = []
        for voiceprint in voiceprints:
            with suppress(AudioError):
                accepted.append(voiceprint.frames(self.name))
        return accepted

    def _batch(self, voices: Sequence[Sequence[Voiceprint]]) -> Batch:
        batch = Batch([None] * len(voices))
        for index, voiceprints in enumerate(voices):
            try:
                batch.frames[index] = self.frames(voiceprints)
            except AudioError as error:
                batch.failures.append((index, None, error.cause))
        return batch
