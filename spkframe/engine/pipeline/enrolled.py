"""A fitted system with its speakers, in memory: what a `Recognizer` and a library hold."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Self, TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Arrays, Floats, Ints
from spkframe.data.frames import Frames, Quality, in_sequence, pooled_quality
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.blocks import BlockScorer
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.gallery import (
    Gallery,
    TooFewModels,
    enroll_one,
    quality_columns,
    train_jointly,
)
from spkframe.engine.pipeline.stages import (
    COHORT_SIDES,
    RawScores,
    Scored,
    Side,
    Stages,
    finish,
    with_cohorts,
)
from spkframe.plugin.system import Pipeline, System, alternatives, cohorts, pipelines

Features: TypeAlias = Sequence[Frames | None]
"""One recording's frames for each pipeline of a system; None where that refused it."""
Test: TypeAlias = Callable[[int], Frames]
"""A test's frames for the pipeline of that number. It raises `AudioError` if there are none."""


@dataclass(frozen=True, eq=False)
class BackgroundCohort:
    """The background speech that one pipeline's normalizer compares with."""

    models: Sequence[Arrays] = ()
    frames: Sequence[Frames] = ()
    model_speakers: Sequence[str] = ()
    frame_speakers: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Holding:
    """What one pipeline holds."""

    stored_steps: int
    """How much of its frontend the speakers' features have been through. The rest needs all of a
    speaker's recordings together, and so runs again at each change."""
    background: BackgroundCohort = field(default_factory=BackgroundCohort)
    gallery: Gallery = field(default_factory=lambda: Gallery((), ()))
    cohort_scores: Mapping[str, Floats] = field(default_factory=dict)
    """Those that depend on no test, under `models on speech`."""


@dataclass(frozen=True, eq=False)
class EnrolledSystem:
    system: System
    seed: int
    parts: Sequence[Holding]
    speakers: Mapping[str, Sequence[Features]] = field(default_factory=dict)
    """Each one's recordings, in the order of their names, which is that of the scores."""

    @classmethod
    def empty(cls, system: System, seed: int, backgrounds: Sequence[BackgroundCohort] = ()) -> Self:
        chains = cls(system, seed, ()).enrolment_chains
        backgrounds = backgrounds or [BackgroundCohort()] * len(chains)
        parts = [Holding(c.takewise, each) for c, each in zip(chains, backgrounds, strict=True)]
        return cls(system, seed, parts)

    @cached_property
    def pipelines(self) -> list[Pipeline]:
        return pipelines(self.system)

    @cached_property
    def enrolment_chains(self) -> list[Chain]:
        return [Chain.of(p.frontend, "enroll", p.sample_rate, self.seed) for p in self.pipelines]

    @cached_property
    def test_chains(self) -> list[Chain]:
        return [Chain.of(p.frontend, "test", p.sample_rate, self.seed) for p in self.pipelines]

    def warm_up(self) -> None:
        for step in self.pipelines[0].frontend:
            step.warm_up()

    def number(self, pipeline: Pipeline) -> int:
        return next(index for index, each in enumerate(self.pipelines) if each is pipeline)

    def features(
        self,
        extract: Callable[[Chain], Frames],
        *,
        as_test: bool = False,
        sparing: bool = False,
        known: Features = (),
    ) -> Features:
        """What is kept of an enrolment recording. Raises `AudioError` if it is of no use.

        `sparing` stops at the first alternative that accepts it. Such a result can be completed
        later, as `known`.
        """
        pairs = zip(self.enrolment_chains, self.parts, strict=True)
        chains = self.test_chains if as_test else [c.first(part.stored_steps) for c, part in pairs]
        found = list(known) or [None] * len(chains)
        for index, chain in enumerate(chains):
            if found[index] is None and not (sparing and self._suffices(found)):
                try:
                    found[index] = extract(chain)
                except AudioError as error:
                    cause = error
        if not self._suffices(found):
            raise cause
        return found

    def test(self, extract: Callable[[Chain], Frames]) -> Test:
        """A test whose frames are extracted once, and only for the pipelines that score it."""
        return cache(lambda index: extract(self.test_chains[index]))

    def as_test(self, recordings: Sequence[Features]) -> Test:
        """Enrolment recordings, joined and through the rest of the frontend."""

        def frames(index: int) -> Frames:
            if not (own := [each for features in recordings if (each := features[index])]):
                raise AudioError("no recording suits this system")
            chain, done = self.enrolment_chains[index], self.parts[index].stored_steps
            joined = in_sequence(own)
            return joined if done == len(chain.steps) else chain.from_frames(joined, done)

        return frames

    def with_speakers(
        self, speakers: Mapping[str, Sequence[Features]], workers: Workers
    ) -> tuple[Self, dict[str, str]]:
        """With just these speakers, and the cause for each who could not be enrolled.

        Those stay as they were. All that speakers share is made anew, so a removed one leaves no
        trace in it.
        """
        rows, failures = {name: row for row, name in enumerate(self.speakers)}, {}
        models = {
            name: [part.gallery.speakers[rows[name]] for part in self.parts]
            for name in speakers.keys() & rows.keys()
        }
        kept = {name: self.speakers[name] for name in models}
        changed = [name for name, own in speakers.items() if own is not kept.get(name)]
        results = workers.map(lambda name: self._enroll(speakers[name]), changed, "Enrolling")
        for name, result in zip(changed, results, strict=True):
            if isinstance(result, str):
                failures[name] = result
            else:
                models[name], kept[name] = result, speakers[name]
        new = replace(self, speakers=dict(sorted(kept.items())))

        def renewed(index: int) -> Holding:
            own = [models[name][index] for name in new.speakers]
            return new._renewed(index, own)

        return replace(
            new, parts=list(workers.map(renewed, range(len(self.parts)), "Fitting"))
        ), failures

    def scores(self, tests: Sequence[Test], system: System | None = None) -> Scored:
        """[speaker, test] from the system or a part of it. Failures are under the test's number."""
        stages = _HeldStages(self, tests)
        return finish(system or self.system, lambda each: with_cohorts(stages, [each])[0])

    def scorer(self, index: int, models: Side = "enrolments") -> tuple[Gallery, BlockScorer]:
        """One pipeline's models, made ready once."""
        if (index, models) not in self._scorers:
            part = self.parts[index]
            gallery = Gallery(part.background.models, ()) if models == "cohort" else part.gallery
            self._scorers[index, models] = gallery, gallery.scorer([self.pipelines[index]])
        return self._scorers[index, models]

    @cached_property
    def _scorers(self) -> dict[tuple[int, Side], tuple[Gallery, BlockScorer]]:
        return {}

    def _suffices(self, held: Sequence[object | None]) -> bool:
        """Whether the pipelines that hold something make up one of the system's alternatives."""
        return any(
            all(held[self.number(each)] is not None for each in pipelines(alternative))
            for alternative in alternatives(self.system)
        )

    def _enroll(self, recordings: Sequence[Features]) -> list[Arrays | None] | str:
        models: list[Arrays | None] = []
        frames, cause = self.as_test(recordings), ""
        for index, pipeline in enumerate(self.pipelines):
            try:
                models.append(enroll_one(pipeline.model, frames(index), self.seed))
            except AudioError as error:
                models.append(None)
                cause = str(error)
        return models if self._suffices(models) else cause

    def _renewed(self, index: int, models: Sequence[Arrays | None]) -> Holding:
        pipeline, part = self.pipelines[index], self.parts[index]
        fixed = [COHORT_SIDES[kind] for kind in cohorts(pipeline) & COHORT_SIDES.keys()]
        fixed = sorted(sides for sides in fixed if "tests" not in sides)
        frames: list[Frames | None] = []
        if fixed or pipeline.model.is_joint():
            frames = [_frames(self.as_test(own), index)[0] for own in self.speakers.values()]
        if pipeline.model.is_joint():
            # Only the jointly trained models are kept, so each starts from its own speech again.
            alone = [
                None if model is None or own is None else enroll_one(pipeline.model, own, self.seed)
                for model, own in zip(models, frames, strict=True)
            ]
            models = train_jointly(pipeline.model, alone, frames, self.seed)
        gallery = Gallery(models, speaker_quality(self.speakers, index))
        galleries = {"enrolments": gallery, "cohort": Gallery(part.background.models, ())}
        speech: dict[Side, Features] = {"enrolments": frames, "background": part.background.frames}
        found = {}
        for whose, what in fixed:
            with suppress(TooFewModels):  # It is reported when a test is scored.
                scorer = galleries[whose].scorer([pipeline])
                found[f"{whose} on {what}"] = galleries[whose].matrix(scorer, speech[what])[0][0]
        return replace(part, gallery=gallery, cohort_scores=found)


