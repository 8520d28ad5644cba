"""Which voices are of one person."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from spkframe.conversations.archive.contents import StoredVoice
from spkframe.data.arrays import Floats
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import EnrolledSystem, FramesByPipeline
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.library.contents import Contents

MODEL_VOICES = 10
"""A person's model is made from their longest voices. More would only cost time."""
NEAR_MISS_LLR = 0.0
"""Above it, a voice is more like the person's own than like a stranger's."""


def model_voices(voices: Sequence[StoredVoice]) -> list[StoredVoice]:
    usable = [each for each in voices if any(each.features)]
    return sorted(usable, key=lambda each: -each.seconds)[:MODEL_VOICES]


def ratios(enrolled: EnrolledSystem, voices: Sequence[StoredVoice]) -> Floats:
    """[enrolled speaker, voice] with minus infinity where the system cannot compare the two."""
    scores = np.full((len(enrolled.speakers), len(voices)), np.nan)
    if scores.size:
        with suppress(TooFewModels):
            tests = [enrolled.joined([each.features]) for each in voices]
            scores[:] = enrolled.scores(tests).scores.values
    return np.where(np.isnan(scores), -np.inf, scores)


def ratios_to_one(
    system: Contents, model: Sequence[FramesByPipeline], voices: Sequence[StoredVoice]
) -> Floats:
    """[voice] against one person alone, so that no ratio depends on who else is in the archive."""
    enrolled, _ = system.enrolled.with_speakers({"": model} if model else {}, Workers())
    return np.asarray(ratios(enrolled, voices).max(axis=0, initial=-np.inf))


@dataclass(eq=False)
class Linker:
    """An archive's people, enrolled as in a library. Only those who change are enrolled again."""

    system: Contents
    false_accept: float | None
    _enrolled: EnrolledSystem | None = None
    _models: dict[str, list[FramesByPipeline]] = field(default_factory=dict)

    def links(
        self, people: Mapping[str, Sequence[StoredVoice]], voices: Sequence[StoredVoice]
    ) -> dict[str, str]:
        """From the labels of one recording's voices to the people whom they are.

        A voice can only be its closest person, and a person only their closest voice.
        """
        enrolled = self._with_people(people)
        scores, names = ratios(enrolled, voices), list(enrolled.speakers)
        found: dict[str, str] = {}
        for column in np.argsort(-scores.max(axis=0, initial=-np.inf)) if names else ():
            row = scores[:, column].argmax()
            model, test = enrolled.speakers[names[row]], voices[column].features
            least = self.system.pair_threshold(model, test, len(names), self.false_accept)
            if scores[row, column] > least:
                found.setdefault(names[row], voices[column].speaker)
        return {label: name for name, label in found.items()}

    def _with_people(self, people: Mapping[str, Sequence[StoredVoice]]) -> EnrolledSystem:
        models = {}
        for name, voices in people.items():
            if own := [each.features for each in model_voices(voices)]:
                before = self._models.get(name, [])
                models[name] = before if [*map(id, before)] == [*map(id, own)] else own
        self._models = models
        self._enrolled, _ = (self._enrolled or self.system.enrolled).with_speakers(
            models, Workers()
        )
        return self._enrolled
