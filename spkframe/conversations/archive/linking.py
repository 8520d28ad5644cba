"""Which of an archive's people the voices of a new recording are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spkframe.data.decision import Strictness, decide
from spkframe.data.voiceprint import Voiceprint, VoiceprintsByName
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.voices.judging import best_for_each_name
from spkframe.voices.people import People

MODEL_VOICES = 10
"""A person's model is made from their longest voices. More would only cost time."""


def model_voices(voiceprints: Sequence[Voiceprint]) -> tuple[Voiceprint, ...]:
    usable = [voiceprint for voiceprint in voiceprints if voiceprint.features]
    return tuple(sorted(usable, key=lambda voiceprint: -voiceprint.seconds)[:MODEL_VOICES])


@dataclass(eq=False)
class Linker:
    enrolled: People
    """They are kept from one recording to the next, so only those who change are enrolled again."""
    strictness: Strictness

    def links(
        self,
        people: VoiceprintsByName,
        voices: Mapping[str, Voiceprint],
        candidates: int | None = None,
    ) -> dict[str, str]:
        """From the labels of one recording's voices to the people whom they are.

        A voice can only be its closest person, and a person only their closest voice. The
        threshold is that for so many `candidates`, or by default for all the people.
        """
        if not voices:
            return {}
        models = {name: model_voices(voiceprints) for name, voiceprints in people.items()}
        usable = {name: model for name, model in models.items() if model}
        self.enrolled, _ = self.enrolled.with_voiceprints(usable, Workers())
        try:
            comparison = self.enrolled.compare(list(voices.values()))
        except TooFewModels:
            return {}
        decisions = {}
        for test, label in enumerate(voices):
            rules = self.enrolled.rules(comparison.scored_by(test))
            scores = comparison.scores[:, test]
            decisions[label] = decide(
                scores, rules, self.strictness, candidates=candidates, names=self.enrolled.names
            )
        return best_for_each_name(decisions)