def speaker_quality(speakers: Mapping[str, Sequence[Features]], index: int) -> list[Quality]:
    """Of each speaker's speech in one pipeline."""
    return [
        pooled_quality([frames.quality for each in own if (frames := each[index])])
        for own in speakers.values()
    ]


def _frames(test: Test, index: int) -> tuple[Frames | None, str]:
    try:
        return test(index), ""
    except AudioError as error:
        return None, str(error)


class _HeldStages(Stages):
    def __init__(self, enrolled: EnrolledSystem, tests: Sequence[Test]) -> None:
        self._enrolled, self._tests = enrolled, tests
        self.model = np.arange(len(enrolled.speakers))[:, None]
        self.test = np.arange(len(tests))[None, :]

    def speakers(self, pipeline: Pipeline, side: Side) -> Ints:
        if side == "enrolments":
            return self.model[:, 0]
        background = self._enrolled.parts[self._enrolled.number(pipeline)].background
        everyone = [
            *self._enrolled.speakers,
            *background.model_speakers,
            *background.frame_speakers,
        ]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(everyone))}
        names = background.model_speakers if side == "cohort" else background.frame_speakers
        return np.array([numbers[name] for name in names])

    def score(self, group: Sequence[Pipeline], models: Side, tests: Side) -> RawScores:
        index = self._enrolled.number(group[0])
        if tests != "tests":
            return RawScores([self._enrolled.parts[index].cohort_scores[f"{models} on {tests}"]])
        gallery, scorer = self._enrolled.scorer(index, models)
        frames, causes = zip(*(_frames(test, index) for test in self._tests), strict=True)
        values, refused = gallery.matrix(scorer, frames)
        failures = {number: cause for number, cause in enumerate(causes) if cause} | refused
        return RawScores(
            [values[0]],
            {str(number): cause for number, cause in failures.items()},
            gallery.measures,
            quality_columns([{} if each is None else each.quality for each in frames]),
        )
