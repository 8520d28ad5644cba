"""A fitted system, which makes voiceprints of clips and compares them.

A system may fall back through several alternatives, such as one for wide-band speech and one for
calls. Its callers need not know: they get one score for each pair, with what gave that score.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.data.arrays import Arrays, Floats, Ints
from spkframe.data.frames import Frames
from spkframe.data.scores import Scores
from spkframe.data.voiceprint import Purpose, Voiceprint
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.driver import Driver
from spkframe.engine.pipeline.fitted_pipeline import FittedPipeline, PipelineState
from spkframe.engine.pipeline.gallery import NoModels
from spkframe.engine.pipeline.normalization import Scored, system_scores
from spkframe.engine.pipeline.scoring import Models, raw_scores
from spkframe.engine.pipeline.speech import ShardedSplit
from spkframe.plugin.steps import ScoreNormalizer, SpeechDetector
from spkframe.plugin.system import (
    Fusion,
    Pipeline,
    System,
    calibrator,
    mixing_voices,
    only_whole_voices,
    pipelines,
)

FEW_VOICES = 30
"""A calibration may weigh a test's scores on the other models. With so few models, the one that was
made from the test itself would mislead it."""


@dataclass(frozen=True, eq=False)
class Alternative:
    """A part of a system that can score a trial by itself. Most systems are their only one."""

    number: int
    """Its place in the order in which they are tried."""
    definition: System
    pipelines: Sequence[FittedPipeline]
    calibrator: ScoreNormalizer | None
    """The step that makes its scores log-likelihood ratios, if they are."""
    handles_mixed_bandwidth: bool
    """Whether it may compare wide-band speech with narrow. That is taken to hold for whatever a
    system falls back on, and for every part of a calibrated system that falls back."""
    rescores_everyone: bool
    """Whether it scores a test against all speakers as soon as one of them needs it. Uncalibrated
    scores from two alternatives could not be compared."""

    @property
    def quick_pipelines(self) -> Sequence[FittedPipeline]:
        """For `embed` and a diarizer's stretches: those that are not kept for whole voices."""
        quick = [part for part in self.pipelines if not only_whole_voices(part.definition)]
        return quick or self.pipelines


@dataclass(frozen=True, eq=False)
class Comparison:
    """Some models' scores on some tests."""

    full: Scores
    """With all that a later normalizer would need."""
    cause: str
    """Of the first failure."""
    _alternatives: Sequence[Alternative]
    _scored_by: Ints | int = 0

    @property
    def scores(self) -> Floats:
        """[model, test] with NaN where the two could not be compared."""
        return self.full.values

    def scored_by(self, test: int) -> list[Alternative]:
        """[model] what gave each of this test's scores."""
        numbers = np.broadcast_to(self._scored_by, self.scores.shape)[:, test]
        return [self._alternatives[number] for number in numbers]

    def complete(self) -> Floats:
        """The scores. Raises `AudioError` with the cause if any is missing."""
        if np.isnan(self.scores).any():
            raise AudioError(self.cause)
        return self.scores


