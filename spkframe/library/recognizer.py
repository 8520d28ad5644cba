"""One fitted system, applied to speech in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.hashing import rng_for
from spkframe.data.arrays import Arrays, Floats
from spkframe.data.frames import Frames
from spkframe.data.scores import Cohort, CohortScores, Scores
from spkframe.engine.blocks import BlockScorer
from spkframe.engine.chain import Chain
from spkframe.engine.normalization import fuse, normalize
from spkframe.engine.takes import Take
from spkframe.plugin.steps import Use
from spkframe.plugin.system import Pipeline, System, cohorts, pipelines

Features: TypeAlias = Sequence[Frames]
"""Some speech, after the frontend of each pipeline of a system."""


@dataclass(frozen=True, eq=False)
class Voice:
    """One speaker, as one recognizer knows them."""

    features: Features
    models: Sequence[Arrays]
    """For each pipeline, before any joint training."""
    probes: Sequence[Features]
    """A few test-sized pieces of the enrolment, with which the speaker can play a stranger."""


@dataclass(frozen=True, eq=False)
class Outsiders:
    """The background speech that one pipeline's normalizer compares with."""

    models: Sequence[Arrays] = ()
    frames: Sequence[Frames] = ()
    speakers: Sequence[int] = ()
    """Whose each of `frames` is."""


@dataclass(frozen=True, eq=False)
class Panel:
    """What one pipeline compares a test with."""

    models: Sequence[Arrays]
    cohorts: Mapping[Cohort, Floats] = field(default_factory=dict)
    """Those cohort scores that do not depend on the test."""


@dataclass(frozen=True, eq=False)
class Recognizer:
    system: System
    seed: int
    outsiders: Sequence[Outsiders]
    """For each pipeline."""

    @cached_property
    def pipelines(self) -> list[Pipeline]:
        return pipelines(self.system)

    def features(self, take: Take, use: Use) -> Features:
        return [
            Chain(
                tuple(step for step in each.frontend if use in step.apply_to),
                each.sample_rate,
                self.seed,
            ).from_takes([take])
            for each in self.pipelines
        ]

    def voice(self, features: Features, probes: Sequence[Features]) -> Voice:
        models = [
            pipeline.model.enroll(frames, rng_for(self.seed, "enroll"))
            for pipeline, frames in zip(self.pipelines, features, strict=True)
        ]
        return Voice(features, models, probes)

    def panels(self, voices: Sequence[Voice]) -> list[Panel]:
        """All that depends on who is enrolled together, for each pipeline."""
        panels = []
        for index, pipeline in enumerate(self.pipelines):
            models: Sequence[Arrays] = [voice.models[index] for voice in voices]
            enrolments = [voice.features[index] for voice in voices]
            if pipeline.model.is_joint():
                rng = rng_for(self.seed, pipeline.model.name, "refine")
                models = pipeline.model.refine(models, enrolments, rng)
            audio = {
                Cohort.ENROLLED_AUDIO: enrolments,
                Cohort.BACKGROUND_AUDIO: self.outsiders[index].frames,
            }
            judge, wanted = _judge(pipeline, models), cohorts(pipeline) & audio.keys()
            found = {kind: judge(audio[kind])[0][0] for kind in wanted}
            if Cohort.BACKGROUND_RIVALS in cohorts(pipeline):
                rivals = _judge(pipeline, self.outsiders[index].models)
                found[Cohort.BACKGROUND_RIVALS] = rivals(enrolments)[0][0].T
            panels.append(Panel(models, found))
        return panels


@dataclass(frozen=True, eq=False)
class Gallery:
    """A recognizer with its speakers, ready to score."""

    recognizer: Recognizer
    panels: Sequence[Panel]

    @cached_property
    def judges(self) -> list[BlockScorer]:
        pairs = zip(self.recognizer.pipelines, self.panels, strict=True)
        return [_judge(pipeline, panel.models) for pipeline, panel in pairs]

    @cached_property
    def _outsider_judges(self) -> list[BlockScorer]:
        pairs = zip(self.recognizer.pipelines, self.recognizer.outsiders, strict=True)
        return [_judge(pipeline, outsiders.models) for pipeline, outsiders in pairs]

    def scores(self, tests: Sequence[Features]) -> Floats:
        """[speaker, test] the system's own scores. Raises `AudioError` if a test has none."""
        raw = (self._raw(index, frames) for index, frames in enumerate(zip(*tests, strict=True)))

        def finish(system: System) -> Scores:
            if isinstance(system, Pipeline):
                return normalize(next(raw), system.normalizers)
            return normalize(fuse([finish(part) for part in system.parts]), system.normalizers)

        return finish(self.recognizer.system).values

    def _raw(self, index: int, tests: Sequence[Frames]) -> Scores:
        values, outsiders = _scored(self.judges[index], tests), self.recognizer.outsiders[index]
        speakers = np.arange(len(values))
        modelled = len(speakers) + np.arange(len(outsiders.models))
        members = {
            Cohort.ENROLLED_AUDIO: speakers,
            Cohort.BACKGROUND_RIVALS: modelled,
            Cohort.BACKGROUND_AUDIO: len(speakers) + np.array(outsiders.speakers, int),
        }
        found = {
            kind: CohortScores(scores, members[kind])
            for kind, scores in self.panels[index].cohorts.items()
        }
        if Cohort.BACKGROUND_MODELS in cohorts(self.recognizer.pipelines[index]):
            scores = _scored(self._outsider_judges[index], tests)
            found[Cohort.BACKGROUND_MODELS] = CohortScores(scores, modelled)
        return Scores(values, speakers[:, None], np.arange(len(tests))[None, :], speakers, found)


def _judge(pipeline: Pipeline, models: Sequence[Arrays]) -> BlockScorer:
    return BlockScorer(pipeline.model, pipeline.scorer, models, [pipeline.blocks])


def _scored(judge: BlockScorer, tests: Sequence[Frames]) -> Floats:
    scores, failures = judge(tests)
    if failures:
        raise AudioError(next(iter(failures.values())))
    values: Floats = scores[0]
    return values
