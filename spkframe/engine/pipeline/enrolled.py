"""A fitted system with its speakers, in memory: what a `Recognizer` and a library hold.

It only keeps their features and models. The driver makes and scores them.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, Self, TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Arrays, Floats
from spkframe.data.frames import Frames, Quality, in_sequence, pooled_quality
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.driver import Driver, Impostors, Models
from spkframe.engine.pipeline.gallery import Gallery
from spkframe.engine.pipeline.normalization import Scored
from spkframe.engine.pipeline.speech import FramesOnDemand, MemorySpeech, ShardedSplit
from spkframe.plugin.system import Pipeline, System, alternatives, calibrator, pipelines

FramesByPipeline: TypeAlias = Sequence[Frames | None]
"""One recording's frames for each pipeline of a system; None where that pipeline refused it."""

ENROLMENT_SHARDS = 16
FEW_VOICES = 30
"""A calibration may weigh a test's scores on the other models. With so few models, the one that was
made from the test itself would mislead it."""


@dataclass(frozen=True, eq=False)
class BackgroundCohort:
    """The background speakers that one pipeline's normalizer compares with."""

    models: Sequence[Arrays] = ()
    frames: Sequence[Frames] = ()
    model_speakers: Sequence[str] = ()
    frame_speakers: Sequence[str] = ()

    @classmethod
    def of(cls, driver: Driver, pipeline: Pipeline, split: ShardedSplit) -> Self:
        """Those of the split's background speakers that suit the pipeline."""
        found = driver.impostors([pipeline], split)
        extractor = found.speech.extractor(pipeline, driver.store, driver.seed)
        batches = driver.workers.map(extractor, found.speech.shards, "Reading the background")
        read = [each for batch in batches for each in batch.frames]
        models, model_speakers = _present(found.gallery.models, found.gallery.speakers)
        frames, frame_speakers = _present(read, found.speech.speakers)
        return cls(models, frames, model_speakers, frame_speakers)

    @cached_property
    def impostors(self) -> Impostors:
        excerpts = [partial(_same_frames, each) for each in self.frames]
        speech = MemorySpeech(self.frame_speakers, excerpts)
        return Impostors(Gallery(self.model_speakers, self.models), speech)


@dataclass(frozen=True, eq=False)
class PipelineState:
    """What a library stores for one pipeline, besides its speakers' features."""

    stored_steps: int
    """How much of its frontend the speakers' features have been through. The rest needs all of a
    speaker's recordings together, and so runs again at each change."""
    background: BackgroundCohort = field(default_factory=BackgroundCohort)
    gallery: Gallery = field(default_factory=Gallery)
    cohort_scores: Mapping[str, Floats] = field(default_factory=dict)
    """As in `Models`."""

    @cached_property
    def models(self) -> Models:
        return Models(self.gallery, self.background.impostors, self.cohort_scores)