@dataclass(frozen=True, eq=False)
class FittedSystem:
    definition: System
    """Its steps, with what they have learned."""
    seed: int
    states: Mapping[str, PipelineState]
    """For each pipeline in order, under the name of its features."""

    @classmethod
    def of(cls, steps: System, seed: int) -> Self:
        """For steps that need no cohort of background speakers."""
        return cls._with_states(steps, seed, lambda _: PipelineState())

    @classmethod
    def with_background(cls, steps: System, driver: Driver, split: ShardedSplit) -> Self:
        """With the cohorts that its normalizers need."""
        state_of = partial(PipelineState.with_background, driver=driver, split=split)
        return cls._with_states(steps, driver.seed, state_of)

    @classmethod
    def _with_states(
        cls, steps: System, seed: int, state_of: Callable[[Pipeline], PipelineState]
    ) -> Self:
        if mixing := mixing_voices(steps.steps):
            raise SpkframeError(
                f"'{mixing[0].name}' mixes in background speech, so it works only in a run that "
                'scores trials whole, with voices = "one" and no enrolment check. Leave it out.'
            )
        parts = pipelines(steps)
        names = feature_names([step.name for step in part.frontend] for part in parts)
        return cls(steps, seed, dict(zip(names, map(state_of, parts), strict=True)))

    @cached_property
    def pipelines(self) -> dict[str, FittedPipeline]:
        named = zip(self.states.items(), pipelines(self.definition), strict=True)
        return {name: FittedPipeline(name, part, self.seed, state) for (name, state), part in named}

    @cached_property
    def alternatives(self) -> list[Alternative]:
        """In the order in which they are tried."""
        steps = self.definition
        parts = steps.parts if isinstance(steps, Fusion) and steps.fallback else (steps,)
        return [
            Alternative(
                number,
                part,
                [self._fitted(pipeline) for pipeline in pipelines(part)],
                calibrator(steps if steps.normalizers else part),
                handles_mixed_bandwidth=number > 0 or (len(parts) > 1 and self.is_calibrated),
                rescores_everyone=number > 0 and not self.is_calibrated,
            )
            for number, part in enumerate(parts)
        ]

    @property
    def first_choice(self) -> Alternative:
        """What scores speech that suits the system in every way."""
        return self.alternatives[0]

    @cached_property
    def is_calibrated(self) -> bool:
        return calibrator(self.definition) is not None

    @cached_property
    def detector(self) -> SpeechDetector | None:
        detectors = (step for step in self.definition.steps if isinstance(step, SpeechDetector))
        return next(detectors, None)

    @property
    def gives_windows(self) -> bool:
        return any(pipeline.gives_windows for pipeline in self.pipelines.values())

    @property
    def purpose_of_a_side(self) -> Purpose:
        """For a clip that may be both a model and a test. An enrolment has no windows."""
        return "test" if self.gives_windows else "enroll"

    def usual_threshold(self, speakers: int) -> float | None:
        """The ratio above which one of so many people is named. None without a calibration."""
        step = calibrator(self.definition)
        return None if step is None else step.threshold(speakers)

    def voiceprint(
        self, clip: Clip, purpose: Purpose, in_use: Container[str] | None = None
    ) -> Voiceprint:
        """Runs the frontends of the first alternative that accepts the clip, networks included.

        The others run later, and only if a comparison needs them. So does any pipeline that is not
        `in_use`. Raises `AudioError` if no alternative accepts the clip.
        """

        def extract(name: str) -> Frames:
            return clip.frames(self.pipelines[name].chains[purpose])

        features: dict[str, Frames] = {}
        refusal = None
        for name in self.pipelines:
            if (in_use is None or name in in_use) and not self._is_enough(features):
                try:
                    features[name] = extract(name)
                except AudioError as error:
                    refusal = error.cause  # The error would tie the clip into a reference cycle.
        if refusal and not self._is_enough(features):
            raise AudioError(refusal)
        return Voiceprint(features, purpose=purpose, extract=extract)

    def with_all_features(self, voiceprint: Voiceprint) -> Voiceprint:
        """As it is stored: from every pipeline that accepts it, and without its audio."""
        features = {}
        for name in self.pipelines:
            with suppress(AudioError):
                features[name] = voiceprint.frames(name)
        return replace(voiceprint, features=features, extract=None)

    def joined_as_test(self, voiceprints: Sequence[Voiceprint]) -> Voiceprint:
        """One person's enrolments, or one test, as a test that is taken whole."""
        extract = cache(lambda name: self.pipelines[name].frames(voiceprints).without_windows())
        return Voiceprint({}, purpose="whole test", extract=extract)

    def speaker_models(self, voiceprints: Sequence[Voiceprint]) -> dict[str, Arrays]:
        """One person's, by pipeline. Raises `AudioError` if the person cannot be enrolled."""
        models = {}
        for name, pipeline in self.pipelines.items():
            try:
                models[name] = pipeline.model(voiceprints)
            except AudioError as error:
                refusal = error
        if not self._is_enough(models):
            raise refusal
        return models

    def compare(
        self,
        models: Callable[[str], Models],
        tests: Sequence[Voiceprint],
        part: System | None = None,
        stop: int | None = None,
    ) -> Comparison:
        """Models that have been made, such as a library's, on some tests.

        `models` gives a pipeline's, by name. `part` of the system takes the place of the whole,
        and `stop` is how many of its normalizers run.
        """

        def score_pipeline(definition: Pipeline) -> Scored:
            pipeline = self._fitted(definition)
            speech = pipeline.speech(dict(enumerate([test] for test in tests)))
            return raw_scores([definition], [models(pipeline.name)], speech)[0]

        scored = system_scores(part or self.definition, score_pipeline, stop)
        cause = next(iter(scored.failures.values()), "it could not be scored")
        return Comparison(scored.scores, cause, self.alternatives, scored.scored_by)

    def compare_directly(
        self, voices: Sequence[Sequence[Voiceprint]], tests: Sequence[Voiceprint]
    ) -> Comparison:
        """A model of each voice, which is one or more voiceprints, on some tests."""
        causes: list[str] = []

        def models(name: str) -> Models:
            made = self.pipelines[name].models(dict(enumerate(voices)))
            causes.extend(made.gallery.failures.values())
            return made

        missing = Scores.matrix(np.full((len(voices), len(tests)), np.nan, np.float32))
        if not voices or not tests:
            return Comparison(missing, "there is nothing to compare", self.alternatives)
        try:
            return self.compare(models, tests)
        except NoModels:
            if not causes:  # It is the background that has none.
                raise
            cause = f"It could not be enrolled: {causes[-1]}."
            return Comparison(missing, cause, self.alternatives)

    def compare_pairs(
        self, voiceprints: Sequence[Voiceprint], *, apart: bool = False
    ) -> Comparison:
        """[voiceprint, voiceprint] the mean of each one's score on a model of the other.

        With `apart`, no score depends on any voiceprint but its own two.
        """
        voices = [self.joined_as_test([voiceprint]) for voiceprint in voiceprints]
        one_way = None
        if apart:
            one_way = self._one_model_at_a_time(voices)
        elif 0 < len(voices) <= FEW_VOICES and self.is_calibrated:
            with suppress(SpkframeError):  # A normalizer may need several models.
                one_way = self._one_model_at_a_time(voices)
        if one_way is None:
            one_way = self.compare_directly([[voice] for voice in voices], voices)
        return replace(one_way, full=Scores.matrix((one_way.scores + one_way.scores.T) / 2))

    def _one_model_at_a_time(self, voices: Sequence[Voiceprint]) -> Comparison:
        rows = [self.compare_directly([[voice]], voices) for voice in voices]
        first_failed = next((row for row in rows if np.isnan(row.scores).any()), rows[0])
        scored_by = [np.broadcast_to(row._scored_by, row.scores.shape) for row in rows]
        scores = Scores.matrix(np.vstack([row.scores for row in rows]))
        return Comparison(scores, first_failed.cause, self.alternatives, np.vstack(scored_by))

    def _fitted(self, part: Pipeline) -> FittedPipeline:
        return next(pipeline for pipeline in self.pipelines.values() if pipeline.definition is part)

    def _is_enough(self, names: Container[str]) -> bool:
        """Whether the pipelines of these names make up one of the alternatives."""
        return any(
            all(pipeline.name in names for pipeline in alternative.pipelines)
            for alternative in self.alternatives
        )


def feature_names(frontends: Iterable[Iterable[str]]) -> list[str]:
    """A name for each pipeline's features, from the names of its steps: `mfcc+deltas`."""
    names = []
    counts: Counter[str] = Counter()
    for steps in frontends:
        name = "+".join(steps)
        counts[name] += 1
        names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return names
