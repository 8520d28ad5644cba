"""People who are enrolled with one system: a library's, an archive's, or a `Recognizer`'s."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.corpora.bandwidth import band_of
from spkframe.data.arrays import Arrays, Floats, even_step
from spkframe.data.decision import Band, ThresholdRule, lead
from spkframe.data.voiceprint import Voiceprint, VoiceprintsByName
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.fitted_system import Alternative, Comparison
from spkframe.engine.pipeline.scoring import Models
from spkframe.voices.system import About, VoiceSystem
from spkframe.voices.thresholds import (
    FOLDS,
    MAX_TESTS,
    MIN_SPEAKERS,
    TESTS_PER_SPEAKER,
    LeadRule,
    Thresholds,
)


@dataclass(frozen=True, eq=False)
class People:
    """A fitted system, with its enrolled people's voiceprints and the models made of them.

    It never changes, so threads can share it. `People(system)` has nobody yet.
    """

    system: VoiceSystem
    voiceprints: VoiceprintsByName = field(default_factory=dict)
    """In the order of the scores' rows."""
    models: Mapping[str, Models] = field(default_factory=dict)
    """By pipeline."""
    labels: Sequence[object] = ()
    """What a `Recognizer` calls the people, if not by their names."""
    stored_thresholds: Sequence[Thresholds | None] = ()
    """`thresholds`, if a file had them."""

    @property
    def about(self) -> About:
        return self.system.about

    @cached_property
    def names(self) -> list[str]:
        return list(self.voiceprints)

    @cached_property
    def pipelines_in_use(self) -> set[str] | None:
        """Those in which somebody has a model. None if nobody is enrolled."""
        return {
            name for name, models in self.models.items() if models.gallery.enrolled.any()
        } or None

    def models_of(self, pipeline: str) -> Models:
        return self.models[pipeline] if self.voiceprints else Models()

    def compare(self, tests: Sequence[Voiceprint]) -> Comparison:
        """[person, test]."""
        return self.system.compare(self.models_of, tests)

    def rules(self, scored_by: Sequence[Alternative]) -> list[ThresholdRule]:
        """[person] where the thresholds for a test's scores come from."""
        return [self._rules[alternative.number] for alternative in scored_by]

    def with_voiceprints(
        self, voiceprints: VoiceprintsByName, workers: Workers
    ) -> tuple["People", dict[str, str]]:
        """With just these people, and the cause for each whose change failed and was undone.

        Only those who have changed are enrolled again. All that people share is made anew, so
        someone who is removed leaves no trace.
        """
        kept = {name: self.voiceprints[name] for name in self.names if name in voiceprints}
        alone = {
            name: {pipeline: models.gallery.models[row] for pipeline, models in self.models.items()}
            for row, name in enumerate(self.names)
        }
        changed = {name: new for name, new in voiceprints.items() if new != kept.get(name)}
        failures = {}
        enrolled = workers.map(self._speaker_models, list(changed.values()), "Enrolling")
        for name, result in zip(changed, enrolled, strict=True):
            if isinstance(result, AudioError):
                failures[name] = result.cause
            else:
                kept[name], alone[name] = changed[name], dict(result)
        kept = dict(sorted(kept.items()))

        def together(pipeline: str) -> Models:
            models = [alone[name].get(pipeline) for name in kept]
            return self.system.pipelines[pipeline].models(kept, models)

        pipelines = list(self.system.pipelines)
        models = dict(zip(pipelines, workers.map(together, pipelines, "Fitting"), strict=True))
        return People(self.system, kept, models), failures

    @cached_property
    def thresholds(self) -> Sequence[Thresholds | None]:
        """For each alternative of an uncalibrated system."""
        if self.system.is_calibrated:
            return ()
        return self.stored_thresholds or list(map(Thresholds.of, self._impostor_leads))

    def _speaker_models(self, voiceprints: Sequence[Voiceprint]) -> dict[str, Arrays] | AudioError:
        try:
            return self.system.speaker_models(voiceprints)
        except AudioError as error:
            return error

    @cached_property
    def _rules(self) -> list[ThresholdRule]:
        """For each alternative."""
        rules: list[ThresholdRule] = []
        for number, alternative in enumerate(self.system.alternatives):
            if self.system.is_calibrated and alternative.calibrator:
                rules.append(alternative.calibrator)
            else:
                rules.append(LeadRule(self.thresholds[number], partial(self._leads_of, number)))
        return rules

    def _leads_of(self, number: int) -> list[Floats]:
        return self._impostor_leads[number]

    @cached_property
    def _impostor_leads(self) -> list[list[Floats]]:
        """Leaves out a few people at a time, and sees what lead their speech gets from the rest."""
        leads: list[list[Floats]] = [[] for _ in self.system.alternatives]
        tests_of = {
            name: [test for voiceprint in voiceprints for test in voiceprint.impostor_tests]
            for name, voiceprints in self.voiceprints.items()
        }
        if sum(1 for tests in tests_of.values() if tests) < MIN_SPEAKERS:
            return leads
        most = min(TESTS_PER_SPEAKER, max(1, MAX_TESTS // len(self.names)))
        for fold in range(min(FOLDS, len(self.names))):
            left_out = self.names[fold::FOLDS]
            tests: list[Voiceprint] = []
            for name in left_out:
                tests += tests_of[name][:: even_step(len(tests_of[name]), most)]
            if not tests:
                continue
            others = {name: self.voiceprints[name] for name in self.names if name not in left_out}
            rest, _ = self.with_voiceprints(others, Workers())
            for alternative, by_fold in zip(self.system.alternatives, leads, strict=True):
                with suppress(SpkframeError):  # The system needs more speakers.
                    scores = self.system.compare(
                        rest.models_of, tests, alternative.definition
                    ).scores
                    by_fold.append(lead(scores[:, np.isfinite(scores).all(axis=0)]))
        return leads


def widest_band_of(voiceprints: Sequence[Voiceprint], about: About) -> Band:
    """That a person with these voiceprints is compared on."""

    def is_wide(voiceprint: Voiceprint) -> bool:
        tops = (frames.channels.band[1] for frames in voiceprint.features.values())
        return band_of(voiceprint.quality["bandwidth"]) == "wide" and "wide" in map(band_of, tops)

    return about.band if any(map(is_wide, voiceprints)) else "narrow"