@dataclass(frozen=True, eq=False)
class EnrolledSystem:
    system: System
    seed: int
    parts: Sequence[PipelineState]
    """For each of `pipelines`."""
    speakers: Mapping[str, Sequence[FramesByPipeline]] = field(default_factory=dict)
    """Each one's recordings, in the order of their names, which is that of the scores."""

    @classmethod
    def empty(cls, system: System, seed: int, backgrounds: Sequence[BackgroundCohort] = ()) -> Self:
        chains = cls(system, seed, ()).enrolment_chains
        pairs = zip(chains, backgrounds or [BackgroundCohort()] * len(chains), strict=True)
        return cls(system, seed, [PipelineState(chain.per_take_steps(), b) for chain, b in pairs])

    @classmethod
    def with_background(cls, system: System, driver: Driver, split: ShardedSplit) -> Self:
        """With nobody enrolled, and with the cohorts that its normalizers need."""
        backgrounds = [BackgroundCohort.of(driver, each, split) for each in pipelines(system)]
        return cls.empty(system, driver.seed, backgrounds)

    @cached_property
    def pipelines(self) -> list[Pipeline]:
        return pipelines(self.system)

    @cached_property
    def enrolment_chains(self) -> list[Chain]:
        return [Chain.of(p.frontend, "enroll", p.sample_rate, self.seed) for p in self.pipelines]

    @cached_property
    def test_chains(self) -> list[Chain]:
        return [Chain.of(p.frontend, "test", p.sample_rate, self.seed) for p in self.pipelines]

    def number(self, pipeline: Pipeline) -> int:
        return next(index for index, each in enumerate(self.pipelines) if each is pipeline)

    def features(
        self,
        extract: Callable[[Chain], Frames],
        *,
        as_test: bool = False,
        first_alternative: bool = False,
        known: FramesByPipeline = (),
    ) -> FramesByPipeline:
        """What is kept of an enrolment recording. Raises `AudioError` if it is of no use.

        `first_alternative` stops at the first one that accepts the recording. Such a result can be
        completed later, as `known`.
        """
        pairs = zip(self.enrolment_chains, self.parts, strict=True)
        chains = self.test_chains if as_test else [c.first(part.stored_steps) for c, part in pairs]
        found = list(known) or [None] * len(chains)
        for index, chain in enumerate(chains):
            if found[index] is None and not (first_alternative and self._suffices(found)):
                try:
                    found[index] = extract(chain)
                except AudioError as error:
                    cause = error
        if not self._suffices(found):
            raise cause
        return found

    def test(self, extract: Callable[[Chain], Frames]) -> FramesOnDemand:
        """A test whose frames are extracted once, and only for the pipelines that score it."""
        return cache(lambda index: extract(self.test_chains[index]))

    def joined(self, recordings: Sequence[FramesByPipeline]) -> FramesOnDemand:
        """What `features` gave, as one excerpt that has been through the rest of the frontend."""

        @cache
        def frames(index: int) -> Frames:
            if not (own := [each for features in recordings if (each := features[index])]):
                raise AudioError("no recording suits this system")
            chain, done = self.enrolment_chains[index], self.parts[index].stored_steps
            joined = in_sequence(own)
            return joined if done == len(chain.steps) else chain.from_frames(joined, done)

        return frames

    def with_speakers(
        self, speakers: Mapping[str, Sequence[FramesByPipeline]], workers: Workers
    ) -> tuple[Self, dict[str, str]]:
        """With just these speakers, and the cause for each who could not be enrolled.

        Those stay as they were. All that speakers share is made anew, so a removed one leaves no
        trace in it.
        """
        models = {
            name: [part.gallery.models[row] for part in self.parts]
            for row, name in enumerate(self.speakers)
            if name in speakers
        }
        kept, failures = {name: self.speakers[name] for name in models}, {}
        changed = {name: own for name, own in speakers.items() if own is not kept.get(name)}
        driver = Driver(workers=workers, seed=self.seed)
        galleries = [driver.enroll(p, self._speech(changed), jointly=False) for p in self.pipelines]
        for row, name in enumerate(changed):
            if self._suffices(own := [gallery.models[row] for gallery in galleries]):
                models[name], kept[name] = own, speakers[name]
            else:
                failures[name] = [g.failures[name] for g in galleries if name in g.failures][-1]
        kept = dict(sorted(kept.items()))

        def renewed(index: int) -> PipelineState:
            part, quality = self.parts[index], speaker_quality(kept, index)
            alone = Gallery(list(kept), [models[name][index] for name in kept], quality)
            (made,) = Driver(seed=self.seed).models(
                [self.pipelines[index]], self._speech(kept), part.background.impostors, alone
            )
            gallery = replace(alone, models=made.gallery.models)
            return replace(part, gallery=gallery, cohort_scores=made.cohort_scores)

        parts = list(workers.map(renewed, range(len(self.parts)), "Fitting"))
        return replace(self, parts=parts, speakers=kept), failures

    def scores(self, tests: Sequence[FramesOnDemand], system: System | None = None) -> Scored:
        """[speaker, test] from the system or a part of it. Failures are under the test's number."""

        def models(group: Sequence[Pipeline]) -> list[Models]:
            return [self.parts[self.number(each)].models for each in group]

        speech = MemorySpeech([*map(str, range(len(tests)))], tests, self.pipelines)
        return Driver(seed=self.seed).score([system or self.system], models, speech)[0]

    def pair_scores(
        self, voices: Sequence[Sequence[FramesByPipeline]], *, strict: bool = False
    ) -> Floats:
        """[voice, voice] the mean of each one's score on a model of the other, or else NaN.

        A voice is one or more results of `features`, or the `frames` of `embed_spans`. The enrolled
        speakers take no part. With `strict`, each model is enrolled with no other beside it, and a
        failure raises `AudioError`.
        """
        nobody, _ = self.with_speakers({}, Workers())
        named = {f"{index:09}": own for index, own in enumerate(voices)}
        tests = [nobody.joined(own) for own in voices]

        def scored(galleries: Sequence[Mapping[str, Sequence[FramesByPipeline]]]) -> Floats:
            scores = np.full((len(voices), len(voices)), np.nan, np.float32)
            for members in galleries:
                enrolled, failures = nobody.with_speakers(members, Workers())
                if strict and failures:
                    raise AudioError(f"It could not be enrolled: {next(iter(failures.values()))}.")
                if enrolled.speakers:
                    found = enrolled.scores(tests)
                    rows = [*map(int, enrolled.speakers)]
                    scores[rows] = found.complete() if strict else found.scores.values
            return (scores + scores.T) / 2

        each_alone = [{name: own} for name, own in named.items()]
        if strict:
            return scored(each_alone)
        if len(voices) <= FEW_VOICES and calibrator(self.system):
            with suppress(SpkframeError):  # A normalizer may need several models.
                return scored(each_alone)
        return scored([named])

    def _speech(self, speakers: Mapping[str, Sequence[FramesByPipeline]]) -> MemorySpeech:
        excerpts = [self.joined(own) for own in speakers.values()]
        return MemorySpeech(list(speakers), excerpts, self.pipelines, ENROLMENT_SHARDS)

    def _suffices(self, found: Sequence[object | None]) -> bool:
        """Whether the pipelines that have something make up one of the system's alternatives."""
        return any(
            all(found[self.number(each)] is not None for each in pipelines(alternative))
            for alternative in alternatives(self.system)
        )


def speaker_quality(
    speakers: Mapping[str, Sequence[FramesByPipeline]], index: int
) -> list[Quality]:
    """Of each speaker's speech in one pipeline."""
    return [
        pooled_quality([frames.quality for each in own if (frames := each[index])])
        for own in speakers.values()
    ]


def _present(members: Sequence[Any], names: Sequence[str]) -> tuple[list[Any], list[str]]:
    kept = [index for index, member in enumerate(members) if member is not None]
    return [members[index] for index in kept], [names[index] for index in kept]


def _same_frames(frames: Frames, pipeline: int) -> Frames:
    return frames
